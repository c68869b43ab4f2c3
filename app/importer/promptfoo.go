package importer

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"evalboard/app/eval"
)

// promptfoo gathers a file's rows into a run per prompt and provider.
type promptfoo struct {
	runs   map[string]*eval.Run
	tries  map[string]trials
	rowIDs map[string][]string
}

type assertion struct {
	Type   string  `json:"type"`
	Metric string  `json:"metric,omitempty"`
	Pass   bool    `json:"pass"`
	Score  float64 `json:"score"`
	Reason string  `json:"reason"`
}

func assertionsOf(grading gjson.Result) (list []assertion) {
	for _, c := range grading.Get("componentResults").Array() {
		list = append(list, assertion{
			Type:   c.Get("assertion.type").Str,
			Metric: c.Get("assertion.metric").Str,
			Pass:   c.Get("pass").Bool(),
			Score:  c.Get("score").Num,
			Reason: c.Get("reason").Str,
		})
		list = append(list, assertionsOf(c)...)
	}
	return list
}

func (p *promptfoo) add(v eval.JSON) error {
	row := gjson.ParseBytes(v)
	if !row.Get("success").Exists() {
		return eval.Errorf(eval.Invalid, "a promptfoo row has no success field")
	}
	prompt := row.Get("prompt.label").Str
	provider := cmp.Or(row.Get("provider.label").Str, row.Get("provider.id").Str)
	agent := eval.Preview(prompt, 60) + " @ " + provider
	if len(prompt) > 60 {
		agent += " " + hash(prompt)[:6]
	}
	if p.runs == nil {
		p.runs = map[string]*eval.Run{}
		p.tries = map[string]trials{}
		p.rowIDs = map[string][]string{}
	}
	r := p.runs[agent]
	if r == nil {
		r = newRun(agent, "", "", time.Time{})
		r.Labels["model"], r.Labels["prompt"] = name(row.Get("provider.id").Str), name(prompt)
		p.runs[agent], p.tries[agent] = r, trials{}
	}
	// Descriptions repeat, so the variables are part of a case's id.
	vars := eval.JSON(cmp.Or(row.Get("vars").Raw, "{}"))
	_ = vars.Canonicalize(eval.Lenient) // valid, as just decoded
	caseID := name(strings.TrimSpace(row.Get("testCase.description").Str + " #" + hash(string(vars))[:8]))
	res := eval.Result{Item: len(r.Items), CaseID: caseID, Trial: p.tries[agent].next(caseID), Grader: "promptfoo",
		Reasoning: cmp.Or(row.Get("gradingResult.reason").Str, text(row.Get("error")))}
	res.Detail.Metadata = eval.Marshal(struct {
		Assertions  []assertion `json:"assertions"`
		NamedScores eval.JSON   `json:"namedScores,omitzero"`
		LatencyMS   float64     `json:"latencyMs"`
		Cached      bool        `json:"cached,omitzero"`
	}{
		Assertions:  assertionsOf(row.Get("gradingResult")),
		NamedScores: eval.Value(row.Get("namedScores").Raw),
		LatencyMS:   row.Get("latencyMs").Num,
		Cached:      row.Get("response.cached").Bool(),
	})
	const providerError = 2
	reason, score := row.Get("failureReason"), row.Get("score")
	switch {
	case reason.Int() == providerError, !reason.Exists() && row.Get("error").Str != "" && !row.Get("gradingResult").IsObject(),
		len(row.Get("gradingResult.componentResults.#(metadata.graderError==true)#").Array()) > 0:
		res.SetUnscored(eval.Errored, cmp.Or(text(row.Get("error")), res.Reasoning))
	case score.Type != gjson.Number, row.Get("response.cached").Bool() && res.Trial > 0:
		res.SetUnscored(eval.Skipped, "It has no score of its own: the score is missing, or this repeat came from the cache.")
	default:
		setClamped(r, &res, score.Num, new(row.Get("success").Bool()))
	}
	addCost(r, row.Get("cost").Num)
	r.Items = append(r.Items, eval.Item{
		CaseID: caseID,
		Trial:  res.Trial,
		Turns:  []eval.Turn{{User: row.Get("prompt.raw").Str, Reply: text(row.Get("response.output"))}},
	})
	r.Results = append(r.Results, res)
	p.rowIDs[agent] = append(p.rowIDs[agent], row.Get("id").Str)
	return eval.CheckResultCount(len(r.Results))
}

// emit names a run by its rows' ids, which the JSON and the JSON Lines file of one eval share.
func (p *promptfoo) emit(o Options, description, evalID string, started time.Time, emit Emit) error {
	if len(p.runs) == 0 {
		return eval.Errorf(eval.Invalid, "it looks like promptfoo's, but has no rows in results.results")
	}
	for _, agent := range slices.Sorted(maps.Keys(p.runs)) {
		r := p.runs[agent]
		identity := cmp.Or(slices.Max(p.rowIDs[agent]), evalID)
		if o.Agent != "" && len(p.runs) == 1 {
			r.Parts[0].Agent.Name = o.Agent
		}
		r.Dataset.ID, r.StartedAt = o.Dataset, started
		seal(r, identity)
		r.Name = name(description)
		r.Dataset.ID = name(cmp.Or(o.Dataset, description, "promptfoo"))
		if err := emit(r); err != nil {
			return err
		}
	}
	return nil
}

func readPromptfoo(f File, o Options, emit Emit) error {
	var p promptfoo
	var evalID, description, timestamp string
	dec := newDecoder(f.open())
	// Of config only the description is taken: it may hold a provider's secrets.
	read := func(into *string, path string) error {
		v, err := next(dec)
		*into = gjson.GetBytes(v, path).Str
		return err
	}
	if err := members(dec, func(key string) error {
		switch key {
		case "evalId":
			return read(&evalID, "@this")
		case "config":
			return read(&description, "description")
		case "results":
			return members(dec, func(key string) error {
				switch key {
				case "timestamp":
					return read(&timestamp, "@this")
				case "results":
					return elements(dec, p.add)
				}
				return dec.SkipValue()
			})
		}
		return dec.SkipValue()
	}); err != nil {
		return explain(err)
	}
	started, err := timeOf("results.timestamp", timestamp)
	if err != nil {
		return err
	}
	return p.emit(o, description, evalID, started, emit)
}

func readPromptfooLines(f File, o Options, emit Emit) error {
	var p promptfoo
	if err := values(f.open(), p.add); err != nil {
		return err
	}
	return p.emit(o, "", "", time.Time{}, emit)
}
