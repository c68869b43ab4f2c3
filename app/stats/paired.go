package stats

import (
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"evalboard/app/eval"
)

// Verdict is the outcome of comparing two runs.
type Verdict string

// The verdicts.
const (
	Regressed    Verdict = "regressed"
	Improved     Verdict = "improved"
	Unchanged    Verdict = "unchanged"
	Inconclusive Verdict = "inconclusive"
)

const (
	// negligible is the widest interval, either side of 0, that still reads as unchanged.
	negligible = 0.03
	// FewestMoves is how many cases must move before chance can be ruled out:
	// four fall together one time in sixteen.
	FewestMoves = 5
	// signLimit bounds |Σd| / √Σd² under chance, whatever the shape of the noise.
	signLimit = 2.01
)

// Paired is the difference between two runs on the cases that they share.
type Paired struct {
	Verdict  Verdict    `json:"verdict"`
	Delta    float64    `json:"delta"`
	Interval [2]float64 `json:"interval" doc:"95% confidence"`
	PValue   float64    `json:"pValue"`
	// MinDetectable is the smallest drop that these cases would show four times in five.
	MinDetectable float64 `json:"minDetectable"`
}

// Compare tests the per-case differences head − base with a paired t-test. That test is too
// sure of itself when a few cases move by equal steps, so its verdict stands only if the
// signs of the differences are also unlikely by chance; otherwise the interval is theirs.
func Compare(base, head []float64) Paired {
	n := float64(len(base))
	diffs := make([]float64, len(base))
	var squares float64
	passFail := true
	for i := range base {
		diffs[i] = head[i] - base[i]
		if math.Abs(diffs[i]) < eval.Epsilon {
			diffs[i] = 0
		}
		squares += diffs[i] * diffs[i]
		passFail = passFail && base[i] == math.Round(base[i]) && head[i] == math.Round(head[i])
	}
	p := Paired{Verdict: Inconclusive, Interval: [2]float64{-1, 1}, PValue: 1, MinDetectable: 1}
	if n == 0 {
		return p
	}
	p.Delta = stat.Mean(diffs, nil)
	if n > 1 {
		se := stat.StdDev(diffs, nil) / math.Sqrt(n)
		student := distuv.StudentsT{Sigma: 1, Nu: n - 1}
		critical := student.Quantile(0.975)
		half := critical * se
		if squares > 0 {
			p.PValue = 2 * student.Survival(math.Abs(p.Delta)/max(se, 1e-12))
		}
		if signs := signLimit * math.Sqrt(squares) / n; half < math.Abs(p.Delta) && math.Abs(p.Delta) <= signs {
			half = signs
			p.PValue = 2 * distuv.UnitNormal.Survival(1.959964*math.Abs(p.Delta)/signs)
		}
		p.Interval = [2]float64{max(-1, p.Delta-half), min(1, p.Delta+half)}
		if n >= FewestMoves {
			floor := negligible / 3
			if passFail {
				floor = FewestMoves / n
			}
			p.MinDetectable = min(1, max(floor, (critical+student.Quantile(0.8))*se))
		}
	}
	switch {
	case squares == 0:
		p.Verdict, p.Interval = Unchanged, [2]float64{}
	case p.Interval[1] < 0:
		p.Verdict = Regressed
	case p.Interval[0] > 0:
		p.Verdict = Improved
	case p.Interval[0] >= -negligible && p.Interval[1] <= negligible:
		p.Verdict = Unchanged
	}
	return p
}
