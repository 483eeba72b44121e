package format

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

const geminiHeader = `{"sessionId":"g","projectHash":"ab","startTime":"2026-03-01T10:00:00Z"}`

func geminiUser(id, text string) string {
	return fmt.Sprintf(`{"id":%q,"timestamp":"2026-03-01T10:00:01Z","type":"user","content":[{"text":%q}]}`, id, text)
}

func geminiReply(id, text string) string {
	return fmt.Sprintf(`{"id":%q,"timestamp":"2026-03-01T10:00:02Z","type":"gemini","content":%q,"model":"m","tokens":{"input":10,"cached":4,"output":2,"thoughts":1}}`, id, text)
}

const geminiResponse = `[{"functionResponse":{"id":"c","name":"sh","response":{"output":"4 m"}}}]`

func geminiCalling(status, more string) string {
	return withField(geminiReply("r1", "Looking."), fmt.Sprintf(`"toolCalls":[{"id":"c","name":"sh","args":{"n":1},"status":%q%s}]`, status, more))
}

var geminiSession = []string{
	geminiHeader, geminiUser("ctx", "<session_context>x</session_context>"), geminiUser("p1", "Depth?"),
	geminiReply("r1", "Looking."), geminiCalling("scheduled", ""), geminiCalling("success", `,"result":`+geminiResponse),
	`{"id":"t","type":"user","content":` + geminiResponse + `}`,
	geminiReply("r2", "Four metres."), `{"$set":{"summary":"Soundings"}}`,
	`{"$patch":{"updates":[{"id":"r1","content":[{"text":"hm","thought":true},{"text":"Looking. "},{"functionCall":{"id":"c","name":"sh"}}]}],"removeIds":["ctx"]}}`,
	geminiUser("p2", "Tide?"), geminiReply("r3", "Rising."),
}

const geminiFirstTurn = `>Depth? | Looking. | call:{"n":1} | =4 m | Four metres.`

func TestGeminiLog(t *testing.T) {
	r := readOne(t, files("tmp/dock/chats/session-1.jsonl", lines(geminiSession...), "tmp/dock/.project_root", "/dock\n"), "tmp")
	assert.Equal(t, geminiFirstTurn+" | >Tide? | Rising.", r.outline())
	assert.Len(t, r.path(), len(r.entries), "there is no branch")
	assert.Equal(t, []string{"g", "/dock", "Soundings", "m"}, []string{r.ID, r.Cwd, r.Title, r.Model})
	assert.Equal(t, store.Usage{InputTokens: 18, CacheReadTokens: 12, OutputTokens: 9}, r.usage())
	assert.Equal(t, lines(geminiSession...), r.records())
	assert.Empty(t, r.List)
}

var geminiChanges = map[string]struct {
	records        []string
	want, problems string
}{
	"the last reply changes":   {[]string{geminiReply("r3", "Ebbing.")}, geminiFirstTurn + " | >Tide? | Ebbing.", ""},
	"an earlier reply changes": {[]string{geminiReply("r2", "Five.")}, `>Depth? | Looking. | call:{"n":1} | =4 m | Five. | >Tide? | Rising.`, "13 note"},
	"a result changes": {
		[]string{geminiCalling("error", `,"result":[{"functionResponse":{"id":"c","response":{"error":"no"}}}]`)},
		`>Depth? | Looking. | call:{"n":1} | !no | Four metres. | >Tide? | Rising.`, "13 note",
	},
	"a patch changes a prompt": {[]string{`{"$patch":{"id":"p2","content":"Wind?"}}`}, geminiFirstTurn + " | >Wind? | Rising.", "13 note"},
	"a message is removed":     {[]string{`{"$patch":{"removeIds":["r3"]}}`}, geminiFirstTurn + " | >Tide?", ""},
	"a rewind":                 {[]string{`{"$rewindTo":"p2"}`, geminiUser("p2", "Wind?")}, geminiFirstTurn + " | >Wind?", ""},
	"a rewind to nothing":      {[]string{`{"$rewindTo":"x"}`}, geminiFirstTurn + " | >Tide? | Rising.", "13 repaired"},
	"all are replaced": {
		[]string{`{"$set":{"messages":[` + geminiUser("p1", "Depth?") + "," + geminiReply("r9", "Deep.") + `]}}`}, ">Depth? | Deep.", "13 note",
	},
	"a call ends only in the next message": {
		[]string{strings.Replace(geminiCalling("executing", ""), `"r1"`, `"r4"`, 1), `{"id":"t2","type":"user","content":` + geminiResponse + `}`},
		geminiFirstTurn + ` | >Tide? | Rising. | Looking. | call:{"n":1} | =4 m`, "",
	},
	"a compression": {
		[]string{
			geminiUser("s", "<state_snapshot>x</state_snapshot>"), `{"id":"ok","type":"gemini","content":[{"text":"Got it."}]}`,
			geminiUser("p2b", "Tide?"), `{"id":"r3b","type":"gemini","content":[{"text":"Rising."}]}`,
			`{"$patch":{"removeIds":["p1","r1","t","r2","p2","r3"]}}`, geminiUser("p3", "Tide?"),
		},
		geminiFirstTurn + " | >Tide? | Rising. | summary:<state_snapshot>x</state_snapshot> | >Tide?", "",
	},
}

