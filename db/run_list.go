package db

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"evalboard/app/eval"
)

// Filter selects parts: runs, an agent at a time. Empty fields do not narrow it.
type Filter struct {
	Scope                    eval.Scope
	AgentID, Team, DatasetID string
	// Series narrows to exactly one agent and dataset; a dataset key of 0 means none.
	Series   *SeriesKey
	Labels   map[string]string
	Statuses []eval.RunStatus
	// From is inclusive and To exclusive, on the start time.
	From, To     time.Time
	Verdict      eval.Status
	NotErrored   bool
	AwaitsReview bool
	// Tracked keeps what counts in trends, and InSeries only what has a score there.
	Tracked, InSeries bool
}

// Selection is a Filter whose agents and datasets have been looked up.
type Selection struct {
	Filter
	// agents and datasets are nil when the filter does not name any.
	agents, datasets []int64
	org              string
}

// Select looks up the filter's names. With keys as constants, Postgres can walk an index in order.
func (q Queries) Select(ctx context.Context, f Filter) (s Selection, err error) {
	s.Filter = f
	find := func(keys *[]int64, query string, args ...any) {
		var key int64
		if *keys = []int64{}; err == nil {
			err = q.prepared(ctx, query+` AND ($1 OR org_id = $2)`, append([]any{f.Scope.All, f.Scope.Org}, args...), []any{&key}, func() error {
				*keys = append(*keys, key)
				return nil
			})
		}
	}
	switch {
	case f.Series != nil:
		s.agents, s.datasets = []int64{f.Series.AgentKey}, []int64{f.Series.DatasetKey}
	case f.AgentID != "":
		find(&s.agents, `SELECT key FROM agents WHERE id = $3 AND $4 IN ('', team)`, f.AgentID, f.Team)
	case f.Team != "":
		find(&s.agents, `SELECT key FROM agents WHERE team = $3`, f.Team)
	}
	if f.DatasetID != "" {
		find(&s.datasets, `SELECT key FROM datasets WHERE id = $3`, f.DatasetID)
	}
	return s, err
}

// Agents narrows the selection to agents within its scope.
func (s Selection) Agents(keys ...int64) Selection {
	s.agents = append([]int64{}, keys...)
	return s
}

// narrow adds the conditions that parts and rollups share.
func (s Selection) narrow(q *bun.SelectQuery) *bun.SelectQuery {
	for _, c := range []struct {
		column string
		keys   []int64
	}{{"p.agent_key", s.agents}, {"p.dataset_key", s.datasets}} {
		if len(c.keys) > 0 {
			q.Where("? IN (?)", bun.Safe(c.column), bun.List(c.keys))
		} else if c.keys != nil {
			q.Where("false")
		}
	}
	if s.agents == nil && s.datasets == nil { // else the keys were found within the scope
		q.Where("?", inScope("p.org_id", s.Scope))
	} else if s.org != "" {
		q.Where("p.org_id || '' = ?", s.org)
	}
	return q
}

// Position is a place in the order of parts: by start time, then run, then agent.
type Position struct {
	StartedAt time.Time
	RunKey    int64
	Seq       int
}

// Cursor is the position as an opaque string.
func (p Position) Cursor() string {
	return base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%d %d %d", p.StartedAt.UnixMicro(), p.RunKey, p.Seq))
}

// ParseCursor reads a Cursor. The empty string is nil, the start of a list.
func ParseCursor(cursor string) (*Position, error) {
	if cursor == "" {
		return nil, nil
	}
	var p Position
	var micros int64
	var seq int32
	data, _ := base64.RawURLEncoding.DecodeString(cursor) // what does not decode does not scan
	_, err := fmt.Sscan(string(data), &micros, &p.RunKey, &seq)
	if p.StartedAt, p.Seq = time.UnixMicro(micros).UTC(), int(seq); err != nil || p.StartedAt.Year() < 1 || p.StartedAt.Year() > 9999 {
		return nil, &eval.Error{Code: eval.Malformed, Field: "cursor", Message: "is not a nextCursor from this list"}
	}
	return &p, nil
}

// Page is a stretch of a list, newest first unless Ascending.
type Page struct {
	After     *Position
	Limit     int
	Ascending bool
}

