package live

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"evalboard/app/eval"
	"evalboard/app/evalset"
	"evalboard/app/runs"
	"evalboard/app/trace"
)

// Listed is how many of the latest sessions a list holds.
const Listed = 100

// A session is complete a moment after a root span ends it, or after a long silence.
const (
	afterRoot    = 3 * time.Second
	afterSilence = 30 * time.Second
)

// Session is a conversation that is arriving, or has.
type Session struct {
	ID        string            `json:"sessionId"`
	TraceID   string            `json:"traceId"`
	EvalSetID *string           `json:"evalSetId"`
	SpanCount int               `json:"spanCount"`
	Complete  bool              `json:"isComplete"`
	Metadata  map[string]string `json:"metadata"`
	StartedAt time.Time         `json:"-"`
	LastAt    time.Time         `json:"-"`
	// Records counts spans and log records, so it changes whenever the session does.
	Records int `json:"-"`
	// Conversation is loaded on request.
	Conversation *trace.Conversation `json:"-"`
}

func sessionOf(traces []eval.LiveTrace, now time.Time) *Session {
	slices.SortFunc(traces, func(a, b eval.LiveTrace) int {
		return cmp.Or(a.StartedAt.Compare(b.StartedAt), cmp.Compare(a.TraceID, b.TraceID))
	})
	s := &Session{ID: traces[0].SessionID, TraceID: traces[0].TraceID, StartedAt: traces[0].StartedAt}
	_ = eval.Unmarshal([]byte(traces[0].Resource), &s.Metadata) // written by describe
	s.EvalSetID = eval.OrNil(s.Metadata["agentevals.eval_set_id"])
	maps.DeleteFunc(s.Metadata, func(key, _ string) bool { return strings.HasPrefix(key, "agentevals.") })
	s.Complete = true
	for _, t := range traces {
		if s.SpanCount, s.Records = s.SpanCount+t.Spans, s.Records+t.Spans+t.Logs; t.LastAt.After(s.LastAt) {
			s.LastAt = t.LastAt
		}
		s.Complete = s.Complete && (now.Sub(t.LastAt) >= afterSilence || (t.RootAt != nil && now.Sub(*t.RootAt) >= afterRoot))
	}
	return s
}

// Sessions lists the latest sessions, newest first, without their conversations.
func (s *Service) Sessions(ctx context.Context, org string, limit int) ([]*Session, error) {
	traces, err := s.Buffer.Recent(ctx, org, limit)
	groups := map[string][]eval.LiveTrace{}
	for _, t := range traces {
		groups[t.SessionID] = append(groups[t.SessionID], t)
	}
	sessions := make([]*Session, 0, len(groups))
	for _, group := range groups {
		sessions = append(sessions, sessionOf(group, s.Runs.Now()))
	}
	slices.SortFunc(sessions, func(a, b *Session) int { return cmp.Or(b.StartedAt.Compare(a.StartedAt), cmp.Compare(a.ID, b.ID)) })
	return sessions, err
}

// Head reads one session without its conversation.
func (s *Service) Head(ctx context.Context, org, id string) (*Session, error) {
	traces, err := s.Buffer.Traces(ctx, org, id)
	if err != nil || len(traces) == 0 {
		return nil, cmp.Or(err, eval.Errorf(eval.NotFound, "session %s not found", id))
	}
	return sessionOf(traces, s.Runs.Now()), nil
}

// Session reads one session with its conversation.
func (s *Service) Session(ctx context.Context, org, id string) (*Session, error) {
	session, err := s.Head(ctx, org, id)
	if err == nil {
		session.Conversation, err = s.conversation(ctx, org, id)
	}
	return session, err
}

func (s *Service) conversation(ctx context.Context, org, id string) (*trace.Conversation, error) {
	chunks, err := s.Buffer.Chunks(ctx, org, id)
	if err != nil {
		return nil, err
	}
	batches := make([]trace.Batch, len(chunks))
	for i, chunk := range chunks {
		if batches[i], err = decode(chunk); err != nil {
			return nil, err
		}
	}
	return trace.Join(batches), nil
}

// Load adds the conversations of sessions that were listed. One that has gone meanwhile gets an empty one.
func (s *Service) Load(ctx context.Context, org string, sessions []*Session) (err error) {
	for _, listed := range sessions {
		if listed.Conversation, err = s.conversation(ctx, org, listed.ID); err != nil {
			return err
		}
		listed.Conversation.Spans, listed.Conversation.Depths = nil, nil // a list needs only the turns
	}
	return nil
}

// Golden makes a one-case eval set of a session.
func (s *Service) Golden(ctx context.Context, org, sessionID, setID string) (*Session, *eval.EvalSet, error) {
	session, err := s.Session(ctx, org, sessionID)
	if err != nil {
		return nil, nil, err
	}
	if c := session.Conversation; len(c.Turns) == 0 {
		return nil, nil, eval.Errorf(eval.Malformed, "session %s has no turns. %s", sessionID, strings.Join(c.Warnings, " "))
	}
	set, err := evalset.Build(cmp.Or(setID, eval.Or(session.EvalSetID, sessionID)), []eval.Case{evalset.CaseOf("case_1", session.Conversation.Turns)})
	return session, set, err
}

// Evaluation asks for sessions to be scored against a golden one.
type Evaluation struct {
	GoldenID, SetID string
	// SessionIDs are the sessions to score. Without any, it is the complete sessions
	// that share the golden's eval set id or opening question.
	SessionIDs []string
	Config     runs.Config
}

// Evaluate scores the sessions as one run. The run's Info.Files has their ids, in the order of its items.
func (s *Service) Evaluate(ctx context.Context, org string, in Evaluation) (*eval.Run, error) {
	const most = 1000
	e := &runs.Evaluation{Source: eval.FromLive, Config: in.Config, StartedAt: s.Runs.StartTime()}
	golden, set, err := s.Golden(ctx, org, in.GoldenID, in.SetID)
	if err != nil {
		return nil, err
	} else if len(in.SessionIDs) > most {
		return nil, eval.FieldErrorf("session_ids", "has %d sessions; the limit is %d", len(in.SessionIDs), most)
	}
	e.Reference, e.Set = golden.Conversation, set
	ids, chosen := in.SessionIDs, len(in.SessionIDs) > 0
	if !chosen {
		recent, err := s.Sessions(ctx, org, most)
		if err != nil {
			return nil, err
		}
		for _, session := range slices.Backward(recent) {
			ids = append(ids, session.ID)
		}
	}
	for _, id := range ids {
		if id == golden.ID || slices.Contains(e.Files, id) {
			continue
		}
		session, err := s.Session(ctx, org, id)
		if err != nil {
			return nil, err
		}
		if c := session.Conversation; chosen || (session.Complete && alike(golden, session)) {
			c.Spans, c.Depths = nil, nil
			e.Conversations, e.Files = append(e.Conversations, c), append(e.Files, id)
		}
	}
	if len(e.Conversations) == 0 {
		return nil, eval.Errorf(eval.Malformed, "there is no session to score: choose some, or wait for a complete one with the golden's eval set id or opening question")
	}
	return s.Runs.Evaluate(ctx, org, e, nil)
}

func alike(golden, other *Session) bool {
	turns := other.Conversation.Turns
	return (golden.EvalSetID != nil && *golden.EvalSetID == eval.Or(other.EvalSetID, "")) ||
		(len(turns) > 0 && evalset.FoldQuestion(turns[0].User) == evalset.FoldQuestion(golden.Conversation.Turns[0].User))
}
