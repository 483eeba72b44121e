package store

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHistoryIsPinnedAndNeverEndsShort(t *testing.T) {
	const length = readEntries + 10
	for name, c := range map[string]struct {
		meanwhile func(*Store) error
		want      error
	}{
		"append": {func(s *Store) error {
			return errOf(s.Append(t.Context(), AppendParams{SessionID: "a", Entries: numbered(1)}))
		}, nil},
		"rewind": {func(s *Store) error { return errOf(s.Rewind(t.Context(), RewindParams{SessionID: "a", ToStart: true})) }, nil},
		"delete": {func(s *Store) error { return s.DeleteSession(t.Context(), DeleteSessionParams{SessionID: "a"}) }, ErrNotFound},
		"clear":  {func(s *Store) error { return errOf(s.ClearSession(t.Context(), ClearSessionParams{SessionID: "a"})) }, ErrNotFound},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t)
			add(t, s, "a", numbered(length)...)
			var got error
			count := 0
			for _, got = range s.History(t.Context(), HistoryParams{SessionID: "a"}) {
				count++
				if count == 1 {
					require.NoError(t, c.meanwhile(s))
				}
			}
			assert.ErrorIs(t, got, c.want)
			if c.want == nil {
				assert.Equal(t, length, count)
			}
		})
	}
}

func TestEntriesOfOtherSessionsAreNotFound(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	source := say(t, s, "a", "shared", "after the cut")
	must(s.Fork(ctx, ForkParams{SourceID: "a", ID: "b", At: source[0].ID}))(t)
	foreign := source[1].ID
	for _, err := range []error{
		errOf(s.Rewind(ctx, RewindParams{SessionID: "b", EntryID: foreign})),
		errOf(s.Append(ctx, AppendParams{SessionID: "b", ParentID: foreign, Entries: numbered(1)})),
		errOf(s.Append(ctx, AppendParams{SessionID: "b", Entries: []Entry{Compaction("summary", foreign)}})),
		errOf(s.Fork(ctx, ForkParams{SourceID: "b", At: foreign})),
	} {
		assert.ErrorIs(t, err, ErrNotFound)
	}
}

func TestToolCallsView(t *testing.T) {
	s := newStore(t)
	add(t, s, "a", ToolCall("c1", "read", "{}"), ToolCall("c2", "list", "{}"), ToolResult("c1", "read", "text"))
	must(s.Fork(t.Context(), ForkParams{SourceID: "a", ID: "b"}))(t)
	add(t, s, "b", ToolResult("c2", "list", "files"))
	assert.Equal(t, [][]any{{"a", "read", "text"}, {"a", "list", nil}, {"b", "read", "text"}, {"b", "list", "files"}},
		queryRows(t, s, `SELECT session_id, tool_name, result FROM v_tool_calls ORDER BY session_id, seq`))
}
