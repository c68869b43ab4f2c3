package api

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strconv"
	"strings"

	"evalboard/app/eval"
	"evalboard/app/insight"
	"evalboard/app/route"
	"evalboard/app/runs"
	"evalboard/db"
)

// Run is a run in agentevals' shape, with our own fields after theirs.
type Run struct {
	RunID           string         `json:"runId"`
	Status          eval.RunStatus `json:"status"`
	Spec            runs.Spec      `json:"spec"`
	Attempt         int            `json:"attempt"`
	WorkerID        *string        `json:"workerId"`
	Error           *string        `json:"error"`
	Summary         *summary       `json:"summary"`
	CreatedAt       string         `json:"createdAt"`
	StartedAt       *string        `json:"startedAt"`
	FinishedAt      *string        `json:"finishedAt"`
	CancelRequested bool           `json:"cancelRequested"`

	OrgID     string            `json:"orgId"`
	Name      string            `json:"name"`
	DatasetID *string           `json:"datasetId"`
	Labels    map[string]string `json:"labels"`
	Verdict   eval.Status       `json:"verdict"`
	Score     *float64          `json:"score"`
	PassRate  *float64          `json:"passRate"`
}

type summary struct {
	TraceCount     int                      `json:"trace_count"`
	Counts         Counts                   `json:"result_counts"`
	PerMetric      map[string]metricSummary `json:"per_metric"`
	Agents         []string                 `json:"agents"`
	Errors         []string                 `json:"errors"`
	UncoveredCases []string                 `json:"uncovered_cases,omitempty"`
	Performance    *eval.RunPerformance     `json:"performance_metrics"`
}

// Counts is results by status.
type Counts struct {
	Passed  int `json:"passed"`
	Failed  int `json:"failed"`
	Errored int `json:"errored"`
	Skipped int `json:"skipped"`
	Pending int `json:"pending,omitzero"`
}

func countsOf(t eval.Tally) Counts {
	return Counts{t.Passed, t.Failed, t.Errored, t.Skipped, t.Pending}
}

type metricSummary struct {
	Counts
	AvgScore *float64 `json:"avg_score"`
}

// snakeGrader is eval.GraderSpec as a stored evalConfig spells it.
type snakeGrader struct {
	ID                  string          `json:"id,omitempty"`
	Name                string          `json:"name,omitempty"`
	Type                string          `json:"type,omitempty"`
	Threshold           *float64        `json:"threshold"`
	TrajectoryMatchType string          `json:"trajectory_match_type,omitempty"`
	IgnoreArgs          eval.IgnoreArgs `json:"ignore_args,omitempty"`
	Schema              eval.JSON       `json:"schema,omitzero"`
	Value               string          `json:"value,omitempty"`
	IgnoreCase          bool            `json:"ignore_case,omitzero"`
	JudgeModel          string          `json:"judge_model,omitempty"`
	Rubric              string          `json:"rubric,omitempty"`
	Rubrics             []eval.Rubric   `json:"rubrics,omitempty"`
	Samples             int             `json:"samples,omitzero"`
	Reviewers           int             `json:"reviewers,omitzero"`
	Path                string          `json:"path,omitempty"`
	Timeout             float64         `json:"timeout,omitzero"`
	Config              eval.JSON       `json:"config,omitzero"`
}

func specOf(r *eval.Run) (spec runs.Spec) {
	if r.Info.Spec == nil || eval.Unmarshal(r.Info.Spec, &spec) != nil {
		spec = runs.Spec{Approach: runs.Approach, EvalConfig: eval.JSON("{}"), Target: runs.SpecTarget{Kind: string(r.Source)}}
		if r.Source == eval.FromUpload || r.Source == eval.FromLive {
			spec.Target = runs.SpecTarget{Kind: "uploaded", TraceCount: new(len(r.Info.Files)), TraceFiles: r.Info.Files}
		}
		if len(r.Info.Graders) > 0 {
			spec.EvalConfig = eval.Marshal(struct {
				Evaluators []snakeGrader `json:"evaluators"`
			}{mapped(r.Info.Graders, func(g eval.GraderSpec) snakeGrader { return snakeGrader(g) })})
		}
	}
	if r.EvalSet != nil {
		spec.EvalSet = r.EvalSet.Document
	}
	return spec
}

