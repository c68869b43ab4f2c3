package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"evalboard/app/eval"
	"evalboard/app/evalset"
)

// adkResult is a file from Google ADK's eval history.
type adkResult struct {
	EvalSetResultID   string
	EvalSetID         string
	CreationTimestamp float64
	EvalCaseResults   []struct {
		EvalID                        eval.Loose
		OverallEvalMetricResults      []adkMetric
		EvalMetricResultPerInvocation []struct {
			ActualInvocation   evalset.Invocation
			ExpectedInvocation *evalset.Invocation
			EvalMetricResults  []adkMetric
		}
	}
}

type adkMetric struct {
	MetricName string
	Score      *float64
	// EvalStatus is 1 for passed, 2 for failed, 3 for not evaluated and 4 for informational.
	EvalStatus eval.Loose
}

// isAmount tells metrics that are raw amounts, where lower is better, from scores.
var isAmount = regexp.MustCompile(`usage|token|latency|duration|count|cost`)

func readADK(v eval.JSON, o Options, emit Emit) error {
	var in adkResult
	if err := eval.Unmarshal(v, &in); err != nil {
		return err
	}
	if in.EvalCaseResults == nil {
		return eval.FieldErrorf("eval_case_results", "is required")
	}
	app, _, _ := strings.Cut(in.EvalSetResultID, "_"+in.EvalSetID)
	r := newRun(cmp.Or(o.Agent, app, "adk"), cmp.Or(o.Dataset, in.EvalSetID), in.EvalSetID, time.Time{})
	if in.CreationTimestamp > 0 {
		r.StartedAt = time.UnixMicro(int64(in.CreationTimestamp * 1e6))
	}
	tries := trials{}
	for _, c := range in.EvalCaseResults {
		item := eval.Item{CaseID: name(string(c.EvalID)), Trial: tries.next(string(c.EvalID))}
		details := map[string]eval.Detail{}
		for _, inv := range c.EvalMetricResultPerInvocation {
			actual := inv.ActualInvocation.Turn()
			expected := cmp.Or(inv.ExpectedInvocation, new(evalset.Invocation)).Turn()
			item.Turns = append(item.Turns, actual.Turn)
			item.Expected = expected.Reply
			for _, m := range inv.EvalMetricResults {
				d := details[m.MetricName]
				d.PerTurn = append(d.PerTurn, m.Score)
				if m.MetricName == eval.TrajectoryGrader {
					d.Comparisons = append(d.Comparisons, eval.Comparison{
						TurnID:   actual.ID,
						Expected: expected.Calls,
						Actual:   actual.Calls,
						Matched:  eval.Or(m.Score, 0) == 1,
					})
				}
				details[m.MetricName] = d
			}
		}
		for _, m := range c.OverallEvalMetricResults {
			res := eval.Result{
				Item:   len(r.Items),
				CaseID: item.CaseID,
				Trial:  item.Trial,
				Grader: name(m.MetricName),
				Detail: details[m.MetricName],
			}
			switch passed, failed := m.EvalStatus == "1" || m.EvalStatus == "PASSED", m.EvalStatus == "2" || m.EvalStatus == "FAILED"; {
			case m.Score != nil && (isAmount.MatchString(m.MetricName) || m.EvalStatus == "4"):
				res.SetUnscored(eval.Skipped, fmt.Sprintf("An amount, not a score: %g.", *m.Score))
			case m.Score != nil && (passed || failed):
				setClamped(r, &res, *m.Score, &passed)
			default:
				res.SetUnscored(eval.Skipped, "ADK did not evaluate this metric.")
			}
			r.Results = append(r.Results, res)
		}
		if len(c.OverallEvalMetricResults) == 0 {
			r.Results = append(r.Results, eval.Result{
				Item:      len(r.Items),
				CaseID:    item.CaseID,
				Trial:     item.Trial,
				Grader:    "(all)",
				Status:    eval.Errored,
				Reasoning: "ADK recorded no metric for this case.",
			})
		}
		r.Items = append(r.Items, item)
	}
	return emit(seal(r, in.EvalSetResultID))
}
