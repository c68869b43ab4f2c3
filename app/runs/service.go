// Package runs makes runs, whichever door they come in by, and carries them to a final state.
package runs

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/riverqueue/river"

	"evalboard/app/eval"
	"evalboard/app/grade"
	"evalboard/app/target"
	"evalboard/db"
)

// Service is the use cases that write runs.
type Service struct {
	// Store is nil in stateless mode, where only Evaluate works.
	Store   *db.Store
	Graders grade.Env
	Caller  target.Caller
	Now     func() time.Time
	// CallTimeout bounds one grade or one case at a target.
	CallTimeout time.Duration
	// Finished is told, inside the transaction, when a run that calls an agent ends.
	Finished func(context.Context, *db.Tx, *eval.Run) error

	convoys sync.Map // by org
}

// Add stores runs in the transaction, after applying their agents' cards, and queues their
// background work. A run whose id and digest are already stored is passed over; the same
// id with other content is a conflict. It returns how many runs were new.
func (s *Service) Add(ctx context.Context, tx *db.Tx, runs ...*eval.Run) (int, error) {
	fresh, err := unseen(ctx, tx, runs)
	if err != nil || len(fresh) == 0 {
		return 0, err
	}
	if err := tx.Resolve(ctx, fresh...); err != nil {
		return 0, err
	}
	var jobs []river.JobArgs
	for _, r := range fresh {
		if err := applyCards(r, tx.Now); err != nil {
			return 0, &RunError{r, err}
		}
		if r.Status.Active() {
			jobs = append(jobs, AdvanceJob{tx.Org, r.ID})
		}
		forget(r)
	}
	if err := tx.AddRuns(ctx, fresh); err != nil {
		return 0, err
	}
	return len(fresh), tx.Enqueue(ctx, jobs...)
}

// RunError says which run of a batch an error is about.
type RunError struct {
	Run *eval.Run
	error
}

// Unwrap returns the cause.
func (e *RunError) Unwrap() error { return e.error }

func (s *Service) save(ctx context.Context, org string, runs ...*eval.Run) error {
	return s.Store.Write(ctx, org, func(tx *db.Tx) error {
		_, err := s.Add(ctx, tx, runs...)
		return err
	})
}

func unseen(ctx context.Context, tx *db.Tx, runs []*eval.Run) ([]*eval.Run, error) {
	var ids []string
	for _, r := range runs {
		if r.Digest != nil {
			ids = append(ids, r.ID)
		}
	}
	digests, err := tx.Digests(ctx, ids)
	if err != nil {
		return nil, err
	}
	fresh := make([]*eval.Run, 0, len(runs))
	for _, r := range runs {
		switch digest, seen := digests[r.ID]; {
		case !seen:
			digests[r.ID], fresh = r.Digest, append(fresh, r)
		case !bytes.Equal(digest, r.Digest) && !bytes.Equal(r.Digest, AnyContent):
			return nil, &RunError{r, &eval.Error{Code: eval.Conflict, Field: "id", Message: fmt.Sprintf("run %s already exists with other content", r.ID)}}
		}
	}
	return fresh, nil
}

// AnyContent is the digest of an exported run that had none: whatever has its id is that run.
var AnyContent = []byte{0}

// applyCards adds the graders that the run's agents ask for: all of an enabled card's for a
// recorded trace, and what BFSI mode demands for any run. Applying it twice adds nothing.
func applyCards(r *eval.Run, now time.Time) error {
	for part, p := range r.Parts {
		card := p.Agent.Config
		var specs []eval.GraderSpec
		if r.Source == eval.FromRecord && card.Enabled && !r.Info.Quiet {
			specs = card.Graders
		}
		if card.BFSIMode && r.KeepUntil == nil {
			r.KeepUntil = new(now.AddDate(eval.BFSIRetentionYears, 0, 0))
		}
		if card.BFSIMode && r.ReplayOf == "" {
			if !slices.ContainsFunc(r.Items, func(it eval.Item) bool { return it.Part == part && (it.HasTranscript() || it.Uncalled) }) {
				return eval.FieldErrorf("trace", "is required: agent %s is in BFSI mode, where every run needs a transcript for its human grade", p.Agent.Name)
			}
			specs = withBFSI(specs, p.Agent)
		}
		for _, spec := range specs {
			addGrader(r, part, spec, now)
		}
	}
	if slices.ContainsFunc(r.Results, func(res eval.Result) bool { return res.AwaitsMachine() }) && !r.Status.Active() {
		r.Status = eval.RunRunning
	}
	return eval.CheckResultCount(len(r.Results))
}

