package format

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/stemma-store/stemma/store"
)

// read returns the one transcript in text, with its entries.
func read(t testing.TB, text string) (*Transcript, []store.Entry) {
	t.Helper()
	in := Input{FS: fstest.MapFS{"s.jsonl": {Data: []byte(text)}}}
	require.NoError(t, in.Find("s.jsonl"))
	require.Empty(t, in.Refused)
	require.Len(t, in.Transcripts, 1)
	var entries []store.Entry
	for e, err := range in.Transcripts[0].Entries() {
		require.NoError(t, err)
		entries = append(entries, e)
	}
	return in.Transcripts[0], entries
}

// pathTexts returns the content on the path to the head, apart from entries of type other.
func pathTexts(tr *Transcript, entries []store.Entry) (texts []string) {
	id := tr.Head
	for _, e := range slices.Backward(entries) {
		if e.ID == id {
			id = e.ParentID
			if e.Type != store.EntryOther {
				texts = append(texts, e.Content)
			}
		}
	}
	slices.Reverse(texts)
	return texts
}

func problems(tr *Transcript) (list []string) {
	for _, p := range tr.List {
		list = append(list, fmt.Sprint(p.Line, " ", p.Kind))
	}
	return list
}

func claudeUser(id, parent, content string) string {
	return fmt.Sprintf(`{"parentUuid":%q,"type":"user","uuid":%q,"sessionId":"s","timestamp":"2026-03-01T10:00:00Z","message":{"role":"user","content":%s}}`, parent, id, content)
}

func claudeReply(id, parent, reply, block string) string {
	return fmt.Sprintf(`{"parentUuid":%q,"type":"assistant","uuid":%q,"sessionId":"s","message":{"id":%q,"content":[%s],"usage":{"input_tokens":7}}}`, parent, id, reply, block)
}

func lines(l ...string) string { return strings.Join(l, "\n") + "\n" }

func TestDamage(t *testing.T) {
	a, b, c := claudeUser("a", "", `"A"`), claudeUser("b", "a", `[{"type":"text","text":"B"}]`), claudeUser("c", "b", `"C"`)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(lines(a, b, c))
	require.NoError(t, err)
	for name, tc := range map[string]struct{ text, texts, problems string }{
		"BOM, CRLF and blank lines": {"\ufeff" + a + "\r\n\r\n" + b + "\r\n  \r\n" + c, "A B C", ""},
		"UTF-16":                    {utf16, "A B C", ""},
		"out of order":              {lines(a, c, b), "A B C", ""},
		"torn tail":                 {lines(a, b) + c[:30], "A B", "3 lost"},
		"torn, then a whole record": {lines(a, b[:40]+b, c), "A B C", "2 lost, 2 repaired"},
		"torn after an inner block": {lines(a, b[:len(b)-3], c), "A C", "2 lost, 3 repaired"},
		"torn on both sides":        {lines(a, c[:41]+b+c[:41], c), "A B C", "2 lost, 2 repaired, 2 lost"},
		"two on a line":             {lines(a+b, c), "A B C", "1 repaired"},
		"zeros from a crash":        {lines(a, "\x00\x00\x00"+b, c), "A B C", "2 repaired"},
		"a line of text":            {lines("Session log", a, b, "42", c), "A B C", "1 lost, 4 lost"},
		"a raw newline in a string": {lines(a, strings.Replace(b, "B", "B\nB", 1), c), "A B\nB C", "2 repaired"},
		"indented":                  {lines(a, strings.NewReplacer("[", "[\n", "]", "\n]").Replace(b), c), "A B C", "2 repaired"},
		"a JSON array":              {lines("[", a+",", b+",", c, "]"), "A B C", "2 repaired, 3 repaired"},
		"a trailing comma and NaN":  {lines(a, b[:len(b)-1]+`,"x":[NaN,-Infinity], }`, c), "A B C", "2 repaired"},
		"not UTF-8":                 {lines(a, strings.Replace(b, "B", "\xe9", 1), c), "A \ufffd C", "2 repaired"},
		"half a surrogate pair":     {lines(a, strings.Replace(b, "B", `\ud83d`, 1), c), "A \ufffd C", ""},
		"a missing parent":          {lines(a, c), "A C", "2 repaired"},
		"a cycle":                   {lines(a, claudeUser("b", "c", `"B"`), c), "A B C", "2 repaired"},
		"a repeated record":         {lines(a, b, b, c), "A B C", "3 repaired"},
		"an id used twice":          {lines(a, b, claudeUser("b", "a", `"X"`), c), "A B X C", "3 repaired"},
		"nested too deep":           {lines(a, claudeUser("b", "a", strings.Repeat("[", 600)+strings.Repeat("]", 600)), c), "A C", "2 lost, 3 repaired"},
		"an unreadable time":        {lines(a, strings.Replace(b, "2026-03-01T10:00:00Z", "01/03/2026", 1), c), "A B C", "2 repaired"},
	} {
		t.Run(name, func(t *testing.T) {
			tr, entries := read(t, tc.text)
			assert.Equal(t, tc.texts, strings.Join(pathTexts(tr, entries), " "))
			assert.Equal(t, tc.problems, strings.Join(problems(tr), ", "), tr.List)
		})
	}
}

func TestACompactionKeepsWhatFollowsALostRecord(t *testing.T) {
	_, entries := read(t, lines(
		`{"type":"session","id":"s","version":3}`,
		`{"type":"message","id":"a","parentId":null,"message":{"role":"user","content":"A"}}`,
		`{"type":"message","id":"b","paren`,
		`{"type":"message","id":"c","parentId":"b","message":{"role":"user","content":"C"}}`,
		`{"type":"compaction","id":"d","parentId":"c","summary":"so far","firstKeptEntryId":"b"}`,
	))
	assert.Equal(t, "c", entries[2].FirstKept)
}

