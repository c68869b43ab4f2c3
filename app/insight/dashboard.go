package insight

import (
	"cmp"
	"context"
	"slices"
	"time"

	"evalboard/app/eval"
	"evalboard/db"
)

// DashboardQuery is a page of the Eval Runs Dashboard.
type DashboardQuery struct {
	AgentCardID string    `query:"agentCardId" json:"agentCardId"`
	DatasetID   string    `query:"datasetId" json:"datasetId"`
	Pending     bool      `query:"pending" json:"pending" doc:"Only runs that wait for a human grade"`
	Limit       *int      `query:"limit" json:"-" doc:"Default 50; at most 200"`
	Before      time.Time `query:"before" json:"-" doc:"Started before this time"`
	Cursor      string    `query:"cursor" json:"-"`
}

// ListedResults is how many of a run's results a list carries.
const ListedResults = 50

// RowList is a page of dashboard rows, with their agents by key.
type RowList struct {
	Rows       []db.Row
	Agents     map[int64]*eval.Agent
	NextCursor string
}

// clamp reads a limit that is lowered, not refused, when too large.
func clamp(limit *int, fallback, most int) (int, error) {
	if eval.Or(limit, fallback) < 1 {
		return 0, eval.FieldErrorf("limit", "must be at least 1")
	}
	return min(eval.Or(limit, fallback), most), nil
}

// Rows lists runs an agent at a time, newest first.
func (s *Service) Rows(ctx context.Context, scope eval.Scope, q DashboardQuery) (list RowList, err error) {
	limit, err := clamp(q.Limit, 50, 200)
	after, cursorErr := db.ParseCursor(q.Cursor)
	if err = cmp.Or(err, cursorErr); err != nil {
		return list, err
	}
	sel, err := s.Store.Select(ctx, db.Filter{Scope: scope, AgentID: q.AgentCardID, DatasetID: q.DatasetID, AwaitsReview: q.Pending})
	if err != nil {
		return list, err
	}
	tooManyAt := func(at time.Time) (bool, error) {
		instant := sel
		instant.From, instant.To = at, at.Add(time.Microsecond)
		return s.crowded(ctx, instant, limit)
	}
	if after == nil && !q.Before.IsZero() {
		if many, err := tooManyAt(q.Before); err != nil || many {
			return list, cmp.Or(err, eval.Errorf(eval.Malformed, "more than %d runs started at exactly that time, so before would skip some; page with cursor, from nextCursor", limit))
		}
	}
	sel.To = q.Before
	rows, err := s.Store.Rows(ctx, sel, db.Page{After: after, Limit: limit + 1})
	if err != nil {
		return list, err
	}
	if len(rows) > limit {
		end, edge := limit, rows[limit].Run.StartedAt
		// Whoever pages with before cannot resume inside a group of equal times, so leave the group whole.
		if first := slices.IndexFunc(rows, func(r db.Row) bool { return r.Run.StartedAt.Equal(edge) }); after == nil && first > 0 && first < limit {
			if many, err := tooManyAt(edge); err != nil {
				return list, err
			} else if !many {
				end = first
			}
		}
		rows, list.NextCursor = rows[:end], rows[end-1].Position().Cursor()
	}
	list.Rows = rows
	list.Agents, err = s.agentsOf(ctx, rows)
	return list, err
}

func (s *Service) agentsOf(ctx context.Context, rows []db.Row) (map[int64]*eval.Agent, error) {
	keys := make([]int64, len(rows))
	for i, row := range rows {
		keys[i] = row.Part().Agent.Key
	}
	return s.Store.AgentsByKey(ctx, keys)
}

// LoadResults adds each row's first results, which the API lists and the page does not.
func (s *Service) LoadResults(ctx context.Context, rows []db.Row) error {
	runs := make([]*eval.Run, len(rows))
	for i, row := range rows {
		runs[i] = row.Run
	}
	return s.Store.LoadResults(ctx, ListedResults, runs...)
}

// Card is an agent on the dashboard.
type Card struct {
	eval.Agent
	GradeDelta      *float64 `json:"gradeDelta"`
	RegressionAlert bool     `json:"regressionAlert"`
	// Chart is nil for a card whose chart loads when it is reached.
	Chart *CardChart `json:"chart,omitzero"`
}

// Dropped reports whether the card's alert is for a fall.
func (c Card) Dropped() bool { return c.Agent.Dropped() }

