package db

import (
	"context"

	"evalboard/app/eval"
)

// TeamNames lists the teams that have agents in the scope.
func (q Queries) TeamNames(ctx context.Context, scope eval.Scope) ([]string, error) {
	return all[string](ctx, q, `SELECT DISTINCT team FROM agents WHERE team <> '' AND ? ORDER BY 1`, inScope("org_id", scope))
}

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
		target = excluded.target, graders = excluded.graders, credential = excluded.credential`,
		t.Org, team.Name, orNull(team.Target), text(team.Graders), team.Credential)
}
