package grade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sashabaranov/go-openai"

	"evalboard/app/eval"
	"evalboard/app/outbound"
)

// JudgeConfig is the operator's choice of judge.
type JudgeConfig struct {
	BaseURL, APIKey, Model string
	Concurrency            int
}

// Judge asks a model behind an OpenAI-compatible endpoint.
type Judge struct {
	config JudgeConfig
	client *openai.Client
	slots  chan struct{}
}

// NewJudge returns nil when no endpoint is configured.
func NewJudge(config JudgeConfig, client *outbound.Client) *Judge {
	if config.BaseURL == "" {
		return nil
	}
	c := openai.DefaultConfig(config.APIKey)
	c.BaseURL, c.HTTPClient = strings.TrimRight(config.BaseURL, "/"), retrying{client}
	return &Judge{config, openai.NewClientWithConfig(c), make(chan struct{}, max(1, config.Concurrency))}
}

// retrying resends a request that met a rate limit or a passing fault.
type retrying struct{ *outbound.Client }

func (c retrying) Do(req *http.Request) (*http.Response, error) {
	const attempts, longestWait = 4, 45 * time.Second
	for attempt := 1; ; attempt++ {
		resp, err := c.Client.Do(req)
		wait := 100 * time.Millisecond << (2 * (attempt - 1))
		if err == nil {
			header := resp.Header.Get("Retry-After")
			if seconds, err := strconv.ParseFloat(header, 64); err == nil {
				wait = time.Duration(min(seconds, 3600) * float64(time.Second))
			} else if at, err := http.ParseTime(header); err == nil {
				wait = time.Until(at)
			}
		}
		passing := err != nil && eval.CodeOf(err) != eval.Forbidden ||
			err == nil && (resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode >= 500)
		if !passing || attempt == attempts || wait > longestWait {
			return resp, err
		}
		if err == nil {
			resp.Body.Close()
		}
		select {
		case <-req.Context().Done():
			return nil, req.Context().Err()
		case <-time.After(wait):
		}
		if req.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
}

// hearing is the judge's work on one result.
type hearing struct {
	*Judge
	spec   eval.GraderSpec
	result *eval.Result
	mu     sync.Mutex
}

// judged makes a grader of a function that asks the judge.
func judged(grade func(context.Context, *hearing, Subject) error) func(Env, eval.GraderSpec) (gradeFunc, error) {
	return func(env Env, spec eval.GraderSpec) (gradeFunc, error) {
		if spec.Samples < 0 || spec.Samples > 15 {
			return nil, eval.FieldErrorf("samples", "must be between 1 and 15")
		}
		return func(ctx context.Context, s Subject, r *eval.Result) error {
			if env.Judge == nil {
				return errors.New("no judge model is configured; the operator sets AGENTEVALS_JUDGE_BASE_URL and AGENTEVALS_JUDGE_MODEL")
			}
			r.Detail.JudgeModel = cmp.Or(spec.JudgeModel, env.Judge.config.Model)
			if r.Detail.JudgeModel == "" {
				return errors.New("no judge model is named; set judgeModel, or AGENTEVALS_JUDGE_MODEL")
			}
			return grade(ctx, &hearing{Judge: env.Judge, spec: spec, result: r}, s)
		}, nil
	}
}

// errUnreadable marks a reply that came but holds no verdict.
var errUnreadable = errors.New("the judge's reply holds no readable verdict")

// verdict is a reply that can say whether it is whole.
type verdict interface{ valid() bool }

// ask puts one question to the judge. Unless varied, it runs at temperature 0.
func ask[V verdict](ctx context.Context, h *hearing, task, material string, varied bool) (v V, err error) {
	select {
	case h.slots <- struct{}{}:
		defer func() { <-h.slots }()
	case <-ctx.Done():
		return v, errors.New("the judge was too busy to answer in time")
	}
	request := openai.ChatCompletionRequest{Model: h.result.Detail.JudgeModel, Messages: []openai.ChatCompletionMessage{
		{Role: "system", Content: task + "\n\n" + dataRule}, {Role: "user", Content: material}}}
	if !varied {
		request.Temperature = math.SmallestNonzeroFloat32 // the client leaves out a plain 0
	}
	resp, err := h.client.CreateChatCompletion(ctx, request)
	if err != nil && strings.Contains(strings.ToLower(err.Error()), "temperature") {
		request.Temperature = 0 // reasoning models take none
		resp, err = h.client.CreateChatCompletion(ctx, request)
	}
	if err != nil {
		reason := err.Error()
		if refusal, ok := errors.AsType[*openai.RequestError](err); ok { // its own text is unreadable without a cause
			reason = fmt.Sprintf("%s: %s", refusal.HTTPStatus, refusal.Body)
		}
		if h.config.APIKey != "" {
			reason = strings.ReplaceAll(reason, h.config.APIKey, "[key]")
		}
		return v, fmt.Errorf("the judge could not be asked: %s", eval.Preview(reason, 400))
	}
	var reply string
	if len(resp.Choices) > 0 {
		reply = resp.Choices[0].Message.Content
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.result.Detail.JudgeTokens += resp.Usage.TotalTokens
	// Small models leave raw control characters in strings.
	object := jsonIn(reply)
	repaired := strings.Map(func(r rune) rune { return max(r, ' ') }, object)
	readable := eval.Unmarshal([]byte(repaired), &v) == nil && v.valid()
	if !readable || !eval.JSON(object).IsValid(eval.Lenient) {
		h.result.Detail.JudgeReply = eval.Preview(eval.Clean(reply), 2000)
	}
	if !readable {
		return v, errUnreadable
	}
	return v, nil
}

// jsonIn finds the object in a reply that may have thoughts, prose or a code fence around it.
func jsonIn(reply string) string {
	if _, answer, thought := strings.Cut(reply, "</think>"); thought {
		reply = answer
	}
	start, end := strings.IndexByte(reply, '{'), strings.LastIndexByte(reply, '}')
	if start < 0 || end < start {
		return ""
	}
	return reply[start : end+1]
}

// sample asks the same question several times. Unreadable replies are left out, unless all are.
func sample[V verdict](ctx context.Context, h *hearing, task, material string) ([]V, error) {
	n := cmp.Or(h.spec.Samples, defaultSamples)
	replies, errs := make([]V, n), make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { replies[i], errs[i] = ask[V](ctx, h, task, material, n > 1) })
	}
	wg.Wait()
	var readable []V
	for i, err := range errs {
		if err == nil {
			readable = append(readable, replies[i])
		} else if !errors.Is(err, errUnreadable) {
			return nil, err
		}
	}
	if len(readable) == 0 {
		return nil, errUnreadable
	}
	return readable, nil
}