// CardOf sums an agent up.
func CardOf(a eval.Agent) Card {
	return Card{Agent: a, GradeDelta: a.GradeDelta(), RegressionAlert: a.Alerted()}
}

// Cards is the dashboard's cards and filters.
type Cards struct {
	Cards      []Card   `json:"cards"`
	TotalCards int      `json:"totalCards"`
	Drops      int      `json:"drops"`
	Rises      int      `json:"rises"`
	Agents     []Option `json:"agents"`
	Datasets   []Option `json:"datasets"`
}

// byUrgency puts drops first, worst first, then rises, then whoever ran last.
func byUrgency(a, b eval.Agent) int {
	rank := func(a *eval.Agent) float64 {
		if !a.Alerted() {
			return 2
		}
		return *a.GradeDelta()
	}
	return cmp.Or(cmp.Compare(rank(&a), rank(&b)), byRecency(&a, &b), cmp.Compare(a.Key, b.Key))
}

// Cards returns the first cards that are alerted or have run within their drift window.
// The first few come with their charts.
func (s *Service) Cards(ctx context.Context, scope eval.Scope, q DashboardQuery, list RowList, shown int) (c Cards, err error) {
	const drawnAtOnce = 3
	agents, err := s.Store.Agents(ctx, scope)
	if c.Agents = agentOptions(agents); err == nil {
		c.Datasets, err = s.datasetOptions(ctx, scope)
	}
	now := s.Now()
	agents = slices.DeleteFunc(agents, func(a eval.Agent) bool {
		idle := a.LastRunAt == nil || a.LastRunAt.Before(now.AddDate(0, 0, -a.Config.DriftDays()))
		return (q.AgentCardID != "" && a.ID != q.AgentCardID) || (q.DatasetID != "" && list.Agents[a.Key] == nil) || (idle && !a.Alerted())
	})
	slices.SortFunc(agents, byUrgency)
	for i, a := range agents {
		if a.Dropped() {
			c.Drops++
		} else if a.Alerted() {
			c.Rises++
		}
		if i < shown {
			c.Cards = append(c.Cards, CardOf(a))
		}
		if i < min(shown, drawnAtOnce) && err == nil {
			c.Cards[i].Chart, err = s.CardChart(ctx, &a)
		}
	}
	c.TotalCards = len(agents)
	return c, err
}

// CardChart is a card's scores over its drift window.
type CardChart struct {
	Days  int  `json:"days"`
	Daily bool `json:"daily"`
	Score Line `json:"score"`
	// Alerted is the recent window of an alerted card.
	Alerted   []Point       `json:"alerted"`
	PriorMean *float64      `json:"priorMean"`
	Changes   []eval.Change `json:"changes"`
}

// CardChart draws an agent's whole drift window.
func (s *Service) CardChart(ctx context.Context, a *eval.Agent) (*CardChart, error) {
	const cardRuns = 150
	chart := &CardChart{Days: a.Config.DriftDays(), PriorMean: a.PriorMean}
	window := db.Filter{Scope: eval.In(a.OrgID), AgentID: a.ID, InSeries: true, From: s.Now().AddDate(0, 0, -chart.Days)}
	sel := db.Selection{Filter: window}.OfAgents(a.Key)
	var err error
	if chart.Daily, err = s.crowded(ctx, sel, cardRuns); err != nil {
		return nil, err
	}
	limit := cardRuns
	if chart.Daily {
		limit = eval.RegressionWindow
	}
	points, err := s.Store.Points(ctx, sel, db.Page{Limit: limit})
	if err != nil {
		return nil, err
	}
	chart.Score.Name = "Score"
	for _, p := range points {
		chart.Score.Points = append(chart.Score.Points, Point{p.StartedAt, eval.Round(*p.Score, 6), p.RunID, p.OrgID, p.Verdict})
	}
	if a.Alerted() {
		chart.Alerted = chart.Score.Points[max(0, len(points)-eval.RegressionWindow):]
	}
	if chart.Daily {
		days, err := s.daySamples(ctx, sel, db.Together)
		if err != nil {
			return nil, err
		}
		chart.Score = Line{Name: "Daily mean", Runs: runsPath(window)}.draw(days, meanScore)
	}
	changes, err := s.Store.AgentChanges(ctx, a, sel.From, 5)
	chart.Changes = slices.DeleteFunc(changes, func(c eval.Change) bool { return c.StartedAt.Before(sel.From) })
	return chart, err
}
