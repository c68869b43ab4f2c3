// Package alert tells webhooks what evalboard has noticed.
package alert

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/riverqueue/river"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"evalboard/app/eval"
	"evalboard/app/outbound"
	"evalboard/app/secret"
	"evalboard/db"
)

// Service manages channels and delivers to them.
type Service struct {
	Store  *db.Store
	Client *outbound.Client
	Key    secret.Key
	// BaseURL is where links in alerts point.
	BaseURL string
}

// Events are what a channel can ask for. All but the last are the default.
var Events = []eval.EventKind{eval.EventDrop, eval.EventRecovery, eval.EventScheduleFailing, eval.EventFixedRule}

// NewChannel describes a channel to create.
type NewChannel struct {
	Name    string           `json:"name,omitempty" form:"name"`
	Kind    string           `json:"kind" form:"kind" doc:"slack or webhook"`
	URL     string           `json:"url" form:"url"`
	Team    string           `json:"team,omitempty" form:"team"`
	AgentID string           `json:"agentCardId,omitempty" form:"agentCardId"`
	Events  []eval.EventKind `json:"events,omitempty" form:"events" doc:"drop, recovery, schedule_failing, fixed_rule; by default the first three"`
}

// address is what a channel keeps sealed.
type address struct{ URL, Secret string }

// AddChannel creates a channel. For kind webhook it also returns the signing secret, this once.
func (s *Service) AddChannel(ctx context.Context, actor eval.Actor, in NewChannel) (c eval.Channel, signingSecret string, err error) {
	origin, err := outbound.Origin("url", in.URL)
	if err = cmp.Or(err, eval.CheckName("name", in.Name), eval.CheckName("team", in.Team), eval.CheckName("agentCardId", in.AgentID)); err != nil {
		return c, "", err
	}
	if in.Kind != "slack" && in.Kind != "webhook" {
		return c, "", eval.FieldErrorf("kind", "must be slack or webhook")
	}
	if slices.ContainsFunc(in.Events, func(e eval.EventKind) bool { return !slices.Contains(Events, e) }) {
		return c, "", eval.FieldErrorf("events", "must be among %v", Events)
	}
	if len(in.Events) == 0 {
		in.Events = Events[:len(Events)-1]
	}
	if in.Kind == "webhook" {
		signingSecret = "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text() + rand.Text())[:39])
	}
	c = eval.Channel{ID: eval.NewID("ch"), OrgID: actor.Org, Name: cmp.Or(in.Name, origin), Kind: in.Kind, Origin: origin, Team: in.Team,
		AgentID: in.AgentID, Events: in.Events, Sealed: s.Key.Seal(eval.Marshal(address{in.URL, signingSecret}), actor.Org, origin)}
	return c, signingSecret, s.Store.Write(ctx, actor.Org, func(tx *db.Tx) error {
		tx.Audit(actor.Name, "alert.create", c.ID, c.Origin)
		return tx.AddChannel(ctx, c)
	})
}

// DeleteChannel deletes a channel.
func (s *Service) DeleteChannel(ctx context.Context, actor eval.Actor, id string) error {
	return s.Store.Write(ctx, actor.Org, func(tx *db.Tx) error {
		tx.Audit(actor.Name, "alert.delete", id, "")
		return tx.DeleteChannel(ctx, id)
	})
}

