package eval

// Spread describes a sample. Every field is zero when the sample is empty.
type Spread struct {
	Min    float64 `json:"min"`
	Median float64 `json:"median"`
	Max    float64 `json:"max"`
	Count  int     `json:"count"`
	P50    float64 `json:"p50"`
	P95    float64 `json:"p95"`
	P99    float64 `json:"p99"`
}

// TracePerformance is what one conversation took. Latencies are in milliseconds.
type TracePerformance struct {
	Latency   TraceLatency `json:"latency"`
	Tokens    TraceTokens  `json:"tokens"`
	Counts    TraceCounts  `json:"counts"`
	Models    []string     `json:"models"`
	ToolNames []string     `json:"tool_names"`
}

// TraceLatency is the time taken by turns, model calls and tools.
type TraceLatency struct {
	Overall        Spread `json:"overall"`
	LLMCalls       Spread `json:"llm_calls"`
	ToolExecutions Spread `json:"tool_executions"`
}

// Tokens is a sum of model usage.
type Tokens struct {
	Prompt        int64 `json:"total_prompt"`
	Output        int64 `json:"total_output"`
	Total         int64 `json:"total"`
	CacheCreation int64 `json:"cache_creation_tokens"`
	CacheRead     int64 `json:"cache_read_tokens"`
}

// Add adds other to t.
func (t *Tokens) Add(other Tokens) {
	t.Prompt += other.Prompt
	t.Output += other.Output
	t.Total += other.Total
	t.CacheCreation += other.CacheCreation
	t.CacheRead += other.CacheRead
}

// TraceTokens is a conversation's usage.
type TraceTokens struct {
	Tokens
	PerLLMCall Spread `json:"per_llm_call"`
}

// TraceCounts counts a conversation's steps.
type TraceCounts struct {
	LLMCalls    int `json:"llm_calls"`
	ToolCalls   int `json:"tool_calls"`
	Invocations int `json:"invocations"`
}

// RunPerformance sums up the conversations of a run.
type RunPerformance struct {
	Tokens     RunTokens  `json:"tokens"`
	Latency    RunLatency `json:"latency"`
	Counts     RunCounts  `json:"counts"`
	Models     []string   `json:"models"`
	TraceCount int        `json:"trace_count"`
}

// RunTokens is a run's usage.
type RunTokens struct {
	Tokens
	AvgPerTrace AverageTokens `json:"avg_per_trace"`
}

// AverageTokens is usage per conversation.
type AverageTokens struct {
	Prompt float64 `json:"prompt"`
	Output float64 `json:"output"`
}

// RunLatency is taken over each conversation's median turn.
type RunLatency struct {
	OverallPerTrace *Percentiles `json:"overall_per_trace,omitzero"`
}

// Percentiles are three points of a sample.
type Percentiles struct {
	P50 float64 `json:"p50"`
	P95 float64 `json:"p95"`
	P99 float64 `json:"p99"`
}

// RunCounts counts a run's steps.
type RunCounts struct {
	Traces               int     `json:"traces"`
	TotalLLMCalls        int     `json:"total_llm_calls"`
	TotalToolCalls       int     `json:"total_tool_calls"`
	AvgLLMCallsPerTrace  float64 `json:"avg_llm_calls_per_trace"`
	AvgToolCallsPerTrace float64 `json:"avg_tool_calls_per_trace"`
}
