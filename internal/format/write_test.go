package format

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

func history(entries ...store.Entry) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		for _, e := range entries {
			if !yield(e, nil) {
				return
			}
		}
	}
}

func TestPairing(t *testing.T) {
	user, agent, call, result := store.UserMessage, store.AgentMessage, store.ToolCall, store.ToolResult
	for name, tc := range map[string]struct {
		history []store.Entry
		want    []string
	}{
		"parallel results follow their calls' order": {
			[]store.Entry{user("go"), agent("on it"), call("a", "sh", `{"n":1}`), call("b", "sh", ""), result("b", "", "B"), result("a", "", "A"), agent("done")},
			[]string{"go", `on it|a sh {"n":1} -> A|b sh {} -> B`, "done"},
		},
		"an unanswered call is closed and an orphan dropped": {
			[]store.Entry{user("go"), result("x", "", "X"), call("a", "sh", ""), user("stop")},
			[]string{"go", "a sh {} -> " + noResult, "stop"},
		},
		"a result that comes after a prompt finds its call": {
			[]store.Entry{user("go"), call("a", "sh", ""), user("hurry"), result("a", "", "")},
			[]string{"go", "a sh {} -> " + noOutput, "hurry"},
		},
		"an id used again is renamed and gets the later result": {
			[]store.Entry{user("1"), call("a", "sh", ""), user("2"), call("a", "sh", ""), result("a", "", "A")},
			[]string{"1", "a sh {} -> " + noResult, "2", "a_1 sh {} -> A"},
		},
		"what an API refuses is cleaned": {
			[]store.Entry{
				user("a\x00b"), agent(" \n"), {Type: store.EntryThinking, Content: "hm"}, {Type: store.EntryOther, Content: "x"},
				call("a|b", "my.tool", "ls -l"), result("a|b", "", "ok"),
				call("", "", `{"s":"\ud83d \ud83d\ude42\u0000 \\ud83d"}`), result("", "", "ok"),
			},
			[]string{"ab", `a_b my_tool {"input":"ls -l"} -> ok`, `call tool {"s":"\ufffd \ud83d\ude42 \\ud83d"} -> ok`},
		},
		"a reply never comes first": {[]store.Entry{agent("hello")}, []string{noPrompt, "hello"}},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			p := newPairer(func(m *message) error {
				var parts []string
				for _, part := range m.parts {
					if c := part.call; c != nil {
						part.text = fmt.Sprintf("%s %s %s -> %s", c.id, c.name, c.arguments, c.output)
					}
					parts = append(parts, part.text)
				}
				got = append(got, m.text+strings.Join(parts, "|"))
				return nil
			})
			for _, e := range tc.history {
				require.NoError(t, p.add(e))
			}
			require.NoError(t, p.close())
			assert.Equal(t, tc.want, got)
		})
	}
}

func TestWriteChainsClaudeRecords(t *testing.T) {
	var b bytes.Buffer
	require.NoError(t, Write(&b, Claude, Header{ID: "native", Cwd: "/work"}, history(
		store.UserMessage("go"), store.ToolCall("a", "sh", "{}"), store.ToolResult("a", "sh", "ok"), store.AgentMessage("done"))))

	var parent *string
	var types []string
	for line := range bytes.Lines(b.Bytes()) {
		var l claudeLine
		require.NoError(t, json.Unmarshal(line, &l))
		assert.Equal(t, parent, l.Parent)
		assert.Equal(t, "native", l.SessionID)
		assert.Equal(t, "/work", l.Cwd)
		parent, types = &l.UUID, append(types, l.Type)
	}
	assert.Equal(t, []string{"user", "assistant", "user", "assistant"}, types)
}

func withPayload(e store.Entry, payload string) store.Entry {
	e.Payload = json.RawMessage(payload)
	return e
}

func rebuild(t *testing.T, name Name, entries ...store.Entry) (string, store.LeftOut) {
	var b bytes.Buffer
	leftOut, err := Rebuild(&b, name, Header{ID: UUID("s")}, History{Effective: history(entries...)})
	require.NoError(t, err)
	return b.String(), leftOut
}

func TestAnImageGoesFromAnyRecordToEitherAgent(t *testing.T) {
	const (
		anthropic = `{"type":"image","source":{"type":"base64","media_type":"image/png","data":"UExVTQ=="}}`
		openAI    = `{"type":"input_image","image_url":"data:image/png;base64,UExVTQ=="}`
	)
	prompt, call, result := store.UserMessage("Look."), store.ToolCall("a", "read", ""), store.ToolResult("a", "", "[image]")
	for source, entries := range map[string][]store.Entry{
		"Claude's block":  {prompt, call, withPayload(result, `{"type":"tool_result","tool_use_id":"a","content":[`+anthropic+`]}`)},
		"Claude's prompt": {withPayload(prompt, `{"type":"user","message":{"content":[{"type":"text","text":"Look."},`+anthropic+`]}}`)},
		"Claude's record of two results": {prompt, call, store.ToolCall("b", "sh", ""), result, withPayload(store.ToolResult("b", "", "B"),
			`{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"a","content":[`+anthropic+`]},{"type":"tool_result","tool_use_id":"b","content":"B"}]}}`)},
		"Codex's output": {prompt, call, withPayload(result, `{"type":"response_item","payload":{"type":"function_call_output","call_id":"a","output":[`+openAI+`]}}`)},
		"pi's prompt":    {withPayload(prompt, `{"type":"message","message":{"content":[{"type":"image","mimeType":"image/png","data":"UExVTQ=="}]}}`)},
		"a host's list":  {withPayload(store.UserMessage(""), `[{"type":"image_url","image_url":{"url":"data:image/png;base64,UExVTQ=="}}]`)},
	} {
		for name, want := range map[Name]string{Claude: anthropic, Codex: openAI} {
			written, leftOut := rebuild(t, name, entries...)
			assert.Equal(t, 1, strings.Count(written, want), "%s to %s: %s", source, name, written)
			assert.NotContains(t, written, "[image]")
			assert.NotContains(t, written, `"text":""`)
			assert.Zero(t, leftOut, "%s to %s", source, name)
		}
	}
}

