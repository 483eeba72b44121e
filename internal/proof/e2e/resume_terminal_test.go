//go:build e2e

package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

// visit says one thing in an agent's own program. Claude Code takes it from a pipe.
// The others need a terminal for that, so they get it as their own flag for one prompt.
func (h *host) visit(agent, session, prompt string) runner.ResumeResult {
	a := h.agents[agent]
	switch agent {
	case "codex":
		a.Resume = slices.Concat(a.Command, []string{"exec", "--skip-git-repo-check"}, a.ExtraFlags, []string{"resume", "{session}", "-"})
	case "gemini":
		a.Resume = slices.Concat(a.Command[:2], []string{"--skip-trust", "--model", a.Model, "--resume", "{session}", "--prompt", prompt})
	case "copilot":
		a.Resume = []string{a.Command[0], "--no-auto-update", "--resume={session}", "--prompt", prompt}
	case "opencode":
		a.Resume = []string{a.Command[0], "run", "--session", "{session}", prompt}
	}
	cmd := h.stemmaCommand("resume", session, "--agent", agent)
	if agent == "claude" || agent == "codex" {
		cmd.Stdin = strings.NewReader(prompt)
	}
	out := bytes.TrimSpace(h.output(cmd))
	return decode[runner.ResumeResult](h.t, out[bytes.LastIndex(out, []byte(`{"session_id"`)):])
}

func TestWhatIsSaidInTheAgentsProgramComesBack(t *testing.T) {
	eachAgent(t, []string{"claude", "codex", "copilot", "opencode", "gemini"}, func(t *testing.T, h *host, agent string) {
		session := h.run(agent, "MARK_a").SessionID
		assert.Equal(t, store.ResumeNative, h.visit(agent, session, "MARK_b").ResumeMode)
		assert.Equal(t, []string{"a", "b"}, h.seen("b"))

		next := h.run(agent, "MARK_c", "--resume", session)
		assert.Equal(t, store.ResumeNative, next.ResumeMode, next.ResumeReason)
		assert.Equal(t, []string{"MARK_a", "reply to a", "MARK_b", "reply to b", "MARK_c", "reply to c"}, h.messages(session))
	})
}

func TestACodexSessionGoesOnInClaudeCodeAndOutlivesItsSweep(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	session := h.run("codex", "MARK_a TOOL").SessionID
	assert.Equal(t, store.ResumeRebuilt, h.visit("claude", session, "MARK_b").ResumeMode)
	require.NoError(t, os.RemoveAll(filepath.Join(h.user, ".claude", "projects")))
	assert.Equal(t, store.ResumeRebuilt, h.visit("claude", session, "MARK_c").ResumeMode)
	assert.Equal(t, store.ResumeRebuilt, h.visit("codex", session, "MARK_d").ResumeMode)
	assert.Equal(t, []string{"a", "b", "c", "d"}, h.seen("d"))

	h.stemma("import")
	assert.Equal(t, []string{"MARK_a TOOL", "reply to a", "MARK_b", "reply to b", "MARK_c", "reply to c", "MARK_d", "reply to d"}, h.messages(session))
	assert.Equal(t, 1, h.sessionCount())
}
