package api

import (
	"cmp"
	"net/http"
	"time"

	"evalboard/app/alert"
	"evalboard/app/eval"
	"evalboard/app/insight"
	"evalboard/app/route"
	"evalboard/app/runs"
	"evalboard/app/schedule"
)

// Card is an agent's card with where it stands.
type Card struct {
	insight.Card
	EvalConfig eval.EvalConfig `json:"evalConfig"`
}

// CardOf words an agent.
func CardOf(a *eval.Agent) Card { return Card{insight.CardOf(*a), a.Config} }

type cardList struct {
	Agents []Card `json:"agents"`
}

type changeList struct {
	Changes []eval.Change `json:"changes"`
}

// ChangeRef is the input of a route about one change of an agent.
type ChangeRef struct {
	ByID
	Change int64 `path:"change"`
}

type teamList struct {
	Teams []eval.Team `json:"teams"`
}

type teamTest struct {
	Request string `json:"request,omitempty"`
}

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

func (a *API) agentRoutes() {
	g := group{API: a, tag: "Agents", style: ours}
	handle(g, op{route: "GET /api/agents", need: eval.MayRead, summary: "List agent cards"}, func(c *route.Call, _ *none) (cardList, error) {
		agents, err := a.Store.Agents(c.Ctx, c.Actor.Scope)
		return cardList{mapped(agents, func(agent eval.Agent) Card { return CardOf(&agent) })}, err
	})
	handle(g, op{route: "GET /api/agents/:id", need: eval.MayRead, summary: "Get a card"}, func(c *route.Call, in *ByID) (Card, error) {
		return carded(a.Store.Agent(c.Ctx, c.Actor.Org, in.ID))
	})
	handle(g, op{route: "PUT /api/agents/:id", need: eval.MayAdminister, summary: "Create or change a card"}, func(c *route.Call, in *withIDAndBody[runs.CardChange]) (Card, error) {
		return carded(a.Runs.PutCard(c.Ctx, c.Actor, in.ID, in.Body))
	})
	handle(g, op{route: "DELETE /api/agents/:id", need: eval.MayAdminister, summary: "Delete a card and its runs", status: http.StatusNoContent}, func(c *route.Call, in *ByID) (none, error) {
		return none{}, a.Runs.DeleteAgent(c.Ctx, c.Actor, in.ID)
	})
	handle(g, op{route: "GET /api/agents/:id/changes", need: eval.MayRead, summary: "List where the agent's score shifted, oldest first"}, func(c *route.Call, in *ByID) (out changeList, err error) {
		agent, err := a.Store.Agent(c.Ctx, c.Actor.Org, in.ID)
		if err == nil {
			out.Changes, err = a.Insight.Changes(c.Ctx, agent, time.Time{}, 1000)
		}
		return out, err
	})
	handle(g, op{route: "POST /api/agents/:id/changes/:change/acknowledge", need: eval.MayAdminister, summary: "Take a change off the Overview", status: http.StatusNoContent}, func(c *route.Call, in *ChangeRef) (none, error) {
		return none{}, a.Runs.Acknowledge(c.Ctx, c.Actor, in.ID, in.Change)
	})

	g.tag = "Schedules"
	handle(g, op{route: "GET /api/teams", need: eval.MayRead, summary: "List teams"}, func(c *route.Call, _ *none) (out teamList, err error) {
		out.Teams, err = a.Store.Teams(c.Ctx, c.Actor.Scope)
		return out, err
	})
	handle(g, op{route: "GET /api/teams/:id", need: eval.MayRead, summary: "Get a team's target and graders"}, func(c *route.Call, in *ByID) (eval.Team, error) {
		return a.Store.Team(c.Ctx, c.Actor.Org, in.ID)
	})
	handle(g, op{route: "PUT /api/teams/:id", need: eval.MayAdminister, summary: "Set a team's target and graders"}, func(c *route.Call, in *withIDAndBody[schedule.TeamChange]) (eval.Team, error) {
		return a.Schedules.PutTeam(c.Ctx, c.Actor, in.ID, in.Body)
	})
	handle(g, op{route: "POST /api/teams/:id/test", need: eval.MayAdminister, summary: "Call a team's target once"}, func(c *route.Call, in *withIDAndBody[teamTest]) (schedule.Trial, error) {
		return a.Schedules.TestTeam(c.Ctx, c.Actor.Org, in.ID, in.Body.Request)
	})

	g.tag = "Alerts"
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

func carded(agent *eval.Agent, err error) (Card, error) {
	if err != nil {
		return Card{}, err
	}
	return CardOf(agent), nil
}
