package store

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/internal/sqlite"
)

func prunedIDs(p Pruned) (ids []string) {
	for _, s := range p.Sessions {
		ids = append(ids, s.ID+" "+s.Limit)
	}
	return ids
}

func TestPruneSparesWhatIsInUse(t *testing.T) {
	s, clock := newStoreWithClock(t)
	ctx := t.Context()
	for _, id := range []string{"idle", "archived", "chatting", "scheduled", "working", "crashed", "owner", "owner-of-task"} {
		say(t, s, id, "said in "+id)
	}
	must(s.ArchiveSession(ctx, "archived"))(t)
	must(s.SetChannel(ctx, SetChannelParams{Channel: "C1", SessionID: "chatting"}))(t)
	must(s.CreateSession(ctx, CreateSessionParams{ID: "child", OwnerID: "owner"}))(t)
	must(s.CreateSession(ctx, CreateSessionParams{ID: "child-with-task", OwnerID: "owner-of-task"}))(t)
	for _, id := range []string{"scheduled", "child-with-task"} {
		must(s.AddCronTask(ctx, AddCronTaskParams{SessionID: id, Expr: "0 9 * * *", Prompt: "report"}))(t)
	}
	must(s.BeginTurn(ctx, BeginTurnParams{Target: Target{SessionID: "working"}, Prompt: "go", Lease: maxLease}))(t)
	must(s.BeginTurn(ctx, BeginTurnParams{Target: Target{SessionID: "crashed"}, Prompt: "go"}))(t)
	clock.advance(2 * time.Hour)
	say(t, s, "child", "still at work")
	must(s.Fork(ctx, ForkParams{SourceID: "idle", ID: "fork"}))(t)

	before := dumpTables(t, s)
	for p, want := range map[PruneParams][]string{
		{OlderThan: 3 * time.Hour}:                 nil,
		{OlderThan: time.Hour}:                     {"idle age", "archived age", "crashed age"},
		{OlderThan: time.Hour, ArchivedOnly: true}: {"archived age"},
		{Keep: 8}:                       {"idle count"},
		{Keep: 1, OlderThan: time.Hour}: {"idle age", "archived age", "crashed age", "owner count"},
	} {
		p.DryRun = true
		assert.Equal(t, want, prunedIDs(must(s.Prune(ctx, p))(t)), "%+v", p)
	}
	for _, p := range []PruneParams{{}, {ArchivedOnly: true}, {Keep: -1, OlderThan: time.Hour}} {
		assert.ErrorIs(t, errOf(s.Prune(ctx, p)), ErrInvalid)
	}
	assert.Equal(t, before, dumpTables(t, s))

	pruned := must(s.Prune(ctx, PruneParams{OlderThan: time.Hour}))(t)
	assert.Equal(t, []string{"idle age", "archived age", "crashed age"}, prunedIDs(pruned))
	assert.Equal(t, 4, pruned.Spared)
	assert.Equal(t, []string{"said in idle"}, said(t, s, "fork"))
	requireHealthy(t, s)
}

func TestPruneLeavesWhatWasUsedAfterItsPlan(t *testing.T) {
	s, clock := newStoreWithClock(t)
	ctx, p := t.Context(), PruneParams{OlderThan: time.Hour}
	for _, id := range []string{"idle", "woken", "adopted"} {
		say(t, s, id, "hello")
	}
	clock.advance(2 * time.Hour)
	plan := must(read(ctx, s, p.plan))(t)
	require.Len(t, plan.doomed, 3)
	say(t, s, "woken", "again")
	must(s.SetChannel(ctx, SetChannelParams{Channel: "C1", SessionID: "adopted"}))(t)
	deleted := must(write(ctx, s, func(tx *sqlite.Tx) ([]PrunedSession, error) { return p.deleteIdle(tx, plan.doomed) }))(t)
	assert.Equal(t, []string{"idle age"}, prunedIDs(Pruned{Sessions: deleted}))
}

// prose returns a source of text whose words are as unevenly common as a language's.
func prose() func(size int) string {
	words := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.2, 2, 200_000)
	return func(size int) string {
		var text strings.Builder
		for text.Len() < size {
			n := words.Uint64()
			text.WriteString(strconv.FormatUint(n, 36) + "eation "[n%5:])
		}
		return text.String()
	}
}

func TestPruneGivesDiskSpaceBack(t *testing.T) {
	s, ctx, text := newStore(t), t.Context(), prose()
	for i := range 20 {
		say(t, s, fmt.Sprint(i), text(20_000), text(20_000))
	}
	must(s.Fork(ctx, ForkParams{SourceID: "0", ID: "fork"}))(t)
	require.NoError(t, s.UpdateSearchIndex(ctx))
	size := must(read(ctx, s, measureDatabase))(t)
	limit := (size.Total + size.Fixed) / 2

	pruned := must(s.Prune(ctx, PruneParams{MaxBytes: limit}))(t)
	assert.InDelta(t, 11, len(pruned.Sessions), 2)
	assert.Equal(t, "0 size", prunedIDs(pruned)[0])
	assert.LessOrEqual(t, pruned.BytesAfter, limit)
	assert.Equal(t, pruned.BytesAfter, home.FileSize(s.home.Database())+home.FileSize(s.home.Database()+"-wal"))
	assert.Empty(t, must(s.Prune(ctx, PruneParams{MaxBytes: limit}))(t).Sessions)
	requireHealthy(t, s)
}

func TestPruneEndsWhileSessionsKeepArriving(t *testing.T) {
	for _, p := range []PruneParams{{Keep: 1}, {MaxBytes: 1}} {
		var (
			home, clock = t.TempDir(), newClock()
			other       = openAt(t, home, Options{SyncNormal: true, Now: clock.Now})
			arrived     int
		)
		pruner := openAt(t, home, Options{SyncNormal: true, Now: clock.Now, OnCommit: func(int) {
			if arrived++; arrived < 100 {
				clock.advance(time.Second)
				say(t, other, fmt.Sprint("new-", arrived), "hello")
			}
		}})
		say(t, other, "old", "hello")
		assert.Len(t, must(pruner.Prune(t.Context(), p))(t).Sessions, 1, "%+v", p)
	}
}
