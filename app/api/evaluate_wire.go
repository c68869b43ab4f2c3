package api

import (
	"cmp"
	"path"
	"strings"

	"evalboard/app/eval"
	"evalboard/app/evalset"
	"evalboard/app/runs"
	"evalboard/app/trace"
)

// Evaluated is the answer to a synchronous evaluation.
type Evaluated struct {
	TraceResults   []traceResult `json:"traceResults"`
	Errors         []string      `json:"errors"`
	Warnings       []string      `json:"warnings"`
	UncoveredCases []string      `json:"uncoveredCases" doc:"Cases of the eval set that no trace was a try at"`
	Performance    eval.JSON     `json:"performanceMetrics"`
	RunID          *string       `json:"runId" doc:"Null when nothing was stored"`
}

type traceResult struct {
	TraceID        string         `json:"traceId"`
	CaseID         *string        `json:"evalSetItemName"`
	NumInvocations int            `json:"numInvocations"`
	MetricResults  []metricResult `json:"metricResults"`
	Warnings       []string       `json:"conversionWarnings"`
	Performance    eval.JSON      `json:"performanceMetrics"`
	ServiceName    *string        `json:"serviceName"`
	AgentName      *string        `json:"agentName"`
}

type metricResult struct {
	Name       string     `json:"metricName"`
	Score      *float64   `json:"score"`
	Status     string     `json:"evalStatus"`
	PerTurn    []*float64 `json:"perInvocationScores"`
	Error      *string    `json:"error"`
	Reasoning  *string    `json:"reasoning"`
	Details    eval.JSON  `json:"details"`
	DurationMS *float64   `json:"durationMs,omitzero"`
}

// camelComparison is eval.Comparison as a synchronous evaluation spells it.
type camelComparison struct {
	TurnID   string          `json:"invocationId"`
	Expected []eval.ToolCall `json:"expected"`
	Actual   []eval.ToolCall `json:"actual"`
	Matched  bool            `json:"matched"`
	Note     string          `json:"note,omitempty"`
}

type comparisons[T any] struct {
	Comparisons []T `json:"comparisons"`
}

// Details is a result's details as stored results and the command line spell them, or nil.
func Details(res *eval.Result) eval.JSON {
	if len(res.Detail.Comparisons) > 0 {
		return eval.Marshal(comparisons[eval.Comparison]{res.Detail.Comparisons})
	}
	return res.Detail.Metadata
}

// EvalStatus is a result's status in agentevals' words.
func EvalStatus(res *eval.Result) string {
	if res.Score == nil {
		return "NOT_EVALUATED"
	}
	return strings.ToUpper(string(res.Status))
}

// ErrorOf is why a result errored, or nil.
func ErrorOf(res *eval.Result) *string {
	if res.Status != eval.Errored {
		return nil
	}
	return &res.Reasoning
}

func metricOf(res *eval.Result) metricResult {
	return metricResult{res.Grader, res.Score, EvalStatus(res), res.Detail.PerTurn, ErrorOf(res), eval.OrNil(res.Reasoning), Details(res), nil}
}

// ResultsByItem groups a run's results by their conversation.
func ResultsByItem(r *eval.Run) [][]*eval.Result {
	groups := make([][]*eval.Result, len(r.Items))
	for i := range r.Results {
		if res := &r.Results[i]; res.Item != eval.NoItem {
			groups[res.Item] = append(groups[res.Item], res)
		}
	}
	return groups
}

func traceResultOf(item *eval.Item, c *trace.Conversation, results []*eval.Result) traceResult {
	out := traceResult{TraceID: item.TraceID, CaseID: eval.OrNil(item.CaseID), NumInvocations: len(c.Turns), Warnings: item.Warnings,
		Performance: camel(item.Performance), ServiceName: eval.OrNil(c.Service), AgentName: eval.OrNil(c.AgentName)}
	for _, res := range results {
		m := metricOf(res)
		if m.DurationMS = &res.Detail.DurationMS; len(res.Detail.Comparisons) > 0 {
			m.Details = eval.Marshal(comparisons[camelComparison]{mapped(res.Detail.Comparisons, func(c eval.Comparison) camelComparison { return camelComparison(c) })})
		}
		out.MetricResults = append(out.MetricResults, m)
	}
	return out
}

