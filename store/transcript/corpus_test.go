package transcript_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

// TestCorpus imports files that the real programs wrote, from the folder named by STEMMA_SAMPLES.
func TestCorpus(t *testing.T) {
	root := os.Getenv("STEMMA_SAMPLES")
	if root == "" {
		t.Skip("STEMMA_SAMPLES is not set")
	}
	root, err := filepath.Abs(root)
	require.NoError(t, err)
	t.Chdir(root)
	homes := []string{"claude", "codex", "pi", "pigo/home", "kandev/home", "kimi/home"}
	h := newHost(t)
	report, err := h.try(transcript.ImportOptions{Strict: true}, homes...)
	require.NoError(t, err)
	require.Equal(t, transcript.ImportTally{Found: 26, Created: 26}, report.Sessions)
	results, total := map[string]transcript.ImportResult{}, map[transcript.Format]transcript.ImportCounts{}
	for _, r := range report.Results {
		sum := total[r.Format]
		sum.Records, sum.Entries, sum.CronTasks = sum.Records+r.Records, sum.Entries+r.Entries, sum.CronTasks+r.CronTasks
		results[filepath.ToSlash(r.File)], total[r.Format] = r, sum
	}
	assert.Equal(t, 139, total[transcript.FormatKandev].Entries)
	assert.Equal(t, 48+9, total[transcript.FormatPigo].Records, "entries and headers")
	assert.Equal(t, transcript.ImportCounts{Records: 206, Entries: 206, CronTasks: 5}, total[transcript.FormatKimi])

	t.Run("agents' counts", func(t *testing.T) {
		var expected []struct {
			File, Role               string
			Lines, User, Compactions int
			Calls                    int `json:"tool_calls"`
			Results                  int `json:"tool_results"`
		}
		require.NoError(t, json.Unmarshal([]byte(readText(t, "expected.json")), &expected))
		for _, want := range expected {
			r, count := results[want.File], map[store.EntryType]int{}
			for _, e := range h.tree(r.SessionID) {
				if !e.Inherited {
					count[e.Type]++
				}
			}
			assert.Equal(t,
				[]int{want.Lines, want.User, want.Calls, want.Results, want.Compactions},
				[]int{r.Records, count[store.EntryUserMessage], count[store.EntryToolCall], count[store.EntryToolResult], count[store.EntryCompaction]}, want.File)
			s := h.session(r.SessionID)
			assert.Equal(t, want.Role == "subagent", s.OwnerID != "", want.File)
			assert.Equal(t, want.Role == "fork", s.SourceID != "", want.File)
			assert.Equal(t, want.Role == "fork" && r.Format == transcript.FormatCodex, s.InheritedEntries > 0, want.File)
		}
	})

	t.Run("pigo's trees", func(t *testing.T) {
		var expected []struct {
			ID, ParentSession string
			Leaves            int
		}
		require.NoError(t, json.Unmarshal([]byte(readText(t, "pigo/golden/expected.json")), &expected))
		for _, want := range expected {
			leaves := map[string]bool{}
			for _, e := range h.tree(want.ID) {
				leaves[e.ID] = true
				delete(leaves, e.ParentID)
			}
			assert.Len(t, leaves, want.Leaves, want.ID)
			assert.Equal(t, want.ParentSession, h.session(want.ID).SourceID)
		}
	})

	t.Run("every record comes back", func(t *testing.T) {
		for file, r := range results {
			assert.Equal(t, readText(t, file), h.export(r.SessionID, r.Format), file)
		}
	})

	t.Run("again adds nothing", func(t *testing.T) {
		again := h.take(homes...)
		assert.Equal(t, transcript.ImportTally{Found: 26, Unchanged: 26}, again.Sessions)
		assert.Equal(t, report.Entries, again.EntriesPresent)
	})

	t.Run("every session moves", func(t *testing.T) {
		bundled := newHost(t)
		for file, r := range results {
			_, err := bundled.takeText(h.export(r.SessionID, transcript.FormatBundle))
			require.NoError(t, err, file)
			assert.Equal(t, h.tree(r.SessionID), bundled.tree(r.SessionID), file)
			assert.Equal(t, readText(t, file), bundled.export(r.SessionID, r.Format), file)
		}
	})

	t.Run("damaged files", func(t *testing.T) {
		edge := newHost(t).take("kandev/edge")
		assert.Equal(t, transcript.ImportTally{Found: 4, Created: 4}, edge.Sessions)
		assert.Equal(t, 1, edge.Lost)
		assert.Equal(t, 1, newHost(t).take("pigo/bad/torn-tail.jsonl").Lost)
		assert.Zero(t, newHost(t).take("pigo/bad/unknown-role.jsonl").Lost)
		_, err := newHost(t).try(transcript.ImportOptions{}, "pigo/bad/version-4.jsonl")
		require.ErrorContains(t, err, "version 4")

		tagged := newHost(t).take("kimi/home-tagged-cron")
		assert.Equal(t, []int{4, 3}, []int{tagged.CronTasks, tagged.Lost})
		assert.Equal(t, 1, newHost(t).take("kimi/home-v1").CronTasks)
	})
}

