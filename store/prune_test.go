package store

import (
	"errors"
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
	"github.com/stemma-store/stemma/store/agent"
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
	assert.Equal(t, []string{"said in idle"}, historyTexts(t, s, "fork"))
	requireHealthy(t, s)
}

func TestPruneLeavesWhatWasUsedAfterItsPlan(t *testing.T) {
	s, clock := newStoreWithClock(t)
	ctx, p := t.Context(), PruneParams{OlderThan: time.Hour}
	for _, id := range []string{"idle", "woken", "adopted"} {
		say(t, s, id, "hello")
	}
	clock.advance(2 * time.Hour)
	plan := must(s.planPrune(ctx, p))(t)
	require.Len(t, plan.toDelete, 3)
	say(t, s, "woken", "again")
	must(s.SetChannel(ctx, SetChannelParams{Channel: "C1", SessionID: "adopted"}))(t)
	deleted := must(write(ctx, s, func(tx *sqlite.Tx) ([]PrunedSession, error) { return p.deleteIdle(tx, plan.toDelete) }))(t)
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
	empty := must(s.measure(ctx))(t)
	for i := range 20 {
		say(t, s, fmt.Sprint(i), text(20_000), text(20_000))
	}
	must(s.Fork(ctx, ForkParams{SourceID: "0", ID: "fork"}))(t)
	require.NoError(t, s.UpdateSearchIndex(ctx))
	size := must(s.measure(ctx))(t)
	limit := (size.Total + empty.Total) / 2

	pruned := must(s.Prune(ctx, PruneParams{MaxBytes: limit}))(t)
	assert.InDelta(t, 11, len(pruned.Sessions), 2)
	assert.Equal(t, "0 size", prunedIDs(pruned)[0])
	assert.LessOrEqual(t, pruned.BytesAfter, limit)
	assert.Equal(t, pruned.BytesAfter, home.FileSize(s.home.Database())+home.FileSize(s.home.Path(home.SearchFile))+home.FileSize(s.home.Database()+"-wal"))
	assert.Empty(t, must(s.Prune(ctx, PruneParams{MaxBytes: limit}))(t).Sessions)
	requireHealthy(t, s)
}

func TestPruneEndsWhileSessionsKeepArriving(t *testing.T) {
	for _, p := range []PruneParams{{Keep: 1}, {MaxBytes: 1, Force: true}} {
		var (
			home, clock = t.TempDir(), newClock()
			other       = openAt(t, home, Options{SyncNormal: true, Now: clock.Now})
			arrived     int
		)
		pruner := openAt(t, home, Options{SyncNormal: true, Now: clock.Now, OnCommit: func(int) {
			arrived++
			if arrived < 100 {
				clock.advance(time.Second)
				say(t, other, fmt.Sprint("new-", arrived), "hello")
			}
		}})
		say(t, other, "old", "hello")
		must(other.OpenChannel(t.Context(), OpenChannelParams{Channel: "C"}))(t)
		assert.Len(t, must(pruner.Prune(t.Context(), p))(t).Sessions, 1, "%+v", p)
	}
}