// Raise queues an event for each channel that wants it, in the transaction that found it.
// key identifies the event, so that no channel hears of it twice.
func Raise(ctx context.Context, tx *db.Tx, key string, event eval.Event) error {
	channels, err := tx.Channels(ctx, tx.Scope())
	if err != nil {
		return err
	}
	for _, c := range channels {
		if !slices.Contains(c.Events, event.Kind) || (c.Team != "" && c.Team != event.Team) || (c.AgentID != "" && c.AgentID != event.AgentID) {
			continue
		}
		d := eval.Delivery{ID: eval.NewID("msg"), ChannelID: c.ID, Event: event}
		added, err := tx.AddDelivery(ctx, d, string(event.Kind)+" "+key)
		if err == nil && added {
			err = tx.Enqueue(ctx, DeliverJob{tx.Org, d.ID})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Test sends a test message at once, and returns how it went.
func (s *Service) Test(ctx context.Context, actor eval.Actor, id string) (eval.Delivery, error) {
	d := eval.Delivery{ID: eval.NewID("msg"), OrgID: actor.Org, ChannelID: id, CreatedAt: time.Now().UTC(),
		Event: eval.Event{Kind: eval.EventTest, Text: "This is a test alert from evalboard.", Path: "/settings/alerts"}}
	if err := s.Store.Write(ctx, actor.Org, func(tx *db.Tx) error {
		if _, err := tx.Channel(ctx, actor.Org, id); err != nil {
			return err
		}
		_, err := tx.AddDelivery(ctx, d, d.ID)
		return err
	}); err != nil {
		return d, err
	}
	return s.attempt(ctx, d, 1)
}

// DeliverJob sends one delivery.
type DeliverJob struct{ Org, DeliveryID string }

// Kind names the job for River.
func (DeliverJob) Kind() string { return "deliver_alert" }

// maxAttempts, with the waits in Deliver, keeps trying for about a day.
const maxAttempts = 11

// Deliver makes one attempt, and snoozes the job for three times as long after each failure.
func (s *Service) Deliver(ctx context.Context, job *river.Job[DeliverJob]) error {
	d, err := s.Store.Delivery(ctx, job.Args.Org, job.Args.DeliveryID)
	if err == nil && d.State == "pending" {
		d, err = s.attempt(ctx, d, maxAttempts)
	}
	if err == nil && d.State == "pending" {
		return river.JobSnooze(time.Duration(math.Pow(3, float64(d.Attempts))) * time.Second)
	} else if eval.CodeOf(err) == eval.NotFound {
		return nil // its channel was deleted
	}
	return err
}

func (s *Service) attempt(ctx context.Context, d eval.Delivery, attempts int) (eval.Delivery, error) {
	c, err := s.Store.Channel(ctx, d.OrgID, d.ChannelID)
	if err != nil {
		return d, err
	}
	d.Attempts, d.ChannelName = d.Attempts+1, c.Name
	switch err := s.send(ctx, c, d); {
	case err == nil:
		d.State, d.LastError = "delivered", ""
	case d.Attempts >= attempts:
		d.State, d.LastError = "failed", err.Error()
	default:
		d.LastError = err.Error()
	}
	return d, s.Store.NoteAttempt(ctx, d)
}

// payload is the body of a signed webhook.
type payload struct {
	Type      eval.EventKind `json:"type"`
	Timestamp time.Time      `json:"timestamp"`
	Data      struct {
		eval.Event
		OrgID string `json:"orgId"`
		URL   string `json:"url"`
	} `json:"data"`
}

// slackEscaper makes mentions and links, which all start with "<", plain text.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b", "://", ":\u200b//")

var domainDot = regexp.MustCompile(`\.(\pL)`)

type slackMessage struct {
	Text        string `json:"text"`
	UnfurlLinks bool   `json:"unfurl_links"`
}

func (s *Service) send(ctx context.Context, c eval.Channel, d eval.Delivery) error {
	var to address
	opened, err := s.Key.Open(c.Sealed, c.OrgID, c.Origin)
	if err = cmp.Or(err, eval.Unmarshal(opened, &to)); err != nil {
		return err
	}
	link, header := s.BaseURL+d.Event.Path, http.Header{}
	// Slack also links a bare domain name; a zero-width space after the dot stops it.
	body := eval.Marshal(slackMessage{Text: domainDot.ReplaceAllString(slackEscaper.Replace(d.Event.Text), ".\u200b$1") + " <" + link + "|Open in evalboard>"})
	if c.Kind == "webhook" {
		p := payload{Type: d.Event.Kind, Timestamp: d.CreatedAt}
		p.Data.Event, p.Data.OrgID, p.Data.URL = d.Event, d.OrgID, link
		body = eval.Marshal(p)
		signer, err := standardwebhooks.NewWebhook(to.Secret)
		if err != nil {
			return err
		}
		sent := time.Now()
		signature, err := signer.Sign(d.ID, sent, body)
		if err != nil {
			return err
		}
		header.Set("Webhook-Id", d.ID)
		header.Set("Webhook-Timestamp", strconv.FormatInt(sent.Unix(), 10))
		header.Set("Webhook-Signature", signature)
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	_, err = s.Client.Call(ctx, http.MethodPost, to.URL, header, body)
	return err
}
