//go:build e2e

package e2e

import (
	"bytes"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

func (h *host) messages(session string) (texts []string) {
	for _, e := range h.history(session) {
		if e.Type == store.EntryUserMessage || e.Type == store.EntryAgentMessage {
			texts = append(texts, e.Content)
		}
	}
	return texts
}

func (h *host) sessionCount() int { return bytes.Count(h.stemma("ls"), []byte("\n")) }

// runOutside takes a turn in a native session without this store, as the person would in the agent's terminal.
func (h *host) runOutside(agent, session, prompt string) {
	binding := decode[store.Binding](h.t, h.stemma("bindings", session))
	h.write("other/config.toml", h.config())
	other := "--home=" + filepath.Join(h.user, "other")
	h.stemma(other, "new", "--id", "outside", "--cwd", h.work)
	h.stemma(other, "bind", "outside", "--agent", agent, "--native", binding.NativeID)
	require.Equal(h.t, store.ResumeNative, h.run(agent, prompt, other, "--resume", "outside").ResumeMode)
}

func TestAWatchAddsOnlyWhatWasSaidOutside(t *testing.T) {
	eachAgent(t, everyAgent, func(t *testing.T, h *host, agent string) {
		h.agents[agent].Home = "host"
		watch := h.stemmaCommand("import", "--watch")
		watch.Stderr = t.Output()
		require.NoError(t, watch.Start())

		session := h.run(agent, "MARK_a TOOL").SessionID
		h.runOutside(agent, session, "MARK_b")
		for deadline := time.Now().Add(20 * time.Second); len(h.messages(session)) < 4 && time.Now().Before(deadline); {
			time.Sleep(100 * time.Millisecond)
		}
		result := h.run(agent, "MARK_c", "--resume", session)
		assert.Equal(t, store.ResumeNative, result.ResumeMode, result.ResumeReason)

		require.NoError(t, watch.Process.Signal(syscall.SIGTERM))
		require.NoError(t, watch.Wait())
		h.stemma("import")
		assert.Equal(t, []string{"MARK_a TOOL", "reply to a", "MARK_b", "reply to b", "MARK_c", "reply to c"}, h.messages(session))
		assert.Equal(t, 1, h.sessionCount(), "%s", h.stemma("ls"))
	})
}

func TestARebuiltTranscriptIsNotImportedAgain(t *testing.T) {
	eachAgent(t, rebuilders, func(t *testing.T, h *host, agent string) {
		h.stemma("new", "--id", "s", "--cwd", h.work)
		h.appendTo("s", longHistory(3)...)
		require.Equal(t, store.ResumeRebuilt, h.run(agent, "MARK_a TOOL", "--resume", "s").ResumeMode)
		h.run(agent, "MARK_b", "--resume", "s")

		report := decode[transcript.ImportReport](t, h.stemma("import", filepath.Join(h.user, ".stemma", "instances")))
		assert.Equal(t, transcript.ImportTally{Found: 1, Unchanged: 1}, report.Sessions)
		assert.Equal(t, 1, h.sessionCount())
	})
}