func TestWhatCannotBeCarriedIsCounted(t *testing.T) {
	for name, images := range map[Name]int64{Claude: 2, Codex: 3} {
		written, leftOut := rebuild(t, name,
			withPayload(store.UserMessage("[image]"), `[{"type":"image","source":{"type":"url","url":"https://example.com/a.png"}}]`),
			withPayload(store.UserMessage("Read it."), `[{"type":"document","source":{"type":"base64","media_type":"application/pdf","data":"UERG"}}]`),
			withPayload(store.Entry{Type: store.EntryThinking}, `{"type":"response_item","payload":{"type":"reasoning","encrypted_content":"SEALED"}}`),
			withPayload(store.Entry{Type: store.EntryThinking, Content: "Hm."}, `{"type":"thinking","thinking":"Hm.","signature":"SEALED"}`),
			store.ToolResult("orphan", "", "lost"),
			store.ToolCall("a", "read", ""), store.ToolResult("a", "", "[image]"), // stored without its payload
		)
		assert.Equal(t, store.LeftOut{Images: images, Thinking: 2, ToolCalls: 1}, leftOut, name)
		assert.NotContains(t, written, "SEALED")
	}
}

func TestCodexGetsItsOwnItemsBack(t *testing.T) {
	item := func(e store.Entry, payload string) store.Entry {
		return withPayload(e, `{"type":"response_item","payload":`+payload+`}`)
	}
	written, _ := rebuild(t, Codex, store.UserMessage("Go."),
		item(other("developer", "old rules"), `{"type":"message","role":"developer","content":[{"type":"input_text","text":"old rules"}]}`),
		item(store.AgentMessage("On it."), `{"type":"message","id":"msg_1","role":"assistant","phase":"commentary","content":[{"type":"output_text","text":"On it.\u0000"}]}`),
		item(store.ToolCall("", "web_search", "{}"), `{"type":"web_search_call","id":"ws_1","action":{"query":"plums"}}`),
		item(store.ToolCall("c 1", "spawn_agent", "{}"), `{"type":"function_call","id":"fc_1","name":"spawn_agent","namespace":"agents","arguments":"{}","call_id":"c 1"}`),
		item(store.ToolCall("c2", "apply_patch", "diff"), `{"type":"custom_tool_call","name":"apply_patch","input":"diff","call_id":"c2"}`),
		item(store.ToolResult("c 1", "", ""), `{"type":"function_call_output","call_id":"c 1","output":""}`),
		item(other("user", "<subagent_notification>"), `{"type":"message","role":"user","content":[{"type":"input_text","text":"<subagent_notification>"}]}`),
	)
	var items []json.RawMessage
	for line := range strings.Lines(written) {
		var l struct{ Payload json.RawMessage }
		require.NoError(t, json.Unmarshal([]byte(line), &l))
		items = append(items, l.Payload)
	}
	assert.JSONEq(t, `[
		{"type":"message","role":"assistant","phase":"commentary","content":[{"type":"output_text","text":"On it."}]},
		{"type":"web_search_call","action":{"query":"plums"}},
		{"type":"function_call","name":"spawn_agent","namespace":"agents","arguments":"{}","call_id":"c_1"},
		{"type":"custom_tool_call","name":"apply_patch","input":"diff","call_id":"c2"},
		{"type":"function_call_output","call_id":"c_1","output":"`+noOutput+`"},
		{"type":"custom_tool_call_output","call_id":"c2","output":"`+noResult+`"},
		{"type":"message","role":"user","content":[{"type":"input_text","text":"<subagent_notification>"}]}]`, string(marshal(items[2:])))
}

func TestAnEncryptedMessageOfASubAgentIsCountedAsLeftOut(t *testing.T) {
	message := withPayload(other("", ""), `{"type":"response_item","payload":{"type":"agent_message","content":[{"type":"encrypted_content","encrypted_content":"gAAA"}]}}`)
	for _, name := range []Name{Codex, Claude} {
		written, leftOut := rebuild(t, name, store.UserMessage("Go."), message, store.AgentMessage("Done."))
		assert.NotContains(t, written, "gAAA")
		assert.Equal(t, store.LeftOut{Thinking: 1}, leftOut, name)
	}
}

func TestALargeUsageIsKeptWhereClaudeCodeDoesNotLook(t *testing.T) {
	reply := store.AgentMessage("Done.")
	reply.Usage.CacheReadTokens = 1_089_000
	var b bytes.Buffer
	require.NoError(t, Write(&b, Claude, Header{ID: UUID("s")}, history(store.UserMessage("Go."), reply)))
	var last claudeRecord
	require.NoError(t, json.Unmarshal(bytes.Split(b.Bytes(), []byte("\n"))[1], &last))
	assert.Zero(t, last.Message.Usage)
	assert.EqualValues(t, 1_089_000, new(claudeReader).count(&last).CacheReadTokens)
}
