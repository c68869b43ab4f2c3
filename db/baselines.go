package db

import (
	"context"

	"evalboard/app/eval"
)

// Baseline returns the run pinned as the baseline of a series, or nil.
func (q Queries) Baseline(ctx context.Context, series SeriesKey) (*eval.Run, error) {
	keys, err := all[int64](ctx, q, `SELECT run_key FROM baselines
		WHERE agent_key = ? AND dataset_key = ?`, series.AgentKey, series.DatasetKey)
	if err != nil || len(keys) == 0 {
		return nil, err
	}
	return q.firstRun(ctx, keys, "baseline")
}

// PinBaseline makes the run the baseline of its agents on its dataset, or unpins it.
func (t *Tx) PinBaseline(ctx context.Context, r *eval.Run, pinned bool) error {
	if !pinned {
		return t.exec(ctx, `DELETE FROM baselines WHERE run_key = ?`, r.Key)
	}
	return t.exec(ctx, `INSERT INTO baselines SELECT DISTINCT agent_key, dataset_key, run_key
		FROM parts WHERE run_key = ? AND org_id = ? AND agent_key > 0
		ON CONFLICT (agent_key, dataset_key) DO UPDATE SET run_key = excluded.run_key`, r.Key, t.Org)
}
