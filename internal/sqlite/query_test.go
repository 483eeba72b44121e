package sqlite

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/fault"
)

func TestQueryReads(t *testing.T) {
	db := openDB(t, config(tempPath(t), 1))
	require.NoError(t, insert(t.Context(), db, "a;b"))
	for query, want := range map[string][]any{
		`SELECT text FROM notes`:                                {"a;b"},
		"-- why\nselect text from notes where text = 'a;b'; ;":  {"a;b"},
		`SELECT 1, 1.5, NULL, x'00' /* unfinished`:              {int64(1), 1.5, nil, []byte{0}},
		`WITH t (n) AS (VALUES (2), (3)) SELECT sum(n) FROM t;`: {int64(5)},
		`SELECT name FROM pragma_table_info('notes')`:           {"text"},
		`SELECT value FROM json_each('[7]')`:                    {int64(7)},
		`PRAGMA table_info(notes)`:                              {int64(0), "text", "TEXT", int64(0), nil, int64(0)},
	} {
		result, err := db.Query(t.Context(), query, 10, time.Minute)
		if assert.NoError(t, err, query) {
			assert.Equal(t, [][]any{want}, result.Rows, query)
		}
	}
	plan, err := db.Query(t.Context(), `EXPLAIN QUERY PLAN SELECT * FROM notes WHERE text = 'x'`, 10, time.Minute)
	require.NoError(t, err)
	assert.Contains(t, plan.Rows[0][3], "SEARCH notes")
}

func TestQueryCannotWrite(t *testing.T) {
	path := tempPath(t)
	db, other := openDB(t, config(path, 1)), filepath.Join(t.TempDir(), "other.db")
	require.NoError(t, insert(t.Context(), db, "kept"))
	for _, query := range []string{
		`DELETE FROM notes`,
		`WITH t AS (SELECT 1) INSERT INTO notes VALUES ('x') RETURNING text`,
		`UPDATE notes SET text = 'x'`,
		`DROP TABLE notes`,
		`DROP TABLE IF EXISTS nope`,
		`DELETE FROM nope`,
		`CREATE TEMP TABLE t (n)`,
		`ATTACH '` + other + `' AS other`,
		`VACUUM INTO '` + other + `'`,
		`PRAGMA query_only = 0`,
		`PRAGMA journal_mode = DELETE`,
		`EXPLAIN PRAGMA foreign_keys = 0`,
		`SELECT * FROM pragma_wal_checkpoint`,
		`BEGIN IMMEDIATE`,
		`SELECT 1; DELETE FROM notes`,
		`SELECT 1) SELECT (1`,
		`SELECT load_extension('x')`,
		`SELECT ?`,
		` -- nothing`,
	} {
		_, err := db.Query(t.Context(), query, 10, time.Minute)
		assert.ErrorIs(t, err, fault.ErrInvalid, query)
	}
	assert.Equal(t, []string{"kept"}, notes(t, db))
	assert.NoFileExists(t, other)
}

func TestQueryIsBounded(t *testing.T) {
	db := openDB(t, config(tempPath(t), 1))
	const endless = `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) `

	result, err := db.Query(t.Context(), endless+`SELECT i FROM n`, 3, time.Minute)
	require.NoError(t, err)
	assert.Equal(t, Result{Columns: []string{"i"}, Rows: [][]any{{int64(1)}, {int64(2)}, {int64(3)}}, Truncated: true}, result)

	// This one has a first row, after which the driver alone could not stop it.
	_, err = db.Query(t.Context(), endless+`SELECT i FROM n WHERE i = 1`, 3, 20*time.Millisecond)
	assert.ErrorContains(t, err, "ran for more than 20ms")

	_, err = db.Query(t.Context(), `SELECT zeroblob(900000000)`, 3, time.Minute)
	assert.ErrorIs(t, err, fault.ErrTooLarge)
	_, err = db.Query(t.Context(), `SELECT 1`+strings.Repeat(`, randomblob(60000000)`, 100), 3, time.Minute)
	assert.ErrorIs(t, err, fault.ErrTooLarge, "values that each fit must not add up without bound")
}

func TestPlanningIsBounded(t *testing.T) {
	db := openDB(t, config(tempPath(t), 1))
	// Each level doubles the expression that SQLite builds. At twenty, a broken bound fails the test and not the machine.
	doubled := strings.Repeat(`SELECT x + x AS x FROM (`, 20) + `SELECT rowid AS x FROM notes` + strings.Repeat(`)`, 20)
	for _, query := range []string{doubled, `EXPLAIN QUERY PLAN ` + doubled} {
		refused := make(chan error, 1)
		go func() {
			_, err := db.Query(t.Context(), query, 10, 5*time.Minute)
			refused <- err
		}()
		for i := 0; len(refused) == 0 && i < 100; i++ {
			require.NoError(t, insert(t.Context(), db, fmt.Sprint(len(query), i)), "other connections have no limit")
		}
		err := <-refused
		assert.ErrorIs(t, err, fault.ErrTooLarge)
		assert.ErrorContains(t, err, "to plan")
	}

	longest := `SELECT 2 IN (0` + strings.Repeat(`,1`, MaxQueryBytes/2-20) + `)`
	_, err := db.Query(t.Context(), longest, 10, 5*time.Minute)
	assert.NoError(t, err, "a statement that is merely long fits")
}
