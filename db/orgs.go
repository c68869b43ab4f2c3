package db

import (
	"cmp"
	"context"

	"evalboard/app/eval"
)

// Orgs lists the orgs in the scope.
func (q Queries) Orgs(ctx context.Context, scope eval.Scope) (orgs []eval.Org, err error) {
	var o eval.Org
	err = q.prepared(ctx, `SELECT id, name, retention_days FROM orgs
		WHERE $1 OR id = $2 ORDER BY id <> 'default', name`, []any{scope.All, scope.Org},
		[]any{&o.ID, &o.Name, &o.RetentionDays}, func() error {
			orgs = append(orgs, o)
			return nil
		})
	return orgs, err
}

// Org finds one org.
func (q Queries) Org(ctx context.Context, id string) (eval.Org, error) {
	orgs, err := q.Orgs(ctx, eval.In(id))
	if err != nil || len(orgs) == 0 {
		return eval.Org{}, cmp.Or(err, notFound("org "+id))
	}
	return orgs[0], nil
}

// PutOrg creates or changes the transaction's org.
func (t *Tx) PutOrg(ctx context.Context, name string, retentionDays int) error {
	return t.exec(ctx, `INSERT INTO orgs VALUES (?, ?, ?)
		ON CONFLICT (id) DO UPDATE SET name = excluded.name, retention_days = excluded.retention_days`, t.Org, name, retentionDays)
}
