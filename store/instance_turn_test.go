package store

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store/agent"
)

func TestAnInstanceOutlastsTheTurnThatUsesIt(t *testing.T) {
	archive := func(s *Store) error { return errOf(s.ArchiveSession(t.Context(), "a")) }
	for name, c := range map[string]struct {
		turnIn string
		remove func(*Store) error
	}{
		"archive":                       {"a", archive},
		"archive, from under a tenant":  {"tenant", archive},
		"deletion, from under a tenant": {"tenant", func(s *Store) error { return s.DeleteSession(t.Context(), DeleteSessionParams{SessionID: "a"}) }},
		"prune, from under a tenant":    {"tenant", func(s *Store) error { return errOf(s.Prune(t.Context(), PruneParams{OlderThan: time.Second})) }},
	} {
		for _, expires := range []bool{false, true} {
			s, clock := newStoreWithClock(t)
			ctx := t.Context()
			say(t, s, "a", "hello")
			say(t, s, "tenant", "hello")
			instance := must(s.PrepareInstance(ctx, PrepareInstanceParams{Agent: agent.Spec{Name: "x"}, SessionID: "a"}))(t)
			must(s.SetBinding(ctx, SetBindingParams{Target: Target{SessionID: "tenant"}, Agent: "x", NativeID: "n", InstanceID: instance.ID}))(t)
			turn := must(s.BeginTurn(ctx, BeginTurnParams{Target: Target{SessionID: c.turnIn}, Prompt: "work"}))(t)
			clock.advance(2 * time.Second)

			require.NoError(t, c.remove(s))
			require.NoError(t, s.Sweep(ctx))
			require.DirExists(t, instance.Dir, name)
			if expires {
				clock.advance(DefaultLease)
				require.NoError(t, s.Sweep(ctx))
			} else {
				must(s.EndTurn(ctx, EndTurnParams{Token: turn.Token}))(t)
			}
			assert.NoDirExists(t, instance.Dir, name)
		}
	}
}

func TestUnarchivingInTimeKeepsTheInstance(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	say(t, s, "a", "hello")
	instance := must(s.PrepareInstance(ctx, PrepareInstanceParams{Agent: agent.Spec{Name: "x"}, SessionID: "a"}))(t)
	turn := must(s.BeginTurn(ctx, BeginTurnParams{Target: Target{SessionID: "a"}, Prompt: "work"}))(t)
	must(s.ArchiveSession(ctx, "a"))(t)
	must(s.UnarchiveSession(ctx, "a"))(t)
	must(s.EndTurn(ctx, EndTurnParams{Token: turn.Token}))(t)
	require.NoError(t, s.Sweep(ctx))
	assert.DirExists(t, instance.Dir)
}
