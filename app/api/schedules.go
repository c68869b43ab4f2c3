package api

import (
	"net/http"

	"evalboard/app/eval"
	"evalboard/app/route"
	"evalboard/app/schedule"
)

type teamList struct {
	Teams []eval.Team `json:"teams"`
}

type teamTest struct {
	Request string `json:"request,omitempty"`
}

func (a *API) teamRoutes() {
	g := group{API: a, tag: "Schedules", style: ours}
	handle(g, op{route: "GET /api/teams", need: eval.MayRead, summary: "List teams"}, func(c *route.Call, _ *none) (out teamList, err error) {
		out.Teams, err = a.Store.Teams(c.Ctx, c.Actor.Scope)
		return out, err
	})
	handle(g, op{route: "GET /api/teams/:id", need: eval.MayRead, summary: "Get a team's target and graders"}, func(c *route.Call, in *ByID) (eval.Team, error) {
		return a.Store.Team(c.Ctx, c.Actor.Org, in.ID)
	})
	handle(g, op{route: "PUT /api/teams/:id", need: eval.MayAdminister, summary: "Set a team's target and graders"}, func(c *route.Call, in *withIDAndBody[schedule.TeamChange]) (eval.Team, error) {
		return a.Schedules.PutTeam(c.Ctx, c.Actor, in.ID, in.Body)
	})
	handle(g, op{route: "POST /api/teams/:id/test", need: eval.MayAdminister, summary: "Call a team's target once"}, func(c *route.Call, in *withIDAndBody[teamTest]) (schedule.Trial, error) {
		return a.Schedules.TestTeam(c.Ctx, c.Actor.Org, in.ID, in.Body.Request)
	})
}

func (a *API) scheduleRoutes() {
	g := group{API: a, tag: "Schedules", style: evalHealth}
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
