package db

import (
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// statement is SQL with $n arguments.
type statement struct {
	sql  string
	args []any
}

// query is a statement whose rows are scanned into targets, with a call of each after every one.
type query struct {
	statement
	targets []any
	each    func() error
}

func (q query) read(rows pgx.Rows) error {
	_, err := pgx.ForEachRow(rows, q.targets, q.each)
	return err
}

// bind adds an argument, and returns its placeholder.
func (s *statement) bind(value any) string {
	s.args = append(s.args, value)
	return "$" + strconv.Itoa(len(s.args))
}

// bulk gathers rows by column, for a statement that reads them with unnest.
type bulk struct{ columns []pgtype.FlatArray[any] }

func (b *bulk) add(values ...any) {
	if b.columns == nil {
		b.columns = make([]pgtype.FlatArray[any], len(values))
	}
	for i, v := range values {
		b.columns[i] = append(b.columns[i], v)
	}
}

func (b *bulk) len() int {
	if b.columns == nil {
		return 0
	}
	return len(b.columns[0])
}

// in binds the rows to sql, after any leading arguments. Without rows there is no statement.
func (b *bulk) in(sql string, args ...any) statement {
	if b.columns == nil {
		return statement{}
	}
	for _, column := range b.columns {
		args = append(args, column)
	}
	return statement{sql, args}
}

// insertSQL builds a bulk insert from "name type" pairs. In FROM, unnest would first copy each array into a store of its own.
func insertSQL(table, columns string) string {
	var names, arrays []string
	for i, column := range strings.Split(columns, ",") {
		name, kind, _ := strings.Cut(strings.TrimSpace(column), " ")
		names = append(names, name)
		arrays = append(arrays, "unnest($"+strconv.Itoa(i+1)+"::"+kind+"[])")
	}
	return "INSERT INTO " + table + " (" + strings.Join(names, ", ") + ") SELECT " + strings.Join(arrays, ", ")
}

// orNull is a value as JSON, or NULL when it is empty.
func orNull(v any) any {
	if s := text(v); s != "{}" && s != "null" {
		return s
	}
	return nil
}
