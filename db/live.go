package db

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"evalboard/app/eval"
)

// LiveBuffer keeps live spans in Postgres, a row per trace and request rather than per span.
type LiveBuffer struct {
	Store *Store
	// MaxBytes caps each org.
	MaxBytes int64
}

const liveColumns = `trace_id, session_id, rank, spans, logs, bytes, started_at, last_at, root_at, resource`

var upsertLiveTraces = insertSQL("live_traces", `org_id text, trace_id text, session_id text, rank int4, spans int4, logs int4, bytes int8,
	started_at timestamptz, last_at timestamptz, root_at timestamptz, resource json`) + ` ON CONFLICT (trace_id, org_id) DO UPDATE SET
	session_id = excluded.session_id, rank = excluded.rank, spans = excluded.spans, logs = excluded.logs, bytes = excluded.bytes,
	started_at = excluded.started_at, last_at = excluded.last_at, root_at = excluded.root_at, resource = excluded.resource`

func (q Queries) liveTraces(ctx context.Context, from string, args ...any) (traces []eval.LiveTrace, err error) {
	var t eval.LiveTrace
	err = q.prepared(ctx, `SELECT `+liveColumns+` FROM `+from, args,
		[]any{&t.TraceID, &t.SessionID, &t.Rank, &t.Spans, &t.Logs, &t.Bytes, &t.StartedAt, &t.LastAt, &t.RootAt, &t.Resource},
		func() error {
			traces = append(traces, t)
			return nil
		})
	return traces, err
}

// Append shows admit what is stored of the traces, and commits what it returns. Two requests that add
// to one trace at once collide on their chunk's key, and the loser starts again from what the winner stored.
func (b LiveBuffer) Append(ctx context.Context, org string, traceIDs []string, names []eval.LiveName,
	admit func(eval.LiveState) ([]eval.LiveTrace, []eval.LiveChunk),
) error {
	return b.Store.Write(ctx, org, func(t *Tx) error {
		state, err := t.liveState(ctx, traceIDs, names)
		if err != nil {
			return err
		}
		traces, chunks := admit(state)
		if len(chunks) == 0 {
			return nil
		}
		var rows bulk
		var added int64
		for _, tr := range traces {
			added += tr.Bytes - state.Traces[tr.TraceID].Bytes
			rows.add(org, tr.TraceID, tr.SessionID, tr.Rank, tr.Spans, tr.Logs, tr.Bytes, tr.StartedAt, tr.LastAt, tr.RootAt, tr.Resource)
		}
		if err := t.direct(ctx, func(conn *pgx.Conn) error {
			_, err := conn.CopyFrom(ctx, pgx.Identifier{"live_chunks"}, []string{"org_id", "trace_id", "seq", "ids", "data"},
				pgx.CopyFromSlice(len(chunks), func(i int) ([]any, error) {
					return []any{org, chunks[i].TraceID, chunks[i].Seq, chunks[i].IDs, chunks[i].Data}, nil
				}))
			return err
		}); err != nil {
			return err
		}
		t.queue(rows.in(upsertLiveTraces))
		var used int64
		return t.prepared(ctx, `INSERT INTO live_usage VALUES ($1, $2)
			ON CONFLICT (org_id) DO UPDATE SET bytes = live_usage.bytes + $2 RETURNING bytes`,
			[]any{org, added}, []any{&used}, func() error {
				if used > b.MaxBytes {
					return eval.ErrLiveFull
				}
				return nil
			})
	})
}

func (t *Tx) liveState(ctx context.Context, traceIDs []string, names []eval.LiveName) (eval.LiveState, error) {
	state := eval.LiveState{
		Traces:       map[string]eval.LiveTrace{},
		IDs:          map[string][]byte{},
		SessionIDs:   map[eval.LiveName]string{},
		SessionSpans: map[string]int{},
	}
	known, err := t.liveTraces(ctx, `unnest($2::text[]) AS u (id),
		LATERAL (SELECT * FROM live_traces WHERE trace_id = u.id AND org_id || '' = $1 FOR UPDATE) t`, t.Org, traceIDs)
	if err != nil {
		return state, err
	}
	if err := t.nameSessions(ctx, names, state.SessionIDs); err != nil {
		return state, err
	}
	var seen, sessions []string
	for _, tr := range known {
		state.Traces[tr.TraceID] = tr
		seen = append(seen, tr.TraceID)
		sessions = append(sessions, tr.SessionID)
	}
	for _, id := range state.SessionIDs {
		sessions = append(sessions, id)
	}
	var id string
	var ids []byte
	var spans int
	if len(seen) > 0 {
		err = t.prepared(ctx, `SELECT u.id, c.ids FROM unnest($2::text[]) AS u (id),
			LATERAL (SELECT ids FROM live_chunks WHERE org_id = $1 AND trace_id = u.id OFFSET 0) c`,
			[]any{t.Org, seen}, []any{&id, &ids}, func() error {
				state.IDs[id] = append(state.IDs[id], ids...)
				return nil
			})
	}
	slices.Sort(sessions)
	if len(sessions) > 0 && err == nil {
		err = t.prepared(ctx, `SELECT id, (SELECT coalesce(sum(spans), 0) FROM live_traces WHERE session_id = u.id AND org_id || '' = $1)
			FROM unnest($2::text[]) AS u (id)`,
			[]any{t.Org, slices.Compact(sessions)}, []any{&id, &spans}, func() error {
				state.SessionSpans[id] = spans
				return nil
			})
	}
	return state, err
}

