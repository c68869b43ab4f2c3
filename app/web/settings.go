package web

import (
	"net/http"

	"evalboard/app/alert"
	"evalboard/app/api"
	"evalboard/app/auth"
	"evalboard/app/eval"
	"evalboard/app/insight"
	"evalboard/app/route"
	"evalboard/db"
	"evalboard/views"
)

type settingsPage struct {
	Org       eval.Org   `json:"org"`
	Orgs      []eval.Org `json:"orgs"`
	Version   string     `json:"version"`
	HasJudge  bool       `json:"hasJudge"`
	HasSample bool       `json:"hasSample"`
}

func (w *Web) settings(c *route.Call, _ *none) (p settingsPage, err error) {
	p = settingsPage{Version: w.Version, HasJudge: w.Runs.Graders.Judge != nil}
	if p.Org, err = w.Store.Org(c.Ctx, c.Actor.Org); err != nil {
		return p, err
	}
	if p.Orgs, err = w.orgsOf(c); err != nil {
		return p, err
	}
	p.HasSample, err = w.Store.HasSample(c.Ctx, c.Actor.Org)
	return p, err
}

// orgsOf lists the orgs that the caller can switch between.
func (w *Web) orgsOf(c *route.Call) ([]eval.Org, error) {
	return w.Store.Orgs(c.Ctx, eval.Scope{Org: c.Actor.Org, All: c.Actor.Role == eval.Operator})
}

type passwordForm struct {
	Current  string `form:"current"`
	Password string `form:"password"`
}

// The secrets on these three pages are there only in the answer to the form that made them.

type peoplePage struct {
	Users []eval.User      `json:"users"`
	Link  string           `json:"link,omitempty"`
	Roles []insight.Option `json:"-"`
}

type tokensPage struct {
	Tokens  []eval.Token     `json:"tokens"`
	Created *api.NewToken    `json:"created,omitzero"`
	Roles   []insight.Option `json:"-"`
}

type alertsPage struct {
	api.ChannelList
	Secret string `json:"secret,omitempty"`
}

type auditPage struct{ api.AuditPage }

// Next is the cursor of the next page, or "".
func (p auditPage) Next() string { return eval.Or(p.NextCursor, "") }

type grantForm struct {
	api.ByID
	api.Grant
}

// grantable leaves the operator role, which is last, to operators.
func grantable(c *route.Call, roles []eval.Role) []insight.Option {
	if c.Actor.Role != eval.Operator {
		roles = roles[:len(roles)-1]
	}
	return choices(roles)
}

// revealing registers a page, and returns a function that shows it with a secret added.
func revealing[Data any](s section, path, name string, load func(*route.Call, *none) (*Data, error)) func(*route.Call, error, func(*Data)) (string, error) {
	template := views.New(name)
	page(s, path, template, load)
	return func(c *route.Call, err error, reveal func(*Data)) (string, error) {
		if err != nil {
			return "", err
		}
		data, err := load(c, nil)
		if err != nil {
			return "", err
		}
		reveal(data)
		return "", s.show(c, http.StatusOK, template, path, data)
	}
}

func (w *Web) settingsRoutes() {
	s := w.section("/settings")
	page(s, "/settings", views.New("settings"), w.settings)
	action(s, "/settings", eval.MayAdminister, func(c *route.Call, f *auth.OrgChange) (string, error) {
		_, err := w.Auth.ChangeOrg(c.Ctx, c.Actor, *f)
		return saved(here(c, "/settings")), err
	})
	action(s, "/settings/orgs", eval.MayOperate, func(c *route.Call, f *api.Named) (string, error) {
		org, err := w.Auth.CreateOrg(c.Ctx, c.Actor, f.Name)
		return saved(eval.Path("/settings", "", org.ID)), err
	})
	action(s, "/settings/password", eval.MayRead, func(c *route.Call, f *passwordForm) (string, error) {
		secret, err := w.Auth.ChangePassword(c.Ctx, c.Actor, f.Current, f.Password, c.RealIP())
		if err != nil {
			return "", err
		}
		return saved("/settings"), w.router.SetSession(c, secret)
	})
	s.need = eval.MayAdminister
	w.peopleRoutes(s)
	w.tokenRoutes(s)
	w.alertRoutes(s)
	page(s, "/settings/audit", views.New("audit"), func(c *route.Call, f *db.AuditFilter) (auditPage, error) {
		entries, err := w.Audit(c, f)
		return auditPage{entries}, err
	})
}

func (w *Web) peopleRoutes(s section) {
	const path = "/settings/people"
	show := revealing(s, path, "people", func(c *route.Call, _ *none) (*peoplePage, error) {
		users, err := w.Store.Users(c.Ctx, c.Actor.Scope)
		return &peoplePage{Users: users, Roles: grantable(c, auth.PeopleRoles)}, err
	})
	action(s, path, s.need, func(c *route.Call, f *api.Grant) (string, error) {
		link, err := w.Invite(c, *f)
		return show(c, err, func(p *peoplePage) { p.Link = link.URL })
	})
	action(s, path+"/:id/reset", s.need, func(c *route.Call, in *api.ByID) (string, error) {
		link, err := w.Auth.ResetLink(c.Ctx, c.Actor, in.ID)
		return show(c, err, func(p *peoplePage) { p.Link = w.BaseURL(c) + link })
	})
	action(s, path+"/:id/role", s.need, func(c *route.Call, f *grantForm) (string, error) {
		return saved(here(c, path)), w.Auth.SetRole(c.Ctx, c.Actor, f.ID, f.Role)
	})
	action(s, path+"/:id/remove", s.need, func(c *route.Call, in *api.ByID) (string, error) {
		return here(c, path), w.Auth.Remove(c.Ctx, c.Actor, in.ID)
	})
}

func (w *Web) tokenRoutes(s section) {
	const path = "/settings/tokens"
	show := revealing(s, path, "tokens", func(c *route.Call, _ *none) (*tokensPage, error) {
		tokens, err := w.Store.Tokens(c.Ctx, c.Actor.Scope)
		return &tokensPage{Tokens: tokens, Roles: grantable(c, auth.TokenRoles)}, err
	})
	action(s, path, s.need, func(c *route.Call, f *api.Grant) (string, error) {
		token, err := w.CreateToken(c, *f)
		return show(c, err, func(p *tokensPage) { p.Created = &token })
	})
	action(s, path+"/:id/revoke", s.need, func(c *route.Call, in *api.ByID) (string, error) {
		return here(c, path), w.Auth.RevokeToken(c.Ctx, c.Actor, in.ID)
	})
}

func (w *Web) alertRoutes(s section) {
	const path = "/settings/alerts"
	show := revealing(s, path, "alerts", func(c *route.Call, _ *none) (*alertsPage, error) {
		list, err := w.Channels(c)
		return &alertsPage{ChannelList: list}, err
	})
	action(s, path, s.need, func(c *route.Call, f *alert.NewChannel) (string, error) {
		_, secret, err := w.Alerts.AddChannel(c.Ctx, c.Actor, *f)
		return show(c, err, func(p *alertsPage) { p.Secret = secret })
	})
	action(s, path+"/:id/test", s.need, func(c *route.Call, in *api.ByID) (string, error) {
		_, err := w.Alerts.Test(c.Ctx, c.Actor, in.ID)
		return here(c, path), err
	})
	action(s, path+"/:id/delete", s.need, func(c *route.Call, in *api.ByID) (string, error) {
		return here(c, path), w.Alerts.DeleteChannel(c.Ctx, c.Actor, in.ID)
	})
}
