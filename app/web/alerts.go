package web

import (
	"evalboard/app/alert"
	"evalboard/app/api"
	"evalboard/app/route"
)

type alertsPage struct {
	api.ChannelList
	Secret string `json:"secret,omitempty"`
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
