package importer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"evalboard/app/eval"
	"evalboard/app/textfile"
)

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
		}
		if err == nil {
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
		record++
		if v.Kind() != '{' {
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
	}
	if err != nil {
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

func (r row) number(field string) (*float64, error) {
	if textfile.IsBlank(r.get(field)) {
		return nil, nil
	}
	n, err := textfile.Number(r.get(field))
	if err != nil {
		return nil, r.errorf(field, err)
	}
	return &n, nil
}

func (r row) count(field string, fallback int) (int, error) {
	n, err := r.number(field)
	if n != nil && (*n < 0 || *n > eval.MaxResultsPerRun || *n != math.Trunc(*n)) {
		err = r.errorf(field, fmt.Errorf("%q is not a count", r.get(field)))
	}
	return int(eval.Or(n, float64(fallback))), err
}
