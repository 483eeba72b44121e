//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/mockmodel"
	"github.com/stemma-store/stemma/store"
)

// The provider's words say nothing, so each class must come from a code.
func TestEveryAgentsFailuresHaveAClassAndCostNothing(t *testing.T) {
	eachAgent(t, everyAgent, func(t *testing.T, h *host, agent string) {
		s := h.serve()
		s.run(agent, "a", "MARK_1")
		for _, c := range []struct {
			status int
			class  store.Failure
		}{{401, store.FailureAuthExpired}, {429, store.FailureRateLimited}, {500, store.FailureAgentUnavailable}} {
			stop := h.model.Always(mockmodel.Reply{Status: c.status, Text: "no", Header: http.Header{"Retry-After": {"0"}}})
			failed, streamed := s.try(agent, "a", fmt.Sprint("MARK_", c.status))
			stop()
			assert.Equal(t, c.class, failed.Failure, failed.Error)
			assert.Empty(t, failed.Text, "an error is not a reply: %s", streamed)
		}
		next := s.run(agent, "a", "MARK_2")
		assert.Equal(t, store.ResumeNative, next.ResumeMode, next.ResumeReason)
		assert.Equal(t, []string{"1", "401", "429", "500", "2"}, distinct(h.seen("2")))

		h.model.LimitContext(1)
		full, _ := s.try(agent, "a", "MARK_3")
		assert.Equal(t, store.FailureContextFull, full.Failure, full.Error)
	})
}

// distinct leaves out a prompt that was given again.
func distinct(names []string) (first []string) {
	for _, name := range names {
		if !slices.Contains(first, name) {
			first = append(first, name)
		}
	}
	return first
}

func TestTheTimeToRetryIsPassedOn(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	resets := time.Now().Add(3 * time.Hour).Truncate(time.Second)
	file, content, _ := h.logIn("claude")
	h.write(file, content)
	h.model.Always(mockmodel.Reply{Status: http.StatusTooManyRequests, Header: http.Header{
		"Anthropic-Ratelimit-Unified-Status": {"rejected"}, "Anthropic-Ratelimit-Unified-Reset": {fmt.Sprint(resets.Unix())},
		"Anthropic-Ratelimit-Unified-Representative-Claim": {"five_hour"},
	}})
	assert.WithinDuration(t, resets, h.fail("claude", "MARK_1").RetryAt, time.Second)

	h.model.Always(mockmodel.Reply{
		Status: http.StatusTooManyRequests, Body: fmt.Sprintf(`{"error":{"type":"usage_limit_reached","resets_at":%d}}`, resets.Unix()),
		Header: http.Header{"X-Codex-Primary-Used-Percent": {"100"}, "X-Codex-Primary-Reset-At": {fmt.Sprint(resets.Unix())}},
	})
	limited := h.fail("codex", "MARK_2")
	assert.Equal(t, store.FailureRateLimited, limited.Failure)
	assert.WithinDuration(t, resets, limited.RetryAt, time.Minute, limited.Error)
}

func TestAReplyThatBreaksOffOrStopsEarlyIsNotTakenForWhole(t *testing.T) {
	eachAgent(t, []string{"claude", "codex", "copilot", "opencode"}, func(t *testing.T, h *host, agent string) {
		s := h.serve()
		h.model.Script("1", mockmodel.Reply{Text: "lost words", Broken: true})
		retried, streamed := s.try(agent, "a", "MARK_1")
		if agent == "opencode" { // if it saw the first piece in time, it sends that and does not take it back
			retried.Text = strings.TrimPrefix(retried.Text, "los")
		}
		assert.Equal(t, "reply to 1", retried.Text, retried.Error)
		assert.Contains(t, streamed, "reply to 1")

		next, _ := s.try(agent, "a", "MARK_3")
		if agent == "opencode" && next.Failure == store.FailureAgentFailed { // it has kept an empty block too, which the provider refuses
			next, _ = s.try(agent, "a", "MARK_3")
		}
		assert.Equal(t, "reply to 3", next.Text, next.Error)

		if agent == "claude" || agent == "opencode" { // the others do not say
			h.model.Script("2", slices.Repeat([]mockmodel.Reply{{Stop: mockmodel.Declined}}, 5)...)
			declined, _ := s.try(agent, "b", "MARK_2")
			assert.Equal(t, "refusal", declined.StopReason, declined.Error)
		}
	})
}

func TestASilentAgentIsStopped(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.agents["codex"].Silence = "3s"
	h.model.Hold("1")
	stopped := h.fail("codex", "MARK_1")
	assert.Equal(t, store.FailureAgentUnavailable, stopped.Failure)
	assert.Contains(t, stopped.Error, "silence_timeout")
}

// A binding that was made by hand has no evidence, so only the agent can say that its session is lost.
func TestAnAgentSaysThatItsSessionIsUnreadable(t *testing.T) {
	eachAgent(t, []string{"claude", "codex", "gemini"}, func(t *testing.T, h *host, agent string) {
		h.newTalk()
		h.run(agent, "MARK_1", talk)
		b := decode[store.Binding](t, h.stemma("bindings", "talk"))
		if agent == "gemini" {
			h.deleteNativeSessions()
		} else {
			require.NoError(t, os.Truncate(h.talkTranscript(), 0))
		}
		h.stemma("bind", "talk", "--agent", agent, "--native", b.NativeID, "--instance", b.InstanceID)

		result := h.run(agent, "MARK_2", talk)
		h.expect(result, recovery(agent), "1 2")
		assert.Equal(t, store.ResumeNative, result.FirstMode)
	})
}

// Left to itself, Codex waits for the network without end, and keeps saying so.
func TestAProviderThatCannotBeReachedIsAnOutage(t *testing.T) {
	eachAgent(t, rebuilders, func(t *testing.T, h *host, agent string) {
		h.run(agent, "MARK_1")
		up, down := h.agents, httptest.NewServer(h.model)
		down.Close()
		h.agents = agentSettings(down.URL)
		assert.Equal(t, store.FailureAgentUnavailable, h.fail(agent, "MARK_2", "--continue").Failure)
		h.agents = up
		assert.Equal(t, store.ResumeNative, h.run(agent, "MARK_3", "--continue").ResumeMode)
		assert.Equal(t, []string{"1", "2", "3"}, distinct(h.seen("3")))
	})
}
