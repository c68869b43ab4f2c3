// Package review puts outputs before people, takes their grades, and measures how far judges agree with them.
package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"evalboard/app/eval"
	"evalboard/app/grade"
	"evalboard/app/runs"
	"evalboard/db"
)

const (
	// holdTime is how long an open item is kept from other graders; the open page renews it.
	holdTime = 10 * time.Minute
	skipTime = 4 * time.Hour
	// CountLimit is where counting the queue stops.
	CountLimit = 1000
)

// Service is the review queue.
type Service struct{ Runs *runs.Service }

// Task is an item as the queue shows it: without any score or other review.
type Task struct {
	QueueID  string      `json:"queueId"`
	RunID    string      `json:"runId"`
	OrgID    string      `json:"orgId"`
	Agent    string      `json:"agentName"`
	CaseID   string      `json:"caseId"`
	Rubric   string      `json:"rubric"`
	Turns    []eval.Turn `json:"turns"`
	Expected string      `json:"expected"`
}

// Queue is a grader's view of the queue.
type Queue struct {
	// Task is nil when nothing is left for this grader.
	Task    *Task `json:"item"`
	Waiting int   `json:"waiting"`
}

// Next reserves the grader's next item. Someone who may not review only learns how many wait.
func (s *Service) Next(ctx context.Context, actor eval.Actor) (q Queue, err error) {
	store := s.Runs.Store
	if q.Waiting, err = store.QueueLength(ctx, actor.Scope, CountLimit); err != nil || q.Waiting == 0 || !actor.Role.Can(eval.MayReview) {
		return q, err
	}
	var entry db.QueueEntry
	err = store.Write(ctx, actor.Org, func(tx *db.Tx) (err error) {
		entry, err = tx.Reserve(ctx, actor.Scope, actor.ID, tx.Now.Add(holdTime))
		return err
	})
	if err == nil {
		q.Task, err = s.task(ctx, entry)
	}
	if eval.CodeOf(err) == eval.NotFound {
		err = nil
	}
	return q, err
}

func (s *Service) task(ctx context.Context, entry db.QueueEntry) (*Task, error) {
	store := s.Runs.Store
	r, err := store.Run(ctx, eval.In(entry.OrgID), entry.RunID)
	if err != nil {
		return nil, err
	}
	results, err := store.ResultsAt(ctx, r, []int{entry.Seq})
	if err != nil || len(results) == 0 {
		return nil, err
	}
	res := results[0]
	items, err := store.Items(ctx, r, []int{res.Item})
	if err = cmp.Or(err, store.LoadEvalSet(ctx, r)); err != nil || items[res.Item] == nil {
		return nil, err
	}
	subject := grade.SubjectOf(items[res.Item], r.EvalSet.Index())
	expected, _ := subject.Expected()
	return &Task{
		QueueID:  entry.ID,
		RunID:    r.ID,
		OrgID:    r.OrgID,
		Agent:    r.Parts[res.Part].Agent.Name,
		CaseID:   res.CaseID,
		Rubric:   res.Review.Rubric,
		Turns:    subject.Turns,
		Expected: expected,
	}, nil
}

// Skip hands an item back, for others to take.
func (s *Service) Skip(ctx context.Context, actor eval.Actor, queueID string) error {
	return s.Runs.Store.Write(ctx, actor.Org, func(tx *db.Tx) error { return tx.Skip(ctx, queueID, actor.ID, tx.Now.Add(skipTime)) })
}

// Unskip brings back the items that the grader skipped.
func (s *Service) Unskip(ctx context.Context, actor eval.Actor) error {
	return s.Runs.Store.Write(ctx, actor.Org, func(tx *db.Tx) error { return tx.Unskip(ctx, actor.ID) })
}

// Submission is one person's grade.
type Submission struct {
	QueueID    string   `json:"queueId,omitempty" form:"queueId" doc:"Needed when the run has several entries"`
	Score      *float64 `json:"score" form:"score"`
	Pass       *bool    `json:"pass,omitzero" form:"pass" doc:"By default, a score of 0.5 or more"`
	Reasoning  string   `json:"reasoning,omitempty" form:"reasoning"`
	Correction bool     `json:"correction,omitzero" form:"correction" doc:"Replaces your earlier grade, which stays in the history"`
}

