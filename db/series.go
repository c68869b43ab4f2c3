package db

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"evalboard/app/eval"
)

// Point is a part as charts and trends need it.
type Point struct {
	Position
	OrgID, RunID, Name string
	AgentKey           int64
	Score              *float64
	Verdict            eval.Status
	CostUSD, LatencyMS *float64
	FinishedAt         *time.Time
	// Graders is filled by PointsWithGraders.
	Graders []eval.GraderTally
}

// Points returns a page of the selection, always oldest first.
func (q Queries) Points(ctx context.Context, s Selection, page Page) ([]Point, error) {
	return q.points(ctx, s, page, "NULL")
}

// PointsWithGraders is Points with each grader's tally.
func (q Queries) PointsWithGraders(ctx context.Context, s Selection, page Page) ([]Point, error) {
	return q.points(ctx, s, page, "p.graders")
}

func (q Queries) points(ctx context.Context, s Selection, page Page, graders bun.Safe) (points []Point, err error) {
	var p Point
	var tallies []byte
	query := q.bun.NewRaw(`SELECT p.started_at, p.run_key, p.seq, p.org_id, p.agent_key, p.score, p.verdict, p.latency_ms, ?, r.*
		FROM (?) p, LATERAL (SELECT id, name, cost_usd, finished_at FROM runs WHERE key = p.run_key LIMIT 1) r`, graders, q.parts(s, page).ColumnExpr("p.*"))
	err = q.binary(ctx, query.String(), []any{&p.StartedAt, &p.RunKey, &p.Seq, &p.OrgID, &p.AgentKey, &p.Score, (*string)(&p.Verdict), &p.LatencyMS,
		&tallies, &p.RunID, &p.Name, &p.CostUSD, &p.FinishedAt}, func() error {
		points = append(points, p)
		return decode(tallies, &points[len(points)-1].Graders)
	})
	slices.SortFunc(points, func(a, b Point) int { return a.Compare(b.Position) })
	return points, err
}

// Compare orders positions, oldest first.
func (p Position) Compare(o Position) int {
	return cmp.Or(p.StartedAt.Compare(o.StartedAt), cmp.Compare(p.RunKey, o.RunKey), cmp.Compare(p.Seq, o.Seq))
}

// Scores returns a page of a series with nothing but its scores, always oldest first.
func (q Queries) Scores(ctx context.Context, s Selection, page Page) (places []Position, scores []float64, err error) {
	var p Position
	var score float64
	s.InSeries = true
	err = q.binary(ctx, q.parts(s, page).ColumnExpr("p.started_at, p.run_key, p.seq, p.score").String(), []any{&p.StartedAt, &p.RunKey, &p.Seq, &score}, func() error {
		places, scores = append(places, p), append(scores, score)
		return nil
	})
	if !page.Ascending {
		slices.Reverse(places)
		slices.Reverse(scores)
	}
	return places, scores, err
}

// RowsAt loads the parts at those positions of a series that Scores returned.
func (q Queries) RowsAt(ctx context.Context, places []Position) ([]Row, error) {
	keys, seqs := make([]int64, len(places)), make([]int, len(places))
	for i, p := range places {
		keys[i], seqs[i] = p.RunKey, p.Seq
	}
	return q.rowsAt(ctx, keys, seqs)
}

// ScoreSum adds up the scores of a page of the series.
func (q Queries) ScoreSum(ctx context.Context, s Selection, page Page) (float64, error) {
	s.InSeries = true
	return one[float64](ctx, q, "", `SELECT coalesce(sum(score), 0) FROM (?) p`, q.parts(s, page).ColumnExpr("p.score"))
}

// Scan tallies the selected runs one by one. It is for less than a day; Days covers whole ones.
func (q Queries) Scan(ctx context.Context, s Selection) (eval.Tally, error) {
	s.Tracked = true
	return one[eval.Tally](ctx, q, "", `SELECT count(*) FILTER (WHERE verdict = 'passed') AS passed, count(*) FILTER (WHERE verdict = 'failed') AS failed,
		count(*) FILTER (WHERE verdict = 'errored') AS errored, coalesce(sum(score), 0) AS sum FROM (?) p`, q.parts(s, Page{}).ColumnExpr("p.verdict, p.score"))
}

// Bucket is the sums of one UTC day, for one agent or grader if the query splits by them.
type Bucket struct {
	Day      time.Time
	AgentKey int64
	Grader   string
	Sums
}

// Split says what Days keeps apart.
type Split int

// The splits.
const (
	Together Split = iota
	ByAgent
	ByGrader
)

// RolledUp reports whether Days can answer for the selection.
func (s Selection) RolledUp() bool {
	return len(s.Labels)+len(s.Statuses) == 0 && s.Verdict == "" && !s.AwaitsReview
}

// Days returns the tracked runs' daily sums, oldest first, for the days that start within the selection.
func (q Queries) Days(ctx context.Context, s Selection, split Split) (buckets []Bucket, err error) {
	group := map[Split]string{Together: "0, ''", ByAgent: "p.agent_key, ''", ByGrader: "0, p.grader"}[split]
	sums := `sum(results_passed), sum(results_judged), sum(cost_sum), sum(cost_count), sum(latency_sum), sum(latency_count)`
	if split == ByGrader {
		sums = "0, 0, 0, 0, 0, 0"
	}
	query := s.narrow(q.bun.NewSelect().TableExpr("rollups p")).ColumnExpr("p.day, "+group+", sum(passed), sum(failed), sum(errored), sum(score_sum), "+sums).
		Where("p.by_grader = ? AND p.day >= ?", split == ByGrader, s.From).GroupExpr("1, 2, 3").Having("sum(passed + failed + errored) > 0").OrderExpr("1")
	if s.agents == nil && s.datasets == nil {
		query.Where("p.agent_key = ?", everyone)
	}
	if !s.To.IsZero() {
		query.Where("p.day < ?", s.To)
	}
	var b Bucket
	err = q.binary(ctx, query.String(), []any{&b.Day, &b.AgentKey, &b.Grader, &b.Passed, &b.Failed, &b.Errored, &b.ScoreSum,
		&b.ResultsPassed, &b.ResultsJudged, &b.CostSum, &b.CostCount, &b.LatencySum, &b.LatencyCount}, func() error {
		buckets = append(buckets, b)
		return nil
	})
	return buckets, err
}
