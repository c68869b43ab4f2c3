package live

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"evalboard/app/eval"
	"evalboard/app/evalset"
	"evalboard/app/grade"
	"evalboard/app/runs"
)

// mostScored is how many sessions one evaluation takes.
const mostScored = 1000

// Golden makes a one-case eval set of a session.
func (s *Service) Golden(ctx context.Context, org, sessionID, setID string) (*Session, *eval.EvalSet, error) {
	session, err := s.Session(ctx, org, sessionID)
	if err != nil {
		return nil, nil, err
	}
	c := session.Conversation
	if len(c.Turns) == 0 {
		return nil, nil, eval.Errorf(eval.Malformed, "session %s has no turns. %s", sessionID, strings.Join(c.Warnings, " "))
	}
	set, err := evalset.Build(cmp.Or(setID, eval.Or(session.EvalSetID, sessionID)), []eval.Case{evalset.CaseOf("case_1", c.Turns)})
	return session, set, err
}

// Evaluation asks for sessions to be scored: against a golden session, against a stored set, or by graders that need neither.
type Evaluation struct {
	GoldenID, SetID string
	Set             *eval.EvalSet
	// SessionIDs are the sessions to score. Without any, it is the complete sessions that fit the golden or the set.
	SessionIDs []string
	Config     runs.Config
}

// Evaluate scores the sessions as one run. The run's Info.Files has their ids, in the order of its items.
func (s *Service) Evaluate(ctx context.Context, actor eval.Actor, in Evaluation) (*eval.Run, error) {
	e := &runs.Evaluation{Source: eval.FromLive, Config: in.Config, Set: in.Set, StartedAt: s.Runs.StartTime()}
	fits, err := s.setReference(ctx, actor.Org, in, e)
	if err != nil {
		return nil, err
	}
	var sessions []*Session
	if len(in.SessionIDs) > 0 {
		sessions, err = s.chosen(ctx, actor.Org, in)
	} else {
		sessions, err = s.fitting(ctx, actor.Org, in.GoldenID, fits)
	}
	if err != nil {
		return nil, err
	}
	for _, session := range sessions {
		e.Conversations = append(e.Conversations, session.Conversation)
		e.Files = append(e.Files, session.ID)
	}
	return s.Runs.Evaluate(ctx, actor, e, nil)
}

// setReference gives the evaluation what it scores against, and returns the test of a session that is a try at that.
func (s *Service) setReference(ctx context.Context, org string, in Evaluation, e *runs.Evaluation) (fits func(*Session) bool, err error) {
	openings := map[string]bool{}
	opensAlike := func(session *Session) bool {
		turns := session.Conversation.Turns
		return len(turns) > 0 && (e.Set == nil || openings[evalset.FoldQuestion(turns[0].User)])
	}
	var setID *string
	if in.GoldenID != "" {
		var golden *Session
		if golden, e.Set, err = s.Golden(ctx, org, in.GoldenID, in.SetID); err != nil {
			return nil, err
		}
		e.Reference, setID = golden.Conversation, golden.EvalSetID
		e.Config.Name = cmp.Or(e.Config.Name, "Live, against "+golden.ID)
	}
	if i := slices.IndexFunc(in.Config.Evaluators, grade.NeedsEvalSet); i >= 0 && e.Set == nil {
		return nil, eval.Errorf(eval.Invalid, "grader %s needs a reference: mark another session golden or choose a dataset. "+
			"To score a session by itself, choose only graders that need none, such as a text check", in.Config.Evaluators[i].Label())
	}
	cases := e.Set.Index()
	for _, c := range cases {
		openings[evalset.FoldQuestion(c.Opening)] = true
	}
	return func(session *Session) bool {
		sameSet := setID != nil && *setID == eval.Or(session.EvalSetID, "")
		return sameSet || opensAlike(session) || (in.Set != nil && cases[session.Conversation.CaseID] != nil)
	}, nil
}

var errOnlyGolden = eval.Errorf(eval.Malformed, "there is no session to score beside the golden, which is never scored itself. "+
	"Run your agent again, or score this session with no golden and graders that need none")

func (s *Service) chosen(ctx context.Context, org string, in Evaluation) (sessions []*Session, err error) {
	if len(in.SessionIDs) > mostScored {
		return nil, eval.FieldErrorf("session_ids", "has %d sessions; the limit is %d", len(in.SessionIDs), mostScored)
	}
	taken := map[string]bool{in.GoldenID: true}
	for _, id := range in.SessionIDs {
		if taken[id] {
			continue
		}
		session, err := s.Head(ctx, org, id)
		if err != nil {
			return nil, err
		}
		sessions = append(sessions, session)
		taken[id] = true
	}
	if len(sessions) == 0 {
		return nil, errOnlyGolden
	}
	return sessions, s.Load(ctx, org, sessions...)
}

// fitting returns the latest complete sessions that fit, oldest first. With none, it says why.
func (s *Service) fitting(ctx context.Context, org, goldenID string, fits func(*Session) bool) (sessions []*Session, err error) {
	recent, err := s.Sessions(ctx, org, mostScored)
	if err != nil {
		return nil, err
	}
	recent = slices.DeleteFunc(recent, func(session *Session) bool { return session.ID == goldenID })
	running := 0
	for _, session := range slices.Backward(recent) {
		if !session.Complete {
			running++
			continue
		}
		if err := s.Load(ctx, org, session); err != nil {
			return nil, err
		}
		if fits(session) {
			sessions = append(sessions, session)
		} else {
			session.Conversation = nil
		}
	}
	switch {
	case len(sessions) > 0:
		return sessions, nil
	case running > 0:
		return nil, eval.Errorf(eval.Malformed,
			"there is no session to score yet, with %d still running; wait a few seconds, or choose them", running)
	case len(recent) == 0 && goldenID != "":
		return nil, errOnlyGolden
	}
	return nil, eval.Errorf(eval.Malformed, "there is no session to score: none has a turn that opens as the reference does; choose some")
}
