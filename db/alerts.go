package db

import (
	"context"

	"evalboard/app/eval"
)

// Channels lists the scope's alert channels.
func (q Queries) Channels(ctx context.Context, scope eval.Scope) ([]eval.Channel, error) {
	return all[eval.Channel](ctx, q, `SELECT * FROM channels WHERE ? ORDER BY name, id`, inScope("org_id", scope))
}

// Channel finds one channel.
func (q Queries) Channel(ctx context.Context, org, id string) (eval.Channel, error) {
	return one[eval.Channel](ctx, q, "alert channel "+id, `SELECT * FROM channels WHERE id = ? AND org_id = ?`, id, org)
}

// AddChannel stores a channel.
func (t *Tx) AddChannel(ctx context.Context, c eval.Channel) error {
	return t.exec(ctx, `INSERT INTO channels VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		c.ID, t.Org, c.Name, c.Kind, c.Origin, c.Team, c.AgentID, text(c.Events), c.Sealed)
}

// DeleteChannel deletes a channel with its deliveries.
func (t *Tx) DeleteChannel(ctx context.Context, id string) error {
	return t.change(ctx, "alert channel "+id, `DELETE FROM channels WHERE id = ? AND org_id = ?`, id, t.Org)
}

// AddDelivery stores a delivery, and reports false if the channel has already had the event with that key.
func (t *Tx) AddDelivery(ctx context.Context, d eval.Delivery, eventKey string) (bool, error) {
	added, err := all[int](ctx, t.Queries,
		`INSERT INTO deliveries (id, org_id, channel_id, event_key, event, created_at) VALUES (?, ?, ?, ?, ?, ?)
		ON CONFLICT DO NOTHING RETURNING 1`, d.ID, t.Org, d.ChannelID, eventKey, text(d.Event), t.Now)
	return len(added) > 0, err
}

const selectDeliveries = `SELECT d.id, d.org_id, channel_id, c.name AS channel_name, event, state, attempts, last_error, created_at
	FROM deliveries d JOIN channels c ON c.id = d.channel_id WHERE `

// Deliveries lists the scope's latest deliveries.
func (q Queries) Deliveries(ctx context.Context, scope eval.Scope) ([]eval.Delivery, error) {
	return all[eval.Delivery](ctx, q, selectDeliveries+`? ORDER BY created_at DESC LIMIT 100`, inScope("d.org_id", scope))
}

// Delivery finds one delivery.
func (q Queries) Delivery(ctx context.Context, org, id string) (eval.Delivery, error) {
	return one[eval.Delivery](ctx, q, "delivery "+id, selectDeliveries+`d.id = ? AND d.org_id = ?`, id, org)
}

// NoteAttempt records how an attempt at a delivery went.
func (q Queries) NoteAttempt(ctx context.Context, d eval.Delivery) error {
	return q.exec(ctx, `UPDATE deliveries SET state = ?, attempts = ?, last_error = ?
		WHERE id = ? AND org_id = ?`, d.State, d.Attempts, d.LastError, d.ID, d.OrgID)
}
