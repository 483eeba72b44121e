package sqlite

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/jmoiron/sqlx/reflectx"
)

// scan passes each row to next, for as long as that returns true.
func scan[T any](r *storedRows, next func(T) bool) error {
	row := reflect.TypeFor[T]()
	if row.Kind() != reflect.Struct || row == reflect.TypeFor[time.Time]() {
		return scanValues(r, next)
	}
	if err := r.nameColumns(row); err != nil {
		return err
	}
	// sqlx appends each row to a slice. Taking it out again keeps one row in memory, not all.
	var scanned []T
	r.afterRow = func() bool {
		last := scanned[0]
		scanned = scanned[:0]
		return next(last)
	}
	return sqlx.StructScan(r, &scanned)
}

func scanValues[T any](r *storedRows, next func(T) bool) error {
	for r.Rows.Next() {
		var value T
		if err := r.Scan(&value); err != nil {
			return err
		}
		if !next(value) {
			return nil
		}
	}
	return nil
}

// storedRows is a query's rows, with the conversions that [Tx] describes.
type storedRows struct {
	*sql.Rows
	tx        *Tx
	statement *statement
	afterRow  func() (more bool)

	// For each column of the row in hand. Both are nil before the first.
	probes, targets []any
}

// lowerCase finds the field SessionID by the name sessionid.
var lowerCase = reflectx.NewMapperFunc("db", strings.ToLower)

// nameColumns works out, once for each statement, sqlx's name for the field that
// each column fills. It depends on sqlx.NameMapper, which the host may have set.
func (r *storedRows) nameColumns(row reflect.Type) error {
	if r.statement.rowType == row {
		return nil
	}
	columns, err := r.Rows.Columns()
	if err != nil {
		return err
	}
	names := make([]string, len(columns))
	bySqlx := reflectx.NewMapperFunc("db", sqlx.NameMapper).TypeMap(row)
	for i, name := range columns {
		field := lowerCase.TypeMap(row).GetByPath(strings.ReplaceAll(name, "_", ""))
		if field == nil {
			return fmt.Errorf("%v has no field for column %q", row, name)
		}
		names[i] = bySqlx.GetByTraversal(field.Index).Path
	}
	r.statement.rowType, r.statement.fieldNames = row, names
	return nil
}

func (r *storedRows) Columns() ([]string, error) { return r.statement.fieldNames, nil }

func (r *storedRows) Next() bool {
	if r.probes != nil && !r.afterRow() {
		return false
	}
	return r.Rows.Next()
}

// Scan goes over the row twice: to see what each column holds, and then to store it.
func (r *storedRows) Scan(dest ...any) error {
	if r.probes == nil {
		probes := make([]probe, len(dest))
		r.probes, r.targets = make([]any, len(dest)), make([]any, len(dest))
		for i := range probes {
			r.probes[i] = &probes[i]
		}
	}
	if err := r.Rows.Scan(r.probes...); err != nil {
		return err
	}
	for i := range dest {
		column := r.probes[i].(*probe)
		r.tx.bytesRead += column.size
		r.targets[i] = column.target(dest[i])
	}
	if r.tx.bytesRead > r.tx.allowance {
		return errOverAllowance
	}
	return r.Rows.Scan(r.targets...)
}

// probe notes what a column holds, and keeps none of it.
type probe struct {
	null bool
	size int
}

func (p *probe) Scan(src any) error {
	*p = probe{null: src == nil}
	switch v := src.(type) {
	case string:
		p.size = len(v)
	case []byte:
		p.size = len(v)
	}
	return nil
}

// target returns what to scan the column into, to fill *dest.
func (p *probe) target(dest any) any {
	if _, ok := dest.(sql.Scanner); ok {
		return dest
	}
	if p.null {
		reflect.ValueOf(dest).Elem().SetZero() // sqlx has allocated any field that is a pointer
		return p
	}
	switch dest := dest.(type) {
	case *time.Time:
		return (*nanoseconds)(dest)
	case *json.RawMessage:
		return (*rawJSON)(dest)
	}
	if t := reflect.TypeOf(dest).Elem(); t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct {
		return jsonList{dest}
	}
	return dest
}

type nanoseconds time.Time

func (t *nanoseconds) Scan(src any) error {
	n, ok := src.(int64)
	if !ok {
		return fmt.Errorf("found a %T in place of a time", src)
	}
	*t = nanoseconds(time.Unix(0, n).UTC())
	return nil
}

type rawJSON json.RawMessage

func (j *rawJSON) Scan(src any) error {
	text, ok := src.(string)
	if !ok {
		return fmt.Errorf("found a %T in place of JSON text", src)
	}
	if text != "" {
		*j = rawJSON(text)
	}
	return nil
}

// jsonList fills a slice of structs from a JSON array.
type jsonList struct{ dest any }

func (l jsonList) Scan(src any) error { return json.Unmarshal(fmt.Appendf(nil, "%s", src), l.dest) }
