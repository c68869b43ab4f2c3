package runs

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/google/uuid"

	"evalboard/app/eval"
	"evalboard/app/outbound"
	"evalboard/db"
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
	if spec.Approach = cmp.Or(spec.Approach, Approach); eval.IsNull(spec.EvalConfig) {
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
	spec.Context, spec.Other, spec.Target.Other = redact(spec.Context, false), redact(spec.Other, false), redact(spec.Target.Other, false)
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

// Submit queues a run. If the id is known it returns the stored run, and whether its spec is the same.
func (s *Service) Submit(ctx context.Context, org, id string, spec Spec) (r *eval.Run, same bool, err error) {
	parsed := uuid.New()
	if id != "" {
		if parsed, err = uuid.Parse(id); err != nil {
			return nil, false, eval.FieldErrorf("runId", "must be a UUID")
		}
	}
	if err := spec.check(); err != nil {
		return nil, false, eval.Within("spec", err)
	}
	queued := &eval.Run{ID: parsed.String(), Source: eval.FromQueue, Status: eval.RunQueued, StartedAt: s.Store.UniqueTime(), Digest: Digest(spec)}
	queued.Info.Spec = eval.Marshal(spec.public())
	if config, err := ParseConfig(spec.EvalConfig, s.Graders); err == nil { // a bad one fails the run
		config.describe(queued)
	}
	var e Evaluation
	if !eval.IsNull(spec.EvalSet) {
		if e.SetEvalSet("evalSet.json", spec.EvalSet); e.Set != nil {
			queued.EvalSet, queued.Dataset = e.Set, e.Set.Ref()
		}
	}
	err = s.Store.Write(ctx, org, func(tx *db.Tx) error {
		queued.Key = 0
		if added, err := s.Add(ctx, tx, queued); err != nil || added == 0 {
			return err
		}
		return tx.PutInput(ctx, queued, s.Caller.Key.Seal(eval.Marshal(spec), org, queued.ID))
	})
	if err != nil && eval.CodeOf(err) != eval.Conflict {
		return nil, false, err
	}
	if queued.Key != 0 && err == nil {
		return queued, true, nil
	}
	if r, err = s.Store.Run(ctx, eval.In(org), queued.ID); err != nil {
		return nil, false, err
	}
	return r, bytes.Equal(r.Digest, queued.Digest), nil
}

// load reads a queued run's input. What is wrong with it ends up in the evaluation's errors.
func (s *Service) load(ctx context.Context, r *eval.Run, sealed []byte) *Evaluation {
	e := &Evaluation{}
	fail := func(err error) *Evaluation { return &Evaluation{Errors: []string{err.Error()}, Set: r.EvalSet} }
	var spec Spec
	data, err := s.Caller.Key.Open(sealed, r.OrgID, r.ID)
	if err = cmp.Or(err, eval.Unmarshal(data, &spec)); err != nil {
		return fail(err)
	}
	if e.Config, err = ParseConfig(spec.EvalConfig, s.Graders); err != nil {
		return fail(eval.Within("evalConfig", err))
	}
	if !eval.IsNull(spec.EvalSet) {
		if e.SetEvalSet("evalSet.json", spec.EvalSet); e.Set == nil {
			return e
		}
	}
	switch t := spec.Target; t.Kind {
	case "inline":
		e.SetFiles([]File{ReadFile("inline", t.Inline)})
	case "http":
		var headers map[string]string
		if sent := spec.Context["headers"]; !eval.IsNull(sent) && eval.Unmarshal(sent, &headers) != nil {
			return fail(eval.FieldErrorf("context.headers", "must map names to strings"))
		}
		header := http.Header{}
		for name, value := range headers {
			header.Set(name, value)
		}
		ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		body, err := s.Caller.Client.Call(ctx, http.MethodGet, strings.TrimRight(*t.BaseURL, "/")+"/"+url.PathEscape(*t.TraceID), header, nil)
		if err != nil {
			return fail(fmt.Errorf("fetch the trace: %w", err))
		}
		e.SetFiles([]File{ReadFile(*t.TraceID+".json", body)})
	default:
		return fail(eval.FieldErrorf("target.kind", "uploaded marks a synchronous evaluation, and cannot be queued"))
	}
	return e
}

// Cancel ends a queued or running run. A finished one is left as it is.
func (s *Service) Cancel(ctx context.Context, actor eval.Actor, id string) (*eval.Run, error) {
	return s.Update(ctx, actor, id, "", func(tx *db.Tx, r *eval.Run) (string, error) {
		if !r.Status.Active() {
			return "", nil
		}
		if r.KeepUntil != nil {
			return "", eval.Errorf(eval.Conflict, "run %s is under BFSI rules, so its grading cannot be cancelled", id)
		}
		if r.Status == eval.RunRunning {
			r.Info.Errors = []string{"cancelled by request"}
		}
		for i := range r.Results {
			if r.Results[i].Status == eval.Pending {
				r.Results[i].SetUnscored(eval.Skipped, "The run was cancelled.")
			}
		}
		r.Finish(tx.Now)
		r.Status = eval.RunCancelled
		forget(r)
		return "", tx.DropInput(ctx, r)
	})
}
