package acp_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

func TestItAdvertisesOnlyWhatWorks(t *testing.T) {
	for kind, takesMCP := range map[string]bool{"claude": true, "echo": false} {
		t.Run(kind, func(t *testing.T) {
			answer := newHost(t, kind).connect().ok("initialize", `{"protocolVersion":2}`).line
			assert.Contains(t, answer, `"protocolVersion":1`)
			assert.Contains(t, answer, `"sessionCapabilities":{"close":{},"fork":{},"list":{},"resume":{}}`)
			assert.Equal(t, takesMCP, strings.Contains(answer, `"http":true`))
			assert.NotRegexp(t, `"(sse|acp|audio)":true`, answer)
		})
	}
}

func TestASessionGoesOnInAnotherProcess(t *testing.T) {
	h := newHost(t, "claude")
	maker := h.connect()
	id := maker.newSession()
	maker.hangUp()

	first := h.connect()
	first.open("resume", id)
	first.prompt(id, "#a TOOL")
	live := first.shown()
	first.hangUp()

	second := h.connect()
	second.open("load", id)
	assert.Equal(t, append([]string{"user_message #a TOOL"}, live...), second.shown(), "the replay comes before the answer")
	second.open("resume", id)
	assert.Empty(t, second.shown())
	assert.Equal(t, "native", second.prompt(id, "#b").Result.Meta.Stemma.ResumeMode)
	assert.Equal(t, []string{"agent_message saw=[a b]"}, second.shown())
}

func TestAForkGoesItsOwnWay(t *testing.T) {
	c := newHost(t, "claude").connect()
	source := c.newSession()
	c.prompt(source, "#a")
	c.cwd = t.TempDir()
	fork := c.open("fork", source).Result.SessionID
	c.prompt(source, "#b")
	c.shown()

	assert.Equal(t, "injected", c.prompt(fork, "#c").Result.Meta.Stemma.ResumeMode)
	assert.Equal(t, []string{"agent_message saw=[a c]"}, c.shown())
	stored, err := c.Session(t.Context(), fork)
	require.NoError(t, err)
	assert.Equal(t, []string{source, c.cwd}, []string{stored.SourceID, stored.CWD})
}

func TestAForkIsNotMovedToACWDThatIsNoDirectory(t *testing.T) {
	c := newHost(t, "echo").connect()
	gone := filepath.Join(t.TempDir(), "gone")
	source := c.newSession()
	_, err := c.CreateSession(t.Context(), store.CreateSessionParams{ID: "imported", CWD: gone})
	require.NoError(t, err)
	c.cwd = gone

	refused := c.call("session/fork", `{"sessionId":%q,"cwd":%q}`, source, gone).Error
	assert.Equal(t, -32602, refused.Code)
	assert.Contains(t, refused.Message, "is not a directory")
	assert.NotEmpty(t, c.open("fork", "imported").Result.SessionID, "it stays where its source was")
}

func TestAReplayShowsAHistoryFromElsewhere(t *testing.T) {
	h := newHost(t, "echo")
	failed := store.ToolResult("c", "Bash", "no\nsuch ```file```")
	failed.ToolStatus = store.ToolError
	entries := []store.Entry{
		store.UserMessage("one"), store.UserMessage("two"), {Type: store.EntryOther, Content: "hidden"},
		store.ToolCall("c", "Edit", `{"file_path":"/a","old_string":"x","new_string":"y"}`), store.ToolResult("c", "Edit", ""),
		store.ToolCall("c", "Bash", "not JSON"), failed,
		store.Compaction("summary", ""),
		store.ToolCall("", "mine", `{"query":"a\nb"}`),
		store.UserMessage("three"), store.ToolResult("lone", "Read", "text"), store.AgentMessage("done"),
	}
	for i := range entries {
		entries[i].ID = fmt.Sprint("e", i)
	}
	h.seed(store.CreateSessionParams{ID: "s"}, entries...)
	c := h.connect()
	c.open("load", "s")
	assert.JSONEq(t, `[{"type":"diff","path":"/a","oldText":"x","newText":"y"}]`, string(c.updates[2].Content))
	assert.Equal(t, `"not JSON"`, string(c.updates[4].RawInput))
	assert.Equal(t, []string{
		"user_message one", "user_message two",
		"tool_call c pending edit Edit: /a", "tool_call_update c completed (no output)",
		"tool_call e5 pending execute Bash", "tool_call_update e5 failed ```` no such ```file``` ````",
		"tool_call e8 pending other mine: a b", "tool_call_update e8 failed",
		"user_message three", "tool_call lone pending read Read", "tool_call_update lone completed text", "agent_message done",
	}, c.shown())
}

