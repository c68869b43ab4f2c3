package insight

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"evalboard/app/eval"
	"evalboard/db"
)

// RunFilter selects runs, for Run History and for exports.
type RunFilter struct {
	Status  []eval.RunStatus `query:"status" json:"status" doc:"Repeatable"`
	Agent   string           `query:"agent" json:"agent"`
	Dataset string           `query:"dataset" json:"dataset"`
	Team    string           `query:"team" json:"team"`
	Label   []string         `query:"label" json:"label" doc:"key=value; repeatable"`
	From    time.Time        `query:"from" json:"from,omitzero" doc:"Started on or after"`
	To      time.Time        `query:"to,endOfDay" json:"to,omitzero" doc:"Started before this time, or on this date at the latest"`
	Verdict eval.Status      `query:"verdict" json:"verdict" doc:"passed, failed, errored, pending or skipped"`
	Pending bool             `query:"pending" json:"pending" doc:"Only runs that wait for a human grade"`
}

// RunQuery is a page of Run History.
type RunQuery struct {
	RunFilter
	Limit  *int      `query:"limit" doc:"1 to 1000; default 100"`
	Before time.Time `query:"before" doc:"Created before this time"`
	Cursor string    `query:"cursor"`
}

// ParseLabels reads key=value pairs.
func ParseLabels(pairs []string) (map[string]string, error) {
	labels := map[string]string{}
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if key = strings.TrimSpace(key); !ok || key == "" {
			return nil, eval.FieldErrorf("label", "must look like key=value, not %q", pair)
		}
		labels[key] = strings.TrimSpace(value)
	}
	return labels, eval.CheckLabels(labels)
}

// Select checks the filter and looks up its names.
func (s *Service) Select(ctx context.Context, scope eval.Scope, f RunFilter) (db.Selection, error) {
	labels, err := ParseLabels(f.Label)
	switch {
	case err != nil:
		return db.Selection{}, err
	case len(labels) > 5:
		return db.Selection{}, eval.FieldErrorf("label", "can be given 5 times at most")
	case slices.ContainsFunc(f.Status, func(status eval.RunStatus) bool { return !slices.Contains(eval.RunStatuses, status) }):
		return db.Selection{}, eval.FieldErrorf("status", "must be one of %v", eval.RunStatuses)
	case !slices.Contains([]eval.Status{"", eval.Passed, eval.Failed, eval.Errored, eval.Pending, eval.Skipped}, f.Verdict):
		return db.Selection{}, eval.FieldErrorf("verdict", "must be passed, failed, errored, pending or skipped")
	}
	return s.Store.Select(ctx, db.Filter{Scope: scope, AgentID: f.Agent, DatasetID: f.Dataset, Team: f.Team, Labels: labels,
		Statuses: f.Status, From: f.From, To: f.To, Verdict: f.Verdict, AwaitsReview: f.Pending})
}

// byStart reports whether the list is ordered by start time, as any filter but status makes it.
func (f RunFilter) byStart() bool {
	return f.Agent+f.Dataset+f.Team+string(f.Verdict) != "" || len(f.Label) > 0 || f.Pending || !f.From.IsZero() || !f.To.IsZero()
}

// CheckLimit returns a list's limit, or its default, and refuses one outside 1 to most.
func CheckLimit(asked *int, usual, most int) (int, error) {
	limit := eval.Or(asked, usual)
	if limit < 1 || limit > most {
		return 0, eval.FieldErrorf("limit", "must be between 1 and %d", most)
	}
	return limit, nil
}

// RunList is a page of runs.
type RunList struct {
	Runs       []*eval.Run
	NextCursor string
}

