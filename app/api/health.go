package api

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"evalboard/app/eval"
	"evalboard/app/insight"
	"evalboard/app/route"
	"evalboard/app/runs"
	"evalboard/app/schedule"
	"evalboard/app/stats"
	"evalboard/db"
)

// Trends is Eval health's answer.
type Trends struct {
	Team    *string      `json:"team"`
	Days    int          `json:"days"`
	Data    []TrendPoint `json:"data"`
	Summary TrendSummary `json:"summary"`
}

// TrendPoint is one series run.
type TrendPoint struct {
	Date      string  `json:"date"`
	EvalID    string  `json:"eval_id"`
	Name      string  `json:"name"`
	Team      string  `json:"team"`
	Score     float64 `json:"overall_score"`
	Passed    bool    `json:"passed"`
	CostUSD   float64 `json:"cost_usd"`
	ElapsedMS int64   `json:"elapsed_ms"`
}

// TrendSummary covers the whole window, not only the points returned.
type TrendSummary struct {
	Total    int         `json:"total"`
	AvgScore *float64    `json:"avg_score"`
	PassRate *float64    `json:"pass_rate"`
	Passed   int         `json:"passed"`
	Failed   int         `json:"failed"`
	Errored  int         `json:"errored"`
	Trend    stats.Trend `json:"trend"`
}

func rounded(x *float64) *float64 {
	if x == nil {
		return nil
	}
	return new(eval.Round(*x, 4))
}

// TrendsOf words Eval health.
func TrendsOf(h insight.Health) Trends {
	n := h.Runs
	return Trends{eval.OrNil(h.Team), h.Days, mapped(h.Points, func(p db.Point) TrendPoint {
		agent := eval.Or(h.Agents[p.AgentKey], eval.Agent{})
		return TrendPoint{p.StartedAt.Format(time.DateOnly), p.RunID, cmp.Or(p.Name, agent.Name), agent.Team, *p.Score, p.Verdict == eval.Passed,
			eval.Or(p.CostUSD, 0), eval.Or(p.FinishedAt, p.StartedAt).Sub(p.StartedAt).Milliseconds()}
	}), TrendSummary{n.Judged(), rounded(n.Score()), rounded(n.PassRate()), n.Passed, n.Failed, n.Errored, h.Trend}}
}

type evalRun struct {
	EvalID     string      `json:"eval_id"`
	Team       string      `json:"team"`
	Request    string      `json:"request"`
	Name       string      `json:"name"`
	Status     string      `json:"status" doc:"running, done or error"`
	Report     *evalReport `json:"report"`
	Error      *string     `json:"error"`
	CostUSD    float64     `json:"cost_usd"`
	ElapsedMS  int64       `json:"elapsed_ms"`
	CreatedAt  string      `json:"created_at"`
	FinishedAt *string     `json:"finished_at"`
}

type evalReport struct {
	Passed      bool      `json:"passed"`
	Score       *float64  `json:"overall_score"`
	AgentScores eval.JSON `json:"agent_scores,omitzero"`
	Errors      []string  `json:"errors"`
}

// evalOf words a run whose first result, at least, is loaded.
func evalOf(r *eval.Run) evalRun {
	tally := r.Tally()
	out := evalRun{EvalID: r.ID, Team: r.Parts[0].Agent.Team, Request: r.Info.Request, Name: cmp.Or(r.Name, r.Parts[0].Agent.Name), Status: insight.EvalStatus(r),
		CostUSD: eval.Or(r.CostUSD, 0), ElapsedMS: int64(eval.Or(r.ElapsedMS(), 0)), CreatedAt: microTime(r.StartedAt), FinishedAt: optionalTime(r.FinishedAt)}
	switch out.Status {
	case "done":
		out.Report = &evalReport{Passed: r.Verdict() == eval.Passed, Score: tally.Score(), Errors: r.Info.Errors}
		if r.Source == eval.FromReport && len(r.Results) > 0 {
			out.Report.AgentScores, out.Report.Errors = r.Results[0].Detail.Metadata, r.Info.Warnings
		}
	case "error":
		reason := fmt.Sprintf("%d of %d results errored", tally.Errored, tally.Total())
		if r.Status == eval.RunCancelled {
			reason = "cancelled"
		} else if len(r.Results) > 0 && r.Results[0].Status == eval.Errored {
			reason += ": " + r.Results[0].Reasoning
		}
		out.Error = cmp.Or(firstErrors(r), &reason)
	}
	return out
}

