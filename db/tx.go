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

	"evalboard/app/eval"
)

// Tx is a transaction that writes within one org.
type Tx struct {
	Queries
	Org string
	// Now is the transaction's one reading of the clock.
	Now    time.Time
	store  *Store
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

// write sends BEGIN with the first statements and COMMIT with the last, so that neither needs a round trip of its own.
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
	t.Queries = Queries{conn, func(ctx context.Context, q query) error { return t.ask(ctx, q) }, t.flush}
	// Raw refuses once database/sql has handed a broken connection back to the pool.
	defer conn.Raw(func(any) error { return t.rollBack(ctx) }) //nolint:errcheck // the pool ends a connection that is left in a transaction
	if err := fn(t); err != nil {
		return err
	}
	t.settle()
	return t.commit(ctx)
}

// commit asks Postgres to stop when ctx ends, but waits for the answer: hanging up
// would leave it unknown whether the transaction was stored.
func (t *Tx) commit(ctx context.Context) error {
	const cancelPatience = 5 * time.Second
	if t.status() == txFailed { // an error was passed over, and COMMIT would silently roll back
		return pgx.ErrTxCommitRollback
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	detached, asked := context.WithoutCancel(ctx), make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(asked)
		ctx, cancel := context.WithTimeout(detached, cancelPatience)
		defer cancel()
		_ = t.conn.PgConn().CancelRequest(ctx) // if it fails, the statements run to their end
	})
	err := t.pipeline(detached, statement{sql: "COMMIT"})
	if !stop() {
		<-asked
		_ = t.conn.Close(detached) // the request could still reach the connection's next user
	}
	return err
}

// The states that Postgres reports of a connection, besides being in a transaction.
const txIdle, txFailed = 'I', 'E'

func (t *Tx) status() byte { return t.conn.PgConn().TxStatus() }

// rollBack ends the transaction, if it has begun and has not ended.
func (t *Tx) rollBack(ctx context.Context) error {
	if t.status() == txIdle {
		return nil
	}
	_, err := t.conn.Exec(context.WithoutCancel(ctx), "ROLLBACK")
	return err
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
	if err := t.flush(ctx); err != nil {
		return err
	}
	handle, err := t.conn.BeginTx(ctx, pgx.TxOptions{BeginQuery: "SELECT"}) // River takes a pgx.Tx, and ours has begun already
	if err == nil {
		_, err = t.store.jobs.InsertManyTx(ctx, handle, params)
	}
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
