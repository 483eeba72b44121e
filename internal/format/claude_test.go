package format

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

// claudeScript returns records from words of the form id:parent. An id's first letter gives its kind.
func claudeScript(script string) (records []string) {
	for word := range strings.FieldsSeq(script) {
		id, parent, _ := strings.Cut(word, ":")
		user := func(text string) string { return claudeUser(id, parent, fmt.Sprintf("%q", text)) }
		records = append(records, map[byte]string{
			'p': user(id),
			'r': claudeReply(id, parent, "msg_"+id, fmt.Sprintf(`{"type":"text","text":%q}`, id)),
			's': fmt.Sprintf(`{"parentUuid":%q,"type":"system","subtype":"stop_hook_summary","uuid":%q,"sessionId":"s"}`, parent, id),
			'b': user("<bash-input>ls</bash-input>"),
			'l': user("<command-name>/model</command-name>\n<command-message>model</command-message>"),
			'o': user("<local-command-stdout>ok</local-command-stdout>"),
			'c': user("<command-message>ship</command-message>\n<command-name>/ship</command-name>\n<command-args>v2 now</command-args>"),
			'm': withField(user("Ship it well."), `"isMeta":true`),
			'v': withField(user("Caveat: local commands follow."), `"isMeta":true`),
			'h': user("<user-prompt-submit-hook>The build is red.</user-prompt-submit-hook>"),
		}[id[0]])
	}
	return records
}

func withField(record, field string) string { return "{" + field + "," + record[1:] }

var claudeLinkCases = map[string]struct{ script, want, problems string }{
	"a hook's record after the reply":        {"p1 r1:p1 s1:p1 p2:s1 r2:p2", ">p1 | r1 | >p2 | r2", ""},
	"a retry's record before the reply":      {"p1 s1:p1 r1:p1 p2:s1 r2:p2", ">p1 | r1 | >p2 | r2", ""},
	"a prompt under the prompt before":       {"p1 r1:p1 p2:p1", ">p1 | r1 | >p2", ""},
	"two prompts under one parent":           {"p1 r1:p1 p2:r1 r2:p2 p3:r1 r3:p3", ">p1 | r1 | >p3 | r3", ""},
	"two prompts under a record beside":      {"p1 s1:p1 r1:p1 p2:s1 r2:p2 p3:s1", ">p1 | r1 | >p3", ""},
	"a rewind and then a local command":      {"p1 r1:p1 p2:r1 r2:p2 l1:r1 o1:l1 p3:o1", ">p1 | r1 | >p3", ""},
	"a rewind past a local command":          {"p1 r1:p1 l1:r1 o1:l1 p2:o1 r2:p2 p3:r1", ">p1 | r1 | >p3", ""},
	"bookkeeping on a branch that was left":  {"p1 r1:p1 p2:r1 r2:p2 p3:r1 s1:r2", ">p1 | r1 | >p3", ""},
	"a shell command under the first record": {"v1 l1:v1 o1:l1 p1:o1 r1:p1 b1:v1", ">p1 | r1", ""},
	"and a prompt after that":                {"v1 l1:v1 o1:l1 p1:o1 r1:p1 b1:v1 p2:b1", ">p1 | r1 | >p2", "7 note"},
	"a prompt in the middle of an old turn":  {"p1 r1:p1 p2:r1 r2:p2 p3:p1", ">p1 | r1 | >p2 | r2 | >p3", "5 note"},
	"a reply under an old prompt":            {"p1 r1:p1 p2:r1 r2:p1", ">p1 | r1 | >p2 | r2", "4 note"},
	"two replies to one prompt":              {"p1 r1:p1 r2:p1", ">p1 | r1 | r2", "3 note"},
	"a second root":                          {"p1 r1:p1 p2 r2:p2", ">p1 | r1 | >p2 | r2", "3 note"},
	"two terminals":                          {"p1 r1:p1 p2:r1 p3:r1 r2:p2 r3:p3", ">p1 | r1 | >p3 | r3", "5 note, 6 note"},

	"a custom command":                  {"c1 m1:c1 r1:m1", ">/ship v2 now | r1", ""},
	"one that has its name first":       {"l1 s1:l1 m1:s1 r1:m1", ">/model | r1", ""},
	"one that is the last record":       {"p1 r1:p1 c1:r1", ">p1 | r1 | >/ship v2 now", ""},
	"a local command":                   {"p1 r1:p1 v1:r1 l1:v1 o1:l1", ">p1 | r1", ""},
	"one that has its message first":    {"c1 o1:c1 p1:o1", ">p1", ""},
	"one that is followed by a caveat":  {"l1 v1:l1 p1:v1", ">p1", ""},
	"a hook's output":                   {"p1 h1:p1 r1:h1", ">p1 | r1", ""},
	"a command whose parent is its own": {"p1 c1:m1 m1:c1", ">p1 | >/ship v2 now", "2 repaired"},
}

