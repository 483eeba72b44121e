package transcript_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store/transcript"
)

// paidTurn is a prompt, the second at which it was sent, and what its reply cost.
type paidTurn struct {
	prompt         string
	second, tokens int
}

func (p paidTurn) time() string { return fmt.Sprintf("2026-03-01T10:00:%02dZ", p.second) }

// paidCodex and paidPi write formats in which a record has no id but its place.
func paidCodex(turns []paidTurn) string {
	text := jsonLines(`{"timestamp":"2026-03-01T10:00:00Z","type":"session_meta","payload":{"id":"s"}}`)
	for _, p := range turns {
		text += fmt.Sprintf(jsonLines(
			`{"timestamp":%[1]q,"type":"response_item","payload":{"type":"message","role":"user","content":[{"type":"input_text","text":%[2]q}]}}`,
			`{"timestamp":%[1]q,"type":"response_item","payload":{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Done."}]}}`,
			`{"timestamp":%[1]q,"type":"event_msg","payload":{"type":"token_count","info":{"total_token_usage":{"input_tokens":%[3]d},"last_token_usage":{"input_tokens":%[3]d}}}}`,
		), p.time(), p.prompt, p.tokens)
	}
	return text
}

func paidPi(turns []paidTurn) string {
	text := jsonLines(`{"type":"session","id":"s","timestamp":"2026-03-01T10:00:00Z"}`)
	for _, p := range turns {
		text += fmt.Sprintf(jsonLines(
			`{"type":"message","timestamp":%[1]q,"message":{"role":"user","content":%[2]q}}`,
			`{"type":"message","timestamp":%[1]q,"message":{"role":"assistant","content":"Done.","usage":{"input":%[3]d}}}`,
		), p.time(), p.prompt, p.tokens)
	}
	return text
}

// replace puts a file in place whole, and has a watch read it.
func (h host) replace(path, text string) {
	h.t.Helper()
	require.NoError(h.t, os.WriteFile(path, []byte(text), 0o600))
	h.watch(path).stop()
}

func TestARewrittenFileCountsEachCallOnce(t *testing.T) {
	a, b, c, d := paidTurn{"a", 10, 1}, paidTurn{"bb", 20, 10}, paidTurn{"ccc", 30, 100}, paidTurn{"dddd", 40, 1000}
	for name, tt := range map[string]struct {
		versions       [][]paidTurn
		history, spent int64
	}{
		"cut, and grown as before":              {[][]paidTurn{{a, b}, {a}, {a, b, c}}, 111, 111},
		"cut, and grown differently":            {[][]paidTurn{{a, c}, {a}, {a, b}, {a, b, d}}, 1011, 1111},
		"cut, and asked again":                  {[][]paidTurn{{a, b}, {a}, {a, {"bb", 50, 200}}}, 201, 211},
		"replaced":                              {[][]paidTurn{{a, b}, {c, d}}, 1100, 1111},
		"replaced, and put back":                {[][]paidTurn{{a, b}, {a, c}, {a, b, d}}, 1011, 1111},
		"a prompt edited":                       {[][]paidTurn{{a, b}, {{"longer now", 10, 1}, b}, {{"longer now", 10, 1}, b, c}}, 111, 111},
		"an edit, written in two steps":         {[][]paidTurn{{a, b, c}, {{"A", 10, 1}}, {{"A", 10, 1}, b, c, d}}, 1111, 1111},
		"a turn put first, in two steps":        {[][]paidTurn{{b}, {a}, {a, b}}, 11, 11},
		"an edit undone":                        {[][]paidTurn{{a, b}, {{"A", 10, 1}, b}, {a, b}}, 11, 11},
		"an edit above a turn that is put back": {[][]paidTurn{{a, b}, {a, c}, {{"A", 10, 1}, b}}, 11, 111},
		"the first turn taken out":              {[][]paidTurn{{a, b, c}, {b, c}, {b, c, d}}, 1110, 1111},
		"a turn put before the first":           {[][]paidTurn{{b, c}, {a, b, c}}, 111, 111},
	} {
		for format, write := range map[string]func([]paidTurn) string{"codex": paidCodex, "pi": paidPi} {
			t.Run(format+": "+name, func(t *testing.T) {
				t.Parallel()
				h, path := newHost(t), filepath.Join(t.TempDir(), "s.jsonl")
				for _, turns := range tt.versions {
					h.replace(path, write(turns))
				}
				var want []string
				for _, p := range tt.versions[len(tt.versions)-1] {
					want = append(want, p.prompt, "Done.")
				}
				assert.Equal(t, want, h.historyTexts("s"))
				assert.Equal(t, map[string]int64{"s": tt.history}, h.tokens())
				assert.Equal(t, map[string]int64{"s": tt.spent}, h.ledger())
			})
		}
	}
}

