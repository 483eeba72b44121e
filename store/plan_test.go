package store

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/failpoint"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// Stemma never runs ANALYZE, so SQLite plans a statement the same way in a small
// store as in a huge one. A plan with no scan here has none there.

// smallByDesign are scans whose length does not grow with the store.
var smallByDesign = map[string]string{
	"SCAN pins": "they last only until an upload ends or is collected",
	"SCAN instances USING INDEX instances_unsettled": "it holds only those being made or removed",
	"SCAN i USING INDEX instances_to_destroy":        "it holds only those that wait for a turn to end",
	"SCAN t USING INDEX turns_running":               "it holds only running turns",
	"SCAN sqlite_sequence":                           "it has a row for each table",
	"SCAN entry_floor":                               "it has one row",
	"SCAN branch_trims":                              "only the last row is read",
}

var (
	ofSearchIndex = regexp.MustCompile(`entry_words|blob_words|index_states`)
	derivedTable  = regexp.MustCompile(`^(?:CO-ROUTINE|MATERIALIZE) (\S+)`)
	// Building an automatic index reads all of a table, and so may a skip-scan. Every task has a tag with the same key.
	wholeTable = regexp.MustCompile(`^SCAN (\S+)|^SEARCH (\S+) USING AUTOMATIC|^SEARCH (\S+) .*(?:ANY\(|cron_tags_by_value \(key=\?\))`)
)

// scansIn returns the steps of a statement's plan that read a whole table or index.
func scansIn(t *testing.T, s *Store, query string, args ...any) (scans []string) {
	type step struct {
		ID, Parent, NotUsed int64
		Detail              string
	}
	// Only the writer enforces foreign keys, and so plans their look-ups.
	var plan []step
	explain := func(tx *sqlite.Tx) (err error) {
		plan, err = sqlite.Select[step](tx, `EXPLAIN QUERY PLAN `+query, args...)
		return err
	}
	if ofSearchIndex.MatchString(query) {
		require.NoError(t, s.index.Use(t.Context(), func(db *sqlite.DB) error { return db.Read(t.Context(), explain) }))
	} else {
		require.NoError(t, s.db.Write(t.Context(), explain))
	}
	derived := map[string]bool{}
	for _, step := range plan {
		if m := derivedTable.FindStringSubmatch(step.Detail); m != nil {
			derived[m[1]] = true
		}
		m := wholeTable.FindStringSubmatch(step.Detail)
		if m != nil && !derived[m[1]+m[2]+m[3]] && smallByDesign[step.Detail] == "" &&
			!strings.Contains(step.Detail, "CONSTANT ROW") && !strings.Contains(step.Detail, "VIRTUAL TABLE") {
			scans = append(scans, step.Detail)
		}
	}
	return scans
}

func TestScansAreRecognised(t *testing.T) {
	s := newStore(t)
	for _, query := range []string{
		`SELECT 1 FROM entries e WHERE content = 'x'`,
		`SELECT id FROM sessions ORDER BY id`,
		`SELECT 1 FROM sessions s JOIN entries e ON e.role = s.title WHERE s.pk IN (1, 2, 3)`,
		`WITH RECURSIVE up (pk) AS (SELECT 1 UNION SELECT b.pk FROM up JOIN branches b ON b.last_inherited = up.pk) SELECT * FROM up`,
		`SELECT * FROM v_history WHERE content = 'x'`,
	} {
		assert.NotEmpty(t, scansIn(t, s, query), query)
	}
}

// TestHotPathsScanNoTable explains each statement that the calls really run.
func TestHotPathsScanNoTable(t *testing.T) {
	s, clock := newStoreWithClock(t)
	ran := map[string][]any{}
	func() {
		defer failpoint.Watch(func(query string, args []any) { ran[query] = slices.Clone(args) })()
		useHistory(t, s)
		useTurns(t, s)
		useCron(t, s, clock)
		useLists(t, s)
		require.NoError(t, s.DeleteSession(t.Context(), DeleteSessionParams{SessionID: "fork"}))
		require.NoError(t, s.DeleteSession(t.Context(), DeleteSessionParams{SessionID: "s"}))
	}()
	require.Greater(t, len(ran), 100)
	for _, query := range slices.Sorted(maps.Keys(ran)) {
		assert.Empty(t, scansIn(t, s, query, ran[query]...), query)
	}
}

