package web

import (
	"cmp"
	"net/http"

	"evalboard/app/api"
	"evalboard/app/eval"
	"evalboard/app/route"
	"evalboard/app/schedule"
	"evalboard/views"
)

type teamPage struct {
	eval.Team
	Trial *schedule.Trial `json:"test,omitzero"`
}

// Form is the target as the form shows it, empty if there is none.
func (p teamPage) Form() eval.Target { return eval.Or(p.Target, eval.Target{}) }

type teamForm struct {
	api.ByID
	Kind       string  `form:"kind"`
	URL        string  `form:"url"`
	Model      string  `form:"model"`
	System     string  `form:"system"`
	Credential *string `form:"credential"`
	Forget     bool    `form:"forget"`
	Graders    string  `form:"graders"`
	Request    string  `form:"request"`
}

func (w *Web) teamRoutes() {
	s, template := w.section("/schedules"), views.New("team")
	page(s, "/teams/:id", template, func(c *route.Call, in *api.ByID) (teamPage, error) {
		team, err := w.Store.Team(c.Ctx, c.Actor.Org, in.ID)
		return teamPage{Team: team}, err
	})
	action(s, "/teams/:id", eval.MayAdminister, func(c *route.Call, f *teamForm) (string, error) {
		if f.Forget {
			f.Credential = new("")
		}
		graders, err := parseGraders(f.Graders)
		if err == nil {
			_, err = w.Schedules.PutTeam(c.Ctx, c.Actor, f.ID, schedule.TeamChange{Graders: graders,
				Target: &schedule.TargetChange{Target: eval.Target{Kind: f.Kind, URL: f.URL, Model: f.Model, System: f.System},
					Credential: f.Credential}})
		}
		return saved(eval.Path("/teams", f.ID, c.Actor.Org)), err
	})
	action(s, "/teams/:id/test", eval.MayAdminister, func(c *route.Call, f *teamForm) (string, error) {
		trial, err := w.Schedules.TestTeam(c.Ctx, c.Actor.Org, f.ID, f.Request)
		team, teamErr := w.Store.Team(c.Ctx, c.Actor.Org, f.ID)
		if err = cmp.Or(err, teamErr); err != nil {
			return "", err
		}
		return "", s.show(c, http.StatusOK, template, eval.Path("/teams", f.ID, ""), teamPage{team, &trial})
	})
}
