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
	conn   bun.Conn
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

// write does without a transaction of database/sql, whose BEGIN would take a round trip of its own.
func (s *Store) write(ctx context.Context, org string, fn func(*Tx) error) error {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	t := &Tx{Org: org, Now: s.now(), store: s, conn: conn}
	t.Queries = Queries{conn, func(ctx context.Context, q query) error { return t.ask(ctx, q) }, t.flush}
	defer t.rollBack(ctx)
	if err := fn(t); err != nil {
		return err
	}
	t.settle()
	return t.commit(ctx)
}

// raw lends out pgx's side of the connection. It refuses once database/sql has given up a broken one.
func (t *Tx) raw(use func(*pgx.Conn) error) error {
	return t.conn.Raw(func(driverConn any) error { return use(driverConn.(*stdlib.Conn).Conn()) })
}

// direct is raw for work that cannot be queued: the transaction has begun, and all that was queued is sent.
func (t *Tx) direct(ctx context.Context, use func(*pgx.Conn) error) error {
	if err := t.flush(ctx); err != nil {
		return err
	}
	return t.raw(use)
}

func inTransaction(conn *pgx.Conn) bool { return conn.PgConn().TxStatus() != 'I' }

// commit sends COMMIT on its own, where no cancellation can reach it. One that did could report
// a stored transaction as failed, or cut short the wait for a synchronous standby.
func (t *Tx) commit(ctx context.Context) error {
	return t.direct(ctx, func(conn *pgx.Conn) error {
		tag, err := conn.Exec(context.WithoutCancel(ctx), "COMMIT")
		if err == nil && tag.String() == "ROLLBACK" { // an error was passed over
			return pgx.ErrTxCommitRollback
		}
		return err
	})
}

// rollBack does nothing after a commit. If it fails, the pool ends the connection.
func (t *Tx) rollBack(ctx context.Context) {
	_ = t.raw(func(conn *pgx.Conn) (err error) {
		if inTransaction(conn) {
			_, err = conn.Exec(context.WithoutCancel(ctx), "ROLLBACK")
		}
		return err
	})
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
	return t.direct(ctx, func(conn *pgx.Conn) error {
		handle, err := conn.BeginTx(ctx, pgx.TxOptions{BeginQuery: "SELECT"}) // River takes a pgx.Tx, and ours has begun already
		if err == nil {
			_, err = t.store.jobs.InsertManyTx(ctx, handle, params)
		}
		return err
	})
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
