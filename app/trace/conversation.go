package trace

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"evalboard/app/eval"
	"evalboard/app/stats"
)

// Conversation is everything that one user and one agent said to each other.
type Conversation struct {
	// TraceID and File are those of the first trace.
	TraceID, File string
	// Service is service.name, and AgentName the framework's name for the agent.
	Service, AgentName, AgentID string
	// CaseID is the eval case that the trace says it ran.
	CaseID      string
	Turns       []eval.Turn
	Models      []ModelInfo // one per turn
	Performance eval.TracePerformance
	Warnings    []string
	// Spans are in order of trace, then start; Depths says how far each is from its root.
	Spans  []*Span
	Depths []int
}

// ModelInfo is what the model calls of one turn say about themselves.
type ModelInfo struct {
	Start               int64    `json:"-"`
	Models              []string `json:"models,omitempty"`
	ResponseModels      []string `json:"responseModels,omitempty"`
	Provider            string   `json:"provider,omitempty"`
	InputTokens         int64    `json:"inputTokens"`
	OutputTokens        int64    `json:"outputTokens"`
	CacheCreationTokens int64    `json:"cacheCreationTokens,omitzero"`
	CacheReadTokens     int64    `json:"cacheReadTokens,omitzero"`
	FinishReasons       []string `json:"finishReasons,omitempty"`
	Temperature         *float64 `json:"temperature,omitzero"`
	MaxTokens           int64    `json:"maxTokens,omitzero"`
	ErrorTypes          []string `json:"errorTypes,omitempty"`
}

// Agent is the conversation's agent identity: never a model or a span name.
func (c *Conversation) Agent() string { return cmp.Or(c.Service, c.AgentName) }

func newConversation(traces []*oneTrace) *Conversation {
	c := &Conversation{Warnings: []string{}}
	var all steps
	hadNUL := false
	for _, t := range traces {
		c.TraceID, c.File = cmp.Or(c.TraceID, t.id), cmp.Or(c.File, t.file)
		c.Spans, c.Depths = append(c.Spans, t.spans...), append(c.Depths, t.depth...)
		all.calls, all.tools = append(all.calls, t.calls...), append(all.tools, t.tools...)
		all.agents = append(all.agents, t.agents...)
		hadNUL = hadNUL || t.hadNUL
	}
	sortSteps(all.calls)
	sortSteps(all.tools)
	turns := splitTurns(all.calls, all.tools)
	for _, t := range turns {
		c.Turns, c.Models = append(c.Turns, t.transcript()), append(c.Models, t.modelInfo())
	}
	c.identify(all.calls)
	c.measure(all, turns)
	if hadNUL {
		c.Warnings = append(c.Warnings, eval.NULWarning)
	}
	if len(c.Turns) == 0 {
		c.Warnings = append(c.Warnings, whyEmpty(all.calls))
	}
	return c
}

// identify prefers the spans that called the model: a trace may start in another service.
func (c *Conversation) identify(calls []*step) {
	var candidates []*Span
	if len(calls) > 0 {
		if agent := calls[0].agent; agent != nil {
			candidates = append(candidates, agent.Span)
		}
		candidates = append(candidates, calls[0].Span)
	}
	for _, s := range append(candidates, c.Spans...) {
		if c.Service == "" {
			c.Service = s.Service()
		}
		if c.AgentName == "" {
			c.AgentName, c.AgentID = eval.Head(s.Attr(keys.agent...), eval.MaxNameBytes/4), s.Attr("gen_ai.agent.id")
		}
		c.CaseID = cmp.Or(c.CaseID, s.Attr("agentevals.eval.case.id"))
	}
}

func (c *Conversation) measure(all steps, turns []*turnSteps) {
	p := &c.Performance
	var overall, calls, tools, perCall []float64
	models, names := map[string]bool{}, map[string]bool{}
	for _, call := range all.calls {
		p.Tokens.Add(call.usage)
		if call.usage.Total > 0 {
			perCall = append(perCall, float64(call.usage.Total))
		}
		if call.role == ModelSpan {
			calls = append(calls, call.Millis())
		}
		models[call.Attrs.Text(keys.model...)] = true
	}
	for _, tool := range all.tools {
		tools = append(tools, tool.Millis())
	}
	for i, t := range turns {
		overall = append(overall, t.millis(i+1 < len(turns) && turns[i+1].lead.agent == t.lead.agent))
		for _, call := range c.Turns[i].Calls {
			names[call.Name] = true
			p.Counts.ToolCalls++
		}
	}
	delete(models, "")
	p.Latency = eval.TraceLatency{Overall: stats.SpreadOf(overall), LLMCalls: stats.SpreadOf(calls), ToolExecutions: stats.SpreadOf(tools)}
	p.Tokens.PerLLMCall = stats.SpreadOf(perCall)
	p.Counts.LLMCalls, p.Counts.Invocations = len(calls), len(turns)
	p.Models, p.ToolNames = slices.Sorted(maps.Keys(models)), slices.Sorted(maps.Keys(names))
}

