package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/stemma-store/stemma/internal/fault"
)

// MaxQueryBytes is the most SQL in a user's query.
const MaxQueryBytes = 100 << 10

const (
	maxQueries     = 2        // running at once
	maxResultBytes = 64 << 20 // of all the rows returned
	maxValueBytes  = 72 << 20 // of one value, so that the largest stored row can be read
	valueBudget    = 1 << 30  // for all the values that a query can hold at once
	planBudget     = 64 << 20 // for all that SQLite allocates while it plans a query
)

// Result is what a user's query returned. A value is nil, an int64, a float64, a string or a []byte.
type Result struct {
	Columns   []string
	Rows      [][]any
	Truncated bool
}

// Query runs one statement that a user wrote, on a connection of its own that
// can only read this database, within limits on time, rows and memory.
func (db *DB) Query(ctx context.Context, query string, maxRows int, timeout time.Duration) (Result, error) {
	query, err := oneStatement(query)
	if err != nil {
		return Result{}, err
	}
	if err := cmp.Or(db.checkOpen(ctx), db.CheckFiles()); err != nil {
		return Result{}, err
	}
	waiting, stop := context.WithTimeout(ctx, timeout)
	defer stop()
	if err := db.takeQuerySlot(waiting); err != nil {
		return Result{}, cmp.Or(db.checkOpen(ctx), fault.Busyf("other queries were still running after %v (try again shortly)", timeout))
	}
	defer db.queries.Release(1)
	running, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var g guard
	result, err := g.run(running, db.cfg.Path, query, maxRows)
	switch c := code(err); {
	case err == nil:
		return result, nil
	case ctx.Err() != nil:
		err = ctx.Err()
	case running.Err() != nil:
		err = fault.Invalidf("the query ran for more than %v (narrow it, or allow it more time)", timeout)
	case errors.Is(err, errTooComplex):
	case g.refused, c == sqlite3.SQLITE_READONLY:
		err = errNotRead
	case c == sqlite3.SQLITE_TOOBIG:
		err = fault.TooLargef("a value is over the %d bytes that this query may hold in one (select fewer columns, or a substr)", g.valueLimit)
	case c == sqlite3.SQLITE_NOMEM:
		err = fault.TooLargef("the query needs more memory than there is (narrow it)")
	case c == sqlite3.SQLITE_ERROR && strings.Contains(err.Error(), "no such table"):
		err = fault.Invalidf("%s (SELECT name FROM sqlite_schema WHERE type = 'view' lists the views)", errorNoise.ReplaceAllString(err.Error(), ""))
	case c == sqlite3.SQLITE_ERROR, c == sqlite3.SQLITE_MISMATCH, c == 0:
		err = fault.Invalidf("%s", errorNoise.ReplaceAllString(err.Error(), ""))
	}
	return Result{}, db.classify(err)
}

var (
	errNotRead    = fault.Invalidf("SQL is read-only here: a query may not write, attach, vacuum or change a setting")
	errTooComplex = fault.TooLargef("the query takes over %d bytes to plan (simplify it, or write its subqueries as WITH ... AS MATERIALIZED)", planBudget)
	errorNoise    = regexp.MustCompile(`^SQL logic error: | \(\d+\)$`)

	// token matches a comment (group 1), a quoted string or name, a word, or any other character.
	token = regexp.MustCompile("(?s)(--[^\n]*|/\\*.*?(?:\\*/|$))|'[^']*'|\"[^\"]*\"|`[^`]*`|\\[[^]]*]|\\w+|\\S")
)

// oneStatement returns query without the comments and semicolons around it,
// or an error if it is not a single statement.
func oneStatement(query string) (string, error) {
	if len(query) > MaxQueryBytes {
		return "", fault.TooLargef("the query is %d bytes; the limit is %d", len(query), MaxQueryBytes)
	}
	if strings.ContainsRune(query, 0) {
		return "", fault.Invalidf("the query contains a NUL byte")
	}
	start, end, ended := 0, 0, false
	for _, m := range token.FindAllStringSubmatchIndex(query, -1) {
		switch {
		case m[2] >= 0:
		case query[m[0]] == ';':
			ended = end > 0
		case ended:
			return "", fault.Invalidf("the query has more than one statement (run them one at a time)")
		case end == 0:
			start, end = m[0], m[1]
		default:
			end = m[1]
		}
	}
	if end == 0 {
		return "", fault.Invalidf("the query is empty")
	}
	return query[start:end], nil
}

// guard runs one user query.
type guard struct {
	refused    bool
	valueLimit int
}

// schemaPragmas only describe; FTS5 needs data_version.
var schemaPragmas = []string{"table_info", "table_xinfo", "table_list", "index_info", "index_xinfo", "index_list", "foreign_key_list", "data_version"}