func useHistory(t *testing.T, s *Store) {
	ctx := t.Context()
	first := say(t, s, "s", "one", "two", "three", "four")
	must(s.CreateSession(ctx, CreateSessionParams{ID: "child", OwnerID: "s"}))(t)
	must(s.AddCronTask(ctx, AddCronTaskParams{SessionID: "s", Name: "report", Expr: "* * * * *", Prompt: "report"}))(t)
	must(s.PutFile(ctx, PutFileParams{SessionID: "s", Path: "plan.md", Content: strings.NewReader("plan")}))(t)
	for range 2 {
		add(t, s, "s", Entry{Type: EntryUserMessage, Content: "five", Key: "k", ID: "five"})
	}
	add(t, s, "s", Compaction("so far", first[2].ID))
	must(s.Fork(ctx, ForkParams{SourceID: "s", ID: "fork", Key: "k", Channel: "general"}))(t)
	must(s.Fork(ctx, ForkParams{SourceID: "s", Turn: new(int64(1)), Cron: ForkCronNone}))(t)
	must(s.Append(ctx, AppendParams{SessionID: "fork", Entries: []Entry{AgentMessage("six")}, Model: "m"}))(t)
	for _, p := range []HistoryParams{{}, {Last: 2}, {Effective: true}, {After: first[0].ID, Before: "five"}} {
		p.SessionID = "fork"
		readHistory(t, s, p)
	}
	must(s.RecentMessages(ctx, RecentMessagesParams{SessionID: "fork", Limit: 50}))(t)
	must(s.Entry(ctx, "fork", "five"))(t)
	must(s.Rewind(ctx, RewindParams{SessionID: "s", EntryID: first[1].ID}))(t)
	say(t, s, "s", "again")
	must(s.Search(ctx, SearchParams{Query: "two"}))(t)
	must(s.Search(ctx, SearchParams{Query: "two", SessionID: "fork"}))(t)
}

func useTurns(t *testing.T, s *Store) {
	ctx, target := t.Context(), Target{Channel: "general"}
	must(s.OpenChannel(ctx, OpenChannelParams{Channel: "other"}))(t)
	must(s.ResetChannel(ctx, ResetChannelParams{Channel: "other"}))(t)
	begin := BeginTurnParams{Target: target, Prompt: "hello", MessageID: "m1", Agent: "claude"}
	turn := must(s.BeginTurn(ctx, begin))(t)
	must(s.SetBinding(ctx, SetBindingParams{Target: target, Agent: "claude", NativeID: "n", Token: turn.Token}))(t)
	must(s.Append(ctx, AppendParams{SessionID: "fork", Token: turn.Token, Entries: []Entry{ToolCall("c", "read", "{}")}}))(t)
	must(s.CheckTool(ctx, CheckToolParams{SessionID: "fork", Step: "1", CallID: "c", Tool: "read", Arguments: "{}", Token: turn.Token}))(t)
	must(s.SetToolResult(ctx, SetToolResultParams{SessionID: "fork", CallID: "c", Result: "ok", Token: turn.Token}))(t)
	must(s.RenewTurn(ctx, RenewTurnParams{Token: turn.Token}))(t)
	must(s.EndTurn(ctx, EndTurnParams{Token: turn.Token, Entries: []Entry{AgentMessage("hi")}}))(t)
	must(s.BeginTurn(ctx, begin))(t)
	must(s.Binding(ctx, target, "claude"))(t)
	must(s.SetCursor(ctx, SetCursorParams{Value: "m1"}))(t)
	must(s.Cursor(ctx, ""))(t)
}

func useCron(t *testing.T, s *Store, clock *clock) {
	clock.advance(2 * time.Minute)
	for _, p := range []ClaimFiresParams{{SessionID: "s"}, {}} {
		fires := must(s.ClaimFires(t.Context(), p))(t)
		require.NotEmpty(t, fires)
		must(s.AckFire(t.Context(), AckFireParams{Token: fires[0].Token}))(t)
	}
}

func useLists(t *testing.T, s *Store) {
	ctx := t.Context()
	for _, p := range []ListSessionsParams{{Limit: 20}, {OwnerID: "s"}} {
		must(s.ListSessions(ctx, p))(t)
	}
	must(s.ListTurns(ctx, ListTurnsParams{SessionID: "fork"}))(t)
	must(s.ListCronTasks(ctx, ListCronTasksParams{SessionID: "fork"}))(t)
	must(s.ListFiles(ctx, ListFilesParams{SessionID: "fork"}))(t)
	must(s.Lineage(ctx, "fork"))(t)
	page := must(s.ReadFeed(ctx, FeedParams{}, 0))(t)
	say(t, s, "fork", "news")
	must(s.ReadFeed(ctx, FeedParams{After: page.Next, SessionID: "fork"}, 0))(t)
}

// TestViewsFindOneSessionWithoutScanning filters every view by its session, or else as listed.
func TestViewsFindOneSessionWithoutScanning(t *testing.T) {
	s := newStore(t)
	filters := map[string]string{"v_sessions": `id = 's'`, "v_cursors": `scope = 's'`, "v_events": `position > 5`, "v_cron_fires": `task_id = 't'`}
	views := queryRows(t, s, `SELECT name FROM sqlite_schema WHERE type = 'view'`)
	require.NotEmpty(t, views)
	for _, row := range views {
		view := row[0].(string)
		query := `SELECT * FROM ` + view + ` WHERE ` + cmp.Or(filters[view], `session_id = 's'`)
		assert.Empty(t, scansIn(t, s, query), query)
	}
}
