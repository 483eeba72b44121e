package transcript_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

// ledger returns the input tokens that the ledger has for each session.
func (h host) ledger() map[string]int64 {
	h.t.Helper()
	report, err := h.Usage(h.ctx, store.UsageParams{By: []store.UsageGroup{store.UsageBySession}})
	require.NoError(h.t, err)
	tokens := map[string]int64{}
	for _, row := range report.Rows {
		tokens[row.SessionID] = row.Usage.InputTokens
	}
	return tokens
}

func (h host) remove(id string) {
	h.t.Helper()
	require.NoError(h.t, h.DeleteSession(h.ctx, store.DeleteSessionParams{SessionID: id}))
}

func TestTheLedgerKnowsWhatARemovedSessionSpent(t *testing.T) {
	h, dir := newHost(t), t.TempDir()
	source := newClaudeFile(t, dir, 1).turns("a", "b")
	h.take(source.path)
	bundle := h.export(source.id, transcript.FormatBundle)
	want := map[string]int64{source.id: 200}

	h.remove(source.id)
	_, err := h.takeText(bundle)
	require.NoError(t, err)
	assert.Equal(t, want, h.ledger())

	h.remove(source.id)
	h.take(source.turns("c").path)
	want[source.id] = 300
	assert.Equal(t, want, h.ledger())
	assert.Equal(t, int64(300), h.session(source.id).Spent.InputTokens, "it is the same session again")

	h.remove(source.id)
	copied := newClaudeFile(t, dir, 2).turns("a", "b", "d")
	h.take(copied.path)
	want[copied.id] = 100
	assert.Equal(t, want, h.ledger())

	h.take(source.path)
	assert.Equal(t, want, h.ledger())
}

func TestATurnIsNotCountedAgainFromItsTranscripts(t *testing.T) {
	h, dir := newHost(t), t.TempDir()
	f := newClaudeFile(t, dir, 1)
	f.now = time.Now
	turn := h.beginTurn("chat", f.id, "a")
	sub := &claudeFile{t: t, id: f.id, path: filepath.Join(dir, f.id, "subagents", "agent-x.jsonl"), now: time.Now}
	f.turns("a")
	sub.write(strings.ReplaceAll(sub.record("user", `"content":"look"`)+sub.reply("seen"), `"type":"user"`, `"isSidechain":true,"agentId":"x","type":"user"`))
	h.endTurn(turn, "a")
	h.take(f.turns("in the terminal").path)
	require.Equal(t, 2, h.count("sessions"))
	assert.Equal(t, map[string]int64{"chat": 200}, h.ledger())

	h.remove("chat")
	h.take(f.path)
	require.Equal(t, exchanges("a", "in the terminal"), h.historyTexts(f.id))
	assert.Equal(t, map[string]int64{"chat": 200}, h.ledger())
}

func TestAnImportedUseHasItsRecordsModel(t *testing.T) {
	h, f := newHost(t), newClaudeFile(t, t.TempDir(), 1)
	for _, model := range []string{"large", "small", "small"} {
		f.write(f.record("user", `"content":"q"`))
		f.write(strings.Replace(f.reply(f.last), `"content"`, `"model":"`+model+`","content"`, 1))
	}
	h.take(f.path)
	report, err := h.Usage(h.ctx, store.UsageParams{By: []store.UsageGroup{store.UsageByAgent, store.UsageByModel}})
	require.NoError(t, err)
	assert.ElementsMatch(t, []store.UsageRow{
		{Agent: "claude", Model: "large", Uses: 1, Unpriced: 1, Usage: store.Usage{InputTokens: 100}},
		{Agent: "claude", Model: "small", Uses: 2, Unpriced: 2, Usage: store.Usage{InputTokens: 200}},
	}, report.Rows)
}

func TestAForkThatKeepsItsRecordsIDsIsCountedOnceInAnyOrder(t *testing.T) {
	const reply = `{"id":"ee86ba93","timestamp":"2026-03-09T10:00:00Z","message":{"role":"assistant","content":[{"type":"text","text":"In May."}],"usage":{"inputTokens":100}}}`
	dir := writeFiles(t,
		"source.jsonl", jsonLines(`{"version":3,"id":"source","createdAt":"2026-03-01T10:00:00Z"}`, reply),
		"fork.jsonl", jsonLines(`{"version":3,"id":"fork","createdAt":"2026-03-02T10:00:00Z","parentSession":"source"}`, reply))
	for _, order := range [][]string{{"source", "fork"}, {"fork", "source"}} {
		h := newHost(t)
		for _, name := range order {
			h.take(filepath.Join(dir, name+".jsonl"))
		}
		assert.Equal(t, map[string]int64{"source": 100, "fork": 0}, h.tokens(), order)
		assert.Equal(t, map[string]int64{"source": 100}, h.ledger(), order)
	}
}

func TestAConvertedExportIsCountedOnce(t *testing.T) {
	for _, f := range []transcript.Format{transcript.FormatClaude, transcript.FormatPi, transcript.FormatPigo} {
		t.Run(string(f), func(t *testing.T) {
			t.Parallel()
			h, elsewhere := newHost(t), newHost(t)
			before, after := store.Entry{Type: store.EntryOther}, store.AgentMessage("In May.")
			before.Usage.InputTokens, after.Usage.InputTokens = 100, 20
			h.add("chat", store.UserMessage("When?"), before, after)
			const id = "00000000-0000-4000-8000-000000000001"
			var file strings.Builder
			require.NoError(t, transcript.Export(h.ctx, h.Store, &file, "chat", transcript.ExportOptions{Format: f, ID: id}))
			take := func(h host) {
				report, err := h.takeText(file.String())
				require.NoError(t, err)
				assert.Empty(t, report.Problems)
				assert.Equal(t, int64(120), h.tokens()[id])
			}

			take(h)
			assert.Equal(t, map[string]int64{"chat": 120}, h.ledger())
			h.remove("chat")
			h.remove(id)
			take(h)
			assert.Equal(t, map[string]int64{"chat": 120}, h.ledger())
			take(elsewhere)
			assert.Equal(t, map[string]int64{id: 120}, elsewhere.ledger())
		})
	}
}
