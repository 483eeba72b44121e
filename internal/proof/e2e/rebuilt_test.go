//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

// long is the session that seedLong makes.
const long = "long"

// longHistory returns its first turns, each with a tool call or two made at once.
func longHistory(turns int) (entries []store.Entry) {
	for turn := 1; turn <= turns; turn++ {
		name := fmt.Sprint("t", turn)
		entries = append(entries, store.UserMessage("MARK_"+name), store.Entry{Type: store.EntryThinking, Content: "Hm."})
		var results []store.Entry
		for i := range 1 + turn%2 {
			id := fmt.Sprintf("%s_%d", name, i)
			entries = append(entries, store.ToolCall(id, "Bash", `{"command":"echo output of `+id+`"}`))
			results = append(results, store.ToolResult(id, "Bash", "output of "+id))
		}
		reply := store.AgentMessage("reply to " + name)
		reply.Usage.CacheReadTokens = 2_000_000 // as a turn of many steps adds up to
		entries = append(append(entries, results...), reply)
	}
	return entries
}

// seedLong stores 200 turns from last year.
func (h *host) seedLong() {
	h.stemma("new", "--id", long, "--cwd", h.work)
	h.appendTo(long, longHistory(200)...)
}

func (h *host) appendTo(session string, entries ...store.Entry) {
	var lines bytes.Buffer
	for _, e := range entries {
		e.Time = time.Now().AddDate(-1, 0, 0)
		require.NoError(h.t, json.NewEncoder(&lines).Encode(e))
	}
	cmd := h.stemmaCommand("append", session, "--jsonl")
	cmd.Stdin = &lines
	h.output(cmd)
}

// expectWhole takes a turn, for which the model must get every stored message,
// call and result as one of its own. The turn is then to be the session's nth.
func (h *host) expectWhole(agent, session string, mode store.ResumeMode, nth int) {
	h.t.Helper()
	name := fmt.Sprint(session, nth)
	result := h.run(agent, "MARK_"+name+" TOOL", "--resume", session)
	require.Equal(h.t, mode, result.ResumeMode, result.ResumeReason)
	assert.Equal(h.t, "reply to "+name, result.Text)
	assert.Len(h.t, h.seen(name), nth)
	stored := outline(itemsOf(h.history(session)))
	sent := outline(h.request(name).Items)
	require.Equal(h.t, stored[:len(stored)-1], sent)
	seeded := outline(itemsOf(longHistory(min(nth-1, 200))))
	assert.Equal(h.t, seeded, sent[:len(seeded)], "what a fork or a bundle lost, the store would lack too")
}

func TestRebuiltHistoryArrivesAsRealTurns(t *testing.T) {
	eachAgent(t, rebuilders, func(t *testing.T, h *host, agent string) {
		h.seedLong()
		h.expectWhole(agent, long, store.ResumeRebuilt, 201)
		h.expectWhole(agent, long, store.ResumeNative, 202)

		h.deleteNativeSessions()
		h.expectWhole(agent, long, store.ResumeRebuilt, 203)

		h.stemma("fork", long, "--id", "fork", "--turn", "3")
		h.expectWhole(agent, "fork", store.ResumeRebuilt, 4)
		assert.Equal(t, []string{"t1", "t2", "t3", "fork4"}, h.seen("fork4"))

		h.stemma("rewind", "fork", h.history("fork")[len(longHistory(2))-1].ID)
		h.expectWhole(agent, "fork", store.ResumeRebuilt, 3)

		bundle := filepath.Join(t.TempDir(), "long.bundle")
		h.stemma("export", long, "--format", "bundle", "--out", bundle)
		require.NoError(t, os.RemoveAll(h.work))
		second := newHost(t)
		second.stemma("import", bundle)
		second.expectWhole(agent, long, store.ResumeRebuilt, 204)
	})
}

func TestRebuiltFromClaudeToCodexAndBack(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.seedLong()
	for i, agent := range []string{"claude", "codex", "claude", "codex"} {
		h.expectWhole(agent, long, store.ResumeRebuilt, 201+i)
	}
	h.run("claude", "MARK_fresh")
	assert.Equal(t, h.request("fresh").Model, h.request("long203").Model, "each agent keeps to its own model")
	assert.Contains(t, h.request("long204").Model, "gpt")
}

func TestRebuiltFromWhatTheOtherAgentWrote(t *testing.T) {
	eachAgent(t, rebuilders, func(t *testing.T, h *host, agent string) {
		other := map[string]string{"claude": "codex", "codex": "claude"}[agent]
		h.run(other, "MARK_1 TOOL")
		homes, err := filepath.Glob(filepath.Join(h.user, ".stemma", "instances", "*", "."+other))
		require.NoError(t, err)
		require.Len(t, homes, 1)

		second := newHost(t)
		second.stemma("import", homes[0])
		second.expect(second.run(agent, "MARK_2", "--continue"), store.ResumeRebuilt, "1 2")
		assert.Equal(t, []string{"user MARK_1 TOOL", "call 1", "result 1", "assistant reply to 1", "user MARK_2"}, outline(second.request("2").Items))
	})
}

func TestRebuiltFromASummaryAndAnUnansweredCall(t *testing.T) {
	eachAgent(t, rebuilders, func(t *testing.T, h *host, agent string) {
		// Claude Code shortens the name of the folder for a path as long as this.
		cwd := filepath.Join(h.work, strings.Repeat("é🍎 orchard/", 25))
		require.NoError(t, os.MkdirAll(cwd, 0o700))
		h.stemma("new", "--id", "s", "--cwd", cwd)
		kept := store.UserMessage("MARK_kept")
		kept.ID = "kept"
		h.appendTo("s", store.UserMessage("MARK_replaced"), store.AgentMessage("Yes."), kept, store.AgentMessage("No."),
			store.Entry{Type: store.EntryCompaction, Content: "MARK_summary", FirstKept: kept.ID},
			store.UserMessage("MARK_cut"), store.ToolCall("odd id!", "Read a file", "not JSON"))
		h.expect(h.run(agent, "MARK_next", "--resume", "s"), store.ResumeRebuilt, "summary kept cut next")

		if agent == "claude" {
			h.stemma("clear", "s")
			h.expect(h.run(agent, "MARK_anew", "--resume", "s"), store.ResumeNew, "anew")
			projects, err := filepath.Glob(filepath.Join(h.user, ".stemma/instances/*/.claude/projects/*"))
			require.NoError(t, err)
			assert.Len(t, projects, 1, "the transcript is where Claude Code puts its own")
		}
	})
}

func TestRebuiltHistoryThatTheModelRefusesIsInjected(t *testing.T) {
	eachAgent(t, rebuilders, func(t *testing.T, h *host, agent string) {
		h.agents[agent].Env["DISABLE_COMPACT"] = "1" // or Claude Code makes room by itself
		h.run(agent, "MARK_short")
		h.model.LimitContext(h.request("short").Tokens() + 2500)
		h.seedLong()
		result := h.run(agent, "MARK_next", "--resume", long)
		assert.Equal(t, store.ResumeInjected, result.ResumeMode)
		assert.Contains(t, result.ResumeReason, "refused")
		assert.Equal(t, "reply to next", result.Text)
		assert.Contains(t, h.seen("next"), "t200")
	})
}
