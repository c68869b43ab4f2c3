package db

import (
	"context"
	"time"

	"evalboard/app/eval"
)

const tokenColumns = `id, org_id, name, role, created_at, last_used_at`

// Tokens lists the scope's tokens.
func (q Queries) Tokens(ctx context.Context, scope eval.Scope) ([]eval.Token, error) {
	return all[eval.Token](ctx, q, `SELECT `+tokenColumns+` FROM tokens WHERE ? ORDER BY created_at DESC`, inScope("org_id", scope))
}

// Token finds a token in the scope.
func (q Queries) Token(ctx context.Context, scope eval.Scope, id string) (eval.Token, error) {
	return one[eval.Token](ctx, q, "token "+id, `SELECT `+tokenColumns+` FROM tokens WHERE id = ? AND ?`, id, inScope("org_id", scope))
}

// AddToken stores a token's hash.
func (t *Tx) AddToken(ctx context.Context, token eval.Token, hash []byte) error {
	return t.exec(ctx, `INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?)`, token.ID, t.Org, hash, token.Name, token.Role, t.Now)
}

// DeleteToken revokes a token.
func (t *Tx) DeleteToken(ctx context.Context, id string) error {
	return t.change(ctx, "token "+id, `DELETE FROM tokens WHERE id = ? AND org_id = ?`, id, t.Org)
}

// Bearer returns who a token stands for, or nil. It notes the use, to the minute.
func (s *Store) Bearer(ctx context.Context, hash []byte) (*eval.Actor, error) {
	var a eval.Actor
	var used *time.Time
	err := s.preparedRow(ctx, `SELECT id, name, role, org_id, last_used_at FROM tokens WHERE hash = $1`, []any{hash},
		&a.ID, &a.Name, (*string)(&a.Role), &a.Org, &used)
	if err != nil || a.ID == "" {
		return nil, err
	}
	if now := s.now(); used == nil || now.Sub(*used) > time.Minute {
		err = s.exec(ctx, `UPDATE tokens SET last_used_at = ? WHERE id = ?`, now, a.ID)
	}
	return &a, err
}
