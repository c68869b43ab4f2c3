package db

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river"
	"github.com/uptrace/bun"

	"evalboard/app/eval"
)

// Tx is a transaction that writes within one org.
type Tx struct {
	Queries
	Org string
	// Now is the transaction's one reading of the clock.
	Now    time.Time
	store  *Store
	tx     bun.Tx
	conn   *pgx.Conn
	queued []statement
	ledger ledger
}

// Write runs fn in a transaction and commits it. When fn loses a race with another
// writer it is run again, so it must not depend on what an earlier try changed.
func (s *Store) Write(ctx context.Context, org string, fn func(*Tx) error) error {
	const tries, uniqueViolation, deadlock = 8, "23505", "40P01"
	for try := 1; ; try++ {
		err := s.write(ctx, org, fn)
		e, ok := errors.AsType[*pgconn.PgError](err)
		if !ok || (e.Code != uniqueViolation && e.Code != deadlock) || try == tries {
			return err
		}
		s.lastKey.Add(rand.Int64N(1000 << try)) // another replica may hold the same run keys
	}
}

func (s *Store) write(ctx context.Context, org string, fn func(*Tx) error) error {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	t := &Tx{Org: org, Now: s.now(), store: s}
	if err := conn.Raw(func(driverConn any) error {
		t.conn = driverConn.(*stdlib.Conn).Conn()
		return nil
	}); err != nil {
		return err
	}
	// On cancellation database/sql would roll back from another goroutine, while pgx uses the connection.
	if t.tx, err = conn.BeginTx(context.WithoutCancel(ctx), nil); err != nil {
		return err
	}
	defer func() { _ = t.tx.Rollback() }() // does nothing after a commit
	t.Queries = Queries{t.tx, t.conn, t.flush}
	if err := fn(t); err != nil {
		return err
	}
	t.settle()
	if err := t.flush(ctx); err != nil {
		return err
	}
	return t.tx.Commit()
}

// Scope is the transaction's org.
func (t *Tx) Scope() eval.Scope { return eval.In(t.Org) }

// Enqueue adds background jobs, which exist only if the transaction commits.
func (t *Tx) Enqueue(ctx context.Context, jobs ...river.JobArgs) error {
	if len(jobs) == 0 {
		return nil
	}
	params := make([]river.InsertManyParams, len(jobs))
	for i, job := range jobs {
		params[i].Args = job
	}
	_, err := t.store.jobs.InsertManyTx(ctx, t.tx.Tx, params)
	return err
}

// nextKey returns the time in microseconds, or the first unused one after it.
func (s *Store) nextKey(now time.Time) int64 {
	for {
		last := s.lastKey.Load()
		if next := max(last+1, now.UnixMicro()); s.lastKey.CompareAndSwap(last, next) {
			return next
		}
	}
}

// UniqueTime returns the present, at a microsecond that this process has not given out before.
func (s *Store) UniqueTime() time.Time { return time.UnixMicro(s.nextKey(s.now())).UTC() }

// queue holds statements back until the transaction next speaks to Postgres, so that they need no round trip of their own.
func (t *Tx) queue(statements ...statement) { t.queued = append(t.queued, statements...) }

// flush sends what is queued.
func (t *Tx) flush(ctx context.Context) error { return t.pipeline(ctx) }

// pipeline sends what is queued and then these statements, prepared and in one round trip. It passes over empty ones.
func (t *Tx) pipeline(ctx context.Context, statements ...statement) error {
	statements = append(t.queued, statements...)
	t.queued = nil
	var batch pgx.Batch
	for _, s := range statements {
		if s.sql == "" {
			continue
		}
		if _, err := t.conn.Prepare(ctx, s.sql, s.sql); err != nil {
			return err
		}
		batch.Queue(s.sql, s.args...)
	}
	if batch.Len() == 0 {
		return nil
	}
	return t.conn.SendBatch(ctx, &batch).Close()
}