func TestClaudeKeepsWhatThePersonSaw(t *testing.T) {
	for name, tc := range claudeLinkCases {
		t.Run(name, func(t *testing.T) {
			r := readLines(t, claudeScript(tc.script)...)
			assert.Equal(t, tc.want, r.outline())
			assert.Equal(t, tc.problems, r.problems(), r.List)
			assert.Equal(t, lines(claudeScript(tc.script)...), r.records())
		})
	}
}

func TestClaudeCommandThatTheModelRanIsNoPrompt(t *testing.T) {
	r := readLines(t, append([]string{
		claudeUser("p1", "", `"go"`),
		claudeReply("u", "p1", "m", `{"type":"tool_use","id":"x","name":"Skill","input":{}}`),
		claudeUser("t", "u", `[{"type":"tool_result","tool_use_id":"x","content":"Launching"}]`),
	}, claudeScript("c1:t m1:c1 r1:m1 c2:r1 m2:c2")...)...)
	assert.Equal(t, ">go | call:{} | =Launching | r1 | >/ship v2 now", r.outline())
}

func claudeSummary(title, leaf string) string {
	return fmt.Sprintf(`{"type":"summary","summary":%q,"leafUuid":%q}`, title, leaf)
}

func TestClaudeSummaryIsOfTheSessionThatHasItsLeaf(t *testing.T) {
	r := readLines(t, append([]string{claudeSummary("Mine", "r1"), claudeSummary("Theirs", "far")}, claudeScript("p1 r1:p1")...)...)
	assert.Equal(t, "Mine", r.Title)
	assert.Equal(t, []LeafTitle{{"far", "Theirs"}}, r.OtherTitles)
	assert.Equal(t, []string{"Mine", "Theirs"}, r.PastTitles)
	assert.Equal(t, "record-1", r.entries[1].ID)

	r = readLines(t, claudeSummary("Theirs", "far"), `{"type":"file-history-snapshot","messageId":"x"}`)
	assert.Empty(t, r.entries)
	assert.Empty(t, r.Title)
	assert.Equal(t, []LeafTitle{{"far", "Theirs"}}, r.OtherTitles)
}

func claudeWithInlineAgents() []string {
	records := claudeScript("p1 pa pb rb:pb ra:pa r1:p1")
	for i := 1; i <= 4; i++ {
		records[i] = withField(records[i], `"isSidechain":true`)
	}
	return append(records, `{"type":"mode","sessionId":"s"}`)
}

func TestClaudeInlineSubagentsAreChildren(t *testing.T) {
	r := readLines(t, claudeWithInlineAgents()...)
	assert.Equal(t, ">p1 | r1", r.outline())
	assert.Len(t, r.uses, 1)
	assert.Equal(t, "record-6", r.Head, "a record's number counts the sub-agents' too")
	assert.Equal(t, lines(claudeWithInlineAgents()...), r.records())
	require.Len(t, r.Children, 2)
	for i, name := range []string{"a", "b"} {
		child := readAll(r.Children[i])
		assert.Equal(t, []string{"s/p" + name, "s"}, []string{child.ID, child.Owner})
		assert.Equal(t, ">p"+name+" | r"+name, child.outline())
		assert.Equal(t, store.Usage{InputTokens: 7}, child.usage())
	}
}

func TestClaudeUsesAreTheSameInEveryCopy(t *testing.T) {
	source := readLines(t, claudeScript("p1 r1:p1")...)
	records := claudeScript("p1 r1:p1 p2:r1 r2:p2")
	records[1] = strings.Replace(withField(records[1], `"requestSessionId":"source"`), `"uuid":"r1"`, `"uuid":"copy"`, 1)
	fork := readLines(t, records...)
	assert.Equal(t, []Use{{Key: source.uses[0].Key, Copied: true}, {Key: "claude:msg_r2"}}, fork.uses)
	assert.False(t, source.uses[0].Copied)
}

func TestClaudeCountsAReplyOnceWhenItsRecordsAreApart(t *testing.T) {
	again := claudeReply("again", "r2", "msg_r1", `{"type":"text","text":"more"}`)
	r := readLines(t, append(claudeScript("p1 r1:p1 r2:r1"), again)...)
	assert.EqualValues(t, 14, r.usage().InputTokens)
}
