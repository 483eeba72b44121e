package store

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/failpoint"
)

// fullSession makes a session with two turns, three cron tasks, a child, a channel and a binding.
func fullSession(t testing.TB, s *Store, id string) {
	t.Helper()
	say(t, s, id, "q1", "a1", "q2", "a2")
	for i := range 3 {
		must(s.AddCronTask(t.Context(), AddCronTaskParams{
			SessionID: id, Name: fmt.Sprint("task", i), Expr: "0 9 * * *", Zone: "Europe/Berlin", Prompt: "report", Tags: map[string]string{"team": "x"},
		}))(t)
	}
	must(s.CreateSession(t.Context(), CreateSessionParams{ID: id + "-child", OwnerID: id}))(t)
	say(t, s, id+"-child", "sub-task")
	must(s.SetChannel(t.Context(), SetChannelParams{Channel: id + "-room", SessionID: id}))(t)
	must(s.SetBinding(t.Context(), SetBindingParams{Target: Target{SessionID: id}, Agent: "claude", NativeID: "native"}))(t)
}

func tasksIn(t testing.TB, s *Store, session string) []CronTask {
	t.Helper()
	return must(s.ListCronTasks(t.Context(), ListCronTasksParams{SessionID: session}))(t).Tasks
}

func TestFork(t *testing.T) {
	s, clock := newStoreWithClock(t)
	ctx := t.Context()
	fullSession(t, s, "a")
	entries := countRows(t, s, "entries")
	clock.advance(72 * time.Hour)

	fork := must(s.Fork(ctx, ForkParams{SourceID: "a", ID: "b", Channel: "a-room", Reason: "try again"}))(t)
	assert.Equal(t, "a", fork.SourceID)
	assert.Equal(t, entries, countRows(t, s, "entries"), "no entry is copied")
	assert.Equal(t, "b", must(s.Channel(ctx, "", "a-room"))(t).SessionID)
	assert.Empty(t, must(s.Bindings(ctx, Target{SessionID: "b"}))(t))
	assert.Equal(t, [][]any{{"a", fork.HeadID, "try again"}}, queryRows(t, s, `SELECT source_id, entry_id, reason FROM v_lineage WHERE session_id = 'b'`))

	originals, clones := tasksIn(t, s, "a"), tasksIn(t, s, "b")
	require.Len(t, clones, 3)
	for i, clone := range clones {
		assert.NotEqual(t, originals[i].ID, clone.ID)
		assert.Equal(t, originals[i].ID, clone.ClonedFrom)
		assert.Equal(t, map[string]string{SessionTag: "b", "team": "x"}, clone.Tags)
		assert.True(t, clone.NextAt.After(clock.Now()), "a clone has no backlog")
	}
	children := listedIDs(t, s, ListSessionsParams{OwnerID: "b"})
	require.Len(t, children, 1)
	assert.Equal(t, []string{"sub-task"}, historyTexts(t, s, children[0]))

	say(t, s, "a", "in a")
	say(t, s, "b", "in b")
	assert.Equal(t, []string{"q1", "a1", "q2", "a2", "in a"}, historyTexts(t, s, "a"))
	assert.Equal(t, []string{"q1", "a1", "q2", "a2", "in b"}, historyTexts(t, s, "b"))

	require.NoError(t, s.DeleteSession(ctx, DeleteSessionParams{SessionID: "a"}))
	assert.Equal(t, []string{"q1", "a1", "q2", "a2", "in b"}, historyTexts(t, s, "b"))
	assert.Equal(t, clones, tasksIn(t, s, "b"))
	assert.Equal(t, "a", must(s.Session(ctx, "b"))(t).SourceID, "provenance outlives the source")
	assert.Zero(t, countRows(t, s, "entries WHERE content = 'in a'"))

	require.NoError(t, s.DeleteSession(ctx, DeleteSessionParams{SessionID: "b"}))
	for _, table := range []string{"entries", "branches", "branch_trims", "forks", "cron_tasks", "sessions"} {
		assert.Zero(t, countRows(t, s, table), table)
	}
}

func TestForkThatFailsAtAnyStepLeavesNothing(t *testing.T) {
	s, broken := newStore(t), errors.New("broken")
	fullSession(t, s, "a")
	before, mostClones := dumpTables(t, s), 0
	for failAt := 1; ; failAt++ {
		steps, clones := 0, 0
		unset := failpoint.Set(func(step string) error {
			steps++
			if steps == failAt {
				return broken
			}
			if strings.Contains(step, "INSERT INTO cron_tasks") {
				clones++
			}
			return nil
		})
		err := errOf(s.Fork(t.Context(), ForkParams{SourceID: "a", ID: "b", Channel: "a-room"}))
		unset()
		if err == nil {
			break
		}
		require.ErrorIs(t, err, broken)
		require.Equal(t, before, dumpTables(t, s), "after a failure at step %d", failAt)
		mostClones = max(mostClones, clones)
	}
	assert.Equal(t, 3, mostClones, "some failures came after clones were written")
	assert.Len(t, tasksIn(t, s, "b"), 3, "the retry made one set")
	assert.Equal(t, 6, countRows(t, s, "cron_tasks"))
}

