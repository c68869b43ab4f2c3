package web

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"evalboard/app/api"
	"evalboard/app/eval"
	"evalboard/app/insight"
	"evalboard/app/route"
	"evalboard/views"
)

// row is a line of a table of runs.
type row struct {
	Link, Title, Agent, AgentLink, Dataset, Note string
	Verdict                                      eval.Status
	Tally                                        eval.Tally
	Score                                        *float64
	StartedAt                                    time.Time
	Card                                         *insight.Card
}

func rowsOf(list insight.RowList, section string) []row {
	rows := make([]row, len(list.Rows))
	for i, r := range list.Rows {
		run, p := r.Run, r.Part()
		rows[i] = row{Link: eval.Path(section, run.ID, run.OrgID), Title: run.Title(), Agent: p.Agent.Name, AgentLink: eval.Path("/agents", p.Agent.ID, run.OrgID),
			Dataset: run.Dataset.Name, Verdict: p.Verdict, Tally: p.Tally(), Score: p.Tally().Score(), StartedAt: run.StartedAt,
			Card: new(insight.CardOf(eval.Or(list.Agents[p.Agent.Key], eval.Agent{})))}
		switch {
		case p.AwaitsReview:
			rows[i].Note = "needs review"
		case run.ReplayOf != "":
			rows[i].Note = "replay"
		case !p.Tracked:
			rows[i].Note = "untracked"
		}
	}
	return rows
}

type dashboardPage struct {
	insight.Cards
	Query insight.DashboardQuery `json:"filter"`
	List  insight.RowList        `json:"-"`
	Rows  []row                  `json:"-"`
	web   *Web
}

func (p *dashboardPage) twin(c *route.Call) (any, error) {
	list, err := p.web.RowListOf(c.Ctx, p.List)
	return struct {
		api.RowList
		*dashboardPage
	}{list, p}, err
}

type dashboardQuery struct {
	insight.DashboardQuery
	Cards int `query:"cards"`
}

func (w *Web) dashboard(c *route.Call, q *dashboardQuery) (p *dashboardPage, err error) {
	const firstCards = 6
	p = &dashboardPage{Query: q.DashboardQuery, web: w}
	if p.List, err = w.Insight.Rows(c.Ctx, c.Actor.Scope, q.DashboardQuery); err != nil {
		return nil, err
	}
	p.Rows = rowsOf(p.List, "/admin/evals")
	p.Cards, err = w.Insight.Cards(c.Ctx, c.Actor.Scope, q.DashboardQuery, p.List, max(firstCards, q.Cards))
	return p, err
}

// historyRow is a line of Run History.
type historyRow struct {
	Link, Title, State, Note, Cancel, Agent, Dataset, Models string
	Tally                                                    eval.Tally
	PassRate, ElapsedMS                                      *float64
	Traces                                                   int
	StartedAt                                                time.Time
}

// stateOf is a run's status while that is the news, else its verdict.
func stateOf(r *eval.Run) string {
	if r.Status.Active() || r.Status == eval.RunCancelled {
		return string(r.Status)
	}
	return string(r.Verdict())
}

func historyRowOf(r *eval.Run) historyRow {
	t := r.Tally()
	row := historyRow{Link: eval.Path("/runs", r.ID, r.OrgID), Title: r.Title(), State: stateOf(r), Agent: strings.Join(r.AgentNames(), ", "), Dataset: r.Dataset.Name,
		Models: strings.Join(r.Models(), ", "), Tally: t, PassRate: t.PassRate(), ElapsedMS: r.ElapsedMS(), Traces: r.Info.TraceCount, StartedAt: r.StartedAt}
	switch {
	case r.Status.Active():
		row.Note, row.Cancel = fmt.Sprintf("%d of %d graded", t.Total()-t.Pending, t.Total()), eval.Path("/runs/"+url.PathEscape(r.ID)+"/cancel", "", r.OrgID)
	case r.Status == eval.RunFailed:
		row.Note = "ran with errors"
	case r.Sample:
		row.Note = "sample"
	case r.ReplayOf != "":
		row.Note = "replay"
	}
	return row
}

type historyPage struct {
	insight.HistoryCharts
	Filter             insight.RunFilter `json:"filter"`
	List               insight.RunList   `json:"-"`
	Rows               []historyRow      `json:"-"`
	Statuses, Verdicts []insight.Option  `json:"-"`
	// Active says that a listed run is under way, so the table keeps itself current.
	Active bool `json:"-"`
}

func (p *historyPage) twin(*route.Call) (any, error) {
	return struct {
		api.RunList
		*historyPage
	}{api.RunListOf(p.List), p}, nil
}

type historyQuery struct {
	insight.RunQuery
	Group string `query:"group"`
}

func (w *Web) history(c *route.Call, q *historyQuery) (p *historyPage, err error) {
	// Changing what to group by sends the old group along, which no longer applies.
	switch q.Group {
	case "agent":
		q.Dataset = ""
		c.QueryParams().Del("dataset")
	case "dataset":
		q.Agent = ""
		c.QueryParams().Del("agent")
	}
	p = &historyPage{Filter: q.RunFilter, Statuses: choices(eval.RunStatuses), Verdicts: choices([]eval.Status{eval.Passed, eval.Failed, eval.Errored, eval.Pending})}
	if p.List, err = w.Insight.Runs(c.Ctx, c.Actor.Scope, q.RunQuery); err != nil {
		return nil, err
	}
	for _, r := range p.List.Runs {
		p.Rows, p.Active = append(p.Rows, historyRowOf(r)), p.Active || r.Status.Active()
	}
	p.HistoryCharts, err = w.Insight.HistoryCharts(c.Ctx, c.Actor.Scope, q.RunFilter, q.Group)
	return p, err
}

type comparePage struct {
	*insight.Comparison
	Problem string `json:"problem,omitempty"`
	// Changed counts the cases that did; Shown is the first of them.
	Changed int                    `json:"changedCases"`
	Shown   []insight.ComparedCase `json:"-"`
	Recent  []row                  `json:"-"`
}

func (w *Web) compare(c *route.Call, q *insight.CompareQuery) (p comparePage, err error) {
	const shown = 100
	if q.Head == "" {
		list, err := w.Insight.Rows(c.Ctx, c.Actor.Scope, insight.DashboardQuery{Limit: new(15)})
		p.Recent = rowsOf(list, "")
		for i, r := range list.Rows {
			p.Recent[i].Link = here(c, "/compare", "head", r.Run.ID, "orgId", r.Run.OrgID)
		}
		return p, err
	}
	comparison, err := w.Insight.Compare(c.Ctx, c.Actor.Scope, *q)
	if errors.Is(err, insight.ErrNoBaseline) {
		return comparePage{Problem: sentence(route.Failure{Message: err.Error()})}, nil
	}
	p.Comparison, p.Changed = &comparison, len(comparison.Cases)
	if i := slices.IndexFunc(comparison.Cases, func(cc insight.ComparedCase) bool { return cc.Change == "same" }); i >= 0 {
		p.Changed = i
	}
	p.Shown = comparison.Cases[:min(p.Changed, shown)]
	return p, err
}

func (w *Web) listRoutes() {
	page(w.section("/admin/evals"), "/admin/evals", views.New("dashboard"), w.dashboard)
	page(w.section("/runs"), "/runs", views.New("history"), w.history)
	page(w.section("/compare"), "/compare", views.New("compare"), w.compare)
}
