package db

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"evalboard/app/eval"
)

// Resolve looks up the runs' agents and datasets, making those that are mentioned for the first time.
func (t *Tx) Resolve(ctx context.Context, runs ...*eval.Run) error {
	var refs []*eval.AgentRef
	sample := false
	for _, r := range runs {
		for i := range r.Parts {
			if a := &r.Parts[i].Agent; a.ID+a.Name != "" {
				refs = append(refs, a)
				sample = r.Sample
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
			lacking[id] = eval.AgentRef{
				Name:     cmp.Or(l.Name, ref.Name),
				Team:     cmp.Or(l.Team, ref.Team),
				WorkType: cmp.Or(l.WorkType, ref.WorkType),
			}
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

var mentionDatasets = insertSQL("datasets", `org_id text, id text, name text, sample bool`) + ` ON CONFLICT DO NOTHING`

func (t *Tx) resolveDatasets(ctx context.Context, runs []*eval.Run) error {
	mentions := map[string]*eval.Run{}
	for _, r := range runs {
		if r.Dataset.ID != "" {
			mentions[r.Dataset.ID] = r
		}
	}
	found := map[string]eval.DatasetRef{}
	for ids := slices.Sorted(maps.Keys(mentions)); len(ids) > 0; {
		var d eval.DatasetRef
		if err := t.prepared(ctx, `SELECT key, id, name, version FROM datasets WHERE id = ANY($1) AND org_id = $2`, []any{ids, t.Org},
			[]any{&d.Key, &d.ID, &d.Name, &d.Version}, func() error {
				found[d.ID] = d
				return nil
			}); err != nil {
			return err
		}
		ids = slices.DeleteFunc(ids, func(id string) bool { return found[id].Key != 0 })
		var rows bulk
		for _, id := range ids {
			rows.add(t.Org, id, cmp.Or(mentions[id].Dataset.Name, id), mentions[id].Sample)
		}
		if len(ids) > 0 {
			if err := t.pipeline(ctx, rows.in(mentionDatasets)); err != nil {
				return err
			}
		}
	}
	stored := map[eval.DatasetRef]bool{}
	for _, r := range runs {
		d := found[r.Dataset.ID]
		r.Dataset.Key, r.Dataset.Name = d.Key, d.Name
		switch {
		case r.EvalSet == nil && r.Source == eval.FromRecord:
			r.Dataset.Version = d.Version
		case r.EvalSet != nil && r.Dataset.Version != d.Version && !stored[r.Dataset]:
			stored[r.Dataset] = true
			if err := t.addVersion(ctx, r.Dataset, r.EvalSet, false); err != nil {
				return err
			}
		}
	}
	return nil
}
