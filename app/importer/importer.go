// Package importer reads other tools' result files, tables of scores and our own exports as runs.
package importer

import (
	"errors"
	"io"
	"path"
	"strings"

	"evalboard/app/eval"
	"evalboard/app/textfile"
)

// Options say what a file leaves open.
type Options struct {
	Agent     string             `form:"agent" doc:"The agent, where the file names none"`
	Dataset   string             `form:"dataset" doc:"The dataset, where the file names none"`
	Columns   []string           `form:"columns" doc:"field=column pairs for tables, such as case=task_id,score=reward"`
	DateOrder textfile.DateOrder `form:"dateOrder" doc:"dmy or mdy, for dates such as 01/02/2026"`
}

// File is a file that can be read more than once.
type File struct {
	Name string
	Data *io.SectionReader
}

// Emit receives each run as soon as it is whole. A run without a start time has none in its file.
type Emit func(*eval.Run) error

func (f File) open() io.Reader { return io.NewSectionReader(f.Data, 0, f.Data.Size()) }

// stem is the file's name without folder or extension.
func (f File) stem() string { return strings.TrimSuffix(path.Base(f.Name), path.Ext(f.Name)) }

// Read reads a file of any supported kind.
func Read(f File, o Options, emit Emit) error {
	if o.DateOrder != "" && o.DateOrder != textfile.DayFirst && o.DateOrder != textfile.MonthFirst {
		return eval.FieldErrorf("dateOrder", "must be dmy or mdy")
	}
	switch strings.ToLower(path.Ext(f.Name)) {
	case ".eval":
		return readInspectArchive(f, o, emit)
	case ".csv", ".tsv", ".txt":
		return readScores(f, o, csvRows, emit)
	case ".json", ".jsonl", ".ndjson":
		return readJSON(f, o, emit)
	}
	return eval.Errorf(eval.Malformed, "the name must end in .json, .jsonl, .csv, .tsv or .eval")
}

// readJSON tells the JSON formats apart by the first keys of the first value.
func readJSON(f File, o Options, emit Emit) error {
	dec := newDecoder(f.open())
	first := dec.PeekKind()
	if first == '"' { // older ADK files are a JSON string that holds the JSON
		v, err := dec.ReadValue()
		if err != nil {
			return explain(err)
		}
		return readADK(eval.Value(string(v)), o, emit)
	}
	read := func() error { return readScores(f, o, jsonRows, emit) }
	if first == '[' { // a list stands for JSON Lines
		if _, err := dec.ReadToken(); err != nil || dec.PeekKind() != '{' {
			return read()
		}
	}
	found := errors.New("found")
	err := members(dec, func(key string) error {
		switch kind := dec.PeekKind(); {
		case key == "evalboard":
			read = func() error { return readExport(f, emit) }
		case first == '{' && key == "eval" && kind == '{':
			read = func() error { return readInspectJSON(f, o, emit) }
		case first == '{' && key == "evalId":
			read = func() error { return readPromptfoo(f, o, emit) }
		case first == '{' && key == "results" && kind == '{': // Inspect has one too, which may come before its eval
			read = func() error { return readPromptfoo(f, o, emit) }
			return dec.SkipValue()
		case key == "promptIdx", key == "testCase", key == "gradingResult":
			read = func() error { return readPromptfooLines(f, o, emit) }
		case textfile.Key(key) == "evalcaseresults":
			read = func() error {
				return values(f.open(), func(v eval.JSON) error { return readADK(v, o, emit) })
			}
		default:
			return dec.SkipValue()
		}
		return found
	})
	if err != nil && !errors.Is(err, found) {
		return explain(err)
	}
	return read()
}
