package importer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"evalboard/app/eval"
	"evalboard/app/textfile"
)

// Fields maps each field of a table of scores to the column names that mean it, best first.
var Fields = map[string][]string{
	"run":       {"run", "run_id", "run_name", "eval_id", "experiment"},
	"agent":     {"agent", "agent_name", "agent_id", "agent_card_id", "service"},
	"team":      {"team"},
	"dataset":   {"dataset", "dataset_id", "suite", "eval_set", "benchmark", "domain"},
	"time":      {"started_at", "time", "timestamp", "date", "datetime", "created_at", "generated"},
	"case":      {"case", "case_id", "task_id", "task", "test", "test_id", "test_name", "sample_id", "question_id", "id"},
	"trial":     {"trial", "epoch", "repeat", "attempt"},
	"grader":    {"grader", "grader_id", "metric", "scorer", "evaluator"},
	"score":     {"score", "reward", "value"},
	"pass":      {"pass", "passed", "success", "correct", "status", "result"},
	"scored":    {"scored"},
	"total":     {"iterations", "total"},
	"error":     {"error"},
	"reasoning": {"reasoning", "reason", "explanation", "comment"},
	"cost":      {"cost_usd", "cost"},
}

// labelColumns become labels without being named.
var labelColumns = []string{"model", "commit", "branch", "prompt_version", "version"}

// layout says which column holds each field, and each label.
type layout struct {
	fields, labels map[string]string
}

// parseColumns reads field=column pairs. A field of the form label.KEY makes a label.
func parseColumns(pairs []string) (map[string]string, error) {
	named := map[string]string{}
	for pair := range strings.SplitSeq(strings.Join(pairs, ","), ",") {
		field, column, ok := strings.Cut(pair, "=")
		if field = strings.TrimSpace(field); field == "" {
			continue
		}
		if !ok || (Fields[field] == nil && !strings.HasPrefix(field, "label.")) {
			return nil, eval.FieldErrorf("columns", "%q is not field=column; the fields are %s and label.KEY", pair, strings.Join(slices.Sorted(maps.Keys(Fields)), ", "))
		}
		named[field] = strings.TrimSpace(column)
	}
	return named, nil
}

// layoutOf matches folded column names to fields. A field named with an empty column is left unread.
func layoutOf(header []string, named map[string]string) (layout, error) {
	l := layout{map[string]string{}, map[string]string{}}
	taken := map[string]bool{}
	for field, column := range named {
		if column != "" && textfile.Column(header, column) < 0 {
			return l, eval.Errorf(eval.Invalid, "it has no column %q, which was named for %s", column, field)
		}
		if key, isLabel := strings.CutPrefix(field, "label."); isLabel {
			l.labels[key] = textfile.Key(column)
		} else {
			l.fields[field], taken[textfile.Key(column)] = textfile.Key(column), true
		}
	}
	free := slices.DeleteFunc(slices.Clone(header), func(column string) bool { return taken[column] })
	for field, names := range Fields {
		if _, isNamed := named[field]; !isNamed {
			if i := textfile.Column(free, names...); i >= 0 {
				l.fields[field] = free[i]
			}
		}
	}
	for _, key := range labelColumns {
		if _, isNamed := l.labels[key]; !isNamed && textfile.Column(header, key) >= 0 {
			l.labels[key] = textfile.Key(key)
		}
	}
	if l.fields["score"]+l.fields["pass"] == "" {
		return l, eval.Errorf(eval.Invalid, "it has no score or pass column; name one, as in score=%s", append(header, "my_column")[max(len(header)-1, 0)])
	}
	return l, nil
}

// row is one row of a table of scores.
type row struct {
	layout
	cell func(column string) string
	// place is where an error points to.
	place func() string
}

func (r row) get(field string) string { return r.cell(r.fields[field]) }

func (r row) errorf(field string, err error) error {
	return eval.Errorf(eval.Invalid, "%s, %s: %v", r.place(), cmp.Or(r.fields[field], field), err)
}

// rowSource calls each for every row of a file.
type rowSource func(f File, named map[string]string, each func(row) error) error

func csvRows(f File, named map[string]string, each func(row) error) error {
	var reason error
	table, err := textfile.OpenTable(f.open(), func(header []string) bool {
		_, err := layoutOf(header, named)
		if len(header) > 1 {
			reason = cmp.Or(reason, err)
		}
		return err == nil
	}, "a score or pass column")
	if err != nil {
		return cmp.Or(reason, err)
	}
	var cells []string
	var line int
	r := row{place: func() string { return fmt.Sprint("line ", line) }, cell: func(column string) string {
		if i := slices.Index(table.Header, column); i >= 0 && column != "" {
			return cells[i]
		}
		return ""
	}}
	r.layout, _ = layoutOf(table.Header, named) // it passed above
	for _, column := range r.fields {
		if first := slices.Index(table.Header, column); column != "" && slices.Contains(table.Header[first+1:], column) {
			return eval.Errorf(eval.Invalid, "two columns are named %s; rename or remove one", column)
		}
	}
	for {
		if cells, line, err = table.Next(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = each(r)
		}
		if err != nil {
			return err
		}
	}
}

// jsonRows reads objects whose keys may differ from one to the next, so its first pass gathers them all.
func jsonRows(f File, named map[string]string, each func(row) error) error {
	cells, keys := map[string]string{}, map[string]bool{}
	record := 0
	load := func(v eval.JSON) error {
		clear(cells)
		if record++; v.Kind() != '{' {
			return eval.Errorf(eval.Invalid, "record %d is not an object", record)
		}
		for key, value := range gjson.ParseBytes(v).ForEach {
			cells[textfile.Key(key.Str)] = strings.TrimSpace(text(value))
		}
		return nil
	}
	if err := values(f.open(), func(v eval.JSON) error {
		err := load(v)
		for key := range cells {
			if len(keys) < 1000 {
				keys[key] = true
			}
		}
		return err
	}); err != nil {
		return err
	}
	l, err := layoutOf(slices.Sorted(maps.Keys(keys)), named)
	if err != nil && (keys["spanid"] || keys["resourcespans"]) {
		return eval.Errorf(eval.Invalid, "it holds traces, not results; score it on the Evaluate page, or with evalboard run --push")
	} else if err != nil {
		return eval.Errorf(eval.Invalid, "it is not a promptfoo, Inspect, ADK or evalboard file, and as a table of scores %v", err)
	}
	record = 0
	r := row{l, func(column string) string { return cells[column] }, func() string { return fmt.Sprint("record ", record) }}
	return values(f.open(), func(v eval.JSON) error {
		if err := load(v); err != nil {
			return err
		}
		delete(cells, "")
		return each(r)
	})
}