func TestALargeEntryIsReplayedInLinesThatAClientTakes(t *testing.T) {
	h := newHost(t, "echo")
	large := strings.Repeat("<é", 1<<20) // 8 MiB and more, once escaped
	h.seed(store.CreateSessionParams{ID: "s"}, store.AgentMessage(large+large),
		store.ToolCall("c", "Bash", `{"command":"`+large+large+`"}`), store.ToolResult("c", "Bash", large+large))
	c := h.connect()
	c.open("load", "s")
	shown := c.shown()
	require.Len(t, shown, 3)
	whole := shown[0] == "agent_message "+large+large
	assert.True(t, whole)
	assert.True(t, strings.HasSuffix(shown[2], "has all of it."))
}

func TestTheClientsCWDHoldsFromItsFirstPrompt(t *testing.T) {
	h := newHost(t, "command")
	h.seed(store.CreateSessionParams{ID: "s", CWD: "/elsewhere"})
	before, err := h.Session(t.Context(), "s")
	require.NoError(t, err)
	c := h.connect()
	c.open("load", "s")
	after, err := h.Session(t.Context(), "s")
	require.NoError(t, err)
	assert.Equal(t, before, after, "looking changes nothing")

	c.prompt("s", "WHERE")
	assert.Contains(t, c.shown()[0], h.cwd)

	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(h.cwd, link))
	c.ok("session/resume", `{"sessionId":"s","cwd":%q}`, link)
	c.prompt("s", "again")
	c.ok("session/resume", `{"sessionId":"s","cwd":%q}`, filepath.Join(h.cwd, "gone"))
	assert.Contains(t, c.answer(c.start("s", "again")).Error.Message, "is not a directory")
	after, err = h.Session(t.Context(), "s")
	require.NoError(t, err)
	assert.Equal(t, h.cwd, after.CWD)
}

func TestSessionsAreListedByCWDAndInPages(t *testing.T) {
	h := newHost(t, "echo")
	for i := range 101 {
		h.seed(store.CreateSessionParams{ID: fmt.Sprint(i), CWD: "/orchard"})
	}
	h.seed(store.CreateSessionParams{ID: "nowhere"}, store.UserMessage("When do\nwe pick?"))
	c := h.connect()

	newest := c.ok("session/list", `{}`).Result.Sessions[0]
	assert.Equal(t, "When do we pick?", newest.Title)
	assert.True(t, filepath.IsAbs(newest.CWD))

	first := c.ok("session/list", `{"cwd":"/orchard/"}`).Result
	require.Len(t, first.Sessions, 100)
	assert.Equal(t, "100", first.Sessions[0].SessionID)
	last := c.ok("session/list", `{"cwd":"/orchard","cursor":%q}`, first.NextCursor)
	require.Len(t, last.Result.Sessions, 1)
	assert.NotContains(t, last.line, "nextCursor")
	assert.Contains(t, c.ok("session/list", `{"cwd":"/field"}`).line, `"sessions":[]`)
}

func TestAnUnknownSessionIsNotFound(t *testing.T) {
	c := newHost(t, "echo").connect()
	deleted := c.newSession()
	err := c.DeleteSession(t.Context(), store.DeleteSessionParams{SessionID: deleted})
	require.NoError(t, err)
	for _, id := range []string{"nope", deleted} {
		for _, verb := range []string{"load", "resume", "fork", "prompt"} {
			failure := c.call("session/"+verb, `{"sessionId":%q,"cwd":"/","mcpServers":[],"prompt":[{"type":"text","text":"hi"}]}`, id).Error
			assert.Equal(t, -32002, failure.Code, verb)
			assert.Contains(t, failure.Message, fmt.Sprintf("session %q does not exist", id))
		}
	}
	assert.Equal(t, -32002, c.call("session/close", `{"sessionId":"nope"}`).Error.Code)
}

func TestCloseCancelsThePromptAndKeepsTheSession(t *testing.T) {
	c := newHost(t, "opencode").connect()
	id := c.newSession()
	prompt := c.start(id, "#a WAIT")
	c.next("session/update")
	closing := c.send("session/close", `{"sessionId":%q}`, id)
	assert.Equal(t, "cancelled", c.answer(prompt).Result.StopReason)
	assert.Zero(t, c.answer(closing).Error)
	assert.Contains(t, c.prompt(id, "#b").Error.Message, "is not open")

	c.open("resume", id)
	c.shown()
	c.prompt(id, "#c")
	assert.Equal(t, []string{"agent_message saw=[a c]"}, c.shown())
}

func TestCloseHasTheAgentUnloadThatSessionAlone(t *testing.T) {
	c := newHost(t, "opencode").connect()
	closed, kept := c.newSession(), c.newSession()
	c.prompt(closed, "#a")
	c.prompt(kept, "#b")
	c.ok("session/close", `{"sessionId":%q}`, closed)
	require.Eventually(t, func() bool { return slices.Contains(c.agent.Log(), "session/close") }, time.Minute, 10*time.Millisecond)

	c.prompt(kept, "#c")
	assert.NotContains(t, c.agent.Log(), "session/resume")
	c.open("resume", closed)
	assert.Equal(t, "native", c.prompt(closed, "#d").Result.Meta.Stemma.ResumeMode)
	assert.Contains(t, c.agent.Log(), "session/resume")
}
