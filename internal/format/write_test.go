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
