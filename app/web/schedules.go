package web

import (
	"cmp"

	"evalboard/app/api"
	"evalboard/app/eval"
	"evalboard/app/route"
	"evalboard/app/schedule"
	"evalboard/views"
)

type schedulesPage struct {
	Schedules []eval.Schedule `json:"schedules"`
	Teams     []eval.Team     `json:"teams"`
	Blank     eval.Schedule   `json:"-"`
}

type scheduleForm struct {
	api.ByID
	schedule.Definition
}

func (w *Web) scheduleRoutes() {
	s := w.section("/schedules")
	page(s, "/schedules", views.New("schedules"), func(c *route.Call, _ *none) (schedulesPage, error) {
		schedules, err := w.Store.Schedules(c.Ctx, c.Actor.Scope)
		teams, teamsErr := w.Store.Teams(c.Ctx, c.Actor.Scope)
		return schedulesPage{Schedules: schedules, Teams: teams}, cmp.Or(err, teamsErr)
	})
	page(s, "/schedules/:id", views.New("schedule"), func(c *route.Call, in *api.ByID) (eval.Schedule, error) {
		return w.Store.Schedule(c.Ctx, c.Actor.Org, in.ID)
	})
	toPage := func(sch eval.Schedule, err error) (string, error) {
		return saved(eval.Path("/schedules", sch.ID, sch.OrgID)), err
	}
	action(s, "/schedules", eval.MayAdminister, func(c *route.Call, f *scheduleForm) (string, error) {
		return toPage(w.Schedules.Create(c.Ctx, c.Actor, f.Definition))
	})
	action(s, "/schedules/:id", eval.MayAdminister, func(c *route.Call, f *scheduleForm) (string, error) {
		return toPage(w.Schedules.Edit(c.Ctx, c.Actor, f.ID, f.Definition))
	})
	action(s, "/schedules/:id/toggle", eval.MayAdminister, func(c *route.Call, in *api.ByID) (string, error) {
		_, err := w.Schedules.Toggle(c.Ctx, c.Actor, in.ID)
		return here(c, "/schedules"), err
	})
	action(s, "/schedules/:id/run", eval.MayAdminister, func(c *route.Call, in *api.ByID) (string, error) {
		r, err := w.Schedules.RunNow(c.Ctx, c.Actor, in.ID)
		return s.showScored(c, r, err)
	})
	action(s, "/schedules/:id/delete", eval.MayAdminister, func(c *route.Call, in *api.ByID) (string, error) {
		return here(c, "/schedules"), w.Schedules.Delete(c.Ctx, c.Actor, in.ID)
	})
}
