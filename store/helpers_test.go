package store

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/blank"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// clock is a time that moves only when a test moves it.
type clock struct {
	mu  sync.Mutex
	now time.Time
}

func newClock() *clock { return &clock{now: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)} }

func (c *clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

func (c *clock) advance(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now = c.now.Add(d)
}

func openAt(t testing.TB, home string, opts Options) *Store {
	t.Helper()
	s, err := Open(t.Context(), home, opts)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// newStore opens a store in a new home. It does not sync each commit, which no test of logic can tell.
func newStore(t testing.TB) *Store { return openAt(t, blank.Home(t), Options{SyncNormal: true}) }

func newStoreWithClock(t testing.TB) (*Store, *clock) {
	c := newClock()
	return openAt(t, blank.Home(t), Options{SyncNormal: true, Now: c.Now}), c
}

// must(f())(t) is the result of f, which must not fail.
func must[T any](result T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		require.NoError(t, err)
		return result
	}
}

// errOf drops a call's result.
func errOf[T any](_ T, err error) error { return err }

// say appends a user message, an agent message and so on, creating the session if need be.
func say(t testing.TB, s *Store, session string, texts ...string) []Entry {
	t.Helper()
	entries := make([]Entry, len(texts))
	for i, text := range texts {
		entries[i] = UserMessage(text)
		if i%2 == 1 {
			entries[i] = AgentMessage(text)
		}
	}
	return add(t, s, session, entries...)
}

// add appends entries, creating the session if need be.
func add(t testing.TB, s *Store, session string, entries ...Entry) []Entry {
	t.Helper()
	return must(s.Append(t.Context(), AppendParams{SessionID: session, Create: true, Entries: entries}))(t).Entries
}

func readHistory(t testing.TB, s *Store, p HistoryParams) []Entry {
	t.Helper()
	entries := []Entry{}
	for e, err := range s.History(t.Context(), p) {
		require.NoError(t, err)
		entries = append(entries, e)
	}
	return entries
}

func contents(entries []Entry) []string {
	texts := make([]string, len(entries))
	for i, e := range entries {
		texts[i] = e.Content
	}
	return texts
}

// historyTexts returns the contents of a session's history.
func historyTexts(t testing.TB, s *Store, session string) []string {
	t.Helper()
	return contents(readHistory(t, s, HistoryParams{SessionID: session}))
}

func queryRows(t testing.TB, s *Store, sql string) [][]any {
	t.Helper()
	return must(s.Query(t.Context(), QueryParams{SQL: sql, MaxRows: MaxQueryRows, Timeout: time.Minute}))(t).Rows
}

// countRows counts the rows of a table or view, which a WHERE clause may follow.
func countRows(t testing.TB, s *Store, from string) int {
	t.Helper()
	return must(read(t.Context(), s, func(tx *sqlite.Tx) (int, error) { return sqlite.Value[int](tx, `SELECT count(*) FROM `+from) }))(t)
}

// dumpTables returns every row of every table. It keeps to one connection,
// where Query would open one for each table.
func dumpTables(t testing.TB, s *Store) map[string][][]any {
	t.Helper()
	db := must(sqlx.Open("sqlite", s.home.Database()))(t)
	defer db.Close()
	var names []string
	require.NoError(t, db.SelectContext(t.Context(), &names, `SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0`))
	require.Contains(t, names, "sessions")
	tables := map[string][][]any{}
	for _, name := range names {
		rows := must(db.QueryxContext(t.Context(), fmt.Sprintf(`SELECT * FROM %q`, name)))(t)
		for rows.Next() {
			tables[name] = append(tables[name], must(rows.SliceScan())(t))
		}
		require.NoError(t, errors.Join(rows.Err(), rows.Close()))
	}
	return tables
}
