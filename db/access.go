package db

import (
	"cmp"
	"context"
	"time"

	"evalboard/app/eval"
)

// Orgs lists the orgs in the scope.
func (q Queries) Orgs(ctx context.Context, scope eval.Scope) (orgs []eval.Org, err error) {
	var o eval.Org
	err = q.prepared(ctx, `SELECT id, name, retention_days FROM orgs WHERE $1 OR id = $2 ORDER BY id <> 'default', name`, []any{scope.All, scope.Org},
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
	return t.exec(ctx, `INSERT INTO orgs VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE SET name = excluded.name, retention_days = excluded.retention_days`, t.Org, name, retentionDays)
}

// Users lists the scope's people.
func (q Queries) Users(ctx context.Context, scope eval.Scope) ([]eval.User, error) {
	return all[eval.User](ctx, q, `SELECT * FROM users WHERE ? ORDER BY email`, inScope("org_id", scope))
}

// User finds a person in the scope by id or email address.
func (q Queries) User(ctx context.Context, scope eval.Scope, idOrEmail string) (eval.User, error) {
	return one[eval.User](ctx, q, "user "+idOrEmail, `SELECT * FROM users WHERE (id = ?0 OR email = lower(?0)) AND ?1`, idOrEmail, inScope("org_id", scope))
}

// Operators counts the people who are operators. Inside a transaction it also locks them.
func (q Queries) Operators(ctx context.Context) (int, error) {
	ids, err := all[string](ctx, q, `SELECT id FROM users WHERE role = 'operator' ORDER BY id FOR UPDATE`)
	return len(ids), err
}

// PutUser adds a person or changes their role or password. Their sign-ins and reset links end.
func (t *Tx) PutUser(ctx context.Context, u eval.User) error {
	return t.exec(ctx, `WITH signed_out AS (DELETE FROM sign_ins WHERE user_id = ?0), links AS (DELETE FROM invitations WHERE user_id = ?0 OR invited_by = ?0)
		INSERT INTO users VALUES (?0, ?1, ?2, ?3, ?4, ?5) ON CONFLICT (id) DO UPDATE SET role = excluded.role, password_hash = excluded.password_hash`,
		u.ID, t.Org, u.Email, u.Role, u.PasswordHash, t.Now)
}

// DeleteUser removes a person, with their sign-ins and the invitations that they made.
func (t *Tx) DeleteUser(ctx context.Context, id string) error {
	return t.change(ctx, "user "+id, `WITH links AS (DELETE FROM invitations WHERE invited_by = ?0) DELETE FROM users WHERE id = ?0 AND org_id = ?1`, id, t.Org)
}

// AddSignIn starts a browser session.
func (s *Store) AddSignIn(ctx context.Context, hash []byte, userID string, expires time.Time) error {
	return s.exec(ctx, `INSERT INTO sign_ins VALUES (?, ?, ?)`, hash, userID, expires)
}

// DeleteSignIn ends a browser session.
func (s *Store) DeleteSignIn(ctx context.Context, hash []byte) error {
	return s.exec(ctx, `DELETE FROM sign_ins WHERE hash = ?`, hash)
}

// SignedIn returns who a browser session belongs to, or nil.
func (s *Store) SignedIn(ctx context.Context, hash []byte) (*eval.Actor, error) {
	a := eval.Actor{IsUser: true}
	err := s.preparedRow(ctx, `SELECT u.id, u.email, u.role, u.org_id FROM sign_ins s JOIN users u ON u.id = s.user_id WHERE s.hash = $1 AND s.expires_at > $2`,
		[]any{hash, s.now()}, &a.ID, &a.Name, (*string)(&a.Role), &a.Org)
	if err != nil || a.ID == "" {
		return nil, err
	}
	return &a, nil
}

// CountAttempt adds a sign-in attempt for a subject, and returns how many its current period has had.
func (s *Store) CountAttempt(ctx context.Context, subject string, period time.Duration) (int, error) {
	return one[int](ctx, s.Queries, "", `INSERT INTO sign_in_attempts AS a VALUES (?0, 1, ?2) ON CONFLICT (subject) DO UPDATE SET
		attempts = CASE WHEN a.until > ?1 THEN a.attempts + 1 ELSE 1 END, until = CASE WHEN a.until > ?1 THEN a.until ELSE ?2 END RETURNING attempts`,
		subject, s.now(), s.now().Add(period))
}

// ForgiveAttempts takes back attempts after one succeeded.
func (s *Store) ForgiveAttempts(ctx context.Context, subject string, n int) error {
	return s.exec(ctx, `UPDATE sign_in_attempts SET attempts = greatest(0, attempts - ?) WHERE subject = ?`, n, subject)
}

// Invitation is a one-time link. With a UserID it resets that person's password.
type Invitation struct {
	Hash         []byte
	OrgID, Email string
	Role         eval.Role
	UserID       *string
	InvitedBy    string
	ExpiresAt    time.Time
}

// AddInvitation stores a link, in place of any earlier one for the same address.
func (t *Tx) AddInvitation(ctx context.Context, i Invitation) error {
	return t.exec(ctx, `WITH earlier AS (DELETE FROM invitations WHERE org_id = ?1 AND email = ?2 AND email <> '')
		INSERT INTO invitations VALUES (?0, ?1, ?2, ?3, ?4, ?5, ?6)`, i.Hash, t.Org, i.Email, i.Role, i.UserID, i.InvitedBy, i.ExpiresAt)
}

// Invitation finds a link that is still good.
func (s *Store) Invitation(ctx context.Context, hash []byte) (Invitation, error) {
	return one[Invitation](ctx, s.Queries, "link", `SELECT * FROM invitations WHERE hash = ? AND expires_at > ?`, hash, s.now())
}

// UseInvitation spends a link. The first operator's link takes those of other starts with it.
func (t *Tx) UseInvitation(ctx context.Context, i Invitation) error {
	return t.change(ctx, "link", `DELETE FROM invitations WHERE hash = ?0 OR (?1 = '' AND invited_by = '')`, i.Hash, i.InvitedBy)
}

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

// Sweep deletes expired sign-ins, links and holds, and deliveries older than 90 days, in every org.
func (s *Store) Sweep(ctx context.Context) error {
	return s.exec(ctx, `WITH a AS (DELETE FROM sign_ins WHERE expires_at < ?0), b AS (DELETE FROM invitations WHERE expires_at < ?0),
		c AS (DELETE FROM sign_in_attempts WHERE until < ?0), d AS (DELETE FROM review_holds WHERE until < ?0::timestamptz - interval '1 day')
		DELETE FROM deliveries WHERE created_at < ?0::timestamptz - interval '90 days'`, s.now())
}
