package db

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/uptrace/bun"

	"evalboard/app/eval"
)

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
	places, err := q.positions(ctx, s, page)
	if err != nil {
		return nil, err
	}
	return q.RowsAt(ctx, places)
}

// Runs lists the runs that have a selected part, newest first.
func (q Queries) Runs(ctx context.Context, s Selection, page Page) ([]*eval.Run, error) {
	var keys []int64
	for len(keys) < page.Limit {
		places, err := q.positions(ctx, s, page)
		if err != nil {
			return nil, err
		}
		for _, p := range places {
			keys = append(keys, p.RunKey)
		}
		keys = slices.Compact(keys) // a run comes once for each of its agents
		if len(places) < page.Limit {
			break
		}
		last := places[len(places)-1]
		page.After = &Position{StartedAt: last.StartedAt, RunKey: last.RunKey}
	}
	return q.runsByKey(ctx, keys[:min(len(keys), page.Limit)])
}

func (q Queries) positions(ctx context.Context, s Selection, page Page) (places []Position, err error) {
	var p Position
	list := s.page(page)
	err = q.prepared(ctx, list.sql, list.args, []any{&p.StartedAt, &p.RunKey, &p.Seq}, func() error {
		places = append(places, p)
		return nil
	})
	return places, err
}

// RowsAt loads the parts at those positions. One that has been deleted since is left out.
func (q Queries) RowsAt(ctx context.Context, places []Position) ([]Row, error) {
	keys := make([]int64, len(places))
	for i, p := range places {
		keys[i] = p.RunKey
	}
	runs, err := q.runsByKey(ctx, slices.Compact(keys))
	_, index := byKey(runs)
	rows := make([]Row, 0, len(places))
	for _, p := range places {
		if r := index[p.RunKey]; r != nil && p.Seq < len(r.Parts) {
			rows = append(rows, Row{r, p.Seq})
		}
	}
	return rows, err
}

// Count counts the selected parts, and stops at limit.
func (q Queries) Count(ctx context.Context, s Selection, limit int) (int, error) {
	return q.count(ctx, s.page(Page{Limit: limit}))
}

func (q Queries) count(ctx context.Context, rows statement) (n int, err error) {
	err = q.preparedRow(ctx, `SELECT count(*) FROM (`+rows.sql+`) counted`, rows.args, &n)
	return n, err
}

// NewestRuns lists runs by creation, newest first, from before the given key if that is not 0.
func (q Queries) NewestRuns(
	ctx context.Context, scope eval.Scope, statuses []eval.RunStatus, beforeKey int64, limit int,
) ([]*eval.Run, error) {
	query := q.bun.NewSelect().Table("runs").Column("key").Limit(int64(limit))
	beforeKey = cmp.Or(beforeKey, math.MaxInt64)
	if scope.All || (len(statuses) > 0 && !slices.Contains(statuses, eval.RunSucceeded)) {
		query.Where("? AND key < ?", inScope("org_id", scope), beforeKey).OrderExpr("key DESC")
	} else {
		// Only the org's own index gives this order. A large org that has gone quiet is otherwise sought through the others' runs.
		query.Where("org_id >= ?0 AND (org_id, key) < (?0, ?1)", scope.Org, beforeKey).OrderExpr("org_id DESC, key DESC")
	}
	if len(statuses) > 0 {
		query.Where("status IN (?)", bun.List(statuses))
	}
	keys, err := all[int64](ctx, q, "?", query)
	if err != nil {
		return nil, err
	}
	return q.runsByKey(ctx, keys)
}
