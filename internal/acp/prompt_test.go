package acp_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/fakeagent"
	"github.com/stemma-store/stemma/store"
)

func TestATurnStreamsAsUpdates(t *testing.T) {
	c := newHost(t, "claude").connect()
	answer := c.prompt(c.newSession(), "#a TOOL")
	assert.Len(t, c.updates, 7, "each piece of text is sent as it comes")
	assert.Equal(t, []string{
		"agent_thought Hm.", "agent_message Running a tool.",
		"tool_call t0-0 pending execute shell: echo hi", "tool_call_update t0-0 completed hi", "agent_message saw=[a]",
	}, c.shown())
	assert.Equal(t, "end_turn", answer.Result.StopReason)
	assert.Equal(t, 120, answer.Result.Usage.TotalTokens)
	assert.Equal(t, store.TurnDone, c.turn(answer).Outcome)
}

func TestAThoughtIsSentBeforeItIsWhole(t *testing.T) {
	c := newHost(t, "opencode").connect()
	id := c.newSession()
	c.start(id, "HANG")
	c.await(func(m message) bool { return m.Params.Update.Type == "agent_thought_chunk" })
	assert.Len(t, c.history(id), 2, "the prompt and the message, but not yet the thought")
}

func TestPromptsOfOneSessionWaitInOrder(t *testing.T) {
	c := newHost(t, "echo").connect()
	c.seed(store.CreateSessionParams{ID: "s"})
	ids := []string{c.send("session/resume", `{"sessionId":"s","cwd":"/"}`)}
	for i := range 20 {
		ids = append(ids, c.start("s", fmt.Sprint(i)))
	}
	require.Zero(t, c.answer(ids[0]).Error)
	for i, id := range ids[1:] {
		assert.Equal(t, "end_turn", c.answer(id).Result.StopReason)
		assert.Equal(t, []string{fmt.Sprint("agent_message ", i)}, c.shown())
	}
}

func TestCancelEndsASessionsPromptsAndNoOthers(t *testing.T) {
	c := newHost(t, "opencode").connect()
	id, other := c.newSession(), c.newSession()
	running := c.start(id, "WAIT")
	c.next("session/update")
	var waiting []string
	for range 63 {
		waiting = append(waiting, c.start(id, "never"))
	}
	assert.Equal(t, "busy", c.prompt(id, "one too many").Error.Data.Code)
	c.cancel("nope")
	assert.Equal(t, "end_turn", c.prompt(other, "hi").Result.StopReason)

	c.cancel(id)
	answer := c.answer(running)
	assert.Equal(t, "cancelled", answer.Result.StopReason)
	assert.Equal(t, "editor", c.turn(answer).CancelledBy)
	for _, request := range waiting {
		assert.Equal(t, "cancelled", c.answer(request).Result.StopReason)
	}
	assert.Len(t, c.history(id), 2, "the prompt that ran, and what was said")
	assert.Equal(t, "end_turn", c.prompt(id, "hi").Result.StopReason)
}

func TestAFullQueueCanStillBeClosed(t *testing.T) {
	c := newHost(t, "opencode").connect()
	id := c.newSession()
	for range 64 {
		c.start(id, "WAIT")
	}
	closing := c.send("session/close", `{"sessionId":%q}`, id)
	assert.Zero(t, c.await(func(m message) bool { return string(m.ID) == closing }).Error)
}

func TestACancelNeverOvertakesItsPrompt(t *testing.T) {
	c := newHost(t, "opencode").connect()
	id := c.newSession()
	for range 30 {
		prompt := c.start(id, "WAIT")
		c.cancel(id)
		require.Equal(t, "cancelled", c.answer(prompt).Result.StopReason)
	}
}

func TestATurnCanBeCancelledInOtherWays(t *testing.T) {
	c := newHost(t, "opencode").connect()
	id := c.newSession()
	for _, cancel := range []func(request string){
		func(request string) {
			c.write(`{"jsonrpc":"2.0","method":"$/cancel_request","params":{"requestId":` + request + `}}`)
		},
		func(string) {
			_, err := c.CancelTurns(t.Context(), store.CancelTurnsParams{Target: store.Target{SessionID: id}})
			require.NoError(t, err)
		},
	} {
		prompt := c.start(id, "WAIT")
		c.next("session/update")
		cancel(prompt)
		assert.Equal(t, "cancelled", c.answer(prompt).Result.StopReason)
	}
}

func TestHangingUpInterruptsTheTurn(t *testing.T) {
	c := newHost(t, "opencode").connect()
	id := c.newSession()
	prompt := c.start(id, "WAIT")
	c.next("session/update")
	resume := c.send("session/resume", `{"sessionId":%q,"cwd":"/"}`, id)
	c.hangUp()

	answer := c.answer(prompt)
	assert.Contains(t, answer.Error.Message, "ACP client ended")
	assert.Equal(t, store.TurnInterrupted, c.turn(answer).Outcome)
	assert.Equal(t, "waiting", c.history(id)[1].Content)
	assert.Zero(t, c.answer(resume).Error, "what was sent before is still answered")
}

