package store

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/internal/sqlite"
	"github.com/stemma-store/stemma/store/agent"
)

// furnish gives a store a little of everything, and indexes it.
func furnish(t testing.TB, s *Store) {
	t.Helper()
	ctx := t.Context()
	entries := say(t, s, "gone", "one", "two", "three")
	must(s.Fork(ctx, ForkParams{SourceID: "gone", ID: "a", At: entries[1].ID}))(t)
	require.NoError(t, s.DeleteSession(ctx, DeleteSessionParams{SessionID: "gone"}))
	turn := must(s.BeginTurn(ctx, BeginTurnParams{Target: Target{SessionID: "a"}, Prompt: "four"}))(t)
	must(s.EndTurn(ctx, EndTurnParams{Token: turn.Token}))(t)
	add(t, s, "a", Compaction("five", ""), Entry{Type: EntryAgentMessage, Content: "six", Usage: Usage{InputTokens: 6}})
	must(s.Fork(ctx, ForkParams{SourceID: "a", ID: "b"}))(t)
	must(s.Rewind(ctx, RewindParams{SessionID: "b", EntryID: entries[0].ID}))(t)
	say(t, s, "c", "apart")
	must(s.SetBinding(ctx, SetBindingParams{Target: Target{SessionID: "a"}, Agent: "claude", NativeID: "n1"}))(t)
	must(s.AddCronTask(ctx, AddCronTaskParams{SessionID: "a", Expr: "0 9 * * *", Prompt: "report"}))(t)
	must(s.PutFile(ctx, PutFileParams{SessionID: "a", Path: "plan.md", Content: strings.NewReader("the plan")}))(t)
	require.NoError(t, s.UpdateSearchIndex(ctx))
}

// tamper runs SQL as somebody with the sqlite3 shell might, past the foreign keys.
func tamper(t testing.TB, s *Store, statements string) {
	t.Helper()
	db := must(sql.Open("sqlite", s.home.Database()))(t)
	must(db.ExecContext(t.Context(), statements))(t)
	require.NoError(t, db.Close())
}

// problems lists findings, but for those about the machine that runs the tests.
func problems(findings []Finding) string {
	var lines strings.Builder
	for _, f := range findings {
		if f.Check != "filesystem" {
			fmt.Fprintf(&lines, "%s %s: %s\n", f.Severity, f.Check, f.Problem)
		}
	}
	return lines.String()
}

func requireHealthy(t testing.TB, s *Store) {
	t.Helper()
	require.Empty(t, problems(must(s.Doctor(t.Context(), DoctorParams{}))(t).Findings))
}

func TestDoctorFindsEachKindOfDamage(t *testing.T) {
	template := newStore(t)
	furnish(t, template)
	requireHealthy(t, template)
	require.NoError(t, template.Close())
	image := must(os.ReadFile(template.home.Database()))(t)

	for _, c := range []struct{ sql, want string }{
		{sql: `DELETE FROM sessions WHERE id = 'a'`, want: "1 of bindings (to sessions)"},
		{sql: `UPDATE sessions SET head_seq = 9 WHERE id = 'c'`, want: "head is no entry: 'c'"},
		{sql: `UPDATE sessions SET head_branch = 1 WHERE id = 'c'`, want: "outside their own tree: 'c'"},
		{sql: `UPDATE sessions SET owner = pk WHERE id = 'c'`, want: "a later one: session 'c'"},
		{sql: `UPDATE branches SET parent_seq = 3 WHERE pk = 1`, want: "start nowhere: 1"},
		{sql: `DELETE FROM entries WHERE content = 'five'`, want: "(entry 5 of 'a')"},
		{sql: `UPDATE entries SET input_tokens = 1 WHERE content = 'six'`, want: "(entry 5 of 'a')"},
		{sql: `UPDATE forks SET session_id = 'x' WHERE session_id = 'b'`, want: "another id: 'b'"},
		{sql: `UPDATE bindings SET seen = 99`, want: "'claude' in 'a'"},
		{sql: `UPDATE turns SET prompt = 99`, want: "turns whose prompt is gone"},
		{sql: `INSERT INTO usage_days VALUES (99, 0, NULL, 1, 'a', '', '', '', '', 0, 0, 1, 0, 0, 0, 0, 0, 5)`, want: "ledger's rows: 1970-01-01 of 'a'"},
		{sql: `DELETE FROM cron_tags`, want: "cron tasks with no session"},
		{sql: `UPDATE chunks SET data = CAST('the plot' AS BLOB)`, want: "blobs: files that do not match their hash: 'plan.md' in 'a'"},
		{sql: `DELETE FROM blob_chunks`, want: "'plan.md' in 'a'"},
	} {
		t.Run(c.sql, func(t *testing.T) {
			home := t.TempDir()
			require.NoError(t, os.WriteFile(filepath.Join(home, "stemma.db"), image, 0o600))
			s := openAt(t, home, Options{SyncNormal: true})
			tamper(t, s, c.sql)
			checkup := must(s.Doctor(t.Context(), DoctorParams{Fix: true}))(t)
			assert.True(t, checkup.Damaged)
			assert.Contains(t, problems(checkup.Damage()), c.want)
		})
	}
}