// EvaluatedOf words a scored evaluation.
func EvaluatedOf(r *eval.Run, e *runs.Evaluation) Evaluated {
	out := Evaluated{Errors: r.Info.Errors, Warnings: r.Info.Warnings, UncoveredCases: r.Info.UncoveredCases, Performance: camel(r.Info.Performance), RunID: eval.OrNil(r.ID)}
	for i, results := range ResultsByItem(r)[:len(e.Conversations)] {
		out.TraceResults = append(out.TraceResults, traceResultOf(&r.Items[i], e.Conversations[i], results))
	}
	return out
}

type converted struct {
	Traces []convertedTrace `json:"traces"`
	Errors []string         `json:"errors"`
}

type convertedTrace struct {
	TraceID     string          `json:"traceId"`
	Invocations []convertedTurn `json:"invocations"`
	Warnings    []string        `json:"warnings"`
	Metadata    traceMetadata   `json:"metadata"`
}

type convertedTurn struct {
	ID           string      `json:"invocationId"`
	User         turnContent `json:"userContent"`
	Reply        turnContent `json:"finalResponse"`
	Intermediate struct {
		Uses      []toolUse   `json:"toolUses"`
		Responses []toolUse   `json:"toolResponses"`
		Said      []eval.JSON `json:"intermediateResponses"`
	} `json:"intermediateData"`
	Created float64 `json:"creationTimestamp"`
}

type turnContent struct {
	Parts []textPart `json:"parts"`
	Role  string     `json:"role"`
}

type textPart struct {
	Text string `json:"text"`
}

type toolUse struct {
	ID       string    `json:"id,omitempty"`
	Name     string    `json:"name"`
	Args     eval.JSON `json:"args,omitzero"`
	Response eval.JSON `json:"response,omitzero"`
}

func toolUsesOf(turn eval.Turn) (uses, responses []toolUse) {
	for _, call := range turn.Calls {
		if uses = append(uses, toolUse{ID: call.ID, Name: call.Name, Args: call.Args}); call.Result != nil {
			responses = append(responses, toolUse{ID: call.ID, Name: call.Name, Response: evalset.ResponseObject(call.Result)})
		}
	}
	return uses, responses
}

type traceMetadata struct {
	AgentName     *string `json:"agentName"`
	ServiceName   *string `json:"serviceName"`
	AgentID       *string `json:"agentId"`
	Model         *string `json:"model"`
	ResponseModel *string `json:"responseModel"`
	Provider      *string `json:"provider"`
	StartTime     *int64  `json:"startTime"`
	UserInput     *string `json:"userInputPreview"`
	FinalOutput   *string `json:"finalOutputPreview"`
	SessionName   *string `json:"sessionName"`
}

func metadataOf(c *trace.Conversation) traceMetadata {
	m := traceMetadata{AgentName: eval.OrNil(c.AgentName), ServiceName: eval.OrNil(c.Service), AgentID: eval.OrNil(c.AgentID)}
	if len(c.Turns) > 0 {
		info := c.Models[0]
		m.Model, m.ResponseModel = eval.OrNil(cmp.Or(info.Models...)), eval.OrNil(cmp.Or(info.ResponseModels...))
		m.Provider, m.StartTime = eval.OrNil(info.Provider), new(info.Start/1000)
		m.UserInput, m.FinalOutput = new(eval.Preview(c.Turns[0].User, 200)), new(eval.Preview(c.Turns[len(c.Turns)-1].Reply, 200))
	}
	for _, prefix := range []string{"trace_", "agentevals_"} {
		if name, ok := strings.CutPrefix(strings.TrimSuffix(c.File, path.Ext(c.File)), prefix); ok {
			m.SessionName = &name
		}
	}
	return m
}

func convertedOf(c *trace.Conversation) convertedTrace {
	out := convertedTrace{TraceID: c.TraceID, Warnings: c.Warnings, Metadata: metadataOf(c)}
	for i, turn := range c.Turns {
		inv := convertedTurn{ID: turn.ID, User: turnContent{[]textPart{{turn.User}}, "user"}, Reply: turnContent{[]textPart{{turn.Reply}}, "model"},
			Created: float64(c.Models[i].Start/1000) / 1e6}
		inv.Intermediate.Uses, inv.Intermediate.Responses = toolUsesOf(turn)
		out.Invocations = append(out.Invocations, inv)
	}
	return out
}
