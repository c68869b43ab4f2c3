package api

import (
	"net/http"

	"evalboard/app/eval"
	"evalboard/app/review"
	"evalboard/app/route"
)

type reviewRequest struct {
	Reviewers int    `json:"reviewers,omitzero"`
	Rubric    string `json:"rubric,omitempty"`
}

func (a *API) reviewRoutes() {
	g := group{API: a, tag: "Review", style: ours}
	handle(g, op{route: "PATCH /api/evals/runs/:id/grade", need: eval.MayReview, summary: "Give or correct a human grade"},
		detailing(a, func(c *route.Call, in *withIDAndBody[review.Submission]) (*eval.Run, error) {
			return a.Reviews.Submit(c.Ctx, c.Actor, in.ID, in.Body, false)
		}))
	handle(g, op{route: "POST /api/evals/runs/:id/review", need: eval.MayAdminister, summary: "Send a run to human review", status: http.StatusCreated},
		detailing(a, func(c *route.Call, in *withIDAndBody[reviewRequest]) (*eval.Run, error) {
			return a.Runs.RequestReview(c.Ctx, c.Actor, in.ID, in.Body.Reviewers, in.Body.Rubric)
		}))
	handle(g, op{route: "GET /api/reviews/agreement", need: eval.MayRead, summary: "Get how far judges and people agree"}, func(c *route.Call, _ *none) (review.Agreement, error) {
		return a.Reviews.Agreement(c.Ctx, c.Actor.Scope)
	})
	handle(g, op{route: "GET /api/evals/runs/:id/compliance", need: eval.MayRead, summary: "Download a run's compliance record"}, func(c *route.Call, in *ByID) (review.Record, error) {
		r, err := a.Store.WholeRun(c.Ctx, c.Actor.Scope, in.ID)
		if err != nil {
			return review.Record{}, err
		}
		c.Attach("compliance-"+r.ID+".json", "application/json")
		return review.RecordOf(r), nil
	})
}
