package stats

import "math"

const (
	// ShiftWindow is how many runs the detector looks back over.
	ShiftWindow = 200
	// ShiftSettling is how many later runs still refine a shift's first run and level.
	ShiftSettling = 30
	// smallestShift keeps a very steady series from reporting moves that nobody would act on.
	smallestShift = 0.02
	fewestBefore  = 4
	fewestAfter   = 2
)

// Shift is a change in the level of a series, as positions in it.
type Shift struct {
	// First is the first run at the new level; Detected is the run that made it certain.
	First, Detected int
	// Segment is First as it looked at Detected. Later shifts are sought from there, so
	// that a series gives the same shifts whether it arrives run by run or all at once.
	Segment       int
	Before, After float64
	// From and To bound the runs behind Before and After.
	From, To int
}

// FindShifts scans scores in 0..1, oldest first, for shifts that become certain at position
// from or later. segment is the Segment of the last shift before that, or 0.
//
// At each run it tries every split of the recent runs into two levels, and weighs the best
// against one level with a quasi-binomial likelihood whose dispersion is the series' own.
func FindShifts(scores []float64, segment, from int) []Shift {
	var shifts []Shift
	for t := from; t < len(scores); t++ {
		start := max(segment, t+1-ShiftWindow)
		if split := certainSplit(scores[start : t+1]); split > 0 {
			segment = start + split
			shifts = append(shifts, Shift{Detected: t, Segment: segment, From: start})
		}
	}
	for i := range shifts {
		s := &shifts[i]
		s.To = min(len(scores), s.Detected+1+ShiftSettling)
		if i+1 < len(shifts) {
			s.To = min(s.To, shifts[i+1].Segment)
		}
		s.settle(scores)
	}
	return shifts
}

// settle places the shift where it fits best, now that more runs may have followed.
func (s *Shift) settle(scores []float64) {
	w := scores[s.From:s.To]
	total := sum(w)
	rises := sum(scores[s.Segment:s.To])/float64(s.To-s.Segment) > total/float64(len(w))
	best, before := math.Inf(-1), 0.0
	for k := 1; k < len(w) && s.From+k <= s.Detected; k++ {
		before += w[k-1]
		a, b := before/float64(k), (total-before)/float64(len(w)-k)
		if fit := logLikelihood(before, k) + logLikelihood(total-before, len(w)-k); fit > best &&
			(b > a == rises || s.From+k == s.Segment) {
			best, s.First, s.Before, s.After = fit, s.From+k, a, b
		}
	}
}

// certainSplit returns how many runs of w lie before a certain shift, or 0.
func certainSplit(w []float64) int {
	n := len(w)
	if n < fewestBefore+fewestAfter {
		return 0
	}
	total, squares := sum(w), 0.0
	for _, x := range w {
		squares += x * x
	}
	var after tail
	best, split := 0.0, 0
	for k := n - 1; k >= fewestBefore; k-- {
		after.add(w[k])
		m := n - k
		before := total - after.sum
		// One bad run is an outlier, not a level: the most extreme counts as the second most.
		extreme, second := after.low[0], after.low[1]
		if after.sum*float64(k) > before*float64(m) {
			extreme, second = after.high[0], after.high[1]
		}
		afterSum := after.sum - extreme + second
		gap := afterSum/float64(m) - before/float64(k)
		if m < fewestAfter || math.Abs(gap) < smallestShift || gap*(second-extreme) > 0 {
			continue
		}
		mean := (before + afterSum) / float64(n)
		variance := (squares-extreme*extreme+second*second)/float64(n) - mean*mean
		between := gap * gap * float64(k*m) / float64(n*n)
		// The variance includes the step itself, which keeps a short series cautious.
		// A step that dwarfs the noise around it, and has lasted, gets some of that back.
		if m > fewestAfter {
			variance = min(variance, max(4*(variance-between), variance/4))
		}
		needed := evidenceNeeded(k, m, gap > 0)
		if between*float64(n) < needed*variance {
			continue // half the evidence by the normal approximation, which takes no logarithms
		}
		ratio := logLikelihood(before, k) + logLikelihood(afterSum, m) - logLikelihood(before+afterSum, n)
		ratio *= mean * (1 - mean) / variance
		if ratio-needed > best {
			ratio = ratio/stickiness(w, k) - needed
			if ratio > best {
				best, split = ratio, k
			}
		}
	}
	return split
}

// evidenceNeeded is the log-likelihood ratio at which a shift is certain. Chance fakes short
// stretches far more often than long ones, and a false rise spoils the baseline for later drops.
func evidenceNeeded(before, after int, rise bool) float64 {
	needed := 2.8 + 16/float64(after) + 38/float64(before)
	if rise {
		needed += 2.5
	}
	return needed
}

// stickiness is how much runs that resemble their neighbours overstate the evidence,
// from the lag-one autocorrelation around the two levels, less what chance would give.
func stickiness(w []float64, k int) float64 {
	var lagged, squares float64
	for _, part := range [][]float64{w[:k], w[k:]} {
		mean, previous := sum(part)/float64(len(part)), 0.0
		for _, x := range part {
			lagged = lagged + (x-mean)*previous
			squares = squares + (x-mean)*(x-mean)
			previous = x - mean
		}
	}
	if squares < 1e-12 {
		return 1
	}
	r := min(0.8, max(0, lagged/squares-0.7/math.Sqrt(float64(len(w)))))
	return (1 + r) / (1 - r)
}

// tail holds the sum of the newest runs, and their two lowest and two highest scores.
type tail struct {
	sum       float64
	n         int
	low, high [2]float64
}

func (t *tail) add(x float64) {
	t.sum, t.n = t.sum+x, t.n+1
	if t.n == 1 {
		t.low, t.high = [2]float64{x, 1}, [2]float64{x, 0}
		return
	}
	if x < t.low[1] {
		t.low = [2]float64{min(x, t.low[0]), max(x, t.low[0])}
	}
	if x > t.high[1] {
		t.high = [2]float64{max(x, t.high[0]), min(x, t.high[0])}
	}
}

// logLikelihood is the binomial log-likelihood of n scores with this sum, at their own mean.
func logLikelihood(sum float64, n int) float64 {
	p := sum / float64(n)
	if p <= 0 || p >= 1 {
		return 0
	}
	return sum*math.Log(p) + (float64(n)-sum)*math.Log1p(-p)
}

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}
