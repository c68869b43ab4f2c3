package insight

import (
	"slices"

	"evalboard/app/eval"
	"evalboard/db"
)

// severity ranks statuses, so that what needs a look comes first.
func severity(status eval.Status) int {
	return slices.Index([]eval.Status{eval.Failed, eval.Errored, eval.Pending, eval.Skipped, eval.Passed}, status)
}

// try is the results of one try at one case.
type try struct {
	first   *db.Outcome
	tally   eval.Tally
	results []int
	waiting bool
}

// verdict is the worst status among a try's results; a skipped one counts only if all are.
func (t *try) verdict() eval.Status {
	if t.tally.Failed > 0 {
		return eval.Failed
	}
	if t.tally.Errored > 0 {
		return eval.Errored
	}
	return t.tally.Verdict()
}

func (t *try) rank() int {
	if t.waiting {
		return min(severity(t.verdict()), severity(eval.Pending))
	}
	return severity(t.verdict())
}

// triesOf groups outcomes by agent, case and trial, in order of first appearance.
func triesOf(outcomes []db.Outcome) []try {
	type key struct {
		run               int64
		part, item, trial int
		caseID            string
	}
	tries := make([]try, 0, len(outcomes)/2)
	index := make(map[key]int, len(outcomes)/2)
	for i := range outcomes {
		o := &outcomes[i]
		k := key{run: o.RunKey, part: o.Part, item: o.Item, trial: o.Trial, caseID: o.CaseID}
		at, ok := index[k]
		if !ok {
			at = len(tries)
			index[k] = len(tries)
			tries = append(tries, try{first: o})
		}
		t := &tries[at]
		t.results = append(t.results, o.Seq)
		t.waiting = t.waiting || o.Status == eval.Pending
		if !o.SecondOpinion {
			t.tally.Count(o.Status, o.Score)
		}
	}
	return tries
}
