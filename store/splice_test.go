package store

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSpliceReplacesTheEndAndErasesNothing(t *testing.T) {
	for name, added := range map[string]int{"none": 0, "one": 1, "too many for one commit": sliceEntries + 1} {
		t.Run(name, func(t *testing.T) {
			s, ctx := newStore(t), t.Context()
			old := say(t, s, "a", "one", "two", "three")
			p := SpliceParams{SessionID: "a", Key: "k", Drop: 2, ExpectHead: &old[2].ID, Entries: slices.Repeat([]Entry{AgentMessage("new")}, added)}
			result := must(s.Splice(ctx, p))(t)
			want := append([]string{"one"}, contents(p.Entries)...)
			require.Equal(t, want, historyTexts(t, s, "a"))
			require.Equal(t, []string{old[2].ID, old[1].ID, must(s.Session(ctx, "a"))(t).HeadID}, []string{result.OldHeadID, result.FirstDroppedID, result.HeadID})
			require.Equal(t, 1, countRows(t, s, "v_events WHERE kind = 'session_rewound'"))

			must(s.Rewind(ctx, RewindParams{SessionID: "a", EntryID: result.OldHeadID}))(t)
			result.Repeated = true
			require.Equal(t, result, must(s.Splice(ctx, p))(t), "the key holds wherever the head has gone")
			require.Equal(t, contents(old), historyTexts(t, s, "a"))

			must(s.ClearSession(ctx, ClearSessionParams{SessionID: "a"}))(t)
			require.True(t, must(s.Splice(ctx, p))(t).Repeated)
			require.Empty(t, historyTexts(t, s, "a"))
			require.Empty(t, must(s.Doctor(ctx, DoctorParams{}))(t).Damage())
		})
	}
}

func TestARefusedSpliceChangesNothing(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	old := say(t, s, "a", "one", "two")
	must(s.Splice(ctx, SpliceParams{SessionID: "a", Key: "used"}))(t)
	say(t, s, "busy", "one")
	must(s.BeginTurn(ctx, BeginTurnParams{Target: Target{SessionID: "busy"}, Prompt: "two"}))(t)
	before := dumpTables(t, s)
	for _, c := range []struct {
		SpliceParams
		want error
	}{
		{SpliceParams{SessionID: "missing"}, ErrNotFound},
		{SpliceParams{SessionID: "missing", Create: true, Drop: 1}, ErrConflict},
		{SpliceParams{SessionID: "busy", Drop: 1}, ErrBusy},
		{SpliceParams{SessionID: "a", Drop: 3}, ErrConflict},
		{SpliceParams{SessionID: "a", Drop: -1}, ErrInvalid},
		{SpliceParams{SessionID: "a", Drop: 1, DropAll: true}, ErrInvalid},
		{SpliceParams{SessionID: "a", Drop: 1, Key: "used"}, ErrConflict},
		{SpliceParams{SessionID: "a", Drop: 1, ExpectHead: &old[0].ID}, ErrHeadMoved},
		{SpliceParams{SessionID: "a", Drop: 1, Entries: []Entry{{Type: EntryOther, Key: "own"}}}, ErrInvalid},
		{SpliceParams{SessionID: "a", Drop: 1, Entries: []Entry{{Type: EntryOther, ID: old[1].ID}}}, ErrConflict},
		{SpliceParams{SessionID: "a", Drop: 1, Entries: []Entry{Compaction("it keeps what is dropped", old[1].ID)}}, ErrConflict},
	} {
		require.ErrorIs(t, errOf(s.Splice(ctx, c.SpliceParams)), c.want, "%+v", c.SpliceParams)
	}
	require.Equal(t, before, dumpTables(t, s))
}
