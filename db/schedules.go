package db

import (
	"context"
	"time"

	"github.com/uptrace/bun"

	"evalboard/app/eval"
)

// selectTeams also finds the teams that have only been mentioned, by an agent or a schedule.
const selectTeams = `SELECT org_id, name, t.target, coalesce(t.graders, '[]') AS graders, t.credential
	FROM (SELECT org_id, name FROM teams UNION SELECT org_id, team FROM agents UNION SELECT org_id, team FROM schedules) mentioned
	LEFT JOIN teams t USING (org_id, name) WHERE name <> '' AND `

// Teams lists the scope's teams.
func (q Queries) Teams(ctx context.Context, scope eval.Scope) ([]eval.Team, error) {
	return all[eval.Team](ctx, q, selectTeams+`? ORDER BY name, org_id`, inScope("org_id", scope))
}

// Team finds one team.
func (q Queries) Team(ctx context.Context, org, name string) (eval.Team, error) {
	return one[eval.Team](ctx, q, "team "+name, selectTeams+`org_id = ? AND name = ?`, org, name)
}

// PutTeam creates or replaces a team.
func (t *Tx) PutTeam(ctx context.Context, team eval.Team) error {
	return t.exec(ctx, `INSERT INTO teams VALUES (?, ?, ?, ?, ?) ON CONFLICT (org_id, name) DO UPDATE SET
		target = excluded.target, graders = excluded.graders, credential = excluded.credential`, t.Org, team.Name, orNull(team.Target), text(team.Graders), team.Credential)
}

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
	const columns = `(name, team, request, dataset_id, trials, interval_hours, next_run_at, enabled, created_at, last_eval_id, problem, sample, org_id, id)`
	values := bun.List([]any{s.Name, s.Team, s.Request, s.DatasetID, s.Trials, s.IntervalHours, s.NextRunAt, s.Enabled, s.CreatedAt, s.LastEvalID, s.Problem, s.Sample, t.Org, s.ID})
	return t.exec(ctx, `INSERT INTO schedules `+columns+` VALUES (?0) ON CONFLICT (id) DO UPDATE SET `+columns+` = (?0)`, values)
}

// DeleteSchedule deletes a schedule. Its runs stay.
func (t *Tx) DeleteSchedule(ctx context.Context, id string) error {
	return t.change(ctx, "schedule "+id, `DELETE FROM schedules WHERE id = ? AND org_id = ?`, id, t.Org)
}