func TestARewrittenCopyStillLeavesOutWhatItCopied(t *testing.T) {
	h, dir := newHost(t), t.TempDir()
	source, copied := newClaudeFile(t, dir, 1).turns("a", "b"), newClaudeFile(t, dir, 2).turns("a", "b", "c")
	h.take(dir)
	h.replace(copied.path, strings.Replace(readText(t, copied.path), `"content":"a"`, `"content":"A"`, 1))

	require.Equal(t, "A", h.historyTexts(copied.id)[0])
	want := map[string]int64{source.id: 200, copied.id: 100}
	assert.Equal(t, want, h.tokens())
	assert.Equal(t, want, h.ledger())
}

func TestAChangeInGeminiIsNoNewUse(t *testing.T) {
	reply := func(n int, text string, output int) string {
		return fmt.Sprintf(`{"id":"00000000-0000-4000-8000-00000000000%[1]d","timestamp":"2026-03-01T10:00:0%[1]dZ","type":"gemini","content":%q,"tokens":{"input":100,"output":%d}}`, n, text, output)
	}
	log := []string{
		`{"sessionId":"s","projectHash":"p","startTime":"2026-03-01T10:00:00Z"}`,
		`{"id":"q1","timestamp":"2026-03-01T10:00:00Z","type":"user","content":"a"}`, reply(1, "re a", 20),
		`{"id":"q2","timestamp":"2026-03-01T10:00:02Z","type":"user","content":"b"}`, reply(3, "re b", 5), reply(3, "re b", 20),
	}
	for name, tt := range map[string]struct {
		change string
		output int64
	}{
		"a prompt is patched":   {`{"$patch":{"updates":[{"id":"q1","content":"A"}]}}`, 40},
		"a prompt is removed":   {`{"$patch":{"removeIds":["q1"]}}`, 40},
		"the last reply grows":  {reply(3, "re b, and more", 30), 50},
		"only its tokens do so": {reply(3, "re b", 25), 45},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			followed, atOnce, bundled, path := newHost(t), newHost(t), newHost(t), filepath.Join(t.TempDir(), "s.jsonl")
			followed.replace(path, jsonLines(log...))
			followed.replace(path, jsonLines(slices.Concat(log, []string{tt.change})...))
			atOnce.take(path)
			bundled.takeBundle(followed, "s")
			for _, h := range []host{followed, atOnce, bundled} {
				s := h.session("s")
				assert.Equal(t, [2]int64{200, tt.output}, [2]int64{s.Spent.InputTokens, s.Spent.OutputTokens})
				assert.Equal(t, s.Spent, s.Usage)
			}
		})
	}
}

func TestTokensThatOpenCodeChangesAreFollowed(t *testing.T) {
	const export = `{"info":{"id":"s","directory":"/","time":{"created":1772359200000}},"messages":[
		{"info":{"id":"m1","role":"user","time":{"created":1772359201000}},"parts":[{"type":"text","text":"a"}]},
		{"info":{"id":"m2","role":"assistant","finish":"stop","time":{"created":1772359202000},"cost":0.1234567891234,"tokens":{"input":%d}},"parts":[{"type":"text","text":"re a"}]}]}`
	h := newHost(t)
	for _, step := range []struct {
		tokens int64
		status transcript.ImportStatus
	}{{100, transcript.ImportCreated}, {100, transcript.ImportUnchanged}, {150, transcript.ImportUpdated}, {150, transcript.ImportUnchanged}} {
		report, err := h.takeText(fmt.Sprintf(export, step.tokens))
		require.NoError(t, err)
		assert.Equal(t, step.status, report.Results[0].Status)
		assert.Equal(t, map[string]int64{"s": step.tokens}, h.tokens())
		assert.Equal(t, map[string]int64{"s": step.tokens}, h.ledger())
	}
}