func TestAFailedTurnIsAnErrorWithItsCause(t *testing.T) {
	c := newHost(t, "claude").connect()
	id := c.newSession()
	for _, want := range []struct {
		text, failure string
		code          int
	}{{fakeagent.LoggedOut, "auth_expired", -32000}, {fakeagent.Limited, "rate_limited", -32603}} {
		c.agent.SetProvider(fakeagent.Provider{Error: want.text})
		got := c.prompt(id, "hi").Error
		assert.Equal(t, want.code, got.Code)
		assert.Equal(t, want.failure, got.Data.Failure)
		assert.Contains(t, got.Message, want.text)
	}
	c.agent.SetProvider(fakeagent.Provider{})
	assert.Equal(t, "end_turn", c.prompt(id, "hi").Result.StopReason)
}

func TestAMissingProgramIsNotAMissingSession(t *testing.T) {
	h := newHost(t, "claude")
	h.agent.Command = []string{filepath.Join(h.cwd, "gone")}
	c := h.connect()
	got := c.prompt(c.newSession(), "hi").Error
	assert.Equal(t, -32603, got.Code)
	assert.Contains(t, got.Message, "cannot run")
}

func TestANoticeIsNeverTheAgentsWords(t *testing.T) {
	c := newHost(t, "claude").connect()
	for _, id := range []string{"logged", "sent"} {
		c.seed(store.CreateSessionParams{ID: id}, store.UserMessage("#a"), store.AgentMessage("ok"))
		c.open("resume", id)
	}
	c.prompt("logged", "#b")
	assert.Equal(t, []string{"agent_message saw=[a b]"}, c.shown())

	c.ok("initialize", `{"protocolVersion":1,"clientCapabilities":{"session":{"notices":{}}}}`)
	c.prompt("sent", "#b")
	assert.Contains(t, c.shown()[1], "notice the earlier conversation was injected")
	c.hangUp()
	assert.Equal(t, 1, strings.Count(c.log.String(), "the earlier conversation was injected"))
}

func TestImagesAndLinksBecomeAttachments(t *testing.T) {
	const png = "\x89PNG\r\n\x1a\nnot much of a picture"
	c := newHost(t, "echo").connect()
	require.NoError(t, os.WriteFile(filepath.Join(c.cwd, "my plan.md"), []byte("Pick on Monday."), 0o600))
	id, dir, image := c.newSession(), "file://"+c.cwd, base64.StdEncoding.EncodeToString([]byte(png))
	c.ok("session/prompt", `{"sessionId":%q,"prompt":[{"type":"text","text":"Compare "},{"type":"resource_link","name":"plan","uri":%q},`+
		`{"type":"text","text":", please."},{"type":"text","text":"Also"},{"type":"image","mimeType":"image/png","data":%q},`+
		`{"type":"resource_link","name":"dir","uri":%q},{"type":"resource_link","name":"gone","uri":%q},`+
		`{"type":"resource_link","name":"web","uri":"https://example.invalid/a"},`+
		`{"type":"resource","resource":{"uri":"file:///b.bin","blob":"AAE="}},{"type":"resource","resource":{"uri":"file:///c.go","text":"package c"}}]}`,
		id, dir+"/my%20plan.md#L1", image, dir, dir+"/gone")

	prompt := c.history(id)[0]
	assert.Equal(t, "Compare [plan]("+dir+"/my%20plan.md#L1), please.\n\nAlso [dir]("+dir+") [gone]("+dir+"/gone) [web](https://example.invalid/a) "+
		"[b.bin](file:///b.bin) [c.go](file:///c.go)\n\nfile:///c.go:\n```\npackage c\n```", prompt.Content)
	files := map[string]string{}
	for _, a := range prompt.Attachments {
		file, err := c.OpenFile(t.Context(), id, a.Path)
		require.NoError(t, err)
		content, err := io.ReadAll(file)
		require.NoError(t, err)
		files[path.Base(a.Path)] = string(content)
	}
	assert.Equal(t, map[string]string{"my plan.md": "Pick on Monday.", "image.png": png, "b.bin": "\x00\x01"}, files)

	c.shown()
	c.open("load", id)
	assert.Regexp(t, `^stemma:///attachments/\w+/my%20plan.md$`, c.updates[1].block().URI)
	assert.Equal(t, block{Type: "image", MimeType: "image/png", Data: image}, c.updates[2].block())
	c.hangUp()
	assert.Contains(t, c.log.String(), "only the link to a file that cannot be read")
}

func TestALargeFileStaysALink(t *testing.T) {
	c := newHost(t, "echo").connect()
	large := filepath.Join(c.cwd, "dump.sql")
	require.NoError(t, os.WriteFile(large, nil, 0o600))
	require.NoError(t, os.Truncate(large, 32<<20+1))
	id := c.newSession()
	c.ok("session/prompt", `{"sessionId":%q,"prompt":[{"type":"resource_link","name":"dump","uri":%q}]}`, id, "file://"+large)

	prompt := c.history(id)[0]
	assert.Equal(t, "[dump](file://"+large+")", prompt.Content)
	assert.Empty(t, prompt.Attachments)
	c.hangUp()
	assert.Contains(t, c.log.String(), "over 32 MiB")
}