func firstErrors(r *eval.Run) *string {
	return eval.OrNil(strings.Join(r.Info.Errors[:min(3, len(r.Info.Errors))], "; "))
}

// RunOf words a run. It has the eval set's body only if that has been loaded.
func RunOf(r *eval.Run) Run {
	tally := r.Tally()
	out := Run{RunID: r.ID, Status: r.Status, Spec: specOf(r), Attempt: r.Info.Attempt, Error: firstErrors(r), CreatedAt: microTime(r.CreatedAt()),
		FinishedAt: optionalTime(r.FinishedAt), CancelRequested: r.Status == eval.RunCancelled,
		OrgID: r.OrgID, Name: r.Name, DatasetID: eval.OrNil(r.Dataset.ID), Labels: r.Labels, Verdict: r.Verdict(), Score: tally.Score(), PassRate: tally.PassRate()}
	if r.Source == eval.FromQueue && r.Info.Attempt == 0 {
		return out // it has not started
	}
	out.Attempt, out.StartedAt = max(1, out.Attempt), optionalTime(&r.StartedAt)
	if r.Source != eval.FromQueue || !r.Status.Active() {
		out.Summary = &summary{r.Info.TraceCount, countsOf(tally), map[string]metricSummary{}, r.AgentNames(), r.Info.Errors, r.Info.UncoveredCases, r.Info.Performance}
		for _, g := range r.GraderTallies() {
			out.Summary.PerMetric[g.Grader] = metricSummary{countsOf(g.Tally), g.Score()}
		}
	}
	return out
}

// RunList is a page of Run History.
type RunList struct {
	Envelope[[]Run]
	NextCursor *string `json:"nextCursor"`
}

// RunListOf words a page of runs.
func RunListOf(list insight.RunList) RunList {
	return RunList{Envelope[[]Run]{Data: mapped(list.Runs, RunOf)}, eval.OrNil(list.NextCursor)}
}

type resultRow struct {
	ResultID   string      `json:"resultId"`
	RunID      string      `json:"runId"`
	ItemID     string      `json:"evalSetItemId"`
	ItemName   string      `json:"evalSetItemName" doc:"The case, if there is one"`
	Trial      int         `json:"trial"`
	Evaluator  string      `json:"evaluatorName"`
	Type       string      `json:"evaluatorType"`
	Status     eval.Status `json:"status"`
	Score      *float64    `json:"score"`
	PerTurn    []*float64  `json:"perInvocationScores"`
	TraceID    *string     `json:"traceId"`
	SpanID     *string     `json:"spanId"`
	Details    eval.JSON   `json:"details"`
	ErrorText  *string     `json:"errorText"`
	Reasoning  *string     `json:"reasoning"`
	TokensUsed *int        `json:"tokensUsed"`
	LatencyMS  int         `json:"latencyMs"`
	CreatedAt  string      `json:"createdAt"`
}

