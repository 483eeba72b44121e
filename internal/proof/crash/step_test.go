//go:build unix

package crash

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/failpoint"
	"github.com/stemma-store/stemma/internal/proof/rig"
)

// TestKillsAtEachStep kills each kind of command before each of its statements,
// after each of its commits, and between the things that it does to files.
func TestKillsAtEachStep(t *testing.T) {
	scene := rig.NewScene(t)
	for _, op := range scene.Ops {
		t.Run(op.Kind, func(t *testing.T) {
			t.Parallel()
			h, _ := scene.Take(t)
			steps := h.Steps(op)
			numbers := rig.Distinct(steps)
			// A kill inside a commit rests on SQLite; the quick form takes those that rest on Stemma.
			between := slices.DeleteFunc(slices.Clone(numbers), func(n int) bool { return steps[n-1] != failpoint.Committed })
			chosen := rig.Size(rig.Sample(between, 2), numbers)

			done := false
			for _, n := range chosen {
				t.Run(fmt.Sprint(n), func(t *testing.T) {
					h, u := scene.Take(t)
					require.ErrorIs(t, u.Do(h.KillAt(n).Run, op), rig.ErrNoAnswer, steps[n-1])
					s := h.Recover()
					tookEffect, feed := u.Check(t, s), rig.NewFeedReader()
					feed.Check(t, s)
					require.False(t, done && !tookEffect, "undone by %s", steps[n-1])
					done = tookEffect
					checkBackups(t, h, u)

					u.LoseLease()
					require.NoError(t, u.Do(h.InProcess(s), u.Next()), "the retry")
					u.Check(t, s)
					feed.Check(t, s)
				})
			}
			t.Logf("%d kills, of %d steps", len(chosen), len(steps))
		})
	}
}
