package eval

// Tally counts results by status, and sums their scores.
type Tally struct {
	Passed  int     `json:"passed,omitzero"`
	Failed  int     `json:"failed,omitzero"`
	Errored int     `json:"errored,omitzero"`
	Skipped int     `json:"skipped,omitzero"`
	Pending int     `json:"pending,omitzero"`
	Sum     float64 `json:"sum,omitzero"`
}

// GraderTally is one grader's share of a tally.
type GraderTally struct {
	Grader string `json:"grader"`
	Tally
}

// Count adds one result.
func (t *Tally) Count(status Status, score *float64) {
	switch status {
	case Passed:
		t.Passed++
	case Failed:
		t.Failed++
	case Errored:
		t.Errored++
	case Skipped:
		t.Skipped++
	case Pending:
		t.Pending++
	}
	if score != nil {
		t.Sum += *score
	}
}

// Add adds another tally.
func (t *Tally) Add(o Tally) {
	t.Passed += o.Passed
	t.Failed += o.Failed
	t.Errored += o.Errored
	t.Skipped += o.Skipped
	t.Pending += o.Pending
	t.Sum += o.Sum
}

// Total is the number of results of any status.
func (t Tally) Total() int { return t.Judged() + t.Skipped + t.Pending }

// Judged is the denominator of a pass rate. Errors are in it, so they never improve one.
func (t Tally) Judged() int { return t.Passed + t.Failed + t.Errored }

// Score is the mean of the scored results, or nil.
func (t Tally) Score() *float64 { return Ratio(t.Sum, t.Passed+t.Failed) }

// PassRate is passed / (passed + failed + errored), or nil.
func (t Tally) PassRate() *float64 { return Ratio(float64(t.Passed), t.Judged()) }

// Verdict is the outcome of the results as a whole.
func (t Tally) Verdict() Status {
	switch {
	case t.Pending > 0:
		return Pending
	case t.Errored*10 > t.Total():
		return Errored
	case t.Failed > 0 || t.Errored > 0:
		return Failed
	case t.Passed > 0:
		return Passed
	}
	return Skipped
}

// Ratio is sum / n, or nil when n is 0.
func Ratio(sum float64, n int) *float64 {
	if n <= 0 {
		return nil
	}
	return new(sum / float64(n))
}

// graderTallies adds up tallies by grader, in order of first appearance.
type graderTallies struct {
	list  []GraderTally
	index map[string]int
}

func (g *graderTallies) of(grader string) *Tally {
	i, ok := g.index[grader]
	if !ok {
		if g.index == nil {
			g.index = map[string]int{}
		}
		i = len(g.list)
		g.index[grader] = i
		g.list = append(g.list, GraderTally{Grader: grader})
	}
	return &g.list[i].Tally
}
