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
	columns []column
	targets []any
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
	if r.columns != nil && !r.afterRow() {
		return false
	}
	return r.Rows.Next()
}

// Scan stores the usual kinds of value as it first sees them. Only a row with another kind is gone over again.
func (r *storedRows) Scan(dest ...any) error {
	if r.columns == nil {
		r.columns, r.targets = make([]column, len(dest)), make([]any, len(dest))
	}
	for i := range dest {
		r.columns[i] = column{dest: dest[i]}
		r.targets[i] = &r.columns[i]
	}
	if err := r.Rows.Scan(r.targets...); err != nil {
		return err
	}
	again := false
	for i := range r.columns {
		c := &r.columns[i]
		r.tx.bytesRead += c.size
		if c.dest != nil {
			r.targets[i], again = c.dest, true
		}
	}
	if r.tx.bytesRead > r.tx.allowance {
		return errOverAllowance
	}
	if !again {
		return nil
	}
	return r.Rows.Scan(r.targets...)
}

// column is one value of the row in hand.
type column struct {
	dest any // nil once it is filled
	size int
}

func (c *column) Scan(src any) error {
	switch v := src.(type) {
	case string:
		c.size = len(v)
	case []byte:
		c.size = len(v)
	}
	if c.dest == nil {
		return nil
	}
	filled, err := fill(c.dest, src)
	if filled {
		c.dest = nil
	}
	return err
}

// fill sets *dest, unless that is best left to database/sql.
func fill(dest, src any) (filled bool, _ error) {
	if scanner, ok := dest.(sql.Scanner); ok {
		return true, scanner.Scan(src)
	}
	field := reflect.ValueOf(dest).Elem()
	if src == nil {
		field.SetZero() // sqlx has allocated any field that is a pointer
		return true, nil
	}
	switch dest := dest.(type) {
	case *time.Time:
		return true, fillTime(dest, src)
	case *json.RawMessage:
		return true, fillJSON(dest, src)
	case *int64:
		*dest, filled = src.(int64)
		return filled, nil
	case *float64:
		*dest, filled = src.(float64)
		return filled, nil
	}
	if text, ok := src.(string); ok && field.Kind() == reflect.String {
		field.SetString(text)
		return true, nil
	}
	if field.Kind() == reflect.Slice && field.Type().Elem().Kind() == reflect.Struct { // from a JSON array
		return true, json.Unmarshal(fmt.Appendf(nil, "%s", src), dest)
	}
	return false, nil
}

func fillTime(t *time.Time, src any) error {
	n, ok := src.(int64)
	if !ok {
		return fmt.Errorf("found a %T in place of a time", src)
	}
	*t = time.Unix(0, n).UTC()
	return nil
}

func fillJSON(j *json.RawMessage, src any) error {
	text, ok := src.(string)
	if !ok {
		return fmt.Errorf("found a %T in place of JSON text", src)
	}
	if text != "" {
		*j = json.RawMessage(text)
	}
	return nil
}
