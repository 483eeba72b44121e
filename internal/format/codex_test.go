package format

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

func codexRecordOf(kind, payload string) string {
	return fmt.Sprintf(`{"timestamp":"2026-03-01T10:00:00Z","type":%q,"payload":%s}`, kind, payload)
}

func codexMessageOf(role, text string) string {
	return fmt.Sprintf(`{"type":"message","role":%q,"content":[{"type":"input_text","text":%q}]}`, role, text)
}

func codexTokens(total, last string) string {
	return codexRecordOf("event_msg", fmt.Sprintf(`{"type":"token_count","info":{"total_token_usage":{"input_tokens":%s},"last_token_usage":{"input_tokens":%s}}}`, total, last))
}

var codexSession = []string{
	codexRecordOf("session_meta", `{"id":"s","cwd":"/dock"}`),
	codexRecordOf("response_item", codexMessageOf("user", "When is high tide?")),
	codexRecordOf("response_item", `{"type":"web_search_call","action":{"query":"tide"}}`),
	codexRecordOf("response_item", `{"type":"tool_search_call","call_id":"c","arguments":{"query":"gauge"}}`),
	codexRecordOf("response_item", `{"type":"tool_search_output","call_id":"c","tools":[{"name":"gauge"}]}`),
	codexRecordOf("response_item", codexMessageOf("assistant", "At six.")),
	codexTokens("5", "5"), codexTokens("5", "5"),
}

func TestCodexSearches(t *testing.T) {
	r := readLines(t, codexSession...)
	assert.Equal(t, `>When is high tide? | call:{"query":"tide"} | call:{"query":"gauge"} | =[{"name":"gauge"}] | At six.`, r.outline())
	assert.Equal(t, []string{"web_search", "item-2", "tool_search"}, []string{r.entries[2].ToolName, r.entries[2].ToolCallID, r.entries[4].ToolName})
}

func TestCodexNotesTextUnderAnUnknownType(t *testing.T) {
	r := readLines(t, append(slices.Clone(codexSession),
		codexRecordOf("response_item", `{"type":"ghost_snapshot"}`),
		codexRecordOf("response_item", `{"type":"aside","role":"user","content":[{"type":"input_text","text":"And low tide?"}]}`))...)
	require.Len(t, r.List, 1)
	assert.Contains(t, r.List[0].Message, `unknown type "aside"`)
}

func TestCodexCompactionHasThePromptsThatItKeeps(t *testing.T) {
	kept, context := codexMessageOf("user", "Mind the buoy."), codexMessageOf("user", "<environment_context>x</environment_context>")
	for history, want := range map[string]string{
		kept + "," + context + "," + codexMessageOf("user", "Note: so far"): "Earlier messages, kept word for word:\n\nUser: Mind the buoy.\n\nSummary:\n\nNote: so far",
		codexMessageOf("user", "so far"):                                    "so far",
		"":                                                                  "so far",
	} {
		r := readLines(t, codexSession[0], codexRecordOf("compacted", `{"message":"so far","replacement_history":[`+history+`]}`))
		assert.Equal(t, "summary:"+want, r.outline())
	}
}

func TestCodexRebuildHasTheLastMultiAgentVersionInItsOnlyHeader(t *testing.T) {
	imported := func(version string) store.Entry {
		return store.Entry{Type: store.EntryOther, Payload: []byte(codexRecordOf("turn_context", `{"multi_agent_version":"`+version+`"}`))}
	}
	recorded := store.AgentMessage("At six.")
	recorded.Payload = WithMultiAgentVersion([]byte(codexSession[5]+"\n"), "v2")
	for want, recent := range map[string][]store.Entry{
		`"v2"`: {imported("v1"), recorded, store.AgentMessage("Another agent's.")},
		`"v1"`: {recorded, imported("v1")},
		"":     {imported("v9")},
	} {
		var b strings.Builder
		_, err := Rebuild(&b, Codex, Header{ID: UUID("s")}, History{Effective: history(store.Compaction("so far", "")), Recent: history(recent...)})
		require.NoError(t, err)
		header, rest, _ := strings.Cut(b.String(), "\n")
		assert.Equal(t, want, string(fieldsOf(fieldsOf([]byte(header))["payload"])["multi_agent_version"]))
		assert.NotContains(t, rest, "session_meta")
	}
}

var oldCodexSession = []string{
	`{"id":"old","timestamp":"2025-08-01T09:00:00Z","instructions":null}`, `{"record_type":"state"}`,
	codexMessageOf("user", "<environment_context>\n<cwd>/dock</cwd>\n</environment_context>"), codexMessageOf("user", "Depth?"),
	`{"type":"function_call","name":"shell","arguments":"{}","call_id":"c"}`, `{"type":"function_call_output","call_id":"c","output":"4 m"}`,
	codexMessageOf("assistant", "Four metres."),
}

func TestCodexWithoutEnvelopes(t *testing.T) {
	r := readLines(t, oldCodexSession...)
	assert.Equal(t, ">Depth? | call:{} | =4 m | Four metres.", r.outline())
	assert.Equal(t, []string{"old", "/dock", "2025-08-01T09:00:00.000Z"}, []string{r.ID, r.Cwd, millis(r.entries[6].Time)})
	assert.Equal(t, lines(oldCodexSession...), r.records())
	assert.Empty(t, r.List)
}

func TestCodexUsesAreTheSameInACopy(t *testing.T) {
	turn := func(prompt, total string) []string {
		return []string{codexRecordOf("response_item", codexMessageOf("user", prompt)), codexTokens(total, "5")}
	}
	source := readLines(t, slices.Concat(codexSession, turn("And low?", "10"))...)
	fork := readLines(t, slices.Concat([]string{codexRecordOf("session_meta", `{"id":"f","forked_from_id":"s"}`)}, codexSession, turn("And tomorrow?", "10"))...)
	assert.Equal(t, source.uses[0], fork.uses[0])
	assert.NotEqual(t, source.uses[1], fork.uses[1])
}

func compressed(t testing.TB, text string) string {
	enc, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
	require.NoError(t, err)
	defer enc.Close()
	return string(enc.EncodeAll([]byte(text), nil))
}

func TestCompressedFiles(t *testing.T) {
	plain := lines(codexSession...)
	packed := compressed(t, plain)
	r := readOne(t, files("d/r.jsonl.zst", packed), "d")
	assert.Equal(t, readLines(t, codexSession...).entries, r.entries)
	assert.Nil(t, r.Next)
	assert.Equal(t, "d/r.jsonl", readOne(t, files("d/r.jsonl.zst", packed[:20], "d/r.jsonl", plain), "d").Path, "while it is being compressed")
	require.ErrorContains(t, refusal(t, "r.jsonl.zst", packed[:len(packed)-9]), "cut short or damaged")

	bomb := packed + strings.Repeat(compressed(t, strings.Repeat("{}\n", 1<<20)), 30)
	r = readAll(find(t, files("r.jsonl.zst", bomb), "r.jsonl.zst").Transcripts[0])
	require.ErrorIs(t, r.err, store.ErrInvalid)
	require.ErrorContains(t, r.err, "more than 200 times")
	assert.Empty(t, r.entries)
}
