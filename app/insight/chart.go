// Package insight answers the questions that pages and their API twins ask: a filter goes in, a result comes out.
package insight

import (
	"cmp"
	"context"
	"slices"
	"time"

	"evalboard/app/detect"
	"evalboard/app/eval"
	"evalboard/db"
)

// Service reads runs.
type Service struct {
	Store    *db.Store
	Detector detect.Detector
	Now      func() time.Time
}

const (
	// chartRuns is how many runs a chart draws one by one. Past that it draws days.
	chartRuns = 300
	// chartLines is how many agents or graders share a chart.
	chartLines = 8
	// chartDays is the window of a chart of days, unless the filter sets one.
	chartDays = 90
)

// Line is one line of a chart, oldest first.
type Line struct {
	Name   string  `json:"name"`
	Points []Point `json:"points"`
}

// Point is one run, or one UTC day of runs when RunID is empty.
type Point struct {
	At    time.Time   `json:"at"`
	Value float64     `json:"value"`
	RunID string      `json:"runId,omitempty"`
	OrgID string      `json:"orgId,omitempty"`
	State eval.Status `json:"verdict,omitempty"`
}

// sample is a run or a day, with its sums.
type sample struct {
	Point
	db.Sums
	agent  int64
	grader string
}

// samples is the material for a selection's charts.
type samples struct {
	runs, graders []sample
	daily         bool
	// cut says that older runs were left out, because the filter has no daily sums.
	cut bool
}

// crowded reports whether the selection has too many runs to draw one by one.
func (s *Service) crowded(ctx context.Context, sel db.Selection, limit int) (bool, error) {
	n, err := s.Store.Count(ctx, sel, limit+1)
	return n > limit, err
}

func (s *Service) runSamples(ctx context.Context, sel db.Selection, limit int) (samples, error) {
	points, err := s.Store.PointsWithGraders(ctx, sel, db.Page{Limit: limit})
	var out samples
	for _, p := range points {
		at := Point{At: p.StartedAt, RunID: p.RunID, OrgID: p.OrgID, State: p.Verdict}
		out.runs = append(out.runs, sample{Point: at, agent: p.AgentKey, Sums: db.SumsOf(&eval.Part{Graders: p.Graders, Verdict: p.Verdict, LatencyMS: p.LatencyMS}, p.CostUSD)})
		for _, g := range p.Graders {
			if p.Score != nil {
				out.graders = append(out.graders, sample{Point: at, grader: g.Grader, Sums: db.Sums{Passed: g.Passed, Failed: g.Failed, ScoreSum: g.Sum}})
			}
		}
	}
	return out, err
}

func (s *Service) daySamples(ctx context.Context, sel db.Selection, split db.Split) ([]sample, error) {
	sel.From = sel.From.Truncate(db.Day)
	buckets, err := s.Store.Days(ctx, sel, split)
	out := make([]sample, len(buckets))
	for i, b := range buckets {
		out[i] = sample{Point{At: b.Day}, b.Sums, b.AgentKey, b.Grader}
	}
	return out, err
}

func meanScore(s db.Sums) *float64   { return s.Tally().Score() }
func passRate(s db.Sums) *float64    { return eval.Ratio(float64(s.ResultsPassed), s.ResultsJudged) }
func meanCost(s db.Sums) *float64    { return eval.Ratio(s.CostSum, s.CostCount) }
func meanLatency(s db.Sums) *float64 { return eval.Ratio(s.LatencySum, s.LatencyCount) }

// lineOf draws one value of the samples. Those without it leave no point.
func lineOf(name string, samples []sample, value func(db.Sums) *float64) Line {
	line := Line{Name: name}
	for _, s := range samples {
		if v := value(s.Sums); v != nil {
			s.Value = eval.Round(*v, 6)
			line.Points = append(line.Points, s.Point)
		}
	}
	return line
}

// linesOf draws a line for each of the chartLines groups with the most samples, by name.
func linesOf[K comparable](samples []sample, group func(sample) K, name func(K) string, value func(db.Sums) *float64) (lines []Line) {
	groups := map[K][]sample{}
	for _, s := range samples {
		groups[group(s)] = append(groups[group(s)], s)
	}
	for key, members := range groups {
		if line := lineOf(name(key), members, value); len(line.Points) > 0 {
			lines = append(lines, line)
		}
	}
	slices.SortFunc(lines, func(a, b Line) int { return cmp.Or(len(b.Points)-len(a.Points), cmp.Compare(a.Name, b.Name)) })
	lines = lines[:min(len(lines), chartLines)]
	slices.SortFunc(lines, func(a, b Line) int { return cmp.Compare(a.Name, b.Name) })
	return lines
}

func graderLines(samples []sample) []Line {
	return linesOf(samples, func(s sample) string { return s.grader }, func(name string) string { return name }, meanScore)
}

// Option is one choice of a filter.
type Option struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// options lists each id once: an operator sees the same one in several orgs.
func options[T any](list []T, option func(T) Option) (out []Option) {
	seen := map[string]bool{"": true}
	for _, v := range list {
		if o := option(v); !seen[o.ID] {
			out, seen[o.ID] = append(out, o), true
		}
	}
	return out
}

func agentOptions(agents []eval.Agent) []Option {
	return options(agents, func(a eval.Agent) Option { return Option{a.ID, a.Name} })
}

func (s *Service) datasetOptions(ctx context.Context, scope eval.Scope) ([]Option, error) {
	datasets, err := s.Store.Datasets(ctx, scope)
	return options(datasets, func(d eval.Dataset) Option { return Option{d.ID, d.Name} }), err
}

// byRecency orders agents by their latest run, newest first.
func byRecency(a, b eval.Agent) int {
	return eval.Or(b.LastRunAt, time.Time{}).Compare(eval.Or(a.LastRunAt, time.Time{}))
}
