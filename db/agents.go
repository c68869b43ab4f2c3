package db

import (
	"cmp"
	"context"
	"database/sql"
	"maps"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"evalboard/app/eval"
)

const selectAgents = `SELECT a.key, a.id, a.name, a.team, a.work_type, a.config, a.org_id, a.sample, s.recent_mean, s.prior_mean, s.last_run_at
	FROM agents a LEFT JOIN standings s ON s.agent_key = a.key WHERE `

func (q Queries) agents(ctx context.Context, where string, args ...any) (agents []eval.Agent, err error) {
	var a eval.Agent
	var config []byte
	err = q.prepared(ctx, selectAgents+where, args, []any{&a.Key, &a.ID, &a.Name, &a.Team, &a.WorkType, &config, &a.OrgID, &a.Sample,
		&a.RecentMean, &a.PriorMean, &a.LastRunAt}, func() error {
		agents = append(agents, a)
		return decodeConfig(config, &agents[len(agents)-1].Config)
	})
	return agents, err
}

// decodeConfig passes over the empty configuration that most cards have.
func decodeConfig(data []byte, config *eval.EvalConfig) error {
	if string(data) == "{}" {
		return nil
	}
	return decode(data, config)
}

// Agents lists the scope's agents by name.
func (q Queries) Agents(ctx context.Context, scope eval.Scope) ([]eval.Agent, error) {
	agents, err := q.agents(ctx, `$1 OR a.org_id = $2`, scope.All, scope.Org)
	slices.SortFunc(agents, func(a, b eval.Agent) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Key, b.Key)) })
	return agents, err
}

// AgentsByKey returns the agents behind rows that the caller has already read.
func (q Queries) AgentsByKey(ctx context.Context, keys []int64) (map[int64]*eval.Agent, error) {
	agents, err := q.agents(ctx, `a.key = ANY($1)`, keys)
	index := make(map[int64]*eval.Agent, len(agents))
	for i := range agents {
		index[agents[i].Key] = &agents[i]
	}
	return index, err
}

// Agent finds one card.
func (q Queries) Agent(ctx context.Context, org, id string) (*eval.Agent, error) {
	agents, err := q.agents(ctx, `a.id = $1 AND a.org_id = $2`, id, org)
	if err != nil || len(agents) == 0 {
		return nil, cmp.Or(err, notFound("agent "+id))
	}
	return &agents[0], nil
}

// Resolve looks up the runs' agents and datasets, making those that are mentioned for the first time.
func (t *Tx) Resolve(ctx context.Context, runs ...*eval.Run) error {
	var refs []*eval.AgentRef
	sample := false
	for _, r := range runs {
		for i := range r.Parts {
			if a := &r.Parts[i].Agent; a.ID+a.Name != "" {
				refs, sample = append(refs, a), r.Sample
			}
		}
	}
	if err := t.resolveAgents(ctx, refs, sample); err != nil {
		return err
	}
	return t.resolveDatasets(ctx, runs)
}

// resolveAgents matches an id exactly; a name alone finds the card with that id, else that name.
// A mention fills in what its card lacks, and never overwrites it.
func (t *Tx) resolveAgents(ctx context.Context, refs []*eval.AgentRef, sample bool) error {
	for written := false; len(refs) > 0; written = true {
		names := map[string]bool{}
		for _, ref := range refs {
			names[cmp.Or(ref.ID, ref.Name)] = true
		}
		cards, err := t.cardsCalled(ctx, slices.Collect(maps.Keys(names)))
		if err != nil {
			return err
		}
		lacking := map[string]eval.AgentRef{}
		refs = slices.DeleteFunc(refs, func(ref *eval.AgentRef) bool {
			card, found := cards[cmp.Or(ref.ID, ref.Name)]
			if ref.ID != "" && card.ID != ref.ID {
				card, found = eval.AgentRef{}, false
			}
			id := cmp.Or(card.ID, ref.ID, ref.Name)
			if found && (written || !adds(*ref, card)) {
				*ref = card
				return true
			}
			l := lacking[id]
			lacking[id] = eval.AgentRef{Name: cmp.Or(l.Name, ref.Name), Team: cmp.Or(l.Team, ref.Team), WorkType: cmp.Or(l.WorkType, ref.WorkType)}
			return false
		})
		var rows bulk
		for _, id := range slices.Sorted(maps.Keys(lacking)) {
			rows.add(t.Org, id, cmp.Or(lacking[id].Name, id), lacking[id].Team, lacking[id].WorkType, sample)
		}
		if len(lacking) > 0 {
			if err := t.pipeline(ctx, rows.in(mentionAgents)); err != nil {
				return err
			}
		}
	}
	return nil
}

