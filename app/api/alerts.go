package api

import (
	"cmp"
	"net/http"

	"evalboard/app/alert"
	"evalboard/app/eval"
	"evalboard/app/route"
)

// ChannelList is the alert channels with their delivery log.
type ChannelList struct {
	Channels   []eval.Channel  `json:"channels"`
	Deliveries []eval.Delivery `json:"deliveries" doc:"The latest 100"`
}

// Channels reads it.
func (s *Services) Channels(c *route.Call) (ChannelList, error) {
	channels, err := s.Store.Channels(c.Ctx, c.Actor.Scope)
	deliveries, deliveriesErr := s.Store.Deliveries(c.Ctx, c.Actor.Scope)
	return ChannelList{channels, deliveries}, cmp.Or(err, deliveriesErr)
}

type createdChannel struct {
	eval.Channel
	Secret string `json:"secret,omitempty" doc:"The signing secret of a webhook, shown once"`
}

func (a *API) alertRoutes() {
	g := group{API: a, tag: "Alerts", style: ours}
	handle(g, op{route: "GET /api/alerts", need: eval.MayAdminister, summary: "List alert channels and their deliveries"}, func(c *route.Call, _ *none) (ChannelList, error) {
		return a.Channels(c)
	})
	handle(g, op{route: "POST /api/alerts", need: eval.MayAdminister, summary: "Add an alert channel", status: http.StatusCreated}, func(c *route.Call, in *withBody[alert.NewChannel]) (out createdChannel, err error) {
		out.Channel, out.Secret, err = a.Alerts.AddChannel(c.Ctx, c.Actor, in.Body)
		return out, err
	})
	handle(g, op{route: "POST /api/alerts/:id/test", need: eval.MayAdminister, summary: "Send a test alert"}, func(c *route.Call, in *ByID) (eval.Delivery, error) {
		return a.Alerts.Test(c.Ctx, c.Actor, in.ID)
	})
	handle(g, op{route: "DELETE /api/alerts/:id", need: eval.MayAdminister, summary: "Delete an alert channel", status: http.StatusNoContent}, func(c *route.Call, in *ByID) (none, error) {
		return none{}, a.Alerts.DeleteChannel(c.Ctx, c.Actor, in.ID)
	})
}
