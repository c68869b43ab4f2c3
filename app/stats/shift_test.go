package stats

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// noise draws one run's score, given how far the level has dropped.
type noise func(r *rand.Rand, drop float64) float64

func clamp(x float64) float64 { return min(1, max(0, x)) }

func cases(n int, p float64) noise {
	return func(r *rand.Rand, drop float64) (score float64) {
		for range n {
			if r.Float64() < p-drop {
				score++
			}
		}
		return score / float64(n)
	}
}

func judge(mean, sd float64) noise {
	return func(r *rand.Rand, drop float64) float64 { return clamp(mean - drop + sd*r.NormFloat64()) }
}

// simulate returns false drops per 1,000 steady runs, the share of drops caught
// within 30 runs after 60 steady ones, and the mean number of runs that it took.
func simulate(draw noise, drop float64) (falseDrops, caught, delay float64) {
	const steady, trials = 100, 1000
	r := rand.New(rand.NewPCG(1, 2))
	for range steady {
		scores := make([]float64, 500)
		for i := range scores {
			scores[i] = draw(r, 0)
		}
		for _, s := range FindShifts(scores, 0, 0) {
			if s.After < s.Before {
				falseDrops += 2.0 / steady
			}
		}
	}
	for range trials {
		scores := make([]float64, 90)
		for i := range scores {
			scores[i] = draw(r, drop*float64(i/60))
		}
		for _, s := range FindShifts(scores, 0, 0) {
			if s.After < s.Before && s.Detected >= 60 {
				caught, delay = caught+1, delay+float64(s.Detected-59)
				break
			}
		}
	}
	return falseDrops, caught / trials, delay / caught
}

func TestDetectorMeetsItsTargets(t *testing.T) {
	var previous float64
	for _, c := range []struct {
		name                             string
		draw                             noise
		drop, falseDrops, caught, within float64
	}{
		{"pass or fail", cases(1, 0.8), 0.40, 3, 0.90, 30},
		{"check and judge", func(r *rand.Rand, d float64) float64 {
			return (cases(1, 0.95)(r, d) + judge(0.75, 0.2)(r, d)) / 2
		}, 0.20, 3, 0.95, 30},
		{"judge", judge(0.75, 0.15), 0.15, 2, 0.90, 30},
		{"20 cases", cases(20, 0.85), 0.10, 2, 0.95, 30},
		{"200 cases", cases(200, 0.85), 0.05, 2, 0.99, 30},
		{"200 cases, large drop", cases(200, 0.85), 0.30, 2, 0.99, 2.05},
		{"one run in 30 is an outage", func(r *rand.Rand, d float64) float64 {
			return cases(50, 0.85)(r, d) * min(1, float64(r.IntN(30)))
		}, 0.25, 4, 0.90, 30},
		{"runs resemble their neighbours", func(r *rand.Rand, d float64) float64 {
			previous = 0.5*previous + 0.04*r.NormFloat64()
			return clamp(0.8 - d + previous)
		}, 0.20, 4, 0.90, 30},
	} {
		falseDrops, caught, delay := simulate(c.draw, c.drop)
		t.Logf("%-32s %.1f false drops per 1,000; %.1f%% caught, after %.1f runs", c.name, falseDrops, 100*caught, delay)
		if falseDrops > c.falseDrops || caught < c.caught || delay > c.within {
			t.Errorf("%s misses its target of %v, %v, %v", c.name, c.falseDrops, c.caught, c.within)
		}
	}
}

func TestShiftsOfSteadySeries(t *testing.T) {
	step := func(parts ...[]float64) []Shift { return FindShifts(slices.Concat(parts...), 0, 0) }
	flat := func(x float64, n int) []float64 { return slices.Repeat([]float64{x}, n) }
	if got := step(flat(1, 50), flat(0, 1), flat(1, 50)); len(got) != 0 {
		t.Errorf("one bad run gave %+v", got)
	}
	if got := step(flat(0.9, 50), flat(0.89, 50)); len(got) != 0 {
		t.Errorf("a one-point move gave %+v", got)
	}
	if got := step(flat(0.9, 6), flat(0.3, 3)); len(got) != 1 || got[0].First != 6 {
		t.Errorf("a clear drop in a young series gave %+v", got)
	}
	got := step(flat(0.9, 30), flat(0.5, 20), flat(0.9, 20))
	if len(got) != 2 || got[0].First != 30 || got[0].Detected > 32 || got[1].First != 50 || math.Abs(got[0].After-0.5) > 1e-9 {
		t.Errorf("a drop and a recovery gave %+v", got)
	}
}

func TestResumingFindsTheSameShifts(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 50 {
		scores := make([]float64, 400)
		for i := range scores {
			scores[i] = judge(0.8, 0.1)(r, 0.2*float64(i/100%2))
		}
		whole := FindShifts(scores, 0, 0)
		from, segment, rest := r.IntN(400), 0, whole
		for len(rest) > 0 && rest[0].Detected < from {
			segment, rest = rest[0].Segment, rest[1:]
		}
		if got := FindShifts(scores, segment, from); !slices.Equal(got, rest) {
			t.Fatalf("from %d: got %+v, want %+v", from, got, rest)
		}
	}
}
