package importer

import (
	"archive/zip"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/tidwall/gjson"

	"evalboard/app/eval"
	"evalboard/app/textfile"
)

// inspectLog gathers an Inspect AI log into one run.
type inspectLog struct {
	run    *eval.Run
	header map[string]gjson.Result
}

func newInspectLog() *inspectLog {
	return &inspectLog{newRun("", "", "", time.Time{}), map[string]gjson.Result{}}
}

// inspectValue maps a score's value to a number, as Inspect does by default.
func inspectValue(v gjson.Result) (float64, bool) {
	switch v.Type {
	case gjson.Number, gjson.True, gjson.False:
		return v.Float(), true
	case gjson.String:
		if score, ok := map[string]float64{
			"c":     1,
			"p":     0.5,
			"i":     0,
			"n":     0,
			"yes":   1,
			"true":  1,
			"no":    0,
			"false": 0,
		}[strings.ToLower(v.Str)]; ok {
			return score, true
		}
		score, err := textfile.Number(v.Str)
		return score, err == nil
	default:
		return 0, false
	}
}

// contentText reads a string, or the text of a list of content parts, resolving attachments.
func contentText(v, attachments gjson.Result) string {
	var parts []string
	for _, part := range v.Array() {
		s := cmp.Or(part.Str, part.Get("text").Str)
		if id, ok := strings.CutPrefix(s, "attachment://"); ok {
			s = cmp.Or(attachments.Get(gjson.Escape(id)).Str, s)
		}
		parts = append(parts, s)
	}
	return strings.Join(parts, "\n")
}

func (l *inspectLog) addSample(v eval.JSON) error {
	r, sample := l.run, gjson.ParseBytes(v).Map()
	input, attachments := sample["input"], sample["attachments"]
	if messages := input.Get(`#(role=="user")#.content`).Array(); input.IsArray() && len(messages) > 0 {
		input = messages[len(messages)-1]
	}
	base := eval.Result{Item: len(r.Items), CaseID: name(text(sample["id"])), Trial: int(max(sample["epoch"].Int()-1, 0))}
	r.Items = append(r.Items, eval.Item{
		CaseID:   base.CaseID,
		Trial:    base.Trial,
		Expected: contentText(sample["target"], attachments),
		Turns: []eval.Turn{{User: contentText(input, attachments),
			Reply: contentText(sample["output"].Get("choices.0.message.content"), attachments)}},
	})
	add := func(grader string, value gjson.Result, explanation string) {
		res := base
		res.Grader, res.Reasoning = name(grader), explanation
		if score, ok := inspectValue(value); ok {
			setClamped(r, &res, score, nil)
		} else {
			res.SetUnscored(eval.Skipped, "The value "+eval.Preview(cmp.Or(value.Raw, "null"), 60)+" is not a score.")
		}
		r.Results = append(r.Results, res)
	}
	before := len(r.Results)
	scores := sample["scores"]
	if sample["score"].IsObject() && !scores.IsObject() {
		scores = gjson.Parse(`{"score":` + sample["score"].Raw + `}`)
	}
	for scorer, score := range scores.Map() {
		explanation := contentText(score.Get("explanation"), attachments)
		if value := score.Get("value"); !value.IsObject() {
			add(scorer, value, explanation)
			continue
		}
		for key, value := range score.Get("value").Map() {
			add(scorer+"/"+key, value, explanation)
		}
	}
	slices.SortFunc(r.Results[before:], func(a, b eval.Result) int { return cmp.Compare(a.Grader, b.Grader) })
	if len(r.Results) == before {
		base.Grader = "(sample)"
		base.SetUnscored(eval.Skipped, "The sample has no scores.")
		if sample["error"].IsObject() {
			base.SetUnscored(eval.Errored, sample["error"].Get("message").Str)
		}
		r.Results = append(r.Results, base)
	}
	return eval.CheckResultCount(len(r.Results))
}