func TestAnyWriteCountsAsUse(t *testing.T) {
	s, clock := newStoreWithClock(t)
	ctx := t.Context()
	put := func(id string) error {
		return errOf(s.PutFile(ctx, PutFileParams{SessionID: id, Path: "plan.md", Content: strings.NewReader("plan")}))
	}
	bind := func(id string) error {
		return errOf(s.SetBinding(ctx, SetBindingParams{Target: Target{SessionID: id}, Agent: "x", NativeID: "n"}))
	}
	prepare := func(id string) error {
		return errOf(s.PrepareInstance(ctx, PrepareInstanceParams{SessionID: id, Agent: agent.Spec{Name: "x"}}))
	}
	writes := map[string]func(id string) error{
		"put": put, "bind": bind, "prepare": prepare,
		"rm file": func(id string) error {
			return errOf(s.DeleteFiles(ctx, DeleteFilesParams{SessionID: id, Paths: []string{"plan.md"}}))
		},
		"snapshot": func(id string) error {
			return errOf(s.SnapshotFiles(ctx, SnapshotFilesParams{SessionID: id, Dir: t.TempDir()}))
		},
		"unbind": func(id string) error {
			return s.DeleteBinding(ctx, DeleteBindingParams{Target: Target{SessionID: id}, Agent: "x"})
		},
		"unarchive": func(id string) error { return errOf(s.UnarchiveSession(ctx, id)) },
		"tool check": func(id string) error {
			return errOf(s.CheckTool(ctx, CheckToolParams{SessionID: id, Step: "1", CallID: "1", Tool: "ls"}))
		},
		"rm task": func(id string) error {
			return s.DeleteCronTask(ctx, must(s.ListCronTasks(ctx, ListCronTasksParams{SessionID: id}))(t).Tasks[0].ID)
		},
	}
	for id := range writes {
		say(t, s, id, "hello")
		require.NoError(t, errors.Join(put(id), bind(id), prepare(id)))
	}
	say(t, s, "idle", "hello")
	must(s.ArchiveSession(ctx, "unarchive"))(t)
	must(s.AddCronTask(ctx, AddCronTaskParams{SessionID: "rm task", Expr: "@daily", Prompt: "report"}))(t)
	clock.advance(2 * time.Hour)
	for id, write := range writes {
		require.NoError(t, write(id))
	}
	pruned := must(s.Prune(ctx, PruneParams{OlderThan: time.Hour}))(t)
	assert.Equal(t, []string{"idle age"}, prunedIDs(pruned))
	assert.Equal(t, clock.Now().Add(-time.Hour), pruned.Cutoff)
}

func TestPruneDeletesNothingForALimitThatIsOutOfReach(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	say(t, s, "source", strings.Repeat("inherited ", 100_000))
	must(s.PutFile(ctx, PutFileParams{SessionID: "source", Path: "big", Content: noise(1, 2<<20)}))(t)
	must(s.Fork(ctx, ForkParams{SourceID: "source", ID: "chat", Channel: "C"}))(t)
	say(t, s, "small", "hello")

	p := PruneParams{MaxBytes: 3 << 20}
	pruned := must(s.Prune(ctx, p))(t)
	assert.Empty(t, pruned.Sessions, "the fork needs all that its source has")
	require.NotNil(t, pruned.OutOfReach)
	require.Len(t, pruned.OutOfReach.Holders, 1)
	holder := pruned.OutOfReach.Holders[0]
	assert.Equal(t, "chat channel", holder.SessionID+" "+holder.SparedFor)
	assert.InEpsilon(t, 2<<20+1_000_000, holder.Bytes, 0.02)

	p.Force = true
	pruned = must(s.Prune(ctx, p))(t)
	assert.Equal(t, []string{"source size", "small size"}, prunedIDs(pruned))
	assert.InEpsilon(t, pruned.BytesAfter, pruned.OutOfReach.LeastBytes, 0.02)
}

func TestADryRunListsWhatAPruneForSizeDeletes(t *testing.T) {
	for seed := range uint64(3) {
		s, clock := newStoreWithClock(t)
		ctx, text, random := t.Context(), prose(), rand.New(rand.NewPCG(seed, 0))
		for i := range 12 {
			clock.advance(time.Minute)
			id := fmt.Sprint(i)
			if i > 0 && random.IntN(3) == 0 {
				must(s.Fork(ctx, ForkParams{SourceID: fmt.Sprint(random.IntN(i)), ID: id}))(t)
			}
			say(t, s, id, text(random.IntN(60_000)), text(300))
			must(s.PutFile(ctx, PutFileParams{SessionID: id, Path: "f", Content: noise(byte(random.IntN(8)), 200_000)}))(t)
		}
		require.NoError(t, s.UpdateSearchIndex(ctx))
		// Not a share of the total, which each new table would move, at some point to within the estimate's error of a session's end.
		p := PruneParams{MaxBytes: must(s.measure(ctx))(t).Total - 1_000_000, DryRun: true}
		planned := must(s.Prune(ctx, p))(t)
		p.DryRun = false
		pruned := must(s.Prune(ctx, p))(t)
		assert.NotEmpty(t, planned.Sessions)
		assert.Equal(t, prunedIDs(planned), prunedIDs(pruned), "seed %d", seed)
		assert.LessOrEqual(t, pruned.BytesAfter, p.MaxBytes)
	}
}

