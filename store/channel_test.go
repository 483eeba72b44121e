package store

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRacingOpensShareOneSession(t *testing.T) {
	s, opened := newStore(t), make([]Channel, 16)
	require.NoError(t, errors.Join(race(len(opened), func(i int) (err error) {
		opened[i], err = s.OpenChannel(t.Context(), OpenChannelParams{Channel: "room"})
		return err
	})...))
	created := 0
	for _, c := range opened {
		assert.Equal(t, opened[0].SessionID, c.SessionID)
		if c.Created {
			created++
		}
	}
	assert.Equal(t, 1, created)
	assert.Equal(t, 1, countRows(t, s, "sessions"))
}

func TestChannelKeysAreTuples(t *testing.T) {
	s := newStore(t)
	for _, key := range []channelKey{{"a:b", "c"}, {"a", "b:c"}, {"a", "b_c"}, {"", "b:c"}, {DefaultScope, "b:c"}} {
		must(s.OpenChannel(t.Context(), OpenChannelParams{Scope: key.Scope, Channel: key.Channel}))(t)
	}
	assert.Equal(t, 4, countRows(t, s, "sessions"))

	first := must(s.ListChannels(t.Context(), ListChannelsParams{Scope: "a", Limit: 1}))(t)
	second := must(s.ListChannels(t.Context(), ListChannelsParams{Scope: "a", Limit: 1, Page: first.Next}))(t)
	assert.Equal(t, []string{"b:c", "b_c", ""}, []string{first.Channels[0].Channel, second.Channels[0].Channel, second.Next})
}

func TestResetAndRepoint(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	old := must(s.OpenChannel(ctx, OpenChannelParams{Channel: "room", Label: "#support", Session: CreateSessionParams{SystemPrompt: "be kind"}}))(t)
	say(t, s, old.SessionID, "hello")

	reset := must(s.ResetChannel(ctx, ResetChannelParams{Channel: "room", ExpectSession: &old.SessionID}))(t)
	fresh := must(s.Session(ctx, reset.SessionID))(t)
	assert.Equal(t, "#support", reset.Label)
	assert.Equal(t, "be kind", fresh.SystemPrompt)
	assert.False(t, fresh.HasHistory())
	assert.Equal(t, []string{"hello"}, historyTexts(t, s, old.SessionID))

	assertOneWinner(t, race(8, func(int) error {
		return errOf(s.SetChannel(ctx, SetChannelParams{Channel: "room", SessionID: old.SessionID, ExpectSession: &reset.SessionID}))
	}))
	assert.ErrorIs(t, errOf(s.SetChannel(ctx, SetChannelParams{Channel: "room", SessionID: "nobody"})), ErrNotFound)

	require.NoError(t, s.CloseChannel(ctx, CloseChannelParams{Channel: "room"}))
	assert.ErrorIs(t, errOf(s.Channel(ctx, "", "room")), ErrNotFound)
}

func TestBindingByChannel(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	room := Target{Scope: "bot", Channel: "room"}
	assert.ErrorIs(t, errOf(s.SetBinding(ctx, SetBindingParams{Target: room, Agent: "claude", NativeID: "n", ExpectNative: new("old")})), ErrConflict)
	assert.Zero(t, countRows(t, s, "sessions"), "the channel opens in the same commit, or not at all")

	assertOneWinner(t, race(8, func(i int) error {
		return errOf(s.SetBinding(ctx, SetBindingParams{Target: room, Agent: "claude", NativeID: fmt.Sprint(i), ExpectNative: new("")}))
	}))
	bound := must(s.Binding(ctx, room, "claude"))(t)
	assert.Empty(t, bound.Outdated)
	assert.ErrorIs(t, errOf(s.Binding(ctx, room, "codex")), ErrNotFound)

	assert.ErrorIs(t, s.DeleteBinding(ctx, DeleteBindingParams{Target: room, Agent: "claude", ExpectNative: new("other")}), ErrConflict)
	require.NoError(t, s.DeleteBinding(ctx, DeleteBindingParams{Target: room, Agent: "claude", ExpectNative: &bound.NativeID, Reason: "stale"}))
	assert.Equal(t, [][]any{{bound.NativeID, "stale"}}, queryRows(t, s, `SELECT old, reason FROM v_events WHERE kind = 'binding_changed' AND new IS NULL`))
}

func TestBindingKnowsWhatItHasMissed(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	entries, target := say(t, s, "a", "q", "a"), Target{SessionID: "a"}
	must(s.SetBinding(ctx, SetBindingParams{Target: target, Agent: "claude", NativeID: "n"}))(t)
	outdated := func() string { return must(s.Binding(ctx, target, "claude"))(t).Outdated }

	add(t, s, "a", Entry{Type: EntryOther})
	assert.Empty(t, outdated())
	say(t, s, "a", "behind its back")
	assert.Equal(t, "the conversation has gone on without it", outdated())
	must(s.Rewind(ctx, RewindParams{SessionID: "a", EntryID: entries[0].ID}))(t)
	assert.Equal(t, "the history was rewound", outdated())
	must(s.Rewind(ctx, RewindParams{SessionID: "a", EntryID: entries[1].ID}))(t)
	assert.Empty(t, outdated())
}

func TestCursorIsDurable(t *testing.T) {
	home := t.TempDir()
	s := openAt(t, home, Options{})
	must(s.SetCursor(t.Context(), SetCursorParams{Scope: "slack", Value: "17.2", Expect: new("")}))(t)
	assert.ErrorIs(t, errOf(s.SetCursor(t.Context(), SetCursorParams{Scope: "slack", Value: "9", Expect: new("")})), ErrConflict)
	require.NoError(t, s.Close())

	s = openAt(t, home, Options{})
	assert.Equal(t, "17.2", must(s.Cursor(t.Context(), "slack"))(t).Value)
	assert.Equal(t, Cursor{Scope: DefaultScope}, must(s.Cursor(t.Context(), ""))(t))
}