func TestSpellingsOfATime(t *testing.T) {
	for _, text := range []string{
		`"2026-03-01T10:00:00Z"`, `"2026-03-01T11:00:00.000+01:00"`, `"2026-03-01 10:00:00"`, `"2026-03-01t10:00:00z"`,
		`"2026-03-01 05:00:00 -0500"`, `"2026-03-01 10:00:00 +0000 UTC"`, `"2026-03-01 10:00:00 UTC"`, `"Sun, 01 Mar 2026 10:00:00 GMT"`,
		`1772359200`, `1772359200000`, `"1772359200000"`, `1772359200000000000`, `1.7723592e9`,
	} {
		var s stamp
		require.NoError(t, s.UnmarshalJSON([]byte(text)))
		assert.Equal(t, stamp{Time: time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)}, s, text)
	}
}

func TestClaudeJoinsParallelResultsAndKeepsRealBranches(t *testing.T) {
	use := func(id string) string {
		return `{"type":"tool_use","id":"` + id + `","name":"Bash","input":{"n":"` + id + `"}}`
	}
	result := func(id string) string {
		return `[{"type":"tool_result","tool_use_id":"` + id + `","content":"` + id + `"}]`
	}
	tr, entries := read(t, lines(
		claudeUser("u1", "", `"go"`),
		claudeReply("c1", "u1", "m1", use("x")),
		claudeReply("c2", "c1", "m1", use("y")),
		claudeUser("r2", "c2", result("y")),
		`{"type":"progress","uuid":"p","parentUuid":"c1","sessionId":"s"}`,
		claudeUser("r1", "c1", result("x")),
		`{"type":"last-prompt","sessionId":"s"}`,
		claudeReply("a1", "r2", "m2", `{"type":"text","text":"done"}`),
		claudeUser("u2", "a1", `"abandoned"`),
		claudeUser("u3", "a1", `"<command-name>/model</command-name>"`),
		claudeUser("u4", "u3", `"instead"`),
		`{"type":"user","uuid":"side","parentUuid":null,"isSidechain":true,"sessionId":"s","message":{"content":"aside"}}`,
	))
	assert.Equal(t, []string{"go", `{"n":"x"}`, `{"n":"y"}`, "y", "x", "done", "instead"}, pathTexts(tr, entries))
	assert.Empty(t, tr.List)
	assert.Equal(t, "Bash", entries[3].ToolName)

	var usage store.Usage
	for _, e := range entries {
		usage = addUsage(usage, e.Usage)
	}
	assert.EqualValues(t, 14, usage.InputTokens, "once for each reply")
}

func TestTurnsTakenBack(t *testing.T) {
	for name, tc := range map[string]struct{ prompt, undo string }{
		"codex": {
			`{"type":"response_item","payload":{"type":"message","role":"user","content":[{"type":"input_text","text":%q}]}}`,
			`{"type":"event_msg","payload":{"type":"thread_rolled_back","num_turns":2}}`,
		},
		"kimi": {
			`{"type":"context.append_message","message":{"role":"user","content":[{"type":"text","text":%q}]}}`,
			`{"type":"context.undo","count":2}`,
		},
	} {
		prompt := func(text string) string { return fmt.Sprintf(tc.prompt, text) }
		tr, entries := read(t, lines(prompt("1"), prompt("2"), prompt("3"), tc.undo, prompt("4")))
		assert.Equal(t, []string{"1", "4"}, pathTexts(tr, entries), name)
		assert.Len(t, entries, 5, name)
	}
}

func TestOldKimiRecords(t *testing.T) {
	tr, entries := read(t, lines(
		`{"type":"metadata","protocol_version":"1.0"}`,
		`{"type":"context.append_message","message":{"role":"user","content":"go"}}`,
		`{"type":"context.append_message","message":{"role":"assistant","content":"ok","toolCalls":[{"id":"1","function":{"name":"ls","arguments":"{}"}}]}}`,
		`{"type":"context.apply_compaction","count":1,"summary":{"role":"assistant","content":[{"type":"text","text":"so far"}]}}`,
	))
	assert.Equal(t, []string{"go", "ok", "{}", "so far"}, pathTexts(tr, entries))
	assert.Equal(t, "ls", entries[3].ToolName)
	assert.Equal(t, entries[2].ID, entries[4].FirstKept)
}

var conversation = []store.Entry{
	store.UserMessage("old"), store.Compaction("summary", ""), store.UserMessage("<environment_context> is what I typed"),
	store.AgentMessage("looking"), store.ToolCall("a", "sh", `{"n":9007199254740993}`), store.ToolCall("b", "sh", "{}"),
	store.ToolResult("a", "sh", "A"), store.ToolResult("b", "sh", "B"), store.AgentMessage("完了"),
}

func written(t testing.TB, name Name) string {
	var b bytes.Buffer
	require.NoError(t, Write(&b, name, Header{ID: UUID("s"), Cwd: "/work"}, history(conversation...)))
	return b.String()
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	var want []string
	for _, e := range conversation {
		want = append(want, e.Content)
	}
	for _, name := range []Name{Claude, Codex, Pi, Pigo, Kandev} {
		tr, entries := read(t, written(t, name))
		assert.Equal(t, name, tr.Format)
		assert.Equal(t, UUID("s"), tr.ID, name)
		assert.Equal(t, want, pathTexts(tr, entries), name)
		assert.Empty(t, tr.List, name)
	}
}