// resultRows leaves out second opinions, so that the rows add up to the run's summary.
func resultRows(r *eval.Run) []resultRow {
	rows := make([]resultRow, 0, len(r.Results))
	seen := make(map[[2]string]int, len(r.Results))
	created := microTime(r.CreatedAt())
	for i := range r.Results {
		res := &r.Results[i]
		if !res.Counts() {
			continue
		}
		item := cmp.Or(res.Detail.TraceID, res.CaseID, r.ID)
		row := resultRow{RunID: r.ID, ItemID: item, ItemName: cmp.Or(res.CaseID, item), Trial: res.Trial, Evaluator: res.Grader, Status: res.Status, Score: res.Score,
			PerTurn: res.Detail.PerTurn, TraceID: eval.OrNil(res.Detail.TraceID), Details: Details(res), ErrorText: ErrorOf(res), Reasoning: eval.OrNil(res.Reasoning),
			TokensUsed: eval.OrNil(res.Detail.JudgeTokens), LatencyMS: int(res.Detail.DurationMS), CreatedAt: created}
		key := [2]string{item, res.Grader}
		if seen[key]++; seen[key] > 1 {
			row.ItemID += "#" + strconv.Itoa(seen[key])
		}
		if row.Details == nil {
			row.Details = eval.JSON("{}")
		}
		spec, _ := r.Grader(res.Grader)
		sum := sha256.Sum256([]byte(strings.ToLower(r.ID) + "|" + row.ItemID + "|" + res.Grader))
		row.ResultID, row.Type = hex.EncodeToString(sum[:]), cmp.Or(spec.Type, "builtin")
		rows = append(rows, row)
	}
	return rows
}

type submission struct {
	RunID string     `json:"runId,omitempty" doc:"A UUID, which makes a resend harmless"`
	Spec  *runs.Spec `json:"spec"`
}

type specConflict struct {
	Message   string `json:"message"`
	Persisted Run    `json:"persisted"`
}

func (a *API) historyRoutes() {
	g := group{API: a, tag: "Run History", style: agentevals}
	handle(g, op{route: "GET /api/runs", need: eval.MayRead, summary: "List runs, newest first"}, func(c *route.Call, in *insight.RunQuery) (RunList, error) {
		list, err := a.Insight.Runs(c.Ctx, c.Actor.Scope, *in)
		return RunListOf(list), err
	})
	handle(g, op{route: "GET /api/runs/:id", need: eval.MayRead, summary: "Get a run"}, func(c *route.Call, in *ByID) (Envelope[Run], error) {
		r, err := a.Store.Run(c.Ctx, c.Actor.Scope, in.ID)
		return a.wrapRun(c, r, err)
	})
	handle(g, op{route: "GET /api/runs/:id/results", need: eval.MayRead, summary: "List a run's results"}, func(c *route.Call, in *ByID) (Envelope[[]resultRow], error) {
		r, err := a.Store.Run(c.Ctx, c.Actor.Scope, in.ID)
		if err != nil {
			return Envelope[[]resultRow]{}, err
		}
		err = a.Store.LoadResults(c.Ctx, db.AllResults, r)
		return wrap(resultRows(r), err)
	})
	handle(g, op{route: "POST /api/runs", need: eval.MaySend, summary: "Queue a run", status: http.StatusAccepted}, a.submit)
	handle(g, op{route: "POST /api/runs/:id/cancel", need: eval.MayAdminister, summary: "Cancel a queued or running run"}, func(c *route.Call, in *ByID) (Envelope[Run], error) {
		r, err := a.Runs.Cancel(c.Ctx, c.Actor, in.ID)
		return a.wrapRun(c, r, err)
	})
}

func (a *API) wrapRun(c *route.Call, r *eval.Run, err error) (Envelope[Run], error) {
	if err != nil {
		return Envelope[Run]{}, err
	}
	err = a.Store.LoadEvalSet(c.Ctx, r)
	return wrap(RunOf(r), err)
}

func (a *API) submit(c *route.Call, in *withBody[submission]) (Envelope[Run], error) {
	if in.Body.Spec == nil {
		return Envelope[Run]{}, eval.FieldErrorf("spec", "is required")
	}
	r, same, err := a.Runs.Submit(c.Ctx, c.Actor.Org, in.Body.RunID, *in.Body.Spec)
	if err == nil && !same {
		conflict := specConflict{"run_id already exists with a different spec", Run{RunID: r.ID, Status: r.Status}}
		if c.Actor.Role.Can(eval.MayRead) { // a sender may not read another's run this way
			conflict.Persisted = RunOf(r)
		}
		return Envelope[Run]{}, c.WriteJSON(http.StatusConflict, detailed{conflict})
	}
	return a.wrapRun(c, r, err)
}
