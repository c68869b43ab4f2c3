package db

import "context"

// HasSample reports whether the scope holds sample data.
func (q Queries) HasSample(ctx context.Context, org string) (bool, error) {
	return one[bool](ctx, q, "", `SELECT EXISTS (SELECT FROM runs WHERE sample AND org_id = ?)`, org)
}

// DeleteSample deletes the org's sample data. A sample agent or dataset that real runs have come to use stays.
func (t *Tx) DeleteSample(ctx context.Context) error {
	keys, err := all[int64](ctx, t.Queries, `SELECT key FROM runs WHERE sample AND org_id = ?`, t.Org)
	if err != nil {
		return err
	}
	if _, err := t.DeleteRuns(ctx, keys); err != nil {
		return err
	}
	agents, err := t.agents(ctx, `a.sample AND a.org_id = $1 AND NOT EXISTS (SELECT FROM parts WHERE agent_key = a.key)`, t.Org)
	if err != nil {
		return err
	}
	for i := range agents {
		if err := t.DeleteAgent(ctx, &agents[i]); err != nil {
			return err
		}
	}
	return t.exec(ctx, `WITH schedules AS (DELETE FROM schedules WHERE sample AND org_id = ?0)
		DELETE FROM datasets d WHERE sample AND org_id = ?0 AND NOT EXISTS (SELECT FROM series s,
			LATERAL (SELECT FROM parts WHERE agent_key = s.agent_key AND dataset_key = s.dataset_key LIMIT 1) p WHERE s.dataset_key = d.key)`, t.Org)
}
