//go:build e2e

package e2e

import (
	"io/fs"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stemma-store/stemma/internal/proof/mockmodel"
	"github.com/stemma-store/stemma/internal/proof/rig"
	"github.com/stemma-store/stemma/internal/proof/walk"
	"github.com/stemma-store/stemma/store/runner"
)

// TestWalk takes more steps with -long, and others with -seed. An ACP agent
// takes seconds to start, so in the quick form each gets few.
func TestWalk(t *testing.T) {
	t.Parallel()
	for i, w := range []struct {
		agents []string
		steps  int
	}{
		{rebuilders, rig.Size(15, 100)},
		{[]string{"claude-acp", "codex"}, rig.Size(3, 12)},
		{[]string{"copilot"}, rig.Size(3, 12)},
		{[]string{"gemini"}, rig.Size(3, 12)},
		{[]string{"opencode"}, rig.Size(3, 12)},
	} {
		t.Run(strings.Join(w.agents, "+"), func(t *testing.T) {
			t.Parallel()
			world := realAgents{newHost(t), w.agents}
			world.model.LimitContext(world.Context() / 4)
			walk.Run(t, world, rig.Rand(i), w.steps)
		})
	}
}

// realAgents is a [walk.World].
type realAgents struct {
	*host
	names []string
}

func (r realAgents) Command(args ...string) *exec.Cmd { return r.stemmaCommand(args...) }

func (r realAgents) Database() string { return filepath.Join(r.user, ".stemma", "stemma.db") }

func (r realAgents) Agents() []string { return r.names }

func (r realAgents) Transcript(_, nativeID string) (string, bool) {
	return r.transcript(nativeID), true
}

// transcript finds a native session's file without Stemma's help. Gemini CLI's is named after the start of the id.
func (h *host) transcript(nativeID string) (found string) {
	if len(nativeID) < 8 {
		return ""
	}
	_ = filepath.WalkDir(filepath.Join(h.user, ".stemma", "instances"), func(path string, _ fs.DirEntry, _ error) error {
		for _, end := range []string{nativeID + ".jsonl", nativeID + "/events.jsonl", "-" + nativeID[:8] + ".jsonl"} {
			if strings.HasSuffix(path, end) && found == "" {
				found = path
			}
		}
		return nil
	})
	return found
}

// Prompt has the model reason, which gives RefuseSession something to refuse.
func (realAgents) Prompt(marker string, tool bool) string {
	if tool {
		return "MARK_" + marker + " TOOL"
	}
	return "MARK_" + marker + " THINK"
}

func (r realAgents) Seen(marker string, _ runner.Result) []string { return r.seen(marker) }

func (realAgents) Context() int { return 400_000 }

func (r realAgents) Fail(status int) func() {
	return r.model.Always(mockmodel.Reply{Status: status, Text: "not now"})
}

func (r realAgents) RefuseOnce(marker string) func() {
	r.model.Script(marker, mockmodel.Refusal("a stray refusal"))
	return func() {}
}

func (r realAgents) RefuseSession(_, _ string) { r.model.RevokeReasoning() }

func (r realAgents) Hold(marker string, _ *rand.Rand) (func() bool, func()) {
	arrived, _ := r.model.Hold(marker)
	return func() bool {
		select {
		case <-arrived:
			return true
		default:
			return false
		}
	}, func() {}
}
