//go:build unix

package driver_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/driver"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
)

// scripted returns a chat whose agent is a shell script. $STATE is its state directory.
func scripted(t *testing.T, kind, script string) *chat {
	c, state := newChat(t, kind), t.TempDir()
	c.Command = []string{"/bin/sh", "-c", script, "agent"}
	c.Layout = agent.Layout{SessionDir: "state", HomeEnv: map[string]string{"STATE": "state"}}
	c.req.HomeEnv, c.req.PromptID = map[string]string{"STATE": state}, "the-prompt"
	return c
}

func printing(lines ...string) string { return "cat <<'END'\n" + strings.Join(lines, "\n") + "\nEND\n" }

func appending(file string, lines ...string) string {
	return fmt.Sprintf(`mkdir -p "$STATE/%s"; { %s} >>"$STATE/%s"; `, filepath.Dir(file), printing(lines...), file)
}

func failureOf(t *testing.T, err error) *driver.Error {
	t.Helper()
	failure, ok := errors.AsType[*driver.Error](err)
	require.True(t, ok, "%v", err)
	return failure
}

const (
	claudeReply = `{"type":"assistant","message":{"id":"m","content":[{"type":"text","text":"The barn is red."}]}}`
	claudeDone  = `{"type":"result","subtype":"success","stop_reason":"end_turn"}`
)

func TestAPromptIsNotTakenUntilTheModelAnswers(t *testing.T) {
	for kind, lines := range map[string][]string{
		"claude": {`{"type":"system","subtype":"init"}`},
		"codex":  {`{"type":"thread.started","thread_id":"t"}`, `{"type":"item.completed","item":{"type":"error"}}`, `{"type":"turn.started"}`},
	} {
		c := scripted(t, kind, printing(lines...)+"exit 1")
		assert.Equal(t, store.FailureAgentFailed, failureOf(t, c.send(t.Context(), "hi")).Class)
		assert.False(t, c.accepted, kind)
	}
}

func TestClaudesCodesBeatItsWords(t *testing.T) {
	c := scripted(t, "claude", printing(
		`{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":1900000000}}`,
		`{"type":"assistant","error":"rate_limit","message":{"model":"<synthetic>"}}`,
		`{"type":"result","subtype":"success","is_error":true,"result":"400 prompt is too long"}`))
	failure := failureOf(t, c.send(t.Context(), "hi"))
	assert.Equal(t, store.FailureRateLimited, failure.Class)
	assert.Equal(t, int64(1900000000), failure.RetryAt.Unix())
	assert.False(t, failure.Refused)
}

func TestClaudesReplyAfterABrokenStreamIsShown(t *testing.T) {
	c := scripted(t, "claude", printing(`{"type":"stream_event","event":{"delta":{"text":"It is"}}}`, claudeReply,
		`{"type":"result","subtype":"success","stop_reason":"max_tokens"}`))
	assert.Equal(t, "It is\n\nThe barn is red.", c.ask(t, "hi"))
	assert.Equal(t, []string{"agent_message The barn is red."}, c.entries)
	assert.Equal(t, "max_tokens", c.result.StopReason)
	assert.Len(t, c.notices, 2)
}

func TestClaudesImageIsKept(t *testing.T) {
	const block = `{"type":"tool_result","tool_use_id":"1","content":[{"type":"image","source":{"data":"AAAA"}}]}`
	c := scripted(t, "claude", printing(`{"type":"user","message":{"content":[`+block+`]}}`, claudeDone))
	c.ask(t, "hi")
	assert.Equal(t, "[image]", c.stored[0].Content)
	assert.JSONEq(t, block, string(c.stored[0].Payload))
}

func TestClaudesCompactionTakesEffectOnlyIfItIsWhole(t *testing.T) {
	output := printing(`{"type":"system","subtype":"compact_boundary","compact_metadata":{"preserved_messages":{"uuids":["u2","u3"]}}}`,
		`{"type":"user","message":{"content":[{"type":"text","text":"We spoke of barns."}]}}`, claudeReply, claudeDone)
	c := scripted(t, "claude", appending("projects/p/s.jsonl",
		`{"uuid":"u1","message":{"role":"user","content":"Summed up."}}`,
		`{"uuid":"u2","parentUuid":"u1","message":{"role":"assistant","content":[{"type":"text","text":"Kept."}]}}`,
		`{"uuid":"u3","parentUuid":"u2","message":{"role":"user","content":"hi"}}`,
		`{"subtype":"compact_boundary","timestamp":"2999-01-01T00:00:00Z","compactMetadata":{"preservedMessages":{"uuids":["u2","u3"]}}}`)+output)
	c.req.Resume = "s"
	c.ask(t, "hi")
	assert.Equal(t, store.Compaction("We spoke of barns.\n\nAssistant: Kept.", "the-prompt"), c.stored[0])

	unreadable := scripted(t, "claude", output)
	unreadable.ask(t, "hi")
	assert.Equal(t, "other We spoke of barns.", unreadable.entries[0])
}

