package runs

import (
	"cmp"
	"regexp"
	"strings"

	"evalboard/app/eval"
	"evalboard/app/outbound"
)

// Spec is a request for a queued run. Keys that it does not know are kept and echoed.
type Spec struct {
	Approach       string               `json:"approach"`
	Target         SpecTarget           `json:"target"`
	EvalSet        eval.JSON            `json:"evalSet"`
	EvalConfig     eval.JSON            `json:"evalConfig"`
	Sinks          []eval.JSON          `json:"sinks"`
	Context        map[string]eval.JSON `json:"context"`
	CredentialRefs eval.JSON            `json:"credentialRefs"`
	Other          map[string]eval.JSON `json:",inline"`
}

// SpecTarget says where a queued run's trace is.
type SpecTarget struct {
	Kind        string               `json:"kind" doc:"inline or http"`
	Inline      eval.JSON            `json:"inline"`
	BaseURL     *string              `json:"baseUrl"`
	TraceID     *string              `json:"traceId"`
	TraceFormat *string              `json:"traceFormat"`
	TraceCount  *int                 `json:"traceCount"`
	TraceFiles  []string             `json:"traceFiles,format:emitnull"`
	Other       map[string]eval.JSON `json:",inline"`
}

// Approach is the one approach there is.
const Approach = "trace_replay"

// ErrCredentialRefs refuses a request that would choose which environment variables to send.
var ErrCredentialRefs = eval.FieldErrorf("credentialRefs", "is not supported; the operator configures the judge")

// IsEmpty reports whether a JSON value is absent, null or has no members.
func IsEmpty(v eval.JSON) bool { return eval.IsNull(v) || eval.Text(v) == "{}" || eval.Text(v) == "[]" }

func (spec *Spec) check() error {
	spec.Approach = cmp.Or(spec.Approach, Approach)
	if eval.IsNull(spec.EvalConfig) {
		spec.EvalConfig = eval.JSON("{}")
	}
	switch t := spec.Target; {
	case spec.Approach != Approach:
		return eval.FieldErrorf("approach", "must be %s", Approach)
	case len(spec.Sinks) > 0:
		return eval.FieldErrorf("sinks", "is not supported; use alerts")
	case !IsEmpty(spec.CredentialRefs):
		return ErrCredentialRefs
	case t.Kind == "inline" && eval.IsNull(t.Inline):
		return eval.FieldErrorf("target.inline", "is required")
	case t.Kind == "http" && eval.Or(t.TraceID, "") == "":
		return eval.FieldErrorf("target.traceId", "is required")
	case t.Kind == "http":
		if _, err := outbound.Origin("target.baseUrl", eval.Or(t.BaseURL, "")); err != nil {
			return err
		}
	case t.Kind != "inline" && t.Kind != "uploaded":
		return eval.FieldErrorf("target.kind", "must be inline or http")
	}
	return eval.Within("target", CheckTraceFormat(eval.Or(spec.Target.TraceFormat, "")))
}

// public is the spec as it may be stored in the open and echoed: no trace, eval set or secret.
func (spec Spec) public() Spec {
	spec.Target.Inline, spec.EvalSet = nil, nil
	if address := spec.Target.BaseURL; address != nil {
		bare, _, _ := strings.Cut(*address, "?")
		spec.Target.BaseURL = &bare
	}
	spec.Context = redact(spec.Context, false)
	spec.Other = redact(spec.Other, false)
	spec.Target.Other = redact(spec.Target.Other, false)
	spec.EvalConfig = redactValue(spec.EvalConfig, false)
	return spec
}

var secretKey = regexp.MustCompile(`(?i)header|secret|passw|credential|authorization|cookie|(token|key)$`)

func redact(fields map[string]eval.JSON, hidden bool) map[string]eval.JSON {
	out := make(map[string]eval.JSON, len(fields))
	for key, value := range fields {
		out[key] = redactValue(value, hidden || secretKey.MatchString(key))
	}
	return out
}

func redactValue(value eval.JSON, hidden bool) eval.JSON {
	var fields map[string]eval.JSON
	var list []eval.JSON
	switch {
	case value.Kind() == '{' && eval.Unmarshal(value, &fields) == nil:
		return eval.Marshal(redact(fields, hidden))
	case value.Kind() == '[' && eval.Unmarshal(value, &list) == nil:
		for i := range list {
			list[i] = redactValue(list[i], hidden)
		}
		return eval.Marshal(list)
	case hidden && !eval.IsNull(value):
		return eval.JSON(`"[redacted]"`)
	}
	return value
}
