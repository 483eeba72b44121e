//go:build e2e

package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/rig"
)

// TestTracedSystemCallsFail has strace fail each write and each sync of a
// command with EIO, that one alone or all from there on, or kill it there.
func TestTracedSystemCallsFail(t *testing.T) {
	scene := rig.NewScene(t)
	for _, op := range scene.Ops {
		if strings.Contains(op.Kind, "large") {
			continue // thousands of writes, all alike
		}
		t.Run(op.Kind, func(t *testing.T) {
			h, _ := scene.Take(t)
			trace := filepath.Join(h.User, "trace")
			h.Under = []string{"strace", "-qq", "-o", trace, "-e", "trace=pwrite64,fdatasync,fsync"}
			_, err := h.Run(op)
			require.NoError(t, err)
			calls, err := os.ReadFile(trace)
			require.NoError(t, err)

			require.Regexp(t, `(?s)pwrite64\(.*sync\(`, string(calls))

			var faults []string
			for _, call := range []string{"pwrite64", "fdatasync", "fsync"} {
				var ofCall []string
				for n := range strings.Count(string(calls), call+"(") {
					for _, how := range []string{"error=EIO:when=%d", "error=EIO:when=%d+", "signal=KILL:when=%d"} {
						ofCall = append(ofCall, call+":"+fmt.Sprintf(how, n+1))
					}
				}
				faults = append(faults, rig.Sample(ofCall, 5)...)
			}
			outcomes := map[string]int{}
			for _, fault := range faults {
				t.Run(fault, func(t *testing.T) { outcomes[inject(t, scene, op, fault)]++ })
			}
			require.Positive(t, outcomes["refused"]+outcomes["in doubt"], "no fault was injected")
			t.Logf("%d faults: %v", len(faults), outcomes)
		})
	}
}

func inject(t *testing.T, scene rig.Scene, op rig.Op, fault string) (outcome string) {
	h, u := scene.Take(t)
	h.Under = []string{"strace", "-qq", "-o", os.DevNull, "-e", "inject=" + fault}
	err := u.Do(h.Run, op)
	s := h.Recover()
	switch tookEffect := u.Check(t, s); {
	case strings.Contains(fault, "KILL"):
		require.ErrorIs(t, err, rig.ErrNoAnswer)
		outcome = "killed"
	case err == nil:
		return "succeeded"
	case tookEffect || strings.Contains(err.Error(), "may or may not"):
		requireRefusal(t, err, "may or may not")
		outcome = "in doubt"
	default:
		requireRefusal(t, err, "check the disk|input/output error")
		outcome = "refused"
	}
	u.LoseLease()
	require.NoError(t, u.Do(h.InProcess(s), u.Next()), "the retry")
	u.Check(t, s)
	return outcome
}
