package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"iter"
	"reflect"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/stemma-store/stemma/internal/failpoint"
	"github.com/stemma-store/stemma/internal/readgate"
)

// Tx runs statements inside a read or a write, and is valid only during it.
//
// Statements are prepared once for each connection, so a query's text must not
// vary with its input. A time.Time is stored as Unix nanoseconds and a
// json.RawMessage as text; the zero of either is NULL. NULL is read as zero. The
// column session_id fills the field SessionID, and "usage.cost" fills Usage.Cost.
//
// In a write, the first statement that fails takes the whole write with it,
// whatever the caller does with the error. No later statement of that write runs.
type Tx struct {
	// Now is when the read or write began, so that all it stores bears one time.
	Now time.Time
	// Caller is the context that the read or write was asked for with. It is there for its values.
	Caller context.Context

	ctx        context.Context
	conn       *sqlx.Conn
	statements map[string]*statement
	err        error // the first in this read or write

	writes  bool
	running bool    // a write's callback is running
	undo    undo    // how the write would be undone alone
	changed bool    // the write has run a statement that is no SELECT
	share   float64 // of a full slice of a Job

	epoch    int64 // a Memo from another epoch is out of date
	keptMemo bool  // the write has kept the Memo true

	bytesRead int
	allowance int // the most that bytesRead may reach
}

type statement struct {
	*sqlx.Stmt
	onlyReads  bool
	rowType    reflect.Type // that fieldNames was worked out for
	fieldNames []string     // for each column
}

func newTx(ctx context.Context, pool *sqlx.DB) (*Tx, error) {
	conn, err := pool.Connx(ctx)
	if err != nil {
		return nil, err
	}
	return &Tx{Caller: context.Background(), ctx: context.Background(), conn: conn, share: 1, allowance: readgate.Unlimited, statements: map[string]*statement{}}, nil
}

func (tx *Tx) close() (err error) {
	for _, s := range tx.statements {
		err = errors.Join(err, s.Close())
	}
	return errors.Join(err, tx.conn.Close())
}

// BytesRead is the size of all the texts and blobs that the read or write has loaded so far.
func (tx *Tx) BytesRead() int { return tx.bytesRead }

// note keeps err if it is the first, and returns it.
func (tx *Tx) note(err error) error {
	tx.err = cmp.Or(tx.err, err)
	return err
}

// prepare returns the statement for query, and turns args into what is stored.
func (tx *Tx) prepare(query string, args []any) (*statement, error) {
	// After some errors SQLite has rolled back, and would commit each further statement by itself.
	if tx.running && tx.err != nil {
		return nil, tx.err
	}
	if tx.writes {
		if err := failpoint.Hit(query); err != nil {
			return nil, err
		}
	}
	for i, arg := range args {
		switch v := arg.(type) {
		case time.Time:
			if v.IsZero() {
				args[i] = nil
			} else {
				args[i] = v.UnixNano()
			}
		case json.RawMessage:
			args[i] = Null(string(v))
		}
	}
	failpoint.Saw(query, args)
	s, err := tx.statement(query)
	if err != nil || !tx.running || s.onlyReads || tx.changed {
		return s, err
	}
	tx.changed = true
	return s, tx.beforeFirstChange()
}

func (tx *Tx) statement(query string) (*statement, error) {
	if s, ok := tx.statements[query]; ok {
		return s, nil
	}
	// With anything after the statement, even a space, the driver prepares it again for each use.
	text := strings.TrimSpace(query)
	stmt, err := tx.conn.PreparexContext(tx.ctx, text)
	if err != nil {
		return nil, err
	}
	tx.statements[query] = &statement{Stmt: stmt, onlyReads: strings.HasPrefix(text, "SELECT")}
	return tx.statements[query], nil
}

// Null returns v as an argument that is NULL if v is zero.
func Null[T comparable](v T) any {
	var zero T
	if v == zero {
		return nil
	}
	return v
}

func (tx *Tx) exec(query string, args []any) (sql.Result, error) {
	s, err := tx.prepare(query, args)
	if err != nil {
		return nil, tx.note(err)
	}
	result, err := s.ExecContext(tx.ctx, args...)
	return result, tx.note(err)
}

// Exec runs a statement.
func (tx *Tx) Exec(query string, args ...any) error {
	_, err := tx.exec(query, args)
	return err
}

// Insert runs a statement and returns the key of the row that it inserted.
func (tx *Tx) Insert(query string, args ...any) (int64, error) {
	result, err := tx.exec(query, args)
	if err != nil {
		return 0, err
	}
	return result.LastInsertId()
}

// Change runs a statement and returns how many rows it changed.
func (tx *Tx) Change(query string, args ...any) (int64, error) {
	result, err := tx.exec(query, args)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// Rows yields a query's rows as structs, or as values if it has one column.
// The same query must not be run again inside the loop.
func Rows[T any](tx *Tx, query string, args ...any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		more := true
		err := each(tx, query, args, func(row T) bool {
			more = yield(row, nil)
			return more
		})
		if err != nil && more {
			var zero T
			yield(zero, err)
		}
	}
}

// Get returns a query's first row, and whether there was one.
func Get[T any](tx *Tx, query string, args ...any) (row T, found bool, err error) {
	err = each(tx, query, args, func(first T) bool {
		row, found = first, true
		return false
	})
	return row, found && err == nil, err
}

// Value is Get for a query whose row is certain, or whose zero row will do.
func Value[T any](tx *Tx, query string, args ...any) (T, error) {
	row, _, err := Get[T](tx, query, args...)
	return row, err
}

// Select returns all of a query's rows. The slice is never nil.
func Select[T any](tx *Tx, query string, args ...any) ([]T, error) {
	rows := []T{}
	err := each(tx, query, args, func(row T) bool {
		rows = append(rows, row)
		return true
	})
	return rows, err
}

// each passes row after row to next, for as long as that returns true.
func each[T any](tx *Tx, query string, args []any, next func(T) bool) error {
	s, err := tx.prepare(query, args)
	if err != nil {
		return tx.note(err)
	}
	rows, err := s.QueryContext(tx.ctx, args...)
	if err != nil {
		return tx.note(err)
	}
	defer rows.Close() // if next panics
	err = scan(&storedRows{Rows: rows, tx: tx, statement: s}, next)
	// A statement with RETURNING that is left early finishes, and may fail, only as it is closed.
	return tx.note(cmp.Or(err, rows.Close(), rows.Err()))
}