// millis is the turn's agent span, or the stretch of its calls when it has no span to itself.
func (t *turnSteps) millis(sharesAgent bool) float64 {
	whole := Span{Start: t.start()}
	if t.lead.agent != nil && !sharesAgent {
		whole.End = t.lead.agent.End
	}
	if last := t.calls[len(t.calls)-1]; sharesAgent || last.agent == nil || last.agent != t.lead.agent {
		whole.End = max(whole.End, last.End)
	}
	return whole.Millis()
}

func (t *turnSteps) modelInfo() ModelInfo {
	info := ModelInfo{Start: t.start()}
	add := func(list *[]string, value string) {
		if value != "" && !slices.Contains(*list, value) {
			*list = append(*list, value)
		}
	}
	for _, call := range t.calls {
		info.InputTokens += call.usage.Prompt
		info.OutputTokens += call.usage.Output
		info.CacheCreationTokens += call.usage.CacheCreation
		info.CacheReadTokens += call.usage.CacheRead
		info.Provider = cmp.Or(info.Provider, call.Attrs.Text(keys.provider...))
		info.MaxTokens = cmp.Or(info.MaxTokens, call.Attrs.Int("gen_ai.request.max_tokens"))
		add(&info.Models, call.Attrs.Text(keys.model...))
		add(&info.ResponseModels, call.Attrs.Text("gen_ai.response.model"))
		add(&info.ErrorTypes, call.Attrs.Text("error.type"))
		for _, reason := range gjson.Parse(call.Attrs.Text("gen_ai.response.finish_reasons")).Array() {
			add(&info.FinishReasons, reason.Str)
		}
		if t, err := strconv.ParseFloat(call.Attrs.Text("gen_ai.request.temperature"), 64); err == nil && t >= 0 && t <= 100 {
			info.Temperature = &t
		}
	}
	return info
}

// whyEmpty explains a trace without turns, naming the setting that would fill it.
func whyEmpty(calls []*step) string {
	if len(calls) == 0 {
		return "The trace has no model calls. Check that the agent's framework or model client is instrumented."
	}
	setting := "set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true, and send the log records as well as the spans"
	switch s := calls[0]; {
	case adk.role(s.Span) != "":
		setting = "set ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true"
	case s.Attrs.Has(openInferenceKind):
		setting = "unset OPENINFERENCE_HIDE_INPUTS and OPENINFERENCE_HIDE_OUTPUTS"
	case s.Attrs.Has("ai.operationId"):
		setting = "set recordInputs and recordOutputs to true in experimental_telemetry"
	case s.Attrs.Has("llm.request.type"), s.Attrs.Has("traceloop.workflow.name"):
		setting = "set TRACELOOP_TRACE_CONTENT=true"
	}
	return "The trace has model calls but no message content. To capture it, " + setting + "."
}

// Summarise adds up the performance of a run's conversations. It is nil for none.
func Summarise(traces []*eval.TracePerformance) *eval.RunPerformance {
	if len(traces) == 0 {
		return nil
	}
	p := &eval.RunPerformance{TraceCount: len(traces)}
	var medians []float64
	for _, t := range traces {
		p.Tokens.Add(t.Tokens.Tokens)
		p.Counts.TotalLLMCalls += t.Counts.LLMCalls
		p.Counts.TotalToolCalls += t.Counts.ToolCalls
		p.Models = append(p.Models, t.Models...)
		if t.Latency.Overall.Count > 0 {
			medians = append(medians, t.Latency.Overall.Median)
		}
	}
	n := float64(len(traces))
	p.Tokens.AvgPerTrace = eval.AverageTokens{Prompt: float64(p.Tokens.Prompt) / n, Output: float64(p.Tokens.Output) / n}
	p.Counts.Traces = len(traces)
	p.Counts.AvgLLMCallsPerTrace, p.Counts.AvgToolCallsPerTrace = float64(p.Counts.TotalLLMCalls)/n, float64(p.Counts.TotalToolCalls)/n
	slices.Sort(p.Models)
	p.Models = slices.Compact(p.Models)
	if s := stats.SpreadOf(medians); s.Count > 0 {
		p.Latency.OverallPerTrace = &eval.Percentiles{P50: s.P50, P95: s.P95, P99: s.P99}
	}
	return p
}
