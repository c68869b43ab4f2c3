package web

import (
	"slices"
	"time"

	"evalboard/app/api"
	"evalboard/app/eval"
	"evalboard/app/insight"
	"evalboard/app/route"
	"evalboard/views"
)

type healthPage struct {
	api.Trends
	Latest []latestEval     `json:"latest"`
	Teams  []insight.Option `json:"teams,omitempty"`
	Health insight.Health   `json:"-"`
	// Unscored counts the pending and skipped runs, up to insight.UnscoredLimit.
	Unscored int `json:"unscoredRuns"`
}

type latestEval struct {
	RunID     string      `json:"runId"`
	OrgID     string      `json:"orgId"`
	Name      string      `json:"name"`
	Agent     string      `json:"agentName"`
	Verdict   eval.Status `json:"verdict"`
	Score     *float64    `json:"score"`
	StartedAt time.Time   `json:"startedAt"`
}

type overviewPage struct {
	insight.Overview
	Health *healthPage `json:"health"`
}

func (w *Web) health(c *route.Call, q *insight.HealthQuery) (*healthPage, error) {
	h, err := w.Insight.Health(c.Ctx, c.Actor.Scope, *q)
	if err != nil {
		return nil, err
	}
	p := &healthPage{Trends: api.TrendsOf(h), Health: h}
	for _, point := range slices.Backward(h.Points[max(0, len(h.Points)-5):]) {
		agent := eval.Or(h.Agents[point.AgentKey], eval.Agent{}).Name
		p.Latest = append(p.Latest, latestEval{point.RunID, point.OrgID, (&eval.Run{ID: point.RunID, Name: point.Name}).Title(), agent, point.Verdict, point.Score, point.StartedAt})
	}
	p.Unscored, err = w.Insight.Unscored(c.Ctx, c.Actor.Scope, h)
	return p, err
}

func (w *Web) overview(c *route.Call, _ *none) (p overviewPage, err error) {
	// Until there is a scored run the page asks again and again, so that the Eval health panel appears by itself.
	if c.Request().Header.Get(versionHeader) != "" {
		h, err := w.Insight.Health(c.Ctx, c.Actor.Scope, insight.HealthQuery{})
		if err != nil || (h.Runs.Total() == 0 && unchanged(c, "no evals")) {
			return p, err
		}
	}
	err = eval.Together(func() (err error) {
		p.Health, err = w.health(c, &insight.HealthQuery{})
		return err
	}, func() (err error) {
		p.Overview, err = w.Insight.Overview(c.Ctx, c.Actor.Scope)
		return err
	})
	return p, err
}

func (w *Web) overviewRoutes() {
	s := w.section("/")
	page(s, "/", views.New("overview"), w.overview)
	action(s, "/sample", eval.MayAdminister, func(c *route.Call, _ *none) (string, error) { return here(c, "/"), w.Sample.Load(c.Ctx, c.Actor) })
	action(s, "/sample/remove", eval.MayAdminister, func(c *route.Call, _ *none) (string, error) { return here(c, "/"), w.Sample.Remove(c.Ctx, c.Actor) })

	page(w.section("/evals"), "/evals", views.New("health"), func(c *route.Call, q *insight.HealthQuery) (*healthPage, error) {
		p, err := w.health(c, q)
		if err != nil {
			return nil, err
		}
		teams, err := w.Store.TeamNames(c.Ctx, c.Actor.Scope)
		p.Teams = choices(teams)
		return p, err
	})
}
