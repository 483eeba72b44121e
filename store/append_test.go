package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/failpoint"
	"github.com/stemma-store/stemma/internal/sqlite"
)

func keyed(key, text string) Entry { return Entry{Type: EntryUserMessage, Content: text, Key: key} }

func numbered(n int) []Entry {
	entries := make([]Entry, n)
	for i := range entries {
		entries[i] = UserMessage(fmt.Sprint(i))
	}
	return entries
}

func TestEntriesComeBackExactly(t *testing.T) {
	s, clock := newStoreWithClock(t)
	full := Entry{
		ID: "mine", Type: EntryToolResult, Role: "function", Content: "a\x00b\r\n🍐 ", Time: time.Date(2020, 1, 2, 3, 4, 5, 6, time.FixedZone("", 3600)),
		ToolName: "read", ToolCallID: "c1", ToolStatus: ToolError, OperationID: "op", Key: "k",
		Usage:   Usage{InputTokens: 1, OutputTokens: 2, CacheReadTokens: 3, CacheWriteTokens: 4, CostUSD: 0.000123},
		Payload: json.RawMessage("{ \"b\" : 9007199254740993,\n\"a\":\"<\\u00e9\\ud800>\" }"),
	}
	given := []Entry{UserMessage(""), full}
	stored := add(t, s, "a", given...)
	assert.Empty(t, given[0].ID, "the caller's slice is left alone")

	full.Seq, full.ParentID, full.Turn, full.Time = 2, stored[0].ID, 1, full.Time.UTC()
	want := []Entry{{ID: stored[0].ID, Seq: 1, Turn: 1, Type: EntryUserMessage, Role: "user", Time: clock.Now()}, full}
	assert.Equal(t, want, stored)
	assert.Equal(t, want, readHistory(t, s, HistoryParams{SessionID: "a"}))
	assert.Equal(t, full, must(s.Entry(t.Context(), "a", "mine"))(t))
	assert.ErrorIs(t, errOf(s.Append(t.Context(), AppendParams{SessionID: "a", Entries: []Entry{{ID: "mine", Type: EntryOther}}})), ErrConflict)
}

func TestAppendCreatesAndRefreshesOnRequest(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	p := AppendParams{SessionID: "a", Entries: numbered(1), Model: "m", Provider: "p"}
	assert.ErrorIs(t, errOf(s.Append(ctx, p)), ErrNotFound)
	p.Create = true
	must(s.Append(ctx, p))(t)
	must(s.Append(ctx, AppendParams{SessionID: "a", Entries: numbered(1), Model: "m2"}))(t)
	session := must(s.Session(ctx, "a"))(t)
	assert.Equal(t, "m2 p", session.Model+" "+session.Provider)

	before := dumpTables(t, s)
	assert.Equal(t, session.HeadID, must(s.Append(ctx, AppendParams{SessionID: "a", Model: "m3"}))(t).HeadID)
	assert.Equal(t, before, dumpTables(t, s), "an empty append changes nothing")
}

func TestKeys(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	try := func(session string, entries ...Entry) (AppendResult, error) {
		return s.Append(ctx, AppendParams{SessionID: session, Entries: entries})
	}
	first := add(t, s, "a", keyed("k1", "one"), keyed("k2", "two"), keyed("k2", "two"))
	assert.Equal(t, first[1], first[2])

	retry := must(s.Append(ctx, AppendParams{SessionID: "a", Entries: []Entry{keyed("k1", "one")}, ExpectHead: new("")}))(t)
	assert.Equal(t, AppendResult{Entries: first[:1], HeadID: first[1].ID}, retry, "keys are checked before the head")
	assert.Equal(t, 1, must(try("a", keyed("k2", "two"), keyed("k3", "three")))(t).Added)
	assert.ErrorIs(t, errOf(try("a", keyed("k4", "four"), keyed("k1", "other"))), ErrConflict)
	assert.Equal(t, []string{"one", "two", "three"}, historyTexts(t, s, "a"))

	must(s.Fork(ctx, ForkParams{SourceID: "a", ID: "b", At: first[1].ID}))(t)
	inherited := must(try("b", keyed("k2", "two")))(t)
	assert.True(t, inherited.Entries[0].Inherited)
	assert.Equal(t, 1, must(try("b", keyed("k3", "not the source's three")))(t).Added)

	for _, session := range []string{"a", "b"} {
		must(s.Rewind(ctx, RewindParams{SessionID: session, EntryID: first[0].ID}))(t)
	}
	assert.ErrorIs(t, errOf(try("a", keyed("k2", "two"))), ErrConflict, "its own key, off the path")
	assert.Equal(t, 1, must(try("b", keyed("k2", "two")))(t).Added, "an inherited key, off the path")
}

func TestOneOfRacingAppendsGetsTheHead(t *testing.T) {
	s := newStore(t)
	head := say(t, s, "a", "one")[0].ID
	errs := race(16, func(int) error {
		return errOf(s.Append(t.Context(), AppendParams{SessionID: "a", Entries: numbered(2), ExpectHead: &head}))
	})
	assertOneWinner(t, errs)
	assert.Equal(t, []string{"one", "0", "1"}, historyTexts(t, s, "a"))
}

// race runs n calls at once.
func race(n int, call func(i int) error) []error {
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() { errs[i] = call(i) })
	}
	wg.Wait()
	return errs
}

func assertOneWinner(t *testing.T, errs []error) {
	t.Helper()
	winners := 0
	for _, err := range errs {
		if err == nil {
			winners++
		} else {
			assert.ErrorIs(t, err, ErrConflict)
		}
	}
	assert.Equal(t, 1, winners)
}

