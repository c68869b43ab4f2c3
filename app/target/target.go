// Package target calls a team's agent.
package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/sashabaranov/go-openai"
	"github.com/tidwall/gjson"

	"evalboard/app/eval"
	"evalboard/app/outbound"
	"evalboard/app/secret"
)

// Caller calls targets through the guarded client.
type Caller struct {
	Client *outbound.Client
	Key    secret.Key
}

// Question is one message for an agent. Its JSON is what a target of kind http receives.
type Question struct {
	Request string `json:"request"`
	CaseID  string `json:"caseId"`
	EvalID  string `json:"evalId"`
	// History holds the earlier turns of a case that has several.
	History []eval.Turn `json:"history,omitempty"`
}

// Answer is what came back.
type Answer struct {
	Output  string          `json:"output"`
	Calls   []eval.ToolCall `json:"toolCalls"`
	CostUSD *float64        `json:"costUsd"`
	Grades  []eval.Result   `json:"gradeResults"`
}

// Ask sends the question to the team's target.
func (c Caller) Ask(ctx context.Context, team eval.Team, q Question) (Answer, error) {
	if team.Target == nil {
		return Answer{}, ErrNoTarget(team.Name)
	}
	header := http.Header{}
	if len(team.Credential) > 0 {
		origin, _ := outbound.Origin("url", team.Target.URL) // checked when it was saved
		credential, err := c.Key.Open(team.Credential, team.OrgID, origin)
		if err != nil {
			return Answer{}, err
		}
		header.Set("Authorization", "Bearer "+string(credential))
	}
	if team.Target.Kind == "openai" {
		return c.askModel(ctx, *team.Target, header, q)
	}
	body, err := c.Client.Call(ctx, http.MethodPost, team.Target.URL, header, eval.Marshal(q))
	if err != nil {
		return Answer{}, err
	}
	return readAnswer(body)
}

// ErrNoTarget says that a team cannot be called yet.
func ErrNoTarget(team string) error {
	return eval.Errorf(eval.Invalid,
		"team %s has no target; set one on the team's page, under Schedules, or with PUT /api/teams/:name", team)
}

func readAnswer(body []byte) (Answer, error) {
	whole := eval.Value(string(body))
	if whole.Kind() != '{' {
		return Answer{Output: eval.Text(whole)}, nil
	}
	var in struct {
		Output       eval.JSON
		ToolCalls    []eval.SentCall
		CostUSD      *float64
		GradeResults eval.SentGrades
	}
	if err := eval.Unmarshal(whole, &in); err != nil {
		return Answer{}, fmt.Errorf("the target's answer: %w", err)
	}
	if eval.Or(in.CostUSD, 0) < 0 || eval.Or(in.CostUSD, 0) > eval.MaxCostUSD {
		return Answer{}, errors.New("the target's answer: costUsd is out of range")
	}
	a := Answer{Output: eval.Text(in.Output), Calls: eval.Calls(in.ToolCalls), CostUSD: in.CostUSD}
	if in.Output == nil {
		a.Output = string(whole)
	}
	for i, sent := range in.GradeResults {
		grade, err := sent.Result()
		if err != nil {
			return Answer{}, fmt.Errorf("the target's answer: gradeResults[%d].%w", i, err)
		}
		a.Grades = append(a.Grades, grade)
	}
	return a, nil
}

func (c Caller) askModel(ctx context.Context, t eval.Target, header http.Header, q Question) (Answer, error) {
	request := openai.ChatCompletionRequest{Model: t.Model}
	say := func(role, text string) {
		if text != "" {
			request.Messages = append(request.Messages, openai.ChatCompletionMessage{Role: role, Content: text})
		}
	}
	say("system", t.System)
	for _, turn := range q.History {
		say("user", turn.User)
		say("assistant", turn.Reply)
	}
	say("user", q.Request)
	address := t.URL
	if !strings.Contains(address, "/chat/completions") {
		address = strings.TrimRight(address, "/") + "/chat/completions"
	}
	body, err := c.Client.Call(ctx, http.MethodPost, address, header, eval.Marshal(request))
	if err != nil {
		return Answer{}, err
	}
	message := gjson.GetBytes(body, "choices.0.message")
	if !message.IsObject() {
		return Answer{}, errors.New("the target's answer is not a chat completion")
	}
	a := Answer{Output: eval.Clean(cmp.Or(message.Get("content").Str, message.Get("refusal").Str))}
	for _, call := range message.Get("tool_calls").Array() {
		a.Calls = append(a.Calls, eval.ToolCall{
			ID:   call.Get("id").Str,
			Name: call.Get("function.name").Str,
			Args: eval.Arguments(call.Get("function.arguments").String()),
		})
	}
	return a, nil
}