// authorize is what makes the connection read-only. mode=ro alone still lets a
// query attach this file, or any other, and write to that.
func (g *guard) authorize(action sqlite.AuthorizerActionCode, name, _, _, _ string) sqlite.AuthorizerReturnCode {
	switch {
	case action == sqlite.AuthSelect, action == sqlite.AuthRead, action == sqlite.AuthFunction, action == sqlite.AuthRecursive,
		action == sqlite.AuthPragma && slices.Contains(schemaPragmas, strings.ToLower(name)):
		return sqlite.AuthorizerOK
	}
	g.refused = true
	return sqlite.AuthorizerDeny
}

func (g *guard) run(ctx context.Context, path, query string, maxRows int) (Result, error) {
	pool, err := connect(path, readerSettings())
	if err != nil {
		return Result{}, err
	}
	defer pool.Close()
	conn, err := pool.Connx(ctx)
	if err != nil {
		return Result{}, err
	}
	defer conn.Close()
	_, err = sqlite.Limit(conn.Conn, sqlite3.SQLITE_LIMIT_ATTACHED, 0)
	if err := errors.Join(err, conn.Raw(func(c any) error {
		return c.(sqlite.AuthorizerRegisterer).RegisterAuthorizer(g.authorize)
	})); err != nil {
		return Result{}, err
	}

	switch verb := strings.ToUpper(token.FindString(query)); verb {
	case "VACUUM", "REINDEX", "ANALYZE", "DROP", "CREATE", "ALTER", "INSERT", "REPLACE", "UPDATE", "DELETE",
		"ATTACH", "DETACH", "BEGIN", "COMMIT", "END", "ROLLBACK", "SAVEPOINT", "RELEASE":
		// The authorizer hears of some of these late, and never of one that has nothing to do.
		return Result{}, errNotRead
	case "EXPLAIN", "PRAGMA": // these read only the schema, and cannot be wrapped
	default:
		if err := g.limitValues(ctx, conn, query); err != nil {
			return Result{}, err
		}
		// The driver can interrupt a query only until its first row, so do all the work before that.
		query = fmt.Sprintf("WITH \"stemma result\" AS MATERIALIZED (SELECT * FROM (%s) LIMIT %d) SELECT * FROM \"stemma result\"", query, maxRows+1)
	}
	return collect(ctx, conn, query, maxRows)
}

// limitValues bounds the query's memory. SQLite can limit only the size of one
// value, so the budget is shared among the instructions that can each hold one.
func (g *guard) limitValues(ctx context.Context, conn *sqlx.Conn, query string) error {
	var program []struct {
		Opcode string
		P2     int
		// The columns that sqlx needs somewhere to put.
		Addr, P1, P3, P4, P5, Comment any
	}
	explain, err := plan(ctx, conn, "EXPLAIN "+query)
	if err != nil {
		return err
	}
	defer explain.Close()
	if err := explain.SelectContext(ctx, &program); err != nil {
		return err
	}
	values := 1
	for _, instruction := range program {
		switch instruction.Opcode {
		case "Function", "PureFunc", "Concat", "AggStep", "Copy", "Cast":
			values++
		case "ResultRow":
			values += instruction.P2
		}
	}
	g.valueLimit = min(maxValueBytes, valueBudget/values)
	_, err = sqlite.Limit(conn.Conn, sqlite3.SQLITE_LIMIT_LENGTH, g.valueLimit)
	return err
}

// plan prepares a statement within planBudget.
func plan(ctx context.Context, conn *sqlx.Conn, query string) (stmt *sqlx.Stmt, err error) {
	exceeded, err := withMemoryLimit(ctx, conn, planBudget, func() error {
		stmt, err = conn.PreparexContext(ctx, query)
		return err
	})
	if exceeded && err != nil {
		return nil, errTooComplex
	}
	return stmt, err
}

func collect(ctx context.Context, conn *sqlx.Conn, query string, maxRows int) (Result, error) {
	stmt, err := plan(ctx, conn, query)
	if err != nil {
		return Result{}, err
	}
	defer stmt.Close()
	rows, err := stmt.QueryxContext(ctx)
	if err != nil {
		return Result{}, err
	}
	defer rows.Close()
	result := Result{Rows: [][]any{}}
	result.Columns, err = rows.Columns()
	if err != nil {
		return Result{}, err
	}
	for size := 0; rows.Next(); {
		if len(result.Rows) == maxRows || size > maxResultBytes {
			result.Truncated = true
			break
		}
		row, err := rows.SliceScan()
		if err != nil {
			return Result{}, err
		}
		for i, value := range row {
			size += 32 // what a Go value costs before its content
			switch v := value.(type) {
			case string:
				size += len(v)
			case []byte:
				size += len(v)
			case float64:
				if math.IsInf(v, 0) { // JSON has no number for it
					row[i] = fmt.Sprint(v)
				}
			case time.Time: // the driver parses goose's TIMESTAMP column
				row[i] = v.Format(time.DateTime)
			}
		}
		result.Rows = append(result.Rows, row)
	}
	return result, rows.Err()
}
