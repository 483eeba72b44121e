package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/sqlite"
)

func entriesIn(t *testing.T, s *Store, w Window) (entries []Entry) {
	for e, err := range s.WindowEntries(t.Context(), w) {
		require.NoError(t, err)
		entries = append(entries, e)
	}
	return entries
}

// The trees are random: appends, rewinds to any entry, and forks.
func TestWindowsAndTheirBranchesReachAWholeTree(t *testing.T) {
	t.Parallel()
	s, ctx := newStore(t), t.Context()
	for seed := range uint64(12) {
		random, id := rand.New(rand.NewPCG(seed, 0)), fmt.Sprint("s", seed)
		for step := range 14 {
			entries := make([]Entry, 1+random.IntN(4))
			for i := range entries {
				entries[i] = Entry{Type: []EntryType{EntryUserMessage, EntryAgentMessage, EntryOther}[random.IntN(3)], Content: "x"}
			}
			must(s.Append(ctx, AppendParams{SessionID: id, Create: true, Entries: entries}))(t)
			tree := must(s.Tree(ctx, id))(t)
			to := tree[random.IntN(len(tree))].ID
			switch random.IntN(8) {
			case 0, 1, 2:
				must(s.Rewind(ctx, RewindParams{SessionID: id, EntryID: to}))(t)
			case 3:
				must(s.Rewind(ctx, RewindParams{SessionID: id, ToStart: true}))(t)
			case 4:
				id = must(s.Fork(ctx, ForkParams{SourceID: id, ID: fmt.Sprint(id, "-", step), At: to}))(t).ID
			}
		}

		tree, reached := must(s.Tree(ctx, id))(t), map[string]bool{}
		for ways := []string{""}; len(ways) > 0; ways = ways[1:] {
			var path []string
			var prompts []int64
			for p := (WindowParams{SessionID: id, Through: ways[0], Offset: 1, After: 3}); ; {
				w := must(s.Window(ctx, p))(t)
				entries := entriesIn(t, s, w)
				for _, e := range entries {
					require.Equal(t, append([]string{""}, path...)[len(path)], e.ParentID, "seed %d", seed)
					path, reached[e.ID] = append(path, e.ID), true
					if e.Type == EntryUserMessage {
						prompts = append(prompts, e.Seq)
					}
				}
				for _, b := range w.Branches {
					if !reached[b.EntryID] {
						ways = append(ways, b.EntryID)
					}
				}
				if w.Last == w.End {
					break
				}
				assert.Len(t, slices.DeleteFunc(entries, func(e Entry) bool { return e.Type == EntryOther }), 3, "bookkeeping does not count")
				p.EntryID = path[len(path)-1]
			}
			var outlined []int64
			for _, prompt := range must(s.Outline(ctx, OutlineParams{SessionID: id, Through: ways[0]}))(t).Prompts {
				outlined = append(outlined, prompt.Seq)
			}
			assert.Equal(t, prompts, outlined, "seed %d", seed)
		}
		assert.Len(t, reached, len(tree), "seed %d", seed)
	}
}

func TestAWindowHasBothHalvesOfEachCall(t *testing.T) {
	t.Parallel()
	s, ctx := newStore(t), t.Context()
	must(s.Append(ctx, AppendParams{SessionID: "a", Create: true, Entries: []Entry{
		ToolCall("1", "t", ""), ToolResult("1", "t", ""), ToolCall("1", "t", ""), UserMessage("x"),
		ToolResult("1", "t", ""), ToolCall("2", "t", ""), ToolCall("3", "t", ""), // the window
		ToolCall("3", "t", ""), ToolResult("3", "t", ""), ToolResult("2", "t", ""),
	}}))(t)
	var seqs []int64
	for _, e := range entriesIn(t, s, must(s.Window(ctx, WindowParams{SessionID: "a", Offset: 5, After: 3}))(t)) {
		seqs = append(seqs, e.Seq)
	}
	assert.Equal(t, []int64{3, 5, 6, 7, 10}, seqs)
}

func TestAWindowOfBookkeepingEnds(t *testing.T) {
	t.Parallel()
	s, ctx := newStore(t), t.Context()
	must(s.Append(ctx, AppendParams{SessionID: "a", Create: true, Entries: slices.Repeat([]Entry{{Type: EntryOther}}, windowReach+5)}))(t)
	w := must(s.Window(ctx, WindowParams{SessionID: "a", Before: 10}))(t)
	assert.Equal(t, []int64{6, windowReach + 5}, []int64{w.First, w.Last})
}

func TestAwaitChangeHearsOnlyOfItsSession(t *testing.T) {
	t.Parallel()
	s, ctx := newStore(t), t.Context()
	for _, id := range []string{"a", "b"} {
		must(s.CreateSession(ctx, CreateSessionParams{ID: id}))(t)
	}
	var mark changeMark
	changed := func() bool {
		return must(read(ctx, s, func(tx *sqlite.Tx) (bool, error) { return mark.advance(tx, "a", true) }))(t)
	}
	changed()
	for _, id := range []string{"b", "a"} {
		must(s.CreateSession(ctx, CreateSessionParams{OwnerID: id}))(t)
		assert.Equal(t, id == "a", changed(), "a child of %s", id)
		turn := must(s.BeginTurn(ctx, BeginTurnParams{Target: Target{SessionID: id}, Prompt: "go"}))(t)
		assert.Equal(t, id == "a", changed(), "a turn of %s", id)
		require.NoError(t, s.ReportTurn(ctx, ReportTurnParams{Token: turn.Token, Text: "so far"}))
		assert.Equal(t, id == "a", changed(), "live text of %s", id)
	}
	assert.False(t, changed())
}

func TestOpenTurnsComeInPages(t *testing.T) {
	t.Parallel()
	s, ctx := newStore(t), t.Context()
	for _, id := range []string{"a", "b"} {
		must(s.CreateSession(ctx, CreateSessionParams{ID: id}))(t)
		must(s.BeginTurn(ctx, BeginTurnParams{Target: Target{SessionID: id}, Prompt: id + " runs"}))(t)
		must(s.QueueTurn(ctx, QueueTurnParams{BeginTurnParams: BeginTurnParams{Target: Target{SessionID: id}, Agent: "echo", Prompt: id + " waits"}}))(t)
	}
	for session, want := range map[string][]string{"": {"a runs", "b runs", "a waits", "b waits"}, "b": {"b runs", "b waits"}} {
		var prompts []string
		for p := (ListOpenTurnsParams{SessionID: session, Limit: 1}); prompts == nil || p.Page != ""; {
			page := must(s.ListOpenTurns(ctx, p))(t)
			prompts, p.Page = append(prompts, page.Turns[0].Prompt), page.Next
		}
		assert.Equal(t, want, prompts)
	}
}
