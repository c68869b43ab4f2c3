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

// AgentQuery is the window of an agent's page.
type AgentQuery struct {
	Days    *int   `query:"days"`
	Dataset string `query:"dataset"`
}

// AgentView is an agent's trends and changes.
type AgentView struct {
	Days     int           `json:"days"`
	Daily    bool          `json:"daily"`
	Score    Line          `json:"score"`
	Graders  []Line        `json:"graders"`
	Cost     Line          `json:"cost"`
	Latency  Line          `json:"latency"`
	Changes  []eval.Change `json:"changes"`
	Datasets []Option      `json:"datasets"`
	// Disagreement says in words where the fixed rule and the detector differ.
	Disagreement string `json:"disagreement"`
}

// Changes returns an agent's latest changes since a time, oldest first, with the runs just written taken into account.
func (s *Service) Changes(ctx context.Context, a *eval.Agent, since time.Time, limit int) ([]eval.Change, error) {
	if err := s.Detector.Refresh(ctx, a); err != nil {
		return nil, err
	}
	return s.Store.AgentChanges(ctx, a, since, limit)
}

// AgentView draws an agent's window.
func (s *Service) AgentView(ctx context.Context, a *eval.Agent, q AgentQuery) (v AgentView, err error) {
	if v.Days, err = checkDays(q.Days); err != nil {
		return v, err
	}
	sel, err := s.Store.Select(ctx, db.Filter{Scope: eval.In(a.OrgID), AgentID: a.ID, DatasetID: q.Dataset, From: s.Now().AddDate(0, 0, -v.Days), Tracked: true})
	if err != nil {
		return v, err
	}
	var found samples
	if v.Daily, err = s.crowded(ctx, sel, chartRuns); err != nil {
		return v, err
	} else if v.Daily {
		if found.runs, err = s.daySamples(ctx, sel, db.Together); err == nil {
			found.graders, err = s.daySamples(ctx, sel, db.ByGrader)
		}
	} else {
		found, err = s.runSamples(ctx, sel, chartRuns)
	}
	v.Score, v.Graders = lineOf("Score", found.runs, meanScore), graderLines(found.graders)
	v.Cost, v.Latency = lineOf("Cost per run", found.runs, meanCost), lineOf("Latency", found.runs, meanLatency)
	changes, changesErr := s.Changes(ctx, a, sel.From, 12)
	datasets, datasetsErr := s.datasetOptions(ctx, sel.Scope)
	switch regressed := slices.ContainsFunc(changes, func(c eval.Change) bool { return c.IsOpen() }); {
	case regressed && !a.Dropped():
		v.Disagreement = "The fixed rule (10 runs against 10) shows no alert: this drop is below its threshold, or older than its 20 runs. The detector is sure of it."
	case !regressed && a.Dropped():
		v.Disagreement = "The fixed rule (10 runs against 10) shows a drop, but the detector finds no regression: it is within this agent's usual noise, or the mix of datasets, cases or graders changed."
	}
	v.Changes = slices.DeleteFunc(changes, func(c eval.Change) bool { return q.Dataset != "" && c.DatasetID != q.Dataset })
	v.Datasets = datasets
	return v, cmp.Or(err, changesErr, datasetsErr)
}

// AgentList lists the scope's cards, those that need attention first.
func (s *Service) AgentList(ctx context.Context, scope eval.Scope, search string) ([]eval.Agent, error) {
	agents, err := s.Store.Agents(ctx, scope)
	slices.SortFunc(agents, byUrgency)
	return slices.DeleteFunc(agents, func(a eval.Agent) bool {
		return !strings.Contains(strings.ToLower(a.Name+"\n"+a.ID+"\n"+a.Team), strings.ToLower(search))
	}), err
}
