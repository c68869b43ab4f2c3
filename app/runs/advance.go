package runs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/riverqueue/river"

	"evalboard/app/eval"
	"evalboard/app/evalset"
	"evalboard/app/grade"
	"evalboard/db"
)

// AdvanceJob does a run's background work: reading its input, calling its agent and grading.
type AdvanceJob struct{ Org, RunID string }

// Kind names the job for River.
func (AdvanceJob) Kind() string { return "advance_run" }

const (
	// Slice is how long a job starts new work before it saves and yields. Short
	// slices show progress, and let a crashed worker's run be taken up soon.
	Slice = 3 * time.Second
	// maxAttempts is how often a run may lose its worker before it is given up.
	maxAttempts = 5
	// parallelCalls bounds one run's calls to its agent and graders.
	parallelCalls = 4
)

// Advance does one slice of a run's work, and snoozes the job if more remains.
func (s *Service) Advance(ctx context.Context, job *river.Job[AdvanceJob]) error {
	r, err := s.Store.WholeRun(ctx, eval.In(job.Args.Org), job.Args.RunID)
	if eval.CodeOf(err) == eval.NotFound || err == nil && !r.Status.Active() {
		return nil
	}
	if err != nil {
		return err
	}
	var apply func(*db.Tx, *eval.Run) error
	switch {
	case job.Attempt > maxAttempts:
		apply = func(_ *db.Tx, r *eval.Run) error {
			reason := fmt.Sprintf("The run was interrupted %d times, and was given up.", maxAttempts)
			r.Info.Errors = append(r.Info.Errors, reason)
			abandon(r, eval.Errored, reason)
			return nil
		}
	case r.Status == eval.RunQueued:
		apply, err = s.start(ctx, r)
	default:
		apply, err = s.work(ctx, r)
	}
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return err // what a shutdown cut short is not a result
	}
	key := r.Key
	err = s.Store.Write(ctx, r.OrgID, func(tx *db.Tx) (err error) {
		r, err = tx.UpdateRun(ctx, key, func(r *eval.Run) error {
			if !r.Status.Active() {
				return nil // cancelled meanwhile
			}
			r.Status, r.Info.Attempt = eval.RunRunning, max(r.Info.Attempt, job.Attempt)
			if err := apply(tx, r); err != nil {
				return err
			}
			return s.finishIfDone(ctx, tx, r)
		})
		return err
	})
	if err == nil && r.Status.Active() {
		return river.JobSnooze(0)
	}
	return err
}

// abandon ends the results that still wait for a machine.
func abandon(r *eval.Run, status eval.Status, reason string) {
	for i := range r.Results {
		if r.Results[i].AwaitsMachine() {
			r.Results[i].SetUnscored(status, reason)
		}
	}
}

func (s *Service) finishIfDone(ctx context.Context, tx *db.Tx, r *eval.Run) error {
	if slices.ContainsFunc(r.Results, func(res eval.Result) bool { return res.AwaitsMachine() }) {
		return nil
	}
	if i := slices.IndexFunc(r.Results, func(res eval.Result) bool {
		return res.Item != eval.NoItem && r.Items[res.Item].Uncalled
	}); i >= 0 &&
		!r.HasTranscript() && len(r.Info.Errors) == 0 {
		r.Info.Errors = []string{r.Results[i].Reasoning}
	}
	r.Finish(tx.Now)
	r.Settle()
	forget(r)
	if r.Source == eval.FromQueue {
		return tx.DropInput(ctx, r)
	}
	if r.Info.ScheduleID != "" {
		return s.Finished(ctx, tx, r)
	}
	return nil
}

// start reads a queued run's input, and returns the change that lays out its work.
func (s *Service) start(ctx context.Context, r *eval.Run) (func(*db.Tx, *eval.Run) error, error) {
	started := s.Store.UniqueTime()
	sealed, err := s.Store.Input(ctx, r)
	if err != nil {
		return nil, err
	}
	e := s.load(ctx, r, sealed)
	return func(tx *db.Tx, r *eval.Run) error {
		if len(r.Items) > 0 {
			return nil // a rescued twin of this job got here first
		}
		r.StartedAt = started
		err := e.plan(r, tx.Now)
		if err == nil {
			if err = tx.Resolve(ctx, r); err == nil {
				err = applyCards(r, tx.Now)
			}
		}
		if eval.CodeOf(err) != eval.Internal {
			r.Results, r.Items, r.Info.Errors, err = nil, nil, []string{err.Error()}, nil
		}
		if err != nil {
			return err
		}
		return tx.DropInput(ctx, r)
	}, nil
}

// work calls the agent and the graders for one slice, and returns the change that stores what came of it.
func (s *Service) work(ctx context.Context, r *eval.Run) (func(*db.Tx, *eval.Run) error, error) {
	var team eval.Team
	if r.Source == eval.FromSchedule && r.Info.Team != "" {
		var err error
		if team, err = s.Store.Team(ctx, r.OrgID, r.Info.Team); err != nil && eval.CodeOf(err) != eval.NotFound {
			return nil, err
		}
	}
	matchCases(r)
	graders, cases := gradersOf(s.Graders, r), r.EvalSet.Index()
	graded, replies := map[int]eval.Result{}, map[int]*reply{}
	var mu sync.Mutex
	var wg sync.WaitGroup
	slots, over := make(chan struct{}, parallelCalls), time.After(Slice)
	calling := map[int]bool{}
dispatch:
	for _, res := range r.Results {
		if !res.AwaitsMachine() || calling[res.Item] {
			continue
		}
		select {
		case slots <- struct{}{}:
		case <-over:
			break dispatch
		}
		item := &r.Items[res.Item]
		calling[res.Item] = item.Uncalled
		wg.Go(func() {
			defer func() { <-slots }()
			ctx, cancel := context.WithTimeout(ctx, s.CallTimeout)
			defer cancel()
			var got *reply
			switch g := graders[res.Grader]; {
			case item.Uncalled:
				got = s.call(ctx, team, r, item, cases[item.CaseID])
			case g == nil:
				res.SetUnscored(eval.Errored, "The team has no graders, and its target sent no gradeResults.")
			case g.Spec.Kind() == eval.HumanGrader:
				askPerson(&res, g.Spec, s.Now())
			default:
				g.Grade(ctx, grade.SubjectOf(item, cases), &res)
			}
			mu.Lock()
			defer mu.Unlock()
			res.CaseID = cmp.Or(res.CaseID, item.CaseID)
			if got != nil {
				replies[res.Item] = got
			} else {
				graded[res.Seq] = res
			}
		})
	}
	wg.Wait()
	items := r.Items
	return func(_ *db.Tx, r *eval.Run) error {
		for seq, res := range graded {
			if r.Results[seq].AwaitsMachine() {
				r.Results[seq], r.Items[res.Item].CaseID = res, items[res.Item].CaseID
			}
		}
		applyReplies(r, replies)
		return nil
	}, nil
}

// matchCases finds the case of each recorded trace that did not name one.
func matchCases(r *eval.Run) {
	if r.EvalSet == nil {
		return
	}
	matcher := evalset.NewMatcher(r.EvalSet)
	for i := range r.Items {
		if item := &r.Items[i]; item.CaseID == "" && len(item.Trace) > 0 {
			var c *eval.Case
			c, item.Unmatched = matcher.Match("", item.Transcript())
			if c != nil {
				item.CaseID = c.ID
			}
		}
	}
}