func TestGeminiChangeIsABranch(t *testing.T) {
	before := readLines(t, geminiSession...)
	for name, tc := range geminiChanges {
		t.Run(name, func(t *testing.T) {
			records := slices.Concat(geminiSession, tc.records)
			r := readLines(t, records...)
			assert.Equal(t, tc.want, r.outline())
			assert.Equal(t, tc.problems, r.problems(), r.List)
			assert.Equal(t, before.entries, r.entries[:len(before.entries)], "what was yielded stays as it was")
			assert.Equal(t, lines(records...), r.records())
			for _, e := range r.entries {
				if e.Type == store.EntryCompaction {
					assert.Equal(t, "p2", e.FirstKept)
				}
			}
		})
	}
}

func TestGeminiChangesCostNoMoreThanAMultipleOfTheFile(t *testing.T) {
	const n = 300
	records := []string{geminiHeader}
	for i := range 2 * n {
		records = append(records, geminiUser(fmt.Sprint("p", i*(1-i/n)), fmt.Sprint(i)))
	}
	r := readLines(t, records...)
	assert.Less(t, len(r.entries), 12*len(records))
	assert.NotZero(t, r.Count[Repaired])
}

func TestGeminiCountsTheLastTokensOfAReply(t *testing.T) {
	r := readLines(t, geminiHeader, geminiReply("r", "Hi."), strings.Replace(geminiReply("r", "Hi."), `"output":2`, `"output":8`, 1))
	assert.Equal(t, store.Usage{InputTokens: 6, CacheReadTokens: 4, OutputTokens: 9}, r.usage())
}

func TestGeminiDocument(t *testing.T) {
	messages := []string{geminiSession[2], geminiSession[5], geminiSession[7]}
	var doc bytes.Buffer
	require.NoError(t, json.Indent(&doc, []byte(geminiHeader[:len(geminiHeader)-1]+`,"messages":[`+strings.Join(messages, ",")+`]}`), "", "  "))
	tree := files("tmp/dock/chats/session-1.json", doc.String(), "tmp/dock/logs.json", "[]", "projects.json", `{"projects":{"/dock":"dock"}}`)
	r := readOne(t, tree, "tmp")
	assert.Equal(t, geminiFirstTurn, r.outline())
	assert.Equal(t, "/dock", r.Cwd)
	assert.Empty(t, r.List)

	maps.Copy(tree, files("tmp/dock/chats/session-1.jsonl", lines(append([]string{geminiHeader}, messages...)...)))
	assert.Equal(t, r.entries, readOne(t, tree, "tmp").entries, "resuming makes a log of it")
	rewritten := readOne(t, files("s.json", `{"messages":[`+strings.Join(messages, ",")+`,],`+geminiHeader[1:]), "s.json")
	assert.Equal(t, []string{geminiFirstTurn, "0 repaired"}, []string{rewritten.outline(), rewritten.problems()})
	require.ErrorContains(t, refusal(t, "session-1.json", doc.String()[:doc.Len()-9]), "line ")
}

func TestGeminiSubagentAndUnusedSession(t *testing.T) {
	child := readOne(t, files("p/chats/g/kid.jsonl", lines(`{"sessionId":"kid","projectHash":"ab","kind":"subagent"}`, geminiUser("p", "Count."))), "p")
	assert.Equal(t, []string{"kid", "g"}, []string{child.ID, child.Owner})
	assert.Empty(t, readLines(t, geminiHeader, geminiSession[1], `{"$set":{}}`).entries)
}
