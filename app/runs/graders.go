package runs

import (
	"slices"
	"time"

	"evalboard/app/eval"
	"evalboard/app/grade"
)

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
				return eval.FieldErrorf("trace",
					"is required: agent %s is in BFSI mode, where every run needs a transcript for its human grade", p.Agent.Name)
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
	res := eval.Result{
		Part:   it.Part,
		Item:   item,
		CaseID: it.CaseID,
		Trial:  it.Trial,
		Grader: spec.Label(),
		Detail: eval.Detail{TraceID: it.TraceID},
	}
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
