package auth

import (
	"cmp"
	"context"
	"fmt"

	"evalboard/app/eval"
	"evalboard/db"
)

// TokenRoles are the roles that a token can have.
var TokenRoles = append([]eval.Role{eval.Sender}, PeopleRoles...)

// CreateToken makes a token in the actor's org, and returns its secret this once.
func (s *Service) CreateToken(ctx context.Context, actor eval.Actor, name string, role eval.Role) (id, secret string, err error) {
	if err := cmp.Or(eval.RequireName("name", name), checkRole(actor, role, TokenRoles)); err != nil {
		return "", "", err
	}
	id, secret = eval.NewID("tok"), NewSecret()
	return id, secret, s.Store.Write(ctx, actor.Org, func(tx *db.Tx) error {
		tx.Audit(actor.Name, "token.create", id, fmt.Sprintf("%s, as %s", name, role))
		return tx.AddToken(ctx, eval.Token{ID: id, Name: name, Role: role}, Hash(secret))
	})
}

// RevokeToken ends a token at once.
func (s *Service) RevokeToken(ctx context.Context, actor eval.Actor, id string) error {
	token, err := s.Store.Token(ctx, actor.Scope, id)
	if err = cmp.Or(err, checkRole(actor, token.Role, TokenRoles)); err != nil {
		return err
	}
	return s.Store.Write(ctx, token.OrgID, func(tx *db.Tx) error {
		tx.Audit(actor.Name, "token.revoke", id, token.Name)
		return tx.DeleteToken(ctx, id)
	})
}

// CreateOrg adds an org.
func (s *Service) CreateOrg(ctx context.Context, actor eval.Actor, name string) (eval.Org, error) {
	org := eval.Org{ID: eval.NewID("org"), Name: name}
	return org, s.putOrg(ctx, actor, "org.create", org)
}

// OrgChange is the fields of an org to replace.
type OrgChange struct {
	Name          *string `json:"name,omitzero" form:"name"`
	RetentionDays *int    `json:"retentionDays,omitzero" form:"retentionDays" doc:"Runs older than this are deleted; 0 keeps them"`
}

// ChangeOrg renames the actor's org or sets its retention.
func (s *Service) ChangeOrg(ctx context.Context, actor eval.Actor, change OrgChange) (eval.Org, error) {
	org, err := s.Store.Org(ctx, actor.Org)
	if err != nil {
		return org, err
	}
	org.Name = eval.Or(change.Name, org.Name)
	org.RetentionDays = eval.Or(change.RetentionDays, org.RetentionDays)
	return org, s.putOrg(ctx, actor, "org.update", org)
}

func (s *Service) putOrg(ctx context.Context, actor eval.Actor, action string, org eval.Org) error {
	if err := eval.RequireName("name", org.Name); err != nil {
		return err
	}
	if org.RetentionDays < 0 || org.RetentionDays > 36500 {
		return eval.FieldErrorf("retentionDays", "must be between 0 (keep for ever) and 36500")
	}
	return s.Store.Write(ctx, org.ID, func(tx *db.Tx) error {
		tx.Audit(actor.Name, action, org.ID, fmt.Sprintf("%s, retention %d days", org.Name, org.RetentionDays))
		return tx.PutOrg(ctx, org.Name, org.RetentionDays)
	})
}