type startedEval struct {
	EvalID  string `json:"eval_id"`
	Status  string `json:"status"`
	Team    string `json:"team"`
	Request string `json:"request"`
	Name    string `json:"name"`
}

func startedOf(r *eval.Run, err error) (startedEval, error) {
	if err != nil {
		return startedEval{}, err
	}
	return startedEval{r.ID, "running", r.Info.Team, r.Info.Request, r.Name}, nil
}

func (a *API) healthRoutes() {
	g := group{API: a, tag: "Eval health", style: evalHealth}
	handle(g, op{route: "GET /evals/trends", need: eval.MayRead, summary: "Get the score trend"}, func(c *route.Call, in *insight.HealthQuery) (Trends, error) {
		h, err := a.Insight.Health(c.Ctx, c.Actor.Scope, *in)
		return TrendsOf(h), err
	})
	handle(g, op{route: "POST /evals/report", need: eval.MaySend, summary: "Record an eval that was graded elsewhere", status: http.StatusCreated}, func(c *route.Call, in *withBody[runs.Report]) (evalRun, error) {
		r, err := a.Runs.Report(c.Ctx, c.Actor.Org, in.Body)
		if err != nil {
			return evalRun{}, err
		}
		return evalOf(r), nil
	})
	handle(g, op{route: "POST /evals/", need: eval.MayAdminister, summary: "Run an eval against a team's target now", status: http.StatusAccepted}, func(c *route.Call, in *withBody[schedule.Definition]) (startedEval, error) {
		return startedOf(a.Schedules.RunOnce(c.Ctx, c.Actor.Org, in.Body))
	})
	handle(g, op{route: "GET /evals/", need: eval.MayRead, summary: "List evals, newest first"}, func(c *route.Call, in *insight.EvalQuery) ([]evalRun, error) {
		list, err := a.Insight.Evals(c.Ctx, c.Actor.Scope, *in)
		return mapped(list, evalOf), err
	})
	handle(g, op{route: "GET /evals/:id", need: eval.MayRead, summary: "Get an eval"}, func(c *route.Call, in *ByID) (evalRun, error) {
		r, err := a.Store.Run(c.Ctx, c.Actor.Scope, in.ID)
		if err != nil {
			return evalRun{}, err
		}
		err = a.Store.LoadResults(c.Ctx, 1, r)
		return evalOf(r), err
	})

	g.tag = "Schedules"
	handle(g, op{route: "POST /evals/schedules/", need: eval.MayAdminister, summary: "Create a schedule", status: http.StatusCreated}, func(c *route.Call, in *withBody[schedule.Definition]) (eval.Schedule, error) {
		return a.Schedules.Create(c.Ctx, c.Actor, in.Body)
	})
	handle(g, op{route: "GET /evals/schedules/", need: eval.MayRead, summary: "List schedules, newest first"}, func(c *route.Call, _ *none) ([]eval.Schedule, error) {
		return a.Store.Schedules(c.Ctx, c.Actor.Scope)
	})
	handle(g, op{route: "GET /evals/schedules/:id", need: eval.MayRead, summary: "Get a schedule"}, func(c *route.Call, in *ByID) (eval.Schedule, error) {
		return a.Store.Schedule(c.Ctx, c.Actor.Org, in.ID)
	})
	handle(g, op{route: "PUT /evals/schedules/:id", need: eval.MayAdminister, summary: "Replace a schedule"}, func(c *route.Call, in *withIDAndBody[schedule.Definition]) (eval.Schedule, error) {
		return a.Schedules.Edit(c.Ctx, c.Actor, in.ID, in.Body)
	})
	handle(g, op{route: "PATCH /evals/schedules/:id/toggle", need: eval.MayAdminister, summary: "Pause or resume a schedule"}, func(c *route.Call, in *ByID) (eval.Schedule, error) {
		return a.Schedules.Toggle(c.Ctx, c.Actor, in.ID)
	})
	handle(g, op{route: "POST /evals/schedules/:id/run", need: eval.MayAdminister, summary: "Run a schedule now", status: http.StatusAccepted}, func(c *route.Call, in *ByID) (startedEval, error) {
		return startedOf(a.Schedules.RunNow(c.Ctx, c.Actor, in.ID))
	})
	handle(g, op{route: "DELETE /evals/schedules/:id", need: eval.MayAdminister, summary: "Delete a schedule", status: http.StatusNoContent}, func(c *route.Call, in *ByID) (none, error) {
		return none{}, a.Schedules.Delete(c.Ctx, c.Actor, in.ID)
	})
}
