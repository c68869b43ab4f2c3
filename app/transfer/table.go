package transfer

import (
	"encoding/csv"
	"io"
	"strconv"

	"evalboard/app/textfile"
)

// Table writes CSV whose text cells cannot run as formulas.
type Table struct{ *csv.Writer }

// NewTable starts a table. The byte-order mark makes spreadsheets read it as UTF-8.
func NewTable(w io.Writer, header ...string) Table {
	header[0] = "\ufeff" + header[0]
	t := Table{csv.NewWriter(w)}
	t.Row(header...)
	return t
}

// Row writes one row. Close reports any error.
func (t Table) Row(cells ...string) {
	for i := range cells {
		cells[i] = textfile.Cell(cells[i])
	}
	_ = t.Write(cells)
}

// Close flushes the table.
func (t Table) Close() error {
	t.Flush()
	return t.Error()
}

func number(n *float64) string {
	if n == nil {
		return ""
	}
	return strconv.FormatFloat(*n, 'f', -1, 64)
}
