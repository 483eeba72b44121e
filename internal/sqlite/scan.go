package sqlite

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/jmoiron/sqlx/reflectx"
)

// mapper is private, so that a host's own sqlx settings cannot change it.
var mapper = reflectx.NewMapperFunc("db", strings.ToLower)

// targets returns what to scan each column of rows into, to fill *dest.
func (s *statement) targets(rows *sql.Rows, dest any) ([]any, error) {
	row := reflect.ValueOf(dest).Elem()
	if _, isTime := dest.(*time.Time); isTime || row.Kind() != reflect.Struct {
		return []any{scanner(row)}, nil
	}
	if s.rowType != row.Type() {
		columns, err := rows.Columns()
		if err != nil {
			return nil, err
		}
		fields := make([][]int, len(columns))
		for i, column := range columns {
			field := mapper.TypeMap(row.Type()).GetByPath(strings.ReplaceAll(column, "_", ""))
			if field == nil {
				return nil, fmt.Errorf("%v has no field for column %q", row.Type(), column)
			}
			fields[i] = field.Index
		}
		s.rowType, s.fields = row.Type(), fields
	}
	targets := make([]any, len(s.fields))
	for i, index := range s.fields {
		targets[i] = scanner(row.FieldByIndex(index))
	}
	return targets, nil
}

// scanner returns a target for field that reads NULL as zero.
func scanner(field reflect.Value) any {
	switch p := field.Addr().Interface().(type) {
	case sql.Scanner:
		return p
	case *string:
		return (*text)(p)
	case *int64:
		return (*integer)(p)
	case *time.Time:
		return (*nanoseconds)(p)
	case *json.RawMessage:
		return (*rawJSON)(p)
	default:
		if field.Kind() == reflect.String || field.CanInt() || field.Kind() == reflect.Bool {
			return named(field)
		}
		return p
	}
}

// as returns a column's value, which must be a T or NULL.
func as[T any](src any) (T, error) {
	v, ok := src.(T)
	if !ok && src != nil {
		return v, fmt.Errorf("found a %T in place of a %T", src, v)
	}
	return v, nil
}

type (
	text        string
	integer     int64
	nanoseconds time.Time
	rawJSON     json.RawMessage
	named       reflect.Value // a bool, or any other type of string or integer
)

func (t *text) Scan(src any) (err error) {
	*(*string)(t), err = as[string](src)
	return err
}

func (i *integer) Scan(src any) (err error) {
	*(*int64)(i), err = as[int64](src)
	return err
}

func (t *nanoseconds) Scan(src any) error {
	n, err := as[int64](src)
	if *t = (nanoseconds{}); src != nil {
		*t = nanoseconds(time.Unix(0, n).UTC())
	}
	return err
}

func (j *rawJSON) Scan(src any) error {
	s, err := as[string](src)
	if *j = nil; s != "" {
		*j = rawJSON(s)
	}
	return err
}

func (n named) Scan(src any) error {
	field := reflect.Value(n)
	if field.Kind() == reflect.String {
		s, err := as[string](src)
		field.SetString(s)
		return err
	}
	i, err := as[int64](src)
	if field.Kind() == reflect.Bool {
		field.SetBool(i != 0)
	} else {
		field.SetInt(i)
	}
	return err
}