func TestCodexsEntriesComeFromItsRollout(t *testing.T) {
	const (
		rollout = "sessions/2030/01/02/rollout-x-t.jsonl"
		call    = `{"type":"response_item","payload":{"type":"function_call","namespace":"barn","name":"look","arguments":"{}","call_id":"1"}}`
		usage   = `{"timestamp":"2999-01-01T00:00:00Z","type":"token_usage_record","payload":{"usage":{"input_tokens":30,"cached_input_tokens":10,"output_tokens":5}}}`
	)
	c := scripted(t, "codex", appending("sessions/2030/01/02/rollout-x-sub.jsonl", strings.Replace(usage, "2999", "2001", 1), usage)+appending(rollout,
		`{"type":"event_msg","payload":{"type":"task_started"}}`,
		`{"type":"compacted","payload":{"message":"We spoke of barns."}}`,
		`{"type":"response_item","payload":{"type":"message","role":"developer","content":[{"type":"input_text","text":"Rules."}]}}`,
		`{"type":"response_item","payload":{"type":"message","role":"user","content":[{"type":"input_text","text":"hi"}]}}`,
		call, usage,
		`{"type":"event_msg","payload":{"type":"item_completed","item":{"id":"1","status":"failed","receiver_thread_ids":["sub","t"]}}}`,
		`{"type":"response_item","payload":{"type":"function_call_output","call_id":"1","output":"dark"}}`,
		`{"type":"response_item","payload":{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Red."}]}}`,
	)+printing(`{"type":"thread.started","thread_id":"t"}`, `{"type":"item.completed","item":{"type":"agent_message","text":"Red."}}`, `{"type":"turn.completed"}`))

	for range 2 { // the second turn reads only what it adds
		assert.Equal(t, "Red.", c.ask(t, "hi"))
		require.Equal(t, []string{"compaction We spoke of barns.", "tool_call {}", "tool_result dark", "agent_message Red."}, c.entries)
	}
	assert.Equal(t, "the-prompt", c.stored[0].FirstKept)
	assert.JSONEq(t, call, string(c.stored[1].Payload))
	assert.Equal(t, []string{"look", store.ToolError}, []string{c.stored[2].ToolName, c.stored[2].ToolStatus})
	assert.True(t, c.accepted)
	assert.Equal(t, store.Usage{InputTokens: 60, CacheReadTokens: 30, OutputTokens: 15}, c.result.Usage,
		"its own call, and the two that the sub-agent's file dates after the turn began")
}

func TestTranscriptsAreFound(t *testing.T) {
	id := driver.NewNativeID()
	for _, c := range []struct{ kind, file string }{
		{"claude", "projects/-another-cwd/" + id + ".jsonl"},
		{"codex", time.Now().Format("sessions/2006/01/02/rollout-2006-01-02T15-04-05-") + id + ".jsonl"},
		{"codex", "sessions/2001/02/03/rollout-in-another-zone-" + id + ".jsonl"},
		{"copilot", "session-state/" + id + "/events.jsonl"},
		{"gemini", "tmp/barn/chats/session-2030-01-02T03-04-" + id[:8] + ".jsonl"},
	} {
		chat := scripted(t, c.kind, "")
		chat.req.Spec = chat.Spec
		assert.Empty(t, driver.FindTranscript(chat.req, id))
		path := filepath.Join(chat.req.HomeEnv["STATE"], c.file)
		require.NoError(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)))
		assert.Equal(t, path, driver.FindTranscript(chat.req, id))
		assert.Empty(t, driver.FindTranscript(chat.req, "*"), "an id is no pattern")
	}
}

func TestASilentAgentIsStopped(t *testing.T) {
	eachKind(t, func(t *testing.T, c *chat) {
		c.SilenceTimeout.Duration = 300 * time.Millisecond
		failure := failureOf(t, c.send(t.Context(), "HANG"))
		assert.Equal(t, store.FailureAgentUnavailable, failure.Class)
		assert.ErrorContains(t, failure, "silence_timeout")
	}, "claude", "command", "opencode")
}

func TestASlowReaderIsNotTheAgentsSilence(t *testing.T) {
	t.Parallel()
	c := scripted(t, "command", "echo barn")
	c.SilenceTimeout.Duration = time.Second
	c.onText = func(string) { time.Sleep(1200 * time.Millisecond) }
	assert.Equal(t, "barn", c.ask(t, "hi"))
}

func TestASystemPromptThatChangedReachesAResumedSession(t *testing.T) {
	eachKind(t, func(t *testing.T, c *chat) {
		c.ask(t, "#a")
		c.req.SystemPrompt, c.req.NewSystemPrompt = "#rules", true
		assert.Equal(t, "saw=[a rules b]", c.ask(t, "#b"))
		c.req.NewSystemPrompt = false
		assert.Equal(t, "saw=[a rules b c]", c.ask(t, "#c"))
	}, "codex", "opencode")
}