// scribble overwrites the first page of a table in a database that is not open.
func scribble(t testing.TB, path string, rootPage int64) {
	t.Helper()
	f := must(os.OpenFile(path, os.O_WRONLY, 0))(t)
	must(f.WriteAt([]byte(strings.Repeat("\xff", 64)), (rootPage-1)*8192))(t)
	require.NoError(t, f.Close())
}

func rootPage(t testing.TB, s *Store, table string) int64 {
	return queryRows(t, s, `SELECT rootpage FROM sqlite_schema WHERE name = '`+table+`'`)[0][0].(int64)
}

func TestDoctorWritesNothingToAMalformedFile(t *testing.T) {
	for _, table := range []string{"entries", "chunks"} {
		s := newStore(t)
		furnish(t, s)
		page := rootPage(t, s, table)
		require.NoError(t, s.Close())
		scribble(t, s.home.Database(), page)
		s = openAt(t, s.Home(), Options{OnCommit: func(int) { t.Error("a write was committed") }})
		checkup := must(s.Doctor(t.Context(), DoctorParams{Fix: true}))(t)
		assert.Contains(t, problems(checkup.Damage()), "sqlite: the file is malformed")
		assert.Contains(t, checkup.Damage()[0].Advice, "stemma restore")
	}
}

func TestDoctorFinishesLeftovers(t *testing.T) {
	s, clock := newStoreWithClock(t)
	ctx := t.Context()
	furnish(t, s)
	must(s.BeginTurn(ctx, BeginTurnParams{Target: Target{SessionID: "b"}, Prompt: "hello"}))(t)
	require.NoError(t, s.db.Write(ctx, func(tx *sqlite.Tx) error {
		return errors.Join(errOf(insertStage(tx)), errOf(insertBranch(tx, 0, 0, node{})), deleteFamily(tx, DeleteSessionParams{SessionID: "a"}))
	}))
	require.NoError(t, os.Chmod(s.home.Database(), 0o644))
	clock.advance(time.Hour)

	checkup := must(s.Doctor(ctx, DoctorParams{}))(t)
	assert.False(t, checkup.Damaged)
	assert.Equal(t, `leftover leases: sessions with a turn whose lease has expired: 'b'
leftover leftovers: abandoned large writes: 1
leftover leftovers: branches of deleted history that are yet to be removed: 1
leftover leftovers: pieces of file content that are yet to be collected: 1
warning leftovers: branches that no session needs and no sweep would remove: 1
warning permissions: other users have access to: `+s.home.Database()+"\n", problems(checkup.Findings))
	assert.Equal(t, problems(checkup.Findings), problems(must(s.Doctor(ctx, DoctorParams{Fix: true}))(t).Fixed))
	requireHealthy(t, s)
}

func TestDoctorWarnsOfWhatItCannotFix(t *testing.T) {
	s, clock := newStoreWithClock(t)
	ctx := t.Context()
	s.userHome = t.TempDir()
	login := fmt.Sprintf(`{"claudeAiOauth":{"accessToken":"made-up","expiresAt":%d}}`, clock.Now().Add(8*time.Hour).UnixMilli())
	require.NoError(t, os.WriteFile(filepath.Join(s.userHome, "login.json"), []byte(login), 0o600))
	spec := agent.Spec{Name: "claude", Layout: agent.Layout{AuthFiles: []string{"login.json"}}}
	must(s.PrepareInstance(ctx, PrepareInstanceParams{Agent: spec, ID: "kept"}))(t)
	lost := must(s.PrepareInstance(ctx, PrepareInstanceParams{Agent: spec, ID: "lost"}))(t)
	say(t, s, "a", "hi")
	must(s.BeginTurn(ctx, BeginTurnParams{Target: Target{SessionID: "a"}, Prompt: "hello", Lease: maxLease}))(t)
	requireHealthy(t, s)

	require.NoError(t, os.Rename(lost.Dir, lost.Dir+"-stray"))
	clock.advance(7*time.Hour + time.Minute)
	assert.Equal(t, `warning leases: sessions that one turn has held for over six hours: 'a'
warning instances: directories that no instance owns: `+lost.Dir+`-stray
warning instances: instances with no directory: lost
warning logins: instances whose login has expired or will within the hour: kept (claude, at 2026-03-01T20:00:00Z)
`, problems(must(s.Doctor(ctx, DoctorParams{Fix: true}))(t).Findings))
}

func TestDoctorEmptiesALargeWAL(t *testing.T) {
	s := newStore(t)
	require.NoError(t, os.Truncate(s.home.Database()+"-wal", walWarningBytes+1))
	assert.Equal(t, "warning wal: the WAL has grown to 64 MiB\n", problems(must(s.Doctor(t.Context(), DoctorParams{Fix: true}))(t).Fixed))
	assert.Zero(t, home.FileSize(s.home.Database()+"-wal"))
}

func TestDoctorSeesTheSearchIndexAsItIsNow(t *testing.T) {
	s := newStore(t)
	for range 20 {
		say(t, s, "s", "some words")
		require.NoError(t, s.UpdateSearchIndex(t.Context()))
		require.NoError(t, s.DeleteSession(t.Context(), DeleteSessionParams{SessionID: "s"}))
		require.Empty(t, must(s.Doctor(t.Context(), DoctorParams{}))(t).Damage())
	}
}