// cardsCalled finds for each name the card with that id, else the oldest with that name.
func (t *Tx) cardsCalled(ctx context.Context, names []string) (map[string]eval.AgentRef, error) {
	cards := make(map[string]eval.AgentRef, len(names))
	var called string
	var a eval.AgentRef
	var config []byte
	err := t.prepared(ctx, `SELECT u.name, a.key, a.id, a.name, a.team, a.work_type, a.config FROM unnest($1::text[]) AS u (name), LATERAL (
			(SELECT * FROM agents WHERE id = u.name AND org_id || '' = $2) UNION ALL
			(SELECT * FROM agents WHERE name = u.name AND org_id || '' = $2 ORDER BY key + 0) LIMIT 1) a`,
		[]any{names, t.Org}, []any{&called, &a.Key, &a.ID, &a.Name, &a.Team, &a.WorkType, &config}, func() error {
			card := a
			err := decodeConfig(config, &card.Config)
			cards[called] = card
			return err
		})
	return cards, err
}

func adds(mention, card eval.AgentRef) bool {
	return (card.Team == "" && mention.Team != "") || (card.WorkType == "" && mention.WorkType != "") ||
		(card.Name == card.ID && mention.Name != "" && mention.Name != card.Name)
}

var mentionAgents = insertSQL("agents", `org_id text, id text, name text, team text, work_type text, sample bool`) + `
	ON CONFLICT (id, org_id) DO UPDATE SET name = CASE WHEN agents.name = agents.id THEN excluded.name ELSE agents.name END,
	team = coalesce(nullif(agents.team, ''), excluded.team), work_type = coalesce(nullif(agents.work_type, ''), excluded.work_type)`

// PutAgent creates or replaces a card. When its tracked branches change, its runs on branches are settled again.
func (t *Tx) PutAgent(ctx context.Context, card eval.AgentRef, old *eval.Agent) error {
	key, err := one[int64](ctx, t.Queries, "", `INSERT INTO agents (org_id, id, name, team, work_type, config) VALUES (?, ?, ?, ?, ?, ?)
		ON CONFLICT (id, org_id) DO UPDATE SET name = excluded.name, team = excluded.team, work_type = excluded.work_type, config = excluded.config
		RETURNING key`, t.Org, card.ID, card.Name, card.Team, card.WorkType, text(card.Config))
	if err != nil || old == nil || slices.Equal(old.Config.Branches(), card.Config.Branches()) {
		return err
	}
	keys, err := all[int64](ctx, t.Queries, `SELECT r.key FROM parts p JOIN runs r ON r.key = p.run_key WHERE p.agent_key = ? AND p.on_branch
		AND NOT r.untracked AND p.tracked <> (r.labels->>'branch' IN (?)) ORDER BY r.key`, key, bun.List(card.Config.Branches()))
	for _, key := range keys {
		if err == nil {
			_, err = t.UpdateRun(ctx, key, func(*eval.Run) error { return nil })
		}
	}
	return err
}

// KeptUntil returns the latest date before which one of the agent's runs cannot be deleted, or nil.
func (q Queries) KeptUntil(ctx context.Context, a *eval.Agent, now time.Time) (*time.Time, error) {
	until, err := one[sql.NullTime](ctx, q, "", `SELECT max(r.keep_until) FROM parts p JOIN runs r ON r.key = p.run_key WHERE p.agent_key = ? AND r.keep_until > ?`, a.Key, now)
	return eval.OrNil(until.Time), err
}

// DeleteAgent deletes a card that has no runs left.
func (t *Tx) DeleteAgent(ctx context.Context, a *eval.Agent) error {
	delete(t.ledger.agents, a.Key)
	maps.DeleteFunc(t.ledger.buckets, func(k bucketKey, _ Sums) bool { return k.AgentKey == a.Key })
	maps.DeleteFunc(t.ledger.stale, func(k SeriesKey, _ time.Time) bool { return k.AgentKey == a.Key })
	return t.exec(ctx, `WITH gone AS (DELETE FROM agents WHERE key = ?0 AND org_id = ?1 AND NOT EXISTS (SELECT FROM parts WHERE agent_key = ?0) RETURNING key),
		standing AS (DELETE FROM standings WHERE agent_key IN (TABLE gone)),
		pairs AS (DELETE FROM series WHERE agent_key IN (TABLE gone))
		DELETE FROM rollups WHERE agent_key IN (TABLE gone)`, a.Key, t.Org)
}

// SetRuleAlert records whether the fixed rule alerts on the agent, and reports whether that is news.
func (t *Tx) SetRuleAlert(ctx context.Context, a *eval.Agent, alerted bool) (bool, error) {
	if !alerted {
		return false, t.pipeline(ctx, statement{`DELETE FROM rule_alerts WHERE agent_key = $1`, []any{a.Key}})
	}
	added, err := all[int](ctx, t.Queries, `INSERT INTO rule_alerts VALUES (?) ON CONFLICT DO NOTHING RETURNING 1`, a.Key)
	return len(added) > 0, err
}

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

// TeamNames lists the teams that have agents in the scope.
func (q Queries) TeamNames(ctx context.Context, scope eval.Scope) ([]string, error) {
	return all[string](ctx, q, `SELECT DISTINCT team FROM agents WHERE team <> '' AND ? ORDER BY 1`, inScope("org_id", scope))
}