// Runs lists runs, newest first.
func (s *Service) Runs(ctx context.Context, scope eval.Scope, q RunQuery) (list RunList, err error) {
	limit, err := CheckLimit(q.Limit, 100, 1000)
	if err != nil {
		return list, err
	}
	after, err := db.ParseCursor(q.Cursor)
	if err != nil {
		return list, err
	}
	sel, err := s.Select(ctx, scope, q.RunFilter)
	if err != nil {
		return list, err
	}
	var rows []db.Row
	switch {
	case q.byStart() && !q.Before.IsZero():
		return list, eval.FieldErrorf("before", "goes with status alone; page other filters with cursor")
	case q.byStart():
		rows, err = s.Store.RunRows(ctx, sel, db.Page{After: after, Limit: limit + 1})
	default:
		var before int64
		if !q.Before.IsZero() {
			before = max(1, q.Before.Add(time.Microsecond-1).UnixMicro())
		}
		var runs []*eval.Run
		runs, err = s.Store.NewestRuns(ctx, scope, q.Status, cmp.Or(eval.Or(after, db.Position{}).RunKey, before), limit+1)
		for _, r := range runs {
			rows = append(rows, db.Row{Run: r})
		}
	}
	if len(rows) > limit {
		rows = rows[:limit]
		list.NextCursor = db.Position{StartedAt: rows[limit-1].Run.StartedAt, RunKey: rows[limit-1].Run.Key}.Cursor()
	}
	for _, row := range rows {
		list.Runs = append(list.Runs, row.Run)
	}
	return list, err
}

// HistoryCharts is what Run History shows beside its table.
type HistoryCharts struct {
	// GroupBy is agent or dataset, and Groups its choices.
	GroupBy string   `json:"groupBy"`
	Groups  []Option `json:"groups"`
	// PassRate has a line per agent, and Scores one per grader.
	PassRate []Line `json:"passRate"`
	Scores   []Line `json:"scores"`
	Daily    bool   `json:"daily"`
	// Cut says that the charts show only the newest of the matching runs.
	Cut bool `json:"cut"`
}

// HistoryCharts draws the filter's tracked runs: one by one, or by day when there are many.
func (s *Service) HistoryCharts(ctx context.Context, scope eval.Scope, f RunFilter, groupBy string) (h HistoryCharts, err error) {
	sel, err := s.Select(ctx, scope, f)
	if err != nil {
		return h, err
	}
	agents, err := s.Store.Agents(ctx, scope)
	if err != nil {
		return h, err
	}
	if h.GroupBy, h.Groups = "agent", agentOptions(agents); groupBy == "dataset" || (groupBy == "" && f.Dataset != "") {
		h.GroupBy = "dataset"
		if h.Groups, err = s.datasetOptions(ctx, scope); err != nil {
			return h, err
		}
	}
	sel.Tracked = true
	many, err := s.crowded(ctx, sel, chartRuns)
	if err != nil {
		return h, err
	}
	var found samples
	if many && sel.RolledUp() {
		found, err = s.historyDays(ctx, sel, agents)
	} else {
		found, err = s.runSamples(ctx, sel, chartRuns)
		found.cut = many
	}
	names := map[int64]string{0: "(no agent name)"}
	for _, a := range agents {
		names[a.Key] = a.Name
	}
	h.PassRate = linesOf(found.runs, func(s sample) int64 { return s.agent }, func(key int64) string { return names[key] }, passRate)
	h.Scores, h.Daily, h.Cut = graderLines(found.graders), found.daily, found.cut
	return h, err
}

// historyDays draws the days up to the newest run, for the agents that ran last.
func (s *Service) historyDays(ctx context.Context, sel db.Selection, agents []eval.Agent) (found samples, err error) {
	if found.daily = true; sel.From.IsZero() {
		newest, _, err := s.Store.Scores(ctx, sel, db.Page{Limit: 1})
		if err != nil || len(newest) == 0 {
			return found, err
		}
		sel.From = newest[0].StartedAt.AddDate(0, 0, -chartDays)
	}
	if found.graders, err = s.daySamples(ctx, sel, db.ByGrader); err != nil {
		return found, err
	}
	if sel.AgentID+sel.DatasetID+sel.Team == "" {
		var keys []int64
		for _, a := range slices.SortedFunc(slices.Values(agents), byRecency)[:min(len(agents), chartLines)] {
			keys = append(keys, a.Key)
		}
		sel = sel.OfAgents(keys...)
	}
	found.runs, err = s.daySamples(ctx, sel, db.ByAgent)
	return found, err
}
