package textfile

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"evalboard/app/eval"
)

// headerSearchBytes is how far into a file its header row may be.
const headerSearchBytes = 64 << 10

// Table is a CSV file being read row by row.
type Table struct {
	// Header has the column names as Key folds them.
	Header []string
	// Comma is the separator that the header uses.
	Comma  rune
	reader *csv.Reader
	above  int
}

// OpenTable finds the header, which is the first row that isHeader accepts under any
// common separator; titles above it are passed over. wanted describes it for the error.
func OpenTable(r io.Reader, isHeader func(columns []string) bool, wanted string) (*Table, error) {
	text := bufio.NewReaderSize(NewReader(r), headerSearchBytes)
	start, _ := text.Peek(headerSearchBytes) // a read error comes again with the rows
	first, _, _ := bytes.Cut(bytes.TrimSpace(start), []byte("\n"))
	if len(first) == 0 {
		return nil, eval.Errorf(eval.Malformed, "it is empty")
	}
	if bytes.ContainsRune(bytes.TrimSpace(first), '\r') {
		return nil, eval.Errorf(eval.Malformed, "its lines end in a bare carriage return; save it as CSV UTF-8")
	}
	skipped, above := 0, 0
	for line := range bytes.Lines(start) {
		skipped, above = skipped+len(line), above+1
		var best *Table
		for _, comma := range ",;\t|" {
			columns, err := newCSV(bytes.NewReader(line), comma).Read()
			for i := range columns {
				columns[i] = Key(columns[i])
			}
			if err == nil && isHeader(columns) && (best == nil || len(columns) > len(best.Header)) {
				best = &Table{Header: columns, Comma: comma, above: above}
			}
		}
		if best != nil {
			_, err := text.Discard(skipped)
			best.reader = newCSV(text, best.Comma)
			return best, err
		}
	}
	return nil, eval.Errorf(eval.Malformed, "no header row with %s was found; the file starts %q",
		wanted, eval.Preview(eval.Clean(string(first)), 120))
}

func newCSV(r io.Reader, comma rune) *csv.Reader {
	c := csv.NewReader(r)
	c.Comma, c.FieldsPerRecord, c.TrimLeadingSpace = comma, -1, comma != '\t'
	return c
}

// Next returns the next row that has content, as wide as the header, and its line. It ends with io.EOF.
func (t *Table) Next() (row []string, line int, err error) {
	for {
		if row, err = t.reader.Read(); err != nil {
			if e, ok := errors.AsType[*csv.ParseError](err); ok {
				err = eval.Errorf(eval.Malformed, "line %d: %v", e.StartLine+t.above, e.Err)
			}
			return nil, 0, err
		}
		line, _ = t.reader.FieldPos(0)
		line += t.above
		width := 0
		for i, cell := range row {
			if !utf8.ValidString(cell) {
				return nil, 0, eval.Errorf(eval.Malformed, "line %d is not UTF-8 text; save the file as CSV UTF-8", line)
			}
			row[i] = strings.TrimSpace(eval.Clean(cell))
			if row[i] != "" {
				width = i + 1
			}
		}
		if width > len(t.Header) {
			return nil, 0, eval.Errorf(eval.Malformed,
				"line %d has %d values but the header has %d; put quotes around values that hold %q", line, width, len(t.Header), t.Comma)
		}
		if width > 0 && !slices.EqualFunc(row[:width], t.Header[:width], func(cell, name string) bool { return Key(cell) == name }) {
			return append(row[:width], make([]string, len(t.Header)-width)...), line, nil
		}
	}
}

// Column returns the position of the first of the names that the header has, or -1.
func Column(header []string, names ...string) int {
	for _, name := range names {
		if i := slices.Index(header, Key(name)); i >= 0 {
			return i
		}
	}
	return -1
}
