//go:build unix

// Package faults fails the disk and damages the files under a store, and checks
// that every answer is still true.
package faults

import (
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/failpoint"
	"github.com/stemma-store/stemma/internal/proof/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// requireRefusal requires an answer that is an error, and says something.
func requireRefusal(t *testing.T, err error, says string) rig.Refusal {
	t.Helper()
	refusal, ok := errors.AsType[*rig.Refusal](err)
	require.True(t, ok, "want a refusal that says %q, got %v", says, err)
	require.Regexp(t, says, refusal.Detail)
	return *refusal
}

// TestAnErrorAtEachStatement fails one step of each kind of call, or that step
// and all after it, which is its clean-up too.
func TestAnErrorAtEachStatement(t *testing.T) {
	scene := rig.NewScene(t)
	for _, op := range scene.Ops {
		t.Run(op.Kind, func(t *testing.T) {
			h, u := scene.Take(t)
			run := h.InProcess(h.Open())
			var steps []string
			unset := failpoint.Set(func(step string) error { steps = append(steps, rig.StepName(step)); return nil })
			err := u.Do(run, op)
			unset()
			require.NoError(t, err)

			type fault struct {
				step    int
				lasting bool
			}
			var faults []fault
			for _, n := range rig.Distinct(steps) {
				faults = append(faults, fault{n, false}, fault{n, true})
			}
			faults = rig.Sample(faults, 1)
			for _, f := range faults {
				t.Run(fmt.Sprint(f.step, f.lasting), func(t *testing.T) {
					t.Cleanup(func() {
						if t.Failed() {
							t.Log("the step:", steps[f.step-1])
						}
					})
					failFrom(t, scene, op, func(n int) bool { return n == f.step || f.lasting && n > f.step })
				})
			}
			t.Logf("%d faults", len(faults))
		})
	}
}

func failFrom(t *testing.T, scene rig.Scene, op rig.Op, fails func(step int) bool) {
	h, u := scene.Take(t)
	s := h.Open()
	run := h.InProcess(s)
	var n atomic.Int64
	unset := failpoint.Set(func(string) error {
		if fails(int(n.Add(1))) {
			return syscall.EIO
		}
		return nil
	})
	err := u.Do(run, op)
	unset()
	// A redaction is many commits, and must fail if the purge that follows the replacing does.
	tookEffect := u.Check(t, s)
	require.False(t, tookEffect && op.Kind != "redact", "the call failed, yet took effect")
	if err != nil {
		require.Equal(t, "internal", requireRefusal(t, err, "input/output error").Code)
		require.NoError(t, u.Do(run, op), "the retry")
	}
	u.Check(t, h.Recover())
}