func (q Queries) parts(s Selection, page Page) *bun.SelectQuery {
	query := s.narrow(q.bun.NewSelect().TableExpr("parts p")).Limit(int64(page.Limit))
	beyond, order := bun.Safe("<"), "p.started_at DESC, p.run_key DESC, p.seq DESC"
	if page.Ascending {
		beyond, order = ">", "p.started_at, p.run_key, p.seq"
	}
	// Postgres carries equalities across a join, but not ranges, so each table gets the bounds.
	tables := []bun.Safe{"p"}
	for key, value := range s.Labels {
		l := bun.Safe(fmt.Sprint("l", len(tables)))
		tables = append(tables, l)
		query.Join("JOIN run_labels ?0 ON ?0.hash = ?1 AND ?0.started_at = p.started_at AND ?0.run_key = p.run_key", l, labelHash(key, value))
	}
	for _, table := range tables {
		if !s.From.IsZero() {
			query.Where("?.started_at >= ?", table, s.From)
		}
		if !s.To.IsZero() {
			query.Where("?.started_at < ?", table, s.To)
		}
		if page.After != nil {
			query.Where("?.started_at ?= ?", table, beyond, page.After.StartedAt)
		}
	}
	if a := page.After; a != nil {
		query.Where("(p.started_at, p.run_key, p.seq) ? (?, ?, ?)", beyond, a.StartedAt, a.RunKey, a.Seq)
	}
	if len(s.Statuses) > 0 {
		query.Where("EXISTS (SELECT FROM runs WHERE key = p.run_key AND status IN (?))", bun.List(s.Statuses))
	}
	if s.NotErrored {
		query.Where("p.verdict <> 'errored'")
	}
	if s.Verdict != "" {
		query.Where("p.verdict = ?", s.Verdict)
	}
	if s.AwaitsReview {
		query.Where("p.awaits_review")
	}
	if s.Tracked {
		query.Where("p.tracked AND p.verdict IN ('passed', 'failed', 'errored')")
	}
	if s.InSeries {
		query.Where("p.score IS NOT NULL")
	}
	return query.OrderExpr(order)
}

// Row is one part of one run.
type Row struct {
	Run *eval.Run
	Seq int
}

// Part is the row's part.
func (r Row) Part() *eval.Part { return &r.Run.Parts[r.Seq] }

// Position is the row's place in lists.
func (r Row) Position() Position { return Position{r.Run.StartedAt, r.Run.Key, r.Seq} }

// Rows lists parts with their runs.
func (q Queries) Rows(ctx context.Context, s Selection, page Page) ([]Row, error) {
	return q.rows(ctx, q.parts(s, page))
}

// RunRows is Rows with one row for each run.
func (q Queries) RunRows(ctx context.Context, s Selection, page Page) ([]Row, error) {
	query := q.parts(s, page)
	if s.agents == nil && s.Verdict == "" && !s.AwaitsReview {
		query.Where("p.seq = 0")
	}
	return q.rows(ctx, query)
}

func (q Queries) rows(ctx context.Context, query *bun.SelectQuery) ([]Row, error) {
	var keys []int64
	var seqs []int
	if err := query.ColumnExpr("p.run_key, p.seq").Scan(ctx, &keys, &seqs); err != nil || len(keys) == 0 {
		return nil, err
	}
	return q.rowsAt(ctx, keys, seqs)
}

func (q Queries) rowsAt(ctx context.Context, keys []int64, seqs []int) ([]Row, error) {
	runs, err := q.runsByKey(ctx, slices.Compact(slices.Clone(keys)))
	_, index := byKey(runs)
	rows := make([]Row, 0, len(keys))
	for i, key := range keys {
		if r := index[key]; r != nil && seqs[i] < len(r.Parts) { // else it was deleted in between
			rows = append(rows, Row{r, seqs[i]})
		}
	}
	return rows, err
}

// Count counts the selected parts, and stops at limit.
func (q Queries) Count(ctx context.Context, s Selection, limit int) (int, error) {
	return one[int](ctx, q, "", `SELECT count(*) FROM (?) counted`, q.parts(s, Page{Limit: limit}).ColumnExpr("1"))
}

// NewestRuns lists runs by creation, newest first, from before the given key if that is not 0.
func (q Queries) NewestRuns(ctx context.Context, scope eval.Scope, statuses []eval.RunStatus, beforeKey int64, limit int) ([]*eval.Run, error) {
	query := q.bun.NewSelect().Table("runs").Column("key").Where("?", inScope("org_id", scope)).OrderExpr("key DESC").Limit(int64(limit))
	if len(statuses) > 0 {
		query.Where("status IN (?)", bun.List(statuses))
	}
	if beforeKey != 0 {
		query.Where("key < ?", beforeKey)
	}
	var keys []int64
	if err := query.Scan(ctx, &keys); err != nil {
		return nil, err
	}
	return q.runsByKey(ctx, keys)
}

// Within keeps a selection by keys inside one org. Key 0, for "none", is shared by all orgs.
func (s Selection) Within(org string) Selection {
	s.org = org
	return s
}