func TestForkOntoAnExistingIDChangesNothing(t *testing.T) {
	s := newStore(t)
	fullSession(t, s, "a")
	fullSession(t, s, "b")
	before := dumpTables(t, s)
	err := errOf(s.Fork(t.Context(), ForkParams{SourceID: "a", ID: "b", Channel: "a-room", Cron: ForkCronMove}))
	assert.ErrorIs(t, err, ErrConflict)
	assert.EqualError(t, err, `fork "a": session "b" already exists (pick another id)`)
	assert.Equal(t, before, dumpTables(t, s))
}

func TestOneOfRacingForksWins(t *testing.T) {
	home := t.TempDir()
	stores := []*Store{openAt(t, home, Options{}), openAt(t, home, Options{})}
	fullSession(t, stores[0], "a")
	assertOneWinner(t, race(12, func(i int) error { return errOf(stores[i%2].Fork(t.Context(), ForkParams{SourceID: "a", ID: "b"})) }))
	assert.Equal(t, 6, countRows(t, stores[0], "cron_tasks"))
}

func TestForkRetryByKey(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	fullSession(t, s, "a")
	p := ForkParams{SourceID: "a", Key: "request-1"}
	first := must(s.Fork(ctx, p))(t)
	say(t, s, "a", "later")
	assert.Equal(t, first, must(s.Fork(ctx, p))(t))
	assert.Equal(t, 6, countRows(t, s, "cron_tasks"))
	p.Cron = ForkCronNone
	assert.ErrorIs(t, errOf(s.Fork(ctx, p)), ErrConflict)
}

func TestForkCronChoices(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	fullSession(t, s, "a")
	original := tasksIn(t, s, "a")[0]
	for _, choice := range []ForkCron{ForkCronNone, ForkCronPaused, ForkCronMove} {
		must(s.Fork(ctx, ForkParams{SourceID: "a", ID: string(choice), Cron: choice}))(t)
	}
	assert.Empty(t, tasksIn(t, s, "none"))
	assert.True(t, tasksIn(t, s, "paused")[0].Paused)
	assert.Empty(t, tasksIn(t, s, "a"))
	original.SessionID, original.Tags[SessionTag] = "move", "move"
	assert.Equal(t, original, tasksIn(t, s, "move")[0])
}

func TestForkLeavesOutChildrenFromAfterTheCut(t *testing.T) {
	s, clock := newStoreWithClock(t)
	for _, turn := range []string{"one", "two"} {
		clock.advance(time.Minute)
		must(s.Append(t.Context(), AppendParams{SessionID: "a", Create: true, Entries: []Entry{UserMessage(turn)}}))(t)
		must(s.CreateSession(t.Context(), CreateSessionParams{OwnerID: "a", Title: turn}))(t)
		clock.advance(time.Second)
		add(t, s, "a", AgentMessage("done"))
	}
	clock.advance(time.Hour)
	must(s.Fork(t.Context(), ForkParams{SourceID: "a", ID: "b"}))(t)
	must(s.Fork(t.Context(), ForkParams{SourceID: "b", ID: "c", Turn: new(int64(1))}))(t)
	assert.Equal(t, [][]any{{"one"}}, queryRows(t, s, `SELECT title FROM v_sessions WHERE owner_id = 'c'`))
}

func TestLineage(t *testing.T) {
	s := newStore(t)
	say(t, s, "root", "hello")
	for _, pair := range [][2]string{{"root", "mid"}, {"root", "uncle"}, {"mid", "me"}, {"me", "k1"}, {"me", "k2"}, {"k1", "g1"}} {
		must(s.Fork(t.Context(), ForkParams{SourceID: pair[0], ID: pair[1]}))(t)
	}
	require.NoError(t, s.DeleteSession(t.Context(), DeleteSessionParams{SessionID: "mid"}))
	var got []string
	for _, r := range must(s.Lineage(t.Context(), "me"))(t) {
		got = append(got, fmt.Sprint(r.ID, " ", r.Depth, " ", r.Gone))
	}
	assert.Equal(t, []string{"root -2 false", "mid -1 true", "me 0 false", "k1 1 false", "g1 2 false", "k2 1 false"}, got)
}