// Submit records a grade. It is blind if it comes from the queue, and the queue did show the grader that item.
func (s *Service) Submit(ctx context.Context, actor eval.Actor, runID string, in Submission, fromQueue bool) (*eval.Run, error) {
	if in.Score == nil {
		return nil, eval.FieldErrorf("score", "is required")
	}
	if err := eval.CheckScore("score", *in.Score); err != nil {
		return nil, err
	}
	action := map[bool]string{false: "review.grade", true: "review.correct"}[in.Correction]
	return s.Runs.Update(ctx, actor, runID, action, func(tx *db.Tx, r *eval.Run) (string, error) {
		res, err := entryFor(r, in, actor)
		if err != nil {
			return "", err
		}
		held, err := tx.Release(ctx, res.Review.QueueID, actor.ID)
		if err != nil {
			return "", err
		}
		g := eval.HumanGrade{ReviewerID: actor.ID, Reviewer: actor.Name, At: tx.Now, Score: *in.Score,
			Pass: eval.Or(in.Pass, *in.Score >= eval.DefaultThreshold), Reasoning: in.Reasoning, Blind: fromQueue && held && !in.Correction}
		return fmt.Sprintf("%s: score %g, pass: %t", res.Review.QueueID, g.Score, g.Pass), addGrade(res, g, in.Correction, actor)
	})
}

// entryFor finds the entry that a submission is for.
func entryFor(r *eval.Run, in Submission, actor eval.Actor) (*eval.Result, error) {
	var entries, likely []*eval.Result
	for i := range r.Results {
		if res := &r.Results[i]; res.Review != nil && (in.QueueID == "" || in.QueueID == res.Review.QueueID) {
			entries = append(entries, res)
			if (in.Correction && gradeOf(res.Review, actor) >= 0) || (!in.Correction && res.AwaitsPerson()) {
				likely = append(likely, res)
			}
		}
	}
	switch {
	case len(entries) == 0 && in.QueueID != "":
		return nil, eval.Errorf(eval.NotFound, "run %s has no review %s", r.ID, in.QueueID)
	case len(entries) == 0:
		return nil, eval.Errorf(eval.Conflict, "run %s is not waiting for a review", r.ID)
	case len(likely) > 1:
		return nil, eval.FieldErrorf("queueId", "is required, since the run has %d entries", len(likely))
	}
	return append(likely, entries...)[0], nil
}

func gradeOf(review *eval.Review, actor eval.Actor) int {
	return slices.IndexFunc(review.Grades, func(g eval.HumanGrade) bool { return !g.Corrected && g.ReviewerID == actor.ID })
}

func addGrade(res *eval.Result, g eval.HumanGrade, correction bool, actor eval.Actor) error {
	review := *res.Review
	review.Grades = slices.Clone(review.Grades)
	earlier := gradeOf(&review, actor)
	if standing := review.Standing(); correction && earlier < 0 && len(standing) == 1 && actor.Role.Can(eval.MayAdminister) {
		earlier = gradeOf(&review, eval.Actor{ID: standing[0].ReviewerID}) // an admin may overrule a lone grade
	}
	switch {
	case correction && earlier < 0:
		return eval.Errorf(eval.Conflict, "you have no grade here to correct")
	case correction:
		review.Grades[earlier].Corrected = true
	case earlier >= 0:
		return eval.Errorf(eval.Conflict, "you have already graded this item; to change your grade, send a correction")
	case !res.AwaitsPerson():
		return eval.Errorf(eval.Conflict, "this item no longer needs a grade: someone else finished it first")
	}
	review.Grades = append(review.Grades, g)
	res.Review = &review
	standing := review.Standing()
	if len(standing) < review.Reviewers {
		res.Reasoning = fmt.Sprintf("Waiting for %d more of %d human graders.", review.Reviewers-len(standing), review.Reviewers)
		return nil
	}
	var reasons []string
	for _, g := range standing {
		reasons = append(reasons, g.Reasoning)
	}
	res.SetVerdict(consensus(standing))
	res.Reasoning = strings.TrimSpace(strings.Join(reasons, "\n"))
	return nil
}

// consensus is the mean score and the majority's verdict. The mean breaks a tie.
func consensus(grades []eval.HumanGrade) (score float64, pass bool) {
	lead := 0
	for _, g := range grades {
		score, lead = score+g.Score, lead+2*int(eval.Unit(g.Pass))-1
	}
	score /= float64(len(grades))
	return score, lead > 0 || (lead == 0 && score >= eval.DefaultThreshold-eval.Epsilon)
}
