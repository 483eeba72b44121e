package store

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDuplicateInAStepGetsTheFirstResult(t *testing.T) {
	home := t.TempDir()
	s := openAt(t, home, Options{})
	say(t, s, "a", "go")
	check := func(id, arguments string) ToolCheck {
		return must(s.CheckTool(t.Context(), CheckToolParams{SessionID: "a", Step: "1", CallID: id, Tool: "read", Arguments: arguments}))(t)
	}
	assert.True(t, check("c1", `{"n":9007199254740993,"x":1}`).Run)
	assert.True(t, check("c2", `{"n":9007199254740992,"x":1}`).Run)
	const same = `{ "x": 1.0, "n": 9007199254740993 }`
	assert.Equal(t, ToolCheck{CallID: "c3", DuplicateOf: "c1", Streak: 1}, check("c3", same))
	must(s.SetToolResult(t.Context(), SetToolResultParams{SessionID: "a", CallID: "c1", Result: "denied", Failed: true}))(t)

	require.NoError(t, s.Close())
	s = openAt(t, home, Options{})
	assert.Equal(t, ToolCheck{CallID: "c3", DuplicateOf: "c1", Streak: 1, Finished: true, Result: "denied", Failed: true}, check("c3", same))
	assert.ErrorIs(t, errOf(s.SetToolResult(t.Context(), SetToolResultParams{SessionID: "a", CallID: "unchecked"})), ErrNotFound)
}

func TestRepeatsEscalate(t *testing.T) {
	s, step := newStore(t), 0
	say(t, s, "a", "go")
	repeat := func(tool string) ToolCheck {
		step++
		// The id recurs, as it does with models that number each step's calls from 0.
		assert.True(t, must(s.CheckTool(t.Context(), CheckToolParams{SessionID: "a", Step: fmt.Sprint(step), CallID: "0", Tool: tool}))(t).Run)
		return must(s.SetToolResult(t.Context(), SetToolResultParams{SessionID: "a", CallID: "0", Result: "same"}))(t)
	}
	from := map[int]string{1: "^same$", 3: "what could be different", 5: "different approach", 8: "final answer", 12: "turn ends"}
	for streak, want := 1, ""; streak <= 12; streak++ {
		if text, ok := from[streak]; ok {
			want = text
		}
		got := repeat("poll")
		assert.Regexp(t, want, got.Result)
		assert.Equal(t, streak == 12, got.Stop)
	}
	assert.Equal(t, 1, repeat("other").Streak)
	say(t, s, "a", "a new turn")
	assert.Equal(t, 1, repeat("other").Streak)
}

func TestDuplicateOfALostCallFails(t *testing.T) {
	s, clock := newStoreWithClock(t)
	check := func(turn BegunTurn, id string) ToolCheck {
		return must(s.CheckTool(t.Context(), CheckToolParams{SessionID: turn.SessionID, Token: turn.Token, Step: "1", CallID: id, Tool: "deploy"}))(t)
	}
	check(must(s.BeginTurn(t.Context(), message("m")))(t), "c1")
	clock.advance(DefaultLease)
	got := check(must(s.BeginTurn(t.Context(), message("m")))(t), "c2")
	assert.False(t, got.Run)
	assert.True(t, got.Failed)
}
