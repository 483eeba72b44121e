package format

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/store"
)

// fuzzReader checks that whatever is read is a tree of entries that the store
// accepts, and converts to valid JSON Lines.
func fuzzReader(f *testing.F, name Name, seed string) {
	f.Add(seed)
	f.Add(seed[:len(seed)/2] + seed)
	f.Add(strings.ReplaceAll(seed, `"content":`, `"content":null,"x":`))
	f.Fuzz(func(t *testing.T, text string) {
		in := Input{FS: fstest.MapFS{"s.jsonl": {Data: []byte(text)}}, Format: name}
		defer in.Close()
		require.NoError(t, in.Find("s.jsonl"))
		for queue := in.Transcripts; len(queue) > 0; queue = queue[1:] {
			checkTree(t, queue[0])
			queue = append(queue, queue[0].Children...)
		}
	})
}

func checkTree(t *testing.T, tr *Transcript) {
	seen := map[string]bool{"": true, tr.ForkedAt: true}
	var entries []store.Entry
	for e, err := range tr.Entries() {
		if err != nil {
			require.ErrorIs(t, err, store.ErrInvalid)
			return
		}
		require.True(t, seen[e.ParentID], "entry %q precedes its parent %q", e.ID, e.ParentID)
		require.True(t, utf8.ValidString(e.Content))
		if e.Payload != nil {
			require.NoError(t, jsonio.Check(e.Payload))
		}
		seen[e.ID], entries = true, append(entries, e)
	}
	require.True(t, seen[tr.Head])

	var out bytes.Buffer
	require.NoError(t, Write(&out, Claude, tr.Header, history(entries...)))
	for line := range bytes.Lines(out.Bytes()) {
		require.True(t, json.Valid(line))
	}
}

func FuzzClaude(f *testing.F) {
	for _, tc := range claudeLinkCases {
		f.Add(lines(claudeScript(tc.script)...))
	}
	f.Add(lines(claudeWithInlineAgents()...))
	fuzzReader(f, Claude, written(f, Claude))
}

func FuzzCodex(f *testing.F) {
	f.Add(lines(codexSession...))
	f.Add(lines(oldCodexSession...))
	fuzzReader(f, Codex, written(f, Codex))
}

func FuzzKandev(f *testing.F) { fuzzReader(f, Kandev, written(f, Kandev)) }
func FuzzPi(f *testing.F)     { fuzzReader(f, Pi, written(f, Pi)) }
func FuzzPigo(f *testing.F)   { fuzzReader(f, Pigo, written(f, Pigo)) }

func FuzzKimi(f *testing.F)    { fuzzReader(f, Kimi, lines(kimiSession...)) }
func FuzzCopilot(f *testing.F) { fuzzReader(f, Copilot, lines(copilotSession...)) }

func FuzzGemini(f *testing.F) {
	for _, change := range geminiChanges {
		f.Add(lines(geminiSession...) + lines(change.records...))
	}
	fuzzReader(f, Gemini, lines(geminiSession...))
}

// FuzzOpenCode reads an export, which has the same records as the database.
func FuzzOpenCode(f *testing.F) {
	fuzzReader(f, OpenCode, `{"info":{"id":"o","projectID":"p","directory":"/","revert":{"messageID":"r"}},"messages":[`+
		`{"info":`+withField(openCodePrompt, `"id":"p"`)+`,"parts":[`+openCodeText("go")+`,{"type":"compaction","tail_start_id":"p"}]},`+
		`{"info":`+withField(openCodeDone, `"id":"r"`)+`,"parts":[`+openCodeTool(`"status":"completed","output":"ok"`)+`]}]}`)
}

var kimiSession = []string{
	`{"type":"context.append_message","time":1772359200,"message":{"role":"user","content":[{"type":"text","text":"go"}]}}`,
	`{"type":"context.append_loop_event","time":1772359200,"event":{"type":"tool.call","toolCallId":"1","name":"ls","args":{}}}`,
	`{"type":"context.undo","count":1}`, `{"type":"context.apply_compaction","count":1,"summary":"s"}`,
	`{"type":"cron.add","task":{"id":"t"}}`, `{"type":"context.clear"}`,
}

func FuzzChannelMap(f *testing.F) {
	f.Add(`{"general":"a","dm/b":"c"}`)
	f.Add(`{"general":{"id":1}}`)
	f.Fuzz(func(t *testing.T, text string) {
		in := Input{FS: fstest.MapFS{"m": {Data: []byte(text)}}}
		mappings, err := in.ChannelMap("m")
		var want map[string]string
		if json.Unmarshal([]byte(text), &want) != nil || err != nil {
			return
		}
		got := map[string]string{}
		for _, m := range mappings {
			got[m.Channel] = m.NativeID
		}
		require.Len(t, got, len(want))
	})
}

// TestRecordsInAnyOrder reaches the states that changing bytes seldom does.
func TestRecordsInAnyOrder(t *testing.T) {
	gemini, claude := slices.Clone(geminiSession), claudeWithInlineAgents()
	for _, name := range slices.Sorted(maps.Keys(geminiChanges)) {
		gemini = append(gemini, geminiChanges[name].records...)
	}
	for _, name := range slices.Sorted(maps.Keys(claudeLinkCases)) {
		claude = append(claude, claudeScript(claudeLinkCases[name].script)...)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, pool := range [][]string{gemini, claude, copilotSession} {
		for range 100 {
			records := []string{pool[0]}
			for range 30 {
				records = append(records, pool[random.IntN(len(pool))])
			}
			r := readAll(find(t, files("s.jsonl", lines(records...)), "s.jsonl").Transcripts[0])
			require.NoError(t, r.err, records)
			seen := map[string]bool{"": true}
			for _, e := range r.entries {
				require.True(t, seen[e.ParentID] && !seen[e.ID], "entry %q under %q in %s", e.ID, e.ParentID, records)
				seen[e.ID] = true
			}
			require.ElementsMatch(t, records, strings.Split(strings.TrimSpace(r.records()), "\n"))
		}
	}
}
