package web

import (
	"slices"

	"evalboard/app/api"
	"evalboard/app/eval"
	"evalboard/app/insight"
	"evalboard/app/route"
	"evalboard/views"
)

type historyQuery struct {
	insight.RunQuery
	Group string `query:"group"`
}

type historyPage struct {
	insight.History
	Filter insight.RunFilter `json:"filter"`
}

func (p *historyPage) twin(*Web, *route.Call) (any, error) {
	return struct {
		api.RunList
		*historyPage
	}{api.RunListOf(p.List), p}, nil
}

// Statuses are the status filter's choices.
func (*historyPage) Statuses() []insight.Option { return choices(eval.RunStatuses) }

// Verdicts are the verdict filter's choices.
func (*historyPage) Verdicts() []insight.Option { return choices(eval.Statuses) }

// Active reports whether a listed run is under way, so that the table must keep itself current.
func (p *historyPage) Active() bool {
	return slices.ContainsFunc(p.List.Runs, func(r *eval.Run) bool { return r.Status.Active() })
}

func (w *Web) historyRoutes() {
	page(w.section("/runs"), "/runs", views.New("history"), w.history)
}

func (w *Web) history(c *route.Call, q *historyQuery) (*historyPage, error) {
	// Changing what to group by sends the old group along, which no longer applies.
	switch {
	case q.Group == "agent" && q.Dataset != "":
		q.Dataset = ""
		dropParameter(c, "dataset")
	case q.Group == "dataset" && q.Agent != "":
		q.Agent = ""
		dropParameter(c, "agent")
	}
	history, err := w.Insight.History(c.Ctx, c.Actor.Scope, q.RunQuery, q.Group)
	return &historyPage{history, q.RunFilter}, err
}

// dropParameter takes a parameter out of the page's links, and out of the address bar.
func dropParameter(c *route.Call, name string) {
	c.QueryParams().Del(name)
	c.Response().Header().Set("HX-Push-Url", c.Path()+"?"+c.QueryParams().Encode())
}
