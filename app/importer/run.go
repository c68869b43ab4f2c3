package importer

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"evalboard/app/eval"
	"evalboard/app/textfile"
)

// name is text cut to the length of a name.
func name(s string) string {
	if len(s) <= eval.MaxNameBytes {
		return s
	}
	return eval.Head(s, 100) + "… " + hash(s)[:8]
}

func hash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:12])
}

func newRun(agent, dataset, title string, started time.Time) *eval.Run {
	return &eval.Run{Source: eval.FromImport, Status: eval.RunSucceeded, Name: name(title), Dataset: eval.DatasetRef{ID: name(dataset)},
		StartedAt: started, Labels: map[string]string{}, Parts: []eval.Part{{Agent: eval.AgentRef{Name: name(agent)}}}}
}

// seal gives a run its id and digest, so that importing it again adds nothing. identity is
// what its own tool calls it; with none, the run is known by its results.
func seal(r *eval.Run, identity string) *eval.Run {
	maps.DeleteFunc(r.Labels, func(_, value string) bool { return value == "" })
	lines := make([]string, len(r.Results))
	for i, res := range r.Results {
		lines[i] = fmt.Sprintf("%q %d %q %s %.9f", res.CaseID, res.Trial, res.Grader, res.Status, eval.Or(res.Score, -1))
	}
	slices.Sort(lines)
	content := hash(lines...)
	if identity == "" {
		identity = content + r.StartedAt.String() + string(eval.Marshal(r.Labels))
	}
	r.ID = "imp_" + hash(identity, r.Parts[0].Agent.Name, r.Dataset.ID)
	r.Digest = []byte(content)
	r.Info.TraceCount = len(r.Items)
	return r
}

// setClamped scores a result within 0..1. A value outside it is kept in the reasoning, and noted on the run.
func setClamped(r *eval.Run, res *eval.Result, raw float64, pass *bool) {
	score := math.Min(1, math.Max(0, raw))
	res.SetVerdict(score, eval.Or(pass, score >= eval.DefaultThreshold))
	if score != raw {
		res.Reasoning = strings.TrimSpace(fmt.Sprintf("%s (The raw score of %g was clamped to %g.)", res.Reasoning, raw, score))
		warn(r, "Scores outside 0 to 1 were clamped; each result's reasoning has its raw value.")
	}
}

func warn(r *eval.Run, warning string) {
	if !slices.Contains(r.Info.Warnings, warning) {
		r.Info.Warnings = append(r.Info.Warnings, warning)
	}
}

func addCost(r *eval.Run, cost float64) { r.CostUSD = new(eval.Or(r.CostUSD, 0) + cost) }

// trials numbers the tries at each case.
type trials map[string]int

func (t trials) next(key string) int {
	t[key]++
	return t[key] - 1
}

// timeOf reads a time that a tool wrote. It is zero when absent.
func timeOf(field, value string) (time.Time, error) {
	if value == "" {
		return time.Time{}, nil
	}
	t, err := textfile.Time(value, textfile.OrderOf(value))
	if err != nil {
		return t, eval.FieldErrorf(field, "%v", err)
	}
	return t, nil
}