func withBFSI(specs []eval.GraderSpec, a eval.AgentRef) []eval.GraderSpec {
	specs = slices.Clone(specs)
	for _, kind := range []string{eval.StructuralGrader, eval.HumanGrader} {
		if eval.HasGrader(specs, kind) || (kind == eval.StructuralGrader && !a.NeedsStructural()) {
			continue
		}
		spec := eval.GraderSpec{ID: kind}
		if i := slices.IndexFunc(a.Config.Graders, func(g eval.GraderSpec) bool { return g.Kind() == kind }); i >= 0 {
			spec = a.Config.Graders[i]
		}
		specs = append(specs, spec)
	}
	return specs
}

// addGrader gives each of the part's items a pending result of the grader, unless it has one.
// A sender's own grade never stands in for a person's.
func addGrader(r *eval.Run, part int, spec eval.GraderSpec, now time.Time) {
	graded := map[int]bool{}
	for _, res := range r.Results {
		if res.Grader == spec.Label() && (spec.Kind() != eval.HumanGrader || res.Review != nil || res.Status == eval.Pending) {
			graded[res.Item] = true
		}
	}
	for i, item := range r.Items {
		if item.Part != part || item.Reference || graded[i] || (!item.HasTranscript() && !item.Uncalled) {
			continue
		}
		r.Results = append(r.Results, pendingResult(r, i, spec, now))
		if _, known := r.Grader(spec.Label()); !known {
			r.Info.Graders = append(slices.Clone(r.Info.Graders), spec)
		}
	}
}

func pendingResult(r *eval.Run, item int, spec eval.GraderSpec, now time.Time) eval.Result {
	it := &r.Items[item]
	res := eval.Result{Part: it.Part, Item: item, CaseID: it.CaseID, Trial: it.Trial, Grader: spec.Label(), Detail: eval.Detail{TraceID: it.TraceID}}
	res.SetUnscored(eval.Pending, "Queued for grading.")
	if spec.Kind() == eval.HumanGrader && !it.Uncalled {
		askPerson(&res, spec, now)
	}
	return res
}

func askPerson(res *eval.Result, spec eval.GraderSpec, now time.Time) {
	res.SetUnscored(eval.Pending, "Waiting for a human grader.")
	res.Measure = grade.Measure(spec, nil)
	res.Review = &eval.Review{QueueID: eval.NewID("q"), RequestedAt: now, Reviewers: max(1, spec.Reviewers), Rubric: spec.Rubric}
}

// forget drops the transcripts of an uploaded, live or queued run that has ended, unless it must keep them.
func forget(r *eval.Run) {
	evaluated := r.Source.IsEvaluation()
	reviewed := slices.ContainsFunc(r.Results, func(res eval.Result) bool { return res.Review != nil })
	for i := range r.Items {
		if r.Items[i].Reference || evaluated && !r.Status.Active() && !r.Info.RetainTrace && !reviewed && r.KeepUntil == nil {
			r.Items[i].Turns = nil
		}
	}
}

// Update changes a run found in the actor's scope, and audits the action if one is named.
func (s *Service) Update(ctx context.Context, actor eval.Actor, id, action string, change func(*db.Tx, *eval.Run) (detail string, err error)) (*eval.Run, error) {
	r, err := s.Store.Run(ctx, actor.Scope, id)
	if err != nil {
		return nil, err
	}
	key := r.Key
	err = s.Store.Write(ctx, r.OrgID, func(tx *db.Tx) (err error) {
		var detail string
		r, err = tx.UpdateRun(ctx, key, func(r *eval.Run) (err error) {
			detail, err = change(tx, r)
			return err
		})
		if err != nil || action == "" {
			return err
		}
		tx.Audit(actor.Name, action, id, detail)
		return nil
	})
	return r, err
}

// StartTime is the time for a run that starts now. Stored ones never repeat.
func (s *Service) StartTime() time.Time {
	if s.Store == nil {
		return s.Now()
	}
	return s.Store.UniqueTime()
}