// newInterleaved is a store of sessions that took turns to speak, so that each page holds entries of several.
// One in three has a channel.
func newInterleaved(t *testing.T) *Store {
	s, text := newStore(t), prose()
	for range 20 {
		for i := range 12 {
			say(t, s, fmt.Sprint(i), text(300), text(300))
		}
	}
	for i := 0; i < 12; i += 3 {
		must(s.SetChannel(t.Context(), SetChannelParams{Channel: fmt.Sprint(i), SessionID: fmt.Sprint(i)}))(t)
	}
	require.NoError(t, s.UpdateSearchIndex(t.Context()))
	return s
}

// limitAt returns a limit on size that lies some part of the way from the least that a prune could leave to the present size.
func limitAt(t *testing.T, s *Store, part float64) int64 {
	all := must(s.Prune(t.Context(), PruneParams{MaxBytes: 1, DryRun: true}))(t)
	return all.OutOfReach.LeastBytes + int64(part*float64(all.BytesBefore-all.OutOfReach.LeastBytes))
}

func TestPruneDeletesNoMoreThanItListedThoughSessionsSharePages(t *testing.T) {
	for _, part := range []float64{0.1, 0.6} {
		s := newInterleaved(t)
		p := PruneParams{MaxBytes: limitAt(t, s, part), DryRun: true}
		planned := must(s.Prune(t.Context(), p))(t)
		p.DryRun = false
		pruned := must(s.Prune(t.Context(), p))(t)
		assert.Equal(t, prunedIDs(planned), prunedIDs(pruned), part)
		assert.Nil(t, pruned.OutOfReach, part)
		assert.LessOrEqual(t, pruned.BytesAfter, p.MaxBytes, part)
		assert.Equal(t, pruned.BytesAfter, home.FileSize(s.home.Database())+home.FileSize(s.home.Path(home.SearchFile))+home.FileSize(s.home.Database()+"-wal"))
		requireHealthy(t, s)
	}
}

func TestALargeDatabaseIsRewrittenOnlyToMeetALimitThatSessionsWentFor(t *testing.T) {
	defer func(usual int64) { quickVacuumBytes = usual }(quickVacuumBytes)
	quickVacuumBytes = 0
	for part, rewritten := range map[float64]bool{0.1: true, 0.8: false} {
		s := newInterleaved(t)
		schemaVersion := func() int { // a VACUUM adds one
			return must(read(t.Context(), s, func(tx *sqlite.Tx) (int, error) { return sqlite.Value[int](tx, `PRAGMA schema_version`) }))(t)
		}
		before, limit := schemaVersion(), limitAt(t, s, part)
		pruned := must(s.Prune(t.Context(), PruneParams{MaxBytes: limit}))(t)
		assert.Nil(t, pruned.OutOfReach, part)
		assert.LessOrEqual(t, pruned.BytesAfter, limit, part)
		assert.Equal(t, rewritten, schemaVersion() != before, part)
	}
}

func TestPruneAllowsForWhatADeletionAdds(t *testing.T) {
	s := newStore(t)
	for i := range 300 {
		say(t, s, fmt.Sprint("a-session-with-one-line-", i), "hello")
	}
	require.NoError(t, s.db.Vacuum(t.Context())) // or its slack would hide the error
	limit := limitAt(t, s, 0.15)
	pruned := must(s.Prune(t.Context(), PruneParams{MaxBytes: limit}))(t)
	assert.Nil(t, pruned.OutOfReach)
	assert.LessOrEqual(t, pruned.BytesAfter, limit)
}

func TestALimitWithinTheEstimatesErrorCostsNoSession(t *testing.T) {
	s := newInterleaved(t)
	pruned := must(s.Prune(t.Context(), PruneParams{MaxBytes: limitAt(t, s, 0.01)}))(t)
	assert.Empty(t, pruned.Sessions)
	assert.NotNil(t, pruned.OutOfReach)
}

func TestMakingATokenIsAUse(t *testing.T) {
	s, clock := newStoreWithClock(t)
	say(t, s, "old", "hello")
	clock.advance(2 * time.Hour)
	must(s.CreateToken(t.Context(), CreateTokenParams{SessionID: "old"}))(t)
	assert.Empty(t, must(s.Prune(t.Context(), PruneParams{OlderThan: time.Hour}))(t).Sessions)
}
