package db

import (
	"context"
	"database/sql"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/uptrace/bun"

	"evalboard/app/eval"
)

// Queries are the reads, which work alike on a Store and inside a Tx.
type Queries struct {
	bun bun.IDB
	// pg runs a query as a prepared statement.
	pg func(context.Context, query) error
	// catchUp sends a transaction's queued statements, so that a query through bun sees what they write.
	catchUp func(context.Context) error
}

// all runs a query and scans its rows by column name.
func all[T any](ctx context.Context, q Queries, query string, args ...any) ([]T, error) {
	var rows []T
	err := q.scan(ctx, &rows, query, args...)
	return rows, err
}

// one is all for a single row. With none, the error says that what was not found.
func one[T any](ctx context.Context, q Queries, what, query string, args ...any) (row T, err error) {
	if err = q.scan(ctx, &row, query, args...); errors.Is(err, sql.ErrNoRows) {
		err = notFound(what)
	}
	return row, err
}

func (q Queries) scan(ctx context.Context, into any, query string, args ...any) error {
	if err := q.catchUp(ctx); err != nil {
		return err
	}
	return q.bun.NewRaw(query, args...).Scan(ctx, into)
}

func notFound(what string) error { return eval.Errorf(eval.NotFound, "%s not found", what) }

// exec runs a statement.
func (q Queries) exec(ctx context.Context, query string, args ...any) error {
	if err := q.catchUp(ctx); err != nil {
		return err
	}
	_, err := q.bun.ExecContext(ctx, query, args...)
	return err
}

// change is exec for a statement that must hit a row.
func (q Queries) change(ctx context.Context, what, query string, args ...any) error {
	_, err := one[int](ctx, q, what, query+" RETURNING 1", args...)
	return err
}

// prepared runs a cached statement with $n arguments, and scans each row into targets before calling each.
func (q Queries) prepared(ctx context.Context, sql string, args, targets []any, each func() error) error {
	return q.pg(ctx, query{statement{sql, args}, targets, each})
}

// preparedRow is prepared for at most one row. With none, the targets stay as they are.
func (q Queries) preparedRow(ctx context.Context, query string, args []any, targets ...any) error {
	return q.prepared(ctx, query, args, targets, func() error { return nil })
}

// inScope is the condition that keeps a list within the scope. column holds the row's org.
func inScope(column string, scope eval.Scope) any {
	if scope.All {
		return bun.Safe("true")
	}
	return bun.SafeQuery("? = ?", bun.Safe(column), scope.Org)
}

// text is a value as JSON for a json column. bun's own encoding mishandles the characters \u0000.
func text(v any) string { return string(eval.Marshal(v)) }

func decode(data []byte, v any) error {
	if len(data) == 0 {
		return nil
	}
	return json.Unmarshal(data, v, eval.Lenient)
}
