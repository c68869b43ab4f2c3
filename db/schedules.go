package db

import (
	"context"
	"time"

	"github.com/uptrace/bun"

	"evalboard/app/eval"
)

const selectSchedules = `SELECT s.*, r.started_at AS last_run_at, t.target IS NOT NULL AS has_target, CASE
		WHEN r.status IN ('queued', 'running') THEN 'running' WHEN NOT s.enabled THEN 'paused'
		WHEN t.target IS NULL THEN 'needs_target' WHEN s.problem <> '' THEN 'failing' ELSE 'active' END AS state
	FROM schedules s LEFT JOIN teams t ON t.org_id = s.org_id AND t.name = s.team
	LEFT JOIN LATERAL (SELECT * FROM runs WHERE id = s.last_eval_id AND org_id || '' = s.org_id LIMIT 1) r ON true WHERE `

// Schedules lists the scope's schedules, newest first.
func (q Queries) Schedules(ctx context.Context, scope eval.Scope) ([]eval.Schedule, error) {
	return all[eval.Schedule](ctx, q, selectSchedules+`? ORDER BY s.created_at DESC, s.id DESC`, inScope("s.org_id", scope))
}

// Schedule finds one schedule.
func (q Queries) Schedule(ctx context.Context, org, id string) (eval.Schedule, error) {
	return one[eval.Schedule](ctx, q, "schedule "+id, selectSchedules+`s.org_id = ? AND s.id = ?`, org, id)
}

// LockSchedule is Schedule for a change. Replicas that find the same schedule due take turns here.
func (t *Tx) LockSchedule(ctx context.Context, id string) (eval.Schedule, error) {
	if err := t.exec(ctx, `SELECT FROM schedules WHERE id = ? AND org_id = ? FOR UPDATE`, id, t.Org); err != nil {
		return eval.Schedule{}, err
	}
	return t.Schedule(ctx, t.Org, id)
}

// DueSchedules lists the schedules of every org whose time has come.
func (q Queries) DueSchedules(ctx context.Context, now time.Time) ([]eval.Schedule, error) {
	return all[eval.Schedule](ctx, q, `SELECT * FROM schedules WHERE enabled AND next_run_at <= ? ORDER BY next_run_at LIMIT 500`, now)
}

// PutSchedule creates or replaces a schedule.
func (t *Tx) PutSchedule(ctx context.Context, s *eval.Schedule) error {
	const columns = `(name, team, request, dataset_id, trials, interval_hours, next_run_at, enabled, created_at,
		last_eval_id, problem, sample, org_id, id)`
	values := bun.List([]any{s.Name, s.Team, s.Request, s.DatasetID, s.Trials, s.IntervalHours,
		s.NextRunAt, s.Enabled, s.CreatedAt, s.LastEvalID, s.Problem, s.Sample, t.Org, s.ID})
	return t.exec(ctx, `INSERT INTO schedules `+columns+` VALUES (?0) ON CONFLICT (id) DO UPDATE SET `+columns+` = (?0)`, values)
}

// DeleteSchedule deletes a schedule. Its runs stay.
func (t *Tx) DeleteSchedule(ctx context.Context, id string) error {
	return t.change(ctx, "schedule "+id, `DELETE FROM schedules WHERE id = ? AND org_id = ?`, id, t.Org)
}
