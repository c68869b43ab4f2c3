package runs

import (
	"cmp"
	"context"
	"time"

	"evalboard/app/eval"
	"evalboard/app/target"
)

// reply is an agent's answers to one case.
type reply struct {
	turns  []eval.Turn
	grades []eval.Result
	cost   *float64
	err    error
}

// call puts a case's questions, or else the run's request, to the team's agent.
func (s *Service) call(ctx context.Context, team eval.Team, r *eval.Run, item *eval.Item, c *eval.Case) *reply {
	questions := []string{r.Info.Request}
	if c != nil {
		questions[0] = c.Opening
		for _, turn := range c.Turns[min(1, len(c.Turns)):] {
			questions = append(questions, turn.User)
		}
	}
	var got reply
	for _, question := range questions {
		answer, err := s.Caller.Ask(ctx, team, target.Question{Request: question, CaseID: item.CaseID, EvalID: r.ID, History: got.turns})
		got.err = err
		if err != nil {
			break
		}
		got.turns = append(got.turns, eval.Turn{User: question, Reply: answer.Output, Calls: answer.Calls})
		got.grades = append(got.grades, answer.Grades...)
		got.cost = addCost(got.cost, answer.CostUSD)
	}
	return &got
}

func addCost(a, b *float64) *float64 {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return new(*a + *b)
}

// TargetGrader holds an item's place until its agent has answered, when the team has no graders of its own.
const TargetGrader = "target"

func applyReplies(r *eval.Run, replies map[int]*reply) {
	placeholders := map[int]int{}
	for i := range r.Results {
		res := &r.Results[i]
		if got := replies[res.Item]; got != nil && res.AwaitsMachine() && got.err != nil {
			res.SetUnscored(eval.Errored, "The agent could not be called: "+got.err.Error())
		} else if res.Grader == TargetGrader && res.AwaitsMachine() {
			placeholders[res.Item] = i
		}
	}
	for i := range r.Items {
		got, item := replies[i], &r.Items[i]
		if got == nil || !item.Uncalled {
			continue
		}
		r.CostUSD = addCost(r.CostUSD, got.cost)
		if got.err != nil {
			continue
		}
		item.Turns, item.Uncalled = got.turns, false
		for _, res := range got.grades {
			res.Item, res.Trial, res.CaseID = i, item.Trial, cmp.Or(res.CaseID, item.CaseID)
			if place, ok := placeholders[i]; ok {
				r.Results[place] = res
				delete(placeholders, i)
			} else if len(r.Results) < eval.MaxResultsPerRun {
				r.Results = append(r.Results, res)
			} else if len(r.Info.Errors) == 0 {
				r.Info.Errors = []string{eval.CheckResultCount(len(r.Results) + 1).Error()}
			}
		}
	}
}

// Call lays out a run that asks the team's agent: for the run's request, or for each try at each case of its set.
func Call(r *eval.Run, team eval.Team, trials int, now time.Time) error {
	r.Status, r.Info.Graders = eval.RunRunning, team.Graders
	specs := team.Graders
	if len(specs) == 0 {
		specs = []eval.GraderSpec{{ID: TargetGrader}}
	}
	cases := []eval.Case{{}}
	if r.EvalSet != nil {
		cases = r.EvalSet.Cases
	}
	if err := eval.CheckResultCount(len(cases) * trials * len(specs)); err != nil {
		return err
	}
	for _, c := range cases {
		for trial := range trials {
			r.Items = append(r.Items, eval.Item{CaseID: c.ID, Trial: trial, Uncalled: true})
			for _, spec := range specs {
				r.Results = append(r.Results, pendingResult(r, len(r.Items)-1, spec, now))
			}
		}
	}
	r.Info.TraceCount = len(r.Items)
	return nil
}
