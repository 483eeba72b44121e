//go:build e2e

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/mockmodel"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

// expect checks how a turn resumed, and every prompt that the model was sent: the last is the turn's own.
func (h *host) expect(r runner.Result, mode store.ResumeMode, prompts string) {
	h.t.Helper()
	names := strings.Fields(prompts)
	own := names[len(names)-1]
	assert.Equal(h.t, mode, r.ResumeMode, "turn %s: %s", own, r.ResumeReason)
	assert.Equal(h.t, "reply to "+own, r.Text)
	assert.Equal(h.t, names, h.seen(own))
}

// recovery is the rung on which an agent gets a conversation that it lacks.
func recovery(agent string) store.ResumeMode {
	if slices.Contains(rebuilders, agent) {
		return store.ResumeRebuilt
	}
	return store.ResumeInjected
}

func TestAConversationOutlivesItsHostAndItsAgentsState(t *testing.T) {
	eachAgent(t, everyAgent, func(t *testing.T, h *host, agent string) {
		s := h.serve()
		first := s.run(agent, "a", "MARK_a1 TOOL")
		h.expect(first, store.ResumeNew, "a1")
		h.expect(s.run(agent, "b", "MARK_b1"), store.ResumeNew, "b1")
		h.expect(s.run(agent, "a", "MARK_a2"), store.ResumeNative, "a1 a2")
		assert.Equal(t, dummyKey, h.request("a2").Credential)

		s.stop()
		s = h.serve()
		restarted := s.run(agent, "a", "MARK_a3")
		h.expect(restarted, store.ResumeNative, "a1 a2 a3")
		assert.EqualValues(t, mockmodel.OutputTokens, restarted.Usage.OutputTokens, "the turn's own usage")
		h.expect(s.run(agent, "b", "MARK_b2"), store.ResumeNative, "b1 b2")

		h.stemma("fork", first.SessionID, "--turn", "2", "--channel", "fork")
		h.expect(s.run(agent, "fork", "MARK_f1"), recovery(agent), "a1 a2 f1")

		s.stop()
		h.deleteNativeSessions()
		s = h.serve()
		recovered := s.run(agent, "a", "MARK_a4")
		h.expect(recovered, recovery(agent), "a1 a2 a3 a4")
		assert.Contains(t, recovered.ResumeReason, "has lost native session")
		h.expect(s.run(agent, "a", "MARK_a5"), store.ResumeNative, "a1 a2 a3 a4 a5")

		// Neither a replay nor a wrapped prompt was stored.
		want := []string{"user MARK_a1 TOOL", "call a1", "result a1", "assistant reply to a1"}
		for i := 2; i <= 5; i++ {
			want = append(want, fmt.Sprint("user MARK_a", i), fmt.Sprint("assistant reply to a", i))
		}
		assert.Equal(t, want, outline(itemsOf(h.history(first.SessionID))))
	})
}

func TestAConversationPassesFromAgentToAgent(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.expect(h.run("copilot", "MARK_1 TOOL", "--system-prompt", "Speak of orchards."), store.ResumeNew, "1")
	prompts := "1"
	for i, agent := range []string{"claude", "claude-acp", "opencode", "codex", "copilot"} {
		name := fmt.Sprint(i + 2)
		prompts += " " + name
		h.expect(h.run(agent, "MARK_"+name+" TOOL", "--continue"), recovery(agent), prompts)
		assert.Equal(t, 1, strings.Count(allText(h.request(name)), "Speak of orchards."), "the system prompt, for %s", agent)
	}
}

func TestAFailedOrInterruptedTurnKeepsTheNativeSession(t *testing.T) {
	eachAgent(t, everyAgent, func(t *testing.T, h *host, agent string) {
		h.run(agent, "MARK_1")
		failed := h.fail(agent, "MARK_2 FAIL", "--continue")
		assert.Equal(t, store.TurnFailed, failed.Outcome)
		assert.Contains(t, failed.Error, "the mock was asked to fail")
		assert.Empty(t, failed.Text, "an error is not a reply")

		if agent == "gemini" { // which ends a loop sooner by itself
			assert.Equal(t, "max_turn_requests", h.run(agent, "MARK_3 LOOP", "--continue").StopReason)
		} else {
			looped := h.fail(agent, "MARK_3 LOOP", "--continue")
			assert.Equal(t, store.TurnInterrupted, looped.Outcome)
			assert.Contains(t, looped.Error, "12 times")
		}

		h.expect(h.run(agent, "MARK_4", "--continue"), store.ResumeNative, "1 2 3 4")
	})
}

// signal takes a turn, and signals Stemma while the agent is waiting for the model.
func (h *host) signal(sig os.Signal, agent, name string, flags ...string) (stdout []byte) {
	h.t.Helper()
	arrived, dropped := h.model.Hold(name)
	var out bytes.Buffer
	cmd := h.stemmaCommand(append([]string{"run", "--agent", agent, "MARK_" + name}, flags...)...)
	// What Stemma starts inherits this pipe, which therefore ends with the last of them.
	alive, inherited, err := os.Pipe()
	require.NoError(h.t, err)
	defer alive.Close()
	cmd.Stdout, cmd.ExtraFiles = &out, []*os.File{inherited}
	require.NoError(h.t, errors.Join(cmd.Start(), inherited.Close()))

	h.await(arrived, "the agent to ask the model")
	require.NoError(h.t, cmd.Process.Signal(sig))
	require.Error(h.t, cmd.Wait())
	h.await(dropped, "the agent to hang up")
	require.NoError(h.t, alive.SetReadDeadline(time.Now().Add(waitLimit)))
	_, err = io.ReadAll(alive)
	require.NoError(h.t, err, "a process outlived Stemma")
	return out.Bytes()
}

func TestAnInterruptedMessageIsTakenAgainAndNoAgentOutlivesStemma(t *testing.T) {
	eachAgent(t, everyAgent, func(t *testing.T, h *host, agent string) {
		message := []string{"--channel", "a", "--message-id", "m1"}
		stopped := decode[runner.Result](t, h.signal(os.Interrupt, agent, "1", message...))
		assert.Equal(t, store.TurnInterrupted, stopped.Outcome)

		assert.Equal(t, "reply to 1", h.run(agent, "MARK_1", message...).Text)
		asked := len(h.model.Requests("1"))
		assert.Equal(t, "reply to 1", h.run(agent, "MARK_1", message...).Text)
		assert.Len(t, h.model.Requests("1"), asked, "a finished turn is answered from the store")
		assert.Equal(t, []string{"user MARK_1", "assistant reply to 1"}, outline(itemsOf(h.history(stopped.SessionID))))

		h.signal(os.Kill, agent, "2", "--channel", "a")
		assert.Equal(t, []string{"1", "2"}, slices.Compact(h.seen("2")))
	})
}

func TestAChatMessageStaysText(t *testing.T) {
	eachAgent(t, everyAgent, func(t *testing.T, h *host, agent string) {
		h.write("private.txt", "the safe's combination")
		h.run(agent, "MARK_1 @"+filepath.Join(h.user, "private.txt"))
		h.expect(h.run(agent, "/clear MARK_2", "--continue"), store.ResumeNative, "1 2")
		sent := allText(h.request("2"))
		require.Contains(t, sent, "/clear MARK_2")
		assert.NotContains(t, sent, "the safe's combination")
	})
}
