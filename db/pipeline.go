package db

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// queue holds statements back until the transaction next speaks to Postgres, so that they need no round trip of their own.
func (t *Tx) queue(statements ...statement) { t.queued = append(t.queued, statements...) }

// flush sends what is queued.
func (t *Tx) flush(ctx context.Context) error { return t.ask(ctx) }

// pipeline sends what is queued and then these statements.
func (t *Tx) pipeline(ctx context.Context, statements ...statement) error {
	t.queue(statements...)
	return t.flush(ctx)
}

// ask sends what is queued and then these queries, prepared and in one round trip. It passes over empty
// statements, and begins the transaction if it is the first to speak.
func (t *Tx) ask(ctx context.Context, queries ...query) error {
	return t.raw(func(conn *pgx.Conn) error {
		var batch pgx.Batch
		if !inTransaction(conn) {
			batch.Queue("BEGIN")
		}
		for _, s := range t.queued {
			if s.sql != "" {
				batch.Queue(s.sql, s.args...)
			}
		}
		t.queued = nil
		for _, q := range queries {
			if q.sql != "" {
				batch.Queue(q.sql, q.args...).Query(q.read)
			}
		}
		for _, q := range batch.QueuedQueries {
			if _, err := conn.Prepare(ctx, q.SQL, q.SQL); err != nil {
				return err
			}
		}
		if batch.Len() == 0 {
			return nil
		}
		return conn.SendBatch(ctx, &batch).Close()
	})
}