func TestLargeBatchIsAtomic(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	say(t, s, "a", "first")
	batch := numbered(2*sliceEntries + 1)

	commits, broken := 0, errors.New("broken")
	unset := failpoint.Set(func(step string) error {
		if step == failpoint.Committed {
			commits++
			assert.Equal(t, int64(1), must(s.Session(ctx, "a"))(t).Entries, "a slice must stay out of sight")
		}
		if strings.Contains(step, "UPDATE sessions") {
			return broken
		}
		return nil
	})
	err := errOf(s.Append(ctx, AppendParams{SessionID: "a", Entries: batch}))
	unset()
	assert.ErrorIs(t, err, broken)
	assert.Greater(t, commits, 3)
	assert.Equal(t, 1, countRows(t, s, "entries"))
	assert.Zero(t, countRows(t, s, "stages"))
}

func TestLargeBatchFollowsAnAppendThatOvertookIt(t *testing.T) {
	home := t.TempDir()
	s, other := openAt(t, home, Options{SyncNormal: true}), openAt(t, home, Options{SyncNormal: true})
	head := say(t, s, "a", "first")[0].ID
	batch := numbered(sliceEntries + 1)
	overtaken := func(p AppendParams) error {
		pending := true
		defer failpoint.Set(func(step string) error {
			if step == failpoint.Committed && pending {
				pending = false
				say(t, other, "a", "between")
			}
			return nil
		})()
		return errOf(s.Append(t.Context(), p))
	}
	assert.ErrorIs(t, overtaken(AppendParams{SessionID: "a", Entries: batch, ExpectHead: &head}), ErrConflict)
	require.NoError(t, overtaken(AppendParams{SessionID: "a", Entries: batch}))
	assert.Equal(t, append([]string{"first", "between", "between"}, contents(batch)...), historyTexts(t, s, "a"))
	assert.Equal(t, len(batch)+3, countRows(t, s, "entries"))
}

func TestTotalsStopShortOfOverflow(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	turn := must(s.BeginTurn(ctx, message("m1")))(t)
	// This stands in for the 92,000 dearest entries that it would take.
	const nearly = math.MaxInt64 - 5
	require.NoError(t, s.db.Write(ctx, func(tx *sqlite.Tx) error {
		return errors.Join(tx.Exec(`UPDATE entries SET cost = ?1, total_cost = ?1`, int64(nearly)), tx.Exec(`UPDATE turns SET cost = ?`, int64(nearly)))
	}))
	dear := Entry{Type: EntryAgentMessage, Content: "dear", Usage: Usage{InputTokens: 7, CostUSD: maxCostUSD}}
	must(s.Append(ctx, AppendParams{SessionID: turn.SessionID, Token: turn.Token, Entries: []Entry{dear, dear}}))(t)
	ended := must(s.EndTurn(ctx, EndTurnParams{Token: turn.Token, Usage: Usage{CostUSD: 1}}))(t)

	most := Usage{InputTokens: 14, CostUSD: math.MaxInt64 / 1e9}
	assert.Equal(t, most, ended.Usage)
	assert.Equal(t, most, must(s.Session(ctx, turn.SessionID))(t).Usage)
	assert.Equal(t, dear.Usage, readHistory(t, s, HistoryParams{SessionID: turn.SessionID, Last: 1})[0].Usage)
	requireHealthy(t, s)
}

// The writer remembers where each append left its session. Nothing else that happens may be missed for that.
func TestAnAppendSeesWhatHappenedSinceTheLast(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	s, other := openAt(t, dir, Options{SyncNormal: true}), openAt(t, dir, Options{SyncNormal: true})
	first := say(t, s, "a", "one")[0]
	say(t, s, "a", "two")
	say(t, other, "a", "from another process")
	say(t, s, "a", "four")
	assert.Equal(t, []string{"one", "two", "from another process", "four"}, historyTexts(t, s, "a"))

	must(s.Rewind(ctx, RewindParams{SessionID: "a", EntryID: first.ID}))(t)
	say(t, s, "a", "again")
	assert.Equal(t, []string{"one", "again"}, historyTexts(t, s, "a"))

	turn := must(other.BeginTurn(ctx, BeginTurnParams{Target: Target{SessionID: "a"}, Prompt: "q"}))(t)
	assert.ErrorIs(t, errOf(s.Append(ctx, AppendParams{SessionID: "a", Entries: []Entry{AgentMessage("no token")}})), ErrBusy)
	must(other.EndTurn(ctx, EndTurnParams{Token: turn.Token}))(t)

	say(t, s, "a", "last")
	require.NoError(t, s.DeleteSession(ctx, DeleteSessionParams{SessionID: "a"}))
	assert.ErrorIs(t, errOf(s.Append(ctx, AppendParams{SessionID: "a", Entries: []Entry{AgentMessage("too late")}})), ErrNotFound)
	requireUndamaged(t, s)
}

// The search index, the ledger and bindings all know an entry by its pk.
func TestADeletedEntrysKeyIsNotUsedAgain(t *testing.T) {
	s := newStore(t)
	require.NoError(t, s.db.Write(t.Context(), func(tx *sqlite.Tx) error { return tx.Exec(`DELETE FROM entry_floor`) })) // as a salvage may
	say(t, s, "stays", "one")
	for round := range 2 {
		say(t, s, "goes", "two", "three")
		require.Equal(t, [][]any{{int64(1)}, {int64(2 + 2*round)}, {int64(3 + 2*round)}}, queryRows(t, s, `SELECT pk FROM entries ORDER BY pk`))
		require.NoError(t, s.DeleteSession(t.Context(), DeleteSessionParams{SessionID: "goes"}))
	}
}