// nameSessions gives each name its session id: the name itself, or name-2 and so on when other services have it.
func (t *Tx) nameSessions(ctx context.Context, names []eval.LiveName, ids map[eval.LiveName]string) error {
	for n := 1; len(names) > 0; n++ {
		var rows bulk
		for _, name := range names {
			rows.add(name.Service, name.Name)
		}
		suffix := ""
		if n > 1 {
			suffix = fmt.Sprint("-", n)
		}
		t.queue(rows.in(`INSERT INTO live_names SELECT $1, service, name, name || $2
			FROM unnest($3::text[], $4::text[]) AS u (service, name)
			ON CONFLICT DO NOTHING`, t.Org, suffix))
		var name eval.LiveName
		var id string
		find := rows.in(`SELECT u.service, u.name, n.id FROM unnest($2::text[], $3::text[]) AS u (service, name),
			LATERAL (SELECT id FROM live_names WHERE (org_id, service, name) = ($1, u.service, u.name) LIMIT 1) n`, t.Org)
		if err := t.prepared(ctx, find.sql, find.args, []any{&name.Service, &name.Name, &id}, func() error {
			ids[name] = id
			return nil
		}); err != nil {
			return err
		}
		names = slices.DeleteFunc(slices.Clone(names), func(name eval.LiveName) bool { return ids[name] != "" })
	}
	return nil
}

// Recent returns the traces of the sessions that got a span last, up to limit sessions.
func (b LiveBuffer) Recent(ctx context.Context, org string, limit int) ([]eval.LiveTrace, error) {
	return b.Store.liveTraces(ctx,
		`(SELECT session_id AS id FROM (SELECT session_id, last_at FROM live_traces WHERE org_id = $1 AND spans > 0
		ORDER BY last_at DESC LIMIT 20 * $2) latest GROUP BY 1 ORDER BY max(last_at) DESC LIMIT $2) s,
		LATERAL (SELECT * FROM live_traces WHERE session_id = s.id AND org_id || '' = $1 OFFSET 0) t`, org, limit)
}

// Traces returns one session's traces.
func (b LiveBuffer) Traces(ctx context.Context, org, session string) ([]eval.LiveTrace, error) {
	return b.Store.liveTraces(ctx, `live_traces WHERE session_id = $2 AND org_id || '' = $1`, org, session)
}

// Chunks returns one session's records, each trace's in the order that they came.
func (b LiveBuffer) Chunks(ctx context.Context, org, session string) (chunks [][]byte, err error) {
	var data []byte
	err = b.Store.prepared(ctx, `SELECT c.data FROM live_traces t,
		LATERAL (SELECT data FROM live_chunks WHERE org_id = $1 AND trace_id = t.trace_id ORDER BY seq) c
		WHERE t.session_id = $2 AND t.org_id || '' = $1`, []any{org, session}, []any{&data}, func() error {
		chunks = append(chunks, data)
		return nil
	})
	return chunks, err
}

// Sweep drops the sessions of every org that have had no record since the cutoff.
func (b LiveBuffer) Sweep(ctx context.Context, cutoff time.Time) error {
	const batch = 5000
	for {
		dropped, err := one[int](ctx, b.Store.Queries, "", `WITH gone AS (
				DELETE FROM live_traces WHERE (org_id, trace_id) IN (SELECT org_id, trace_id FROM live_traces t WHERE last_at < ?0
					AND NOT EXISTS (SELECT FROM live_traces WHERE session_id = t.session_id AND org_id || '' = t.org_id AND last_at >= ?0)
					LIMIT ?1 FOR UPDATE SKIP LOCKED)
				RETURNING org_id, trace_id, session_id, bytes),
			chunks AS (DELETE FROM live_chunks c USING gone WHERE (c.org_id, c.trace_id) = (gone.org_id, gone.trace_id)),
			names AS (DELETE FROM live_names n USING gone
				WHERE n.org_id = gone.org_id COLLATE "default" AND n.id = gone.session_id COLLATE "default"),
			usage AS (UPDATE live_usage u SET bytes = u.bytes - freed.bytes
				FROM (SELECT org_id, sum(bytes) AS bytes FROM gone GROUP BY 1) freed
				WHERE u.org_id = freed.org_id COLLATE "default")
			SELECT count(*) FROM gone`, cutoff, batch)
		if err != nil || dropped < batch {
			return err
		}
	}
}
