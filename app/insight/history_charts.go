package insight

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"evalboard/app/eval"
	"evalboard/db"
)

// History is a page of Run History, with the charts beside its table.
type History struct {
	List RunList `json:"-"`
	// ByArrival says that the list is in order of arrival, not of start time.
	ByArrival bool `json:"-"`
	// GroupBy is agent or dataset, and Groups its choices.
	GroupBy string   `json:"groupBy"`
	Groups  []Option `json:"groups"`
	// PassRate has a line per agent, and Scores one per grader. Past a chart's room, Agents or Graders is more than its lines.
	PassRate []Line `json:"passRate"`
	Scores   []Line `json:"scores"`
	Agents   int    `json:"agentCount"`
	Graders  int    `json:"graderCount"`
	Daily    bool   `json:"daily"`
	// Cut says that the charts show only the newest of the matching runs.
	Cut bool `json:"cut"`
}

// History lists the query's runs, and draws them: one by one, or by day when there are many.
func (s *Service) History(ctx context.Context, scope eval.Scope, q RunQuery, groupBy string) (History, error) {
	h := History{GroupBy: "agent", ByArrival: !q.byStart()}
	if groupBy == "dataset" || (groupBy == "" && q.Dataset != "") {
		h.GroupBy = "dataset"
	}
	sel, err := s.Select(ctx, scope, q.RunFilter)
	if err != nil {
		return h, err
	}
	agents := sync.OnceValues(func() ([]eval.Agent, error) { return s.Store.Agents(ctx, scope) })
	err = eval.Together(func() (err error) {
		if h.Groups, err = s.groups(ctx, scope, h.GroupBy, agents); err != nil {
			return err
		}
		h.List, err = s.listRuns(ctx, sel, q)
		return err
	}, func() error {
		return s.drawHistory(ctx, sel, agents, &h)
	})
	return h, err
}

// agentLoader reads the scope's agents once, for whichever part of a page first needs them.
type agentLoader func() ([]eval.Agent, error)

func (s *Service) groups(ctx context.Context, scope eval.Scope, groupBy string, loadAgents agentLoader) ([]Option, error) {
	agents, err := loadAgents()
	if err != nil || groupBy == "agent" {
		return agentOptions(agents), err
	}
	return s.datasetOptions(ctx, scope)
}

func (s *Service) drawHistory(ctx context.Context, sel db.Selection, loadAgents agentLoader, h *History) (err error) {
	if sel.RolledUp() {
		sel.Tracked = true
		if h.Daily, err = s.crowded(ctx, sel, chartRuns); err != nil {
			return err
		}
	}
	var found samples
	if h.Daily {
		found, h.Agents, err = s.historyDays(ctx, sel, loadAgents)
	} else {
		found, err = s.runSamples(ctx, sel)
	}
	if err != nil {
		return err
	}
	agents, err := loadAgents()
	if err != nil {
		return err
	}
	cards := make(map[int64]*eval.Agent, len(agents))
	for i := range agents {
		cards[agents[i].Key] = &agents[i]
	}
	lines, drawn := linesOf(found.runs, func(s sample) int64 { return s.agent }, passRate, func(key int64) Line {
		if a := cards[key]; a != nil {
			return Line{Name: a.Name, Runs: runsPath(db.Filter{Scope: eval.In(a.OrgID), AgentID: a.ID, DatasetID: sel.DatasetID})}
		}
		return Line{Name: "(no agent name)", Runs: runsPath(sel.Filter)}
	})
	h.PassRate, h.Agents, h.Cut = lines, max(h.Agents, drawn), found.cut
	h.Scores, h.Graders = graderLines(found.graders, runsPath(sel.Filter))
	return nil
}

// historyDays draws the days up to the newest run. Of too many agents it says how many there are, and takes the
// most urgent among those with enough runs to make a line.
func (s *Service) historyDays(ctx context.Context, sel db.Selection, loadAgents agentLoader) (found samples, total int, err error) {
	if sel.From.IsZero() {
		newest, _, err := s.Store.Scores(ctx, sel, db.Page{Limit: 1})
		if err != nil || len(newest) == 0 {
			return found, 0, err
		}
		sel.From = newest[0].StartedAt.AddDate(0, 0, -chartDays)
	}
	if found.graders, err = s.daySamples(ctx, sel, db.ByGrader); err != nil {
		return found, 0, err
	}
	agents, err := loadAgents()
	if err != nil {
		return found, 0, err
	}
	named := sel.AgentKeys()
	var active []*eval.Agent
	for i := range agents {
		_, isNamed := slices.BinarySearch(named, agents[i].Key)
		if (named == nil || isNamed) && !eval.Or(agents[i].LastRunAt, time.Time{}).Before(sel.From) {
			active = append(active, &agents[i])
		}
	}
	slices.SortFunc(active, func(a, b *eval.Agent) int {
		isNew := func(a *eval.Agent) float64 { return eval.Unit(a.PriorMean == nil) }
		return cmp.Or(cmp.Compare(isNew(a), isNew(b)), byUrgency(*a, *b))
	})
	keys := make([]int64, linesFor(len(active)))
	for i := range keys {
		keys[i] = active[i].Key
	}
	if named == nil || len(keys) < len(active) {
		sel = sel.OfAgents(keys...)
	}
	if len(keys) < len(active) {
		total = len(active)
	}
	found.runs, err = s.daySamples(ctx, sel, db.ByAgent)
	return found, total, err
}