func (l *inspectLog) emit(o Options, emit Emit) (err error) {
	r, spec, stats := l.run, l.header["eval"], l.header["stats"]
	if !spec.IsObject() {
		return eval.Errorf(eval.Invalid, "it is not an Inspect log: it has no eval header")
	}
	task, model := spec.Get("task").Str, spec.Get("model").Str
	r.Name = name(task)
	r.Dataset.ID = name(cmp.Or(o.Dataset, task))
	r.Parts[0].Agent.Name = name(cmp.Or(o.Agent, model))
	r.Labels["model"] = name(model)
	r.Labels["commit"] = name(spec.Get("revision.commit").Str)
	r.Labels["task_version"] = name(text(spec.Get("task_version")))
	if r.StartedAt, err = timeOf("eval.created", cmp.Or(stats.Get("started_at").Str, spec.Get("created").Str)); err != nil {
		return err
	}
	if finished, err := timeOf("stats.completed_at", stats.Get("completed_at").Str); err == nil &&
		!finished.Before(r.StartedAt) && !r.StartedAt.IsZero() {
		r.FinishedAt = &finished
	}
	switch status := l.header["status"].Str; status {
	case "success":
	case "error":
		r.Status = eval.RunFailed
		r.Info.Errors = []string{cmp.Or(l.header["error"].Get("message").Str, "The eval ended with an error.")}
	default:
		r.Status = eval.RunCancelled
		warn(r, "The eval did not finish, so it stays out of trends.")
	}
	// An unfinished log grows, and the finished one must not clash with it.
	identity := cmp.Or(spec.Get("eval_id").Str, spec.Get("run_id").Str+spec.Get("task_id").Str+spec.Get("created").Str)
	return emit(seal(r, fmt.Sprint(identity, r.Status, len(r.Items))))
}

func (l *inspectLog) readDocument(r io.Reader) error {
	dec := newDecoder(r)
	return explain(members(dec, func(key string) error {
		switch key {
		case "samples":
			return elements(dec, l.addSample)
		case "eval", "status", "stats", "error":
			v, err := next(dec)
			l.header[key] = gjson.ParseBytes(v)
			return err
		}
		return dec.SkipValue()
	}))
}

func readInspectJSON(f File, o Options, emit Emit) error {
	l := newInspectLog()
	if err := l.readDocument(f.open()); err != nil {
		return err
	}
	return l.emit(o, emit)
}

func readInspectArchive(f File, o Options, emit Emit) error {
	archive, err := zip.NewReader(f.Data, f.Data.Size())
	if err != nil {
		return eval.Errorf(eval.Malformed, "it is not a .eval archive: %v", err)
	}
	archive.RegisterDecompressor(zstd.ZipMethodWinZip, zstd.ZipDecompressor(zstd.WithDecoderMaxMemory(eval.MaxBodyBytes)))
	// The zip reader fails a member that inflates past its stated size, so the stated sizes can be trusted.
	last := map[string]*zip.File{}
	var total uint64
	for _, member := range archive.File {
		total += min(member.UncompressedSize64, eval.MaxImportBytes+1)
		if total > eval.MaxImportBytes || member.UncompressedSize64 > eval.MaxBodyBytes {
			return eval.Errorf(eval.TooLarge, "it inflates past the limit of 1 GiB in all, or 64 MiB a member")
		}
		last[member.Name] = member
	}
	l := newInspectLog()
	header := cmp.Or(last["header.json"], last["_journal/start.json"])
	for _, member := range archive.File {
		if member != header && (last[member.Name] != member ||
			!strings.HasPrefix(member.Name, "samples/") || !strings.HasSuffix(member.Name, ".json")) {
			continue
		}
		content, err := member.Open()
		if err == nil && member == header {
			err = cmp.Or(l.readDocument(content), content.Close())
		} else if err == nil {
			err = cmp.Or(values(content, l.addSample), content.Close())
		}
		if err != nil {
			return eval.Errorf(eval.Malformed, "%s: %v", member.Name, err)
		}
	}
	return l.emit(o, emit)
}
