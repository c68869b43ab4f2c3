package api

import (
	"net/http"

	"evalboard/app/eval"
	"evalboard/app/insight"
	"evalboard/app/route"
	"evalboard/app/runs"
	"evalboard/db"
)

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
	handle(g, answers("GET /api/runs", eval.MayRead, "List runs, newest first"),
		func(c *route.Call, in *insight.RunQuery) (RunList, error) {
			list, err := a.Insight.Runs(c.Ctx, c.Actor.Scope, *in)
			return RunListOf(list), err
		})
	handle(g, answers("GET /api/runs/:id", eval.MayRead, "Get a run"), func(c *route.Call, in *ByID) (Envelope[Run], error) {
		r, err := a.Store.Run(c.Ctx, c.Actor.Scope, in.ID)
		return a.wrapRun(c, r, err)
	})
	handle(g, answers("GET /api/runs/:id/results", eval.MayRead, "List a run's results"),
		func(c *route.Call, in *ByID) (Envelope[[]resultRow], error) {
			r, err := a.Store.Run(c.Ctx, c.Actor.Scope, in.ID)
			if err != nil {
				return Envelope[[]resultRow]{}, err
			}
			err = a.Store.LoadResults(c.Ctx, db.AllResults, r)
			return wrap(resultRows(r), err)
		})
	handle(g, accepted("POST /api/runs", eval.MaySend, "Queue a run"), a.submit)
	handle(g, answers("POST /api/runs/:id/cancel", eval.MayAdminister, "Cancel a queued or running run"),
		func(c *route.Call, in *ByID) (Envelope[Run], error) {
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