// TestFieldCorpus imports the shapes that users' files have, from the folder field of STEMMA_SAMPLES.
func TestFieldCorpus(t *testing.T) {
	root := os.Getenv("STEMMA_SAMPLES")
	if root == "" {
		t.Skip("STEMMA_SAMPLES is not set")
	}
	// The counts are over the histories of all of a folder's sessions.
	type counts struct{ sessions, prompts, replies, calls, inputTokens int }
	for name, want := range map[string]counts{
		"claude-reply-beside-system": {1, 2, 2, 0, 200}, "claude-shell-command-branch": {1, 1, 1, 0, 100},
		"claude-second-root": {1, 2, 3, 0, 200}, "claude-slash-prompt": {1, 1, 1, 0, 100},
		"claude-hook-output": {1, 1, 1, 0, 100}, "claude-foreign-summary": {2, 2, 2, 0, 200},
		"claude-inline-subagent": {2, 2, 2, 2, 400}, "claude-fork-usage": {2, 3, 3, 0, 200},
		"claude-resumed-copy": {2, 3, 3, 0, 200}, "codex-compaction-keeps-prompts": {1, 2, 2, 0, 0},
		"codex-old-layout": {1, 1, 1, 1, 0}, "codex-zst": {1, 1, 1, 0, 0},
		"codex-web-search": {1, 1, 1, 2, 0}, "codex-token-spelling": {2, 2, 2, 0, 200},
		"pi-v1-compaction": {1, 3, 3, 0, 300}, "pi-v1-branch": {2, 3, 3, 0, 200},
		"gemini": {1, 2, 3, 1, 300}, "copilot": {1, 2, 3, 1, 300}, "opencode": {1, 2, 3, 1, 300},
	} {
		t.Run(name, func(t *testing.T) {
			dir, h := withDatabase(t, filepath.Join(root, "field", name)), newHost(t)
			report, err := h.try(transcript.ImportOptions{Strict: true}, dir)
			require.NoError(t, err)
			got := counts{sessions: len(report.Results)}
			for _, r := range report.Results {
				types := map[store.EntryType]int{}
				for e, err := range h.History(h.ctx, store.HistoryParams{SessionID: r.SessionID}) {
					require.NoError(t, err)
					types[e.Type]++
				}
				s := h.session(r.SessionID)
				got.prompts, got.replies = got.prompts+types[store.EntryUserMessage], got.replies+types[store.EntryAgentMessage]
				got.calls, got.inputTokens = got.calls+types[store.EntryToolCall], got.inputTokens+int(s.Usage.InputTokens)
				if filepath.Ext(r.File) == ".jsonl" && s.OwnerID == "" {
					assert.Equal(t, readText(t, r.File), h.export(r.SessionID, r.Format))
				}
			}
			assert.Equal(t, want, got)
			assert.Zero(t, h.take(dir).EntriesAdded)
		})
	}
	for _, name := range []string{"look-alike-claude", "look-alike-pi"} {
		h := newHost(t)
		_, err := h.try(transcript.ImportOptions{}, filepath.Join(root, "field", name))
		require.ErrorIs(t, err, store.ErrInvalid, name)
		assert.Zero(t, h.count("sessions"), name)
	}
}

// withDatabase returns dir or, if that has the SQL of a database, a folder with the database.
func withDatabase(t *testing.T, dir string) string {
	script, err := os.ReadFile(filepath.Join(dir, "opencode.sql"))
	if err != nil {
		return dir
	}
	dir = t.TempDir()
	db := sqlx.MustOpen("sqlite", filepath.Join(dir, "opencode.db"))
	db.MustExec(string(script))
	require.NoError(t, db.Close())
	return dir
}
