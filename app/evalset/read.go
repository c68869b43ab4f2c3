package evalset

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"evalboard/app/eval"
	"evalboard/app/textfile"
)

// Extensions are the file name endings that ReadFile takes.
var Extensions = []string{".json", ".jsonl", ".ndjson", ".csv", ".tsv"}

// The names under which tables and JSON Lines give a case's fields.
var (
	idColumns       = []string{"id", "case_id", "eval_id", "case", "name"}
	inputColumns    = []string{"input", "query", "question", "prompt", "request", "user"}
	expectedColumns = []string{"expected", "reference", "expected_output", "answer", "target", "ideal", "output"}
	toolColumns     = []string{"expected_tool_use", "tool_calls", "expected_tools", "tools"}
)

// CheckFileName refuses a name that ReadFile would not know.
func CheckFileName(name string) error {
	if !slices.Contains(Extensions, strings.ToLower(path.Ext(name))) {
		return eval.Errorf(eval.Malformed, "%s: an eval set's name must end in %s", name, strings.Join(Extensions, ", "))
	}
	return nil
}

// ReadFile reads an eval set in any form. Forms without an id take it from the file's name.
func ReadFile(name string, data []byte) (*eval.EvalSet, error) {
	base := path.Base(name)
	ext := strings.ToLower(path.Ext(base))
	id := cmp.Or(strings.TrimSuffix(strings.TrimSuffix(base[:len(base)-len(ext)], ".test"), ".evalset"), "eval_set")
	var cases []eval.Case
	var err error
	data = textfile.Decode(data)
	switch {
	case ext == ".csv" || ext == ".tsv":
		cases, err = readTable(data)
	case eval.JSON(data).Kind() == '[':
		cases, err = readList(id, data)
	case ext == ".jsonl" || ext == ".ndjson":
		cases, err = readLines(data)
	default:
		return readADK(data)
	}
	if err != nil {
		return nil, err
	}
	if len(cases) == 0 {
		return nil, eval.Errorf(eval.Malformed, "it holds no cases")
	}
	return Build(id, cases)
}

// row is one turn in a flat form, keyed by folded column name.
type row map[string]eval.JSON

func (r row) get(names ...string) eval.JSON {
	for _, name := range names {
		if v := r[textfile.Key(name)]; !eval.IsNull(v) {
			return v
		}
	}
	return nil
}

func rowOf(object eval.JSON) (row, error) {
	var fields map[string]eval.JSON
	err := eval.Unmarshal(object, &fields)
	r := row{}
	for name, value := range fields {
		r[textfile.Key(name)] = value
	}
	return r, err
}

func (r row) turn() (eval.ExpectedTurn, error) {
	expected, tools := r.get(expectedColumns...), r.get(toolColumns...)
	turn := eval.ExpectedTurn{Turn: eval.Turn{User: eval.Text(r.get(inputColumns...)), Reply: eval.Text(expected)},
		HasReply: expected != nil, HasCalls: tools != nil}
	if turn.User == "" {
		return turn, eval.Errorf(eval.Invalid, "has no input (or query)")
	}
	if tools == nil {
		return turn, nil
	}
	var calls []struct {
		Name, ToolName             string
		Args, Arguments, ToolInput eval.JSON
	}
	if eval.Unmarshal(eval.Value(string(tools)), &calls) != nil {
		return turn, eval.Errorf(eval.Invalid, `its tool calls must be a JSON list like [{"name": "search", "args": {}}]`)
	}
	for _, c := range calls {
		turn.Calls = append(turn.Calls, eval.ToolCall{Name: cmp.Or(c.Name, c.ToolName),
			Args: eval.Arguments(cmp.Or(string(c.Args), string(c.Arguments), string(c.ToolInput)))})
	}
	return turn, nil
}

// addRow adds a one-turn case, or another turn when the row repeats the id of the row above.
func addRow(cases []eval.Case, r row) ([]eval.Case, error) {
	turn, err := r.turn()
	id := cmp.Or(eval.Text(r.get(idColumns...)), fmt.Sprintf("case_%d", len(cases)+1))
	if len(cases) == 0 || cases[len(cases)-1].ID != id {
		mustPass, _ := textfile.Bool(eval.Text(r.get("must_pass")))
		cases = append(cases, eval.Case{ID: id, MustPass: mustPass})
	}
	if len(cases) > eval.MaxCases {
		return cases, errTooManyCases
	}
	last := &cases[len(cases)-1]
	last.Turns = append(last.Turns, turn)
	return cases, err
}

// readList reads a list of flat rows, or ADK's old lists: one case's turns, each with a query,
// or named cases with their turns in data.
func readList(id string, data []byte) ([]eval.Case, error) {
	var entries []eval.JSON
	if err := eval.Unmarshal(data, &entries); err != nil {
		return nil, err
	}
	var cases []eval.Case
	for i, entry := range entries {
		var named struct {
			Name string
			Data []eval.JSON
		}
		err := eval.Unmarshal(entry, &named)
		flat := named.Data == nil
		if flat {
			named.Name, named.Data = id, []eval.JSON{entry}
		}
		for _, turn := range named.Data {
			r, rowErr := rowOf(turn)
			if r.get("id", "case_id") == nil && (!flat || r.get("query") != nil) {
				r["id"] = eval.Marshal(named.Name)
			}
			var turnErr error
			cases, turnErr = addRow(cases, r)
			err = cmp.Or(err, rowErr, turnErr)
		}
		if err != nil {
			return nil, eval.Errorf(eval.Invalid, "entry %d: %v", i+1, err)
		}
	}
	return cases, nil
}

func readLines(data []byte) ([]eval.Case, error) {
	var cases []eval.Case
	lines := jsontext.NewDecoder(bytes.NewReader(data), eval.Lenient)
	for n := 1; ; n++ {
		line, err := lines.ReadValue()
		if errors.Is(err, io.EOF) {
			return cases, nil
		}
		if err != nil {
			return nil, eval.ExplainJSON(data, err)
		}
		r, err := rowOf(line)
		if err == nil && r.get("conversation") != nil {
			var c eval.Case
			c, err = readCase(line)
			cases = append(cases, c)
		} else if err == nil {
			cases, err = addRow(cases, r)
		}
		if err != nil {
			return nil, eval.Errorf(eval.Invalid, "record %d: %v", n, err)
		}
	}
}

func readTable(data []byte) ([]eval.Case, error) {
	table, err := textfile.OpenTable(bytes.NewReader(data), func(header []string) bool {
		return textfile.Column(header, inputColumns...) >= 0
	}, "an input column ("+strings.Join(inputColumns, ", ")+")")
	if err != nil {
		return nil, err
	}
	var cases []eval.Case
	for {
		cells, line, err := table.Next()
		if errors.Is(err, io.EOF) {
			return cases, nil
		}
		if err != nil {
			return nil, err
		}
		r := row{}
		for i, cell := range cells {
			if cell != "" {
				r[table.Header[i]] = eval.Marshal(cell)
			}
		}
		if cases, err = addRow(cases, r); err != nil {
			return nil, eval.Errorf(eval.Invalid, "line %d %v", line, err)
		}
	}
}
