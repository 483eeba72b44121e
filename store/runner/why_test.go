package runner_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/fakeagent"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
	"github.com/stemma-store/stemma/store/runner"
)

// newForetoldHost has agents that rebuild, resume, cannot resume, are not installed, and are not configured.
func newForetoldHost(t *testing.T) (h *host, agents []string) {
	h = newHost(t, "command")
	claude, codex := fakeagent.New(t, "claude"), fakeagent.New(t, "codex")
	claude.KeepTranscripts()
	codex.KeepTranscripts()
	h.opts.LookupAgent = func(name string) (spec agent.Spec, err error) {
		switch name {
		case "claude":
			spec = claude.Spec
		case "codex":
			spec = codex.Spec
		case "echo":
			spec.Driver = agent.DriverEcho
		case "oneshot":
			spec = h.Spec
			spec.ContinueCommand = nil
		case "missing":
			spec.Command = []string{filepath.Join(h.Home(), "no-such-program")}
		default:
			err = fmt.Errorf("agent %q is not configured: %w", name, store.ErrNotFound)
		}
		return spec, err
	}
	h.restart()
	_, err := h.OpenChannel(t.Context(), store.OpenChannelParams{Channel: general.Channel})
	require.NoError(t, err)
	return h, []string{"claude", "codex", "echo", "oneshot", "missing", "unknown"}
}

func (h *host) append(entries ...store.Entry) {
	h.t.Helper()
	_, err := h.Append(h.t.Context(), store.AppendParams{Channel: general.Channel, Entries: entries})
	require.NoError(h.t, err)
}

func (h *host) appendMessages(count int) {
	for i := range count / 2 {
		h.append(store.UserMessage(fmt.Sprint("question ", i)), store.AgentMessage("answer"))
	}
}

// foretell checks that a turn does what Why says, and returns what it said.
func (h *host) foretell(agentName string, attach ...store.NewAttachment) store.Story {
	h.t.Helper()
	instances := h.query(`SELECT count(*) FROM instances`)
	stories, err := h.runner.Why(h.t.Context(), store.WhyParams{Channel: general.Channel, Agent: agentName})
	require.NoError(h.t, err)
	require.Equal(h.t, instances, h.query(`SELECT count(*) FROM instances`), "asking changes nothing")
	story := stories[0]
	result, err := h.runner.Run(h.t.Context(), runner.Params{Target: general, Prompt: "Next?", Agent: agentName, Attach: attach})
	require.Equal(h.t, story.NextRefused, err != nil, "%s\n%v", story.Next, err)
	if err == nil {
		require.Equal(h.t, story.NextMode, result.ResumeMode, story.Next)
		require.Equal(h.t, story.NextLeftOut, result.LeftOut, story.Next)
	}
	return story
}

func TestNextSaysWhatWillBeLeftOutAndThenWhatTheAgentLacks(t *testing.T) {
	h, _ := newForetoldHost(t)
	h.appendMessages(78)
	h.append(store.UserMessage(strings.Repeat("x", 3000)), store.AgentMessage("answer"))
	assert.Contains(t, h.foretell("echo").Next, "Agent echo will not be given 30 earlier messages and 1 long message's full text.")
	assert.Contains(t, h.foretell("echo").Next, "which was never given 30 earlier messages and 1 long message's full text.")
}

func TestAnInjectionThatBeginsAtACompactionCountsNothingBeforeIt(t *testing.T) {
	h, _ := newForetoldHost(t)
	kept := store.UserMessage("Look.")
	kept.ID = "kept"
	h.appendMessages(2)
	h.append(kept, store.ToolCall("1", "read", "{}"), store.ToolResult("1", "read", "ok"), store.AgentMessage("Seen."))
	h.append(store.Compaction("So far, so good.", kept.ID))
	h.appendMessages(50)
	assert.Equal(t, store.LeftOut{Messages: 2}, h.foretell("echo").NextLeftOut)
}

func TestNextKnowsAnAgentThatCannotResumeOrRun(t *testing.T) {
	h, _ := newForetoldHost(t)
	h.appendMessages(2)
	_, err := h.SetBinding(t.Context(), store.SetBindingParams{Target: general, Agent: "oneshot", NativeID: "n"})
	require.NoError(t, err)
	assert.Regexp(t, `^The next turn will put the conversation back, .*no continue_command`, h.foretell("oneshot").Next)
	assert.Regexp(t, `^The next turn will be refused.*not configured`, h.foretell("unknown").Next)
	assert.Contains(t, h.foretell("missing").Next, "the agent cannot start")

	_, err = h.UpdateSession(t.Context(), store.UpdateSessionParams{SessionID: h.why().SessionID, Model: new("large")})
	require.NoError(t, err)
	assert.Contains(t, h.foretell("oneshot").Next, "model_flag")
}

// TestNextComesTrue changes a channel's conversation at random, and after each change holds a turn to what Why foretold.
func TestNextComesTrue(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			h, agents := newForetoldHost(t)
			r, name := rand.New(rand.NewPCG(seed, 0)), agents[0]
			for range 40 {
				h.changeAtRandom(r, name)
				if r.IntN(2) == 0 {
					name = agents[r.IntN(len(agents))]
				}
				var attach []store.NewAttachment
				if r.IntN(6) == 0 {
					attach = append(attach, store.NewAttachment{Name: "chart.png", Content: strings.NewReader("\x89PNG\r\n\x1a\n")})
				}
				h.foretell(name, attach...)
			}
		})
	}
}

func (h *host) changeAtRandom(r *rand.Rand, agentName string) {
	ctx, session := h.t.Context(), h.session(h.why().SessionID)
	var err error
	switch call := fmt.Sprint("call", r.Uint32()); r.IntN(14) {
	case 0:
		h.appendMessages(60)
	case 1:
		h.append(store.UserMessage(strings.Repeat("long ", 600)), store.AgentMessage("answer"))
	case 2:
		h.append(store.UserMessage("Look."), store.ToolCall(call, "read", "{}"), store.ToolResult(call, "read", "ok"), store.AgentMessage("Seen."))
	case 3:
		h.append(store.Entry{Type: store.EntryUserMessage, Author: "Mei", Content: "By the way."})
	case 4:
		h.append(store.Compaction("So far, so good.", ""))
	case 5:
		_, err = h.Fork(ctx, store.ForkParams{SourceID: session.ID, Channel: general.Channel})
	case 6:
		_, err = h.ResetChannel(ctx, store.ResetChannelParams{Channel: general.Channel})
	case 7:
		_, err = h.SetBinding(ctx, store.SetBindingParams{Target: general, Agent: "oneshot", NativeID: call})
	case 8:
		if session.Turns > 2 {
			_, err = h.Rewind(ctx, store.RewindParams{SessionID: session.ID, Turns: 1})
		}
	case 9:
		plan, _ := h.PlanResume(ctx, store.PlanResumeParams{SessionID: session.ID, Agent: agent.Spec{Name: agentName}})
		_ = os.Remove(plan.Evidence.Path) // not every agent has one
	}
	require.NoError(h.t, err)
}
