package transcript_test

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store/transcript"
)

// releasedHost opens a copy of testdata/released, and returns its transcripts by their numbers.
func releasedHost(t *testing.T) (h host, dir string, files map[int]*claudeFile) {
	dir, home := t.TempDir(), t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/released")))
	packed, err := gzip.NewReader(strings.NewReader(readText(t, filepath.Join(dir, "stemma.db.gz"))))
	require.NoError(t, err)
	database, err := io.ReadAll(packed)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(home, "stemma.db"), database, 0o600))

	files = map[int]*claudeFile{}
	for i, last := range []string{"1e", "2e", "3c", "4b", "5d", "6b"} {
		f := newClaudeFile(t, dir, i+1)
		f.last, f.records, files[i+1] = last, 10, f
	}
	return openHost(t, home), dir, files
}

func TestWhatTheReleaseImportedIsFollowed(t *testing.T) {
	h, dir, files := releasedHost(t)
	stored, spent := h.tokens(), h.ledger()
	require.Equal(t, []string{"tide?", "wind?", "westerly"}, h.historyTexts(files[1].id), "the release left a reply out")
	assert.Equal(t, "tide?", h.session("forked").Name())

	report := h.take(dir)
	assert.Equal(t, transcript.ImportTally{Found: 7, Created: 1, Updated: 3, Unchanged: 3}, report.Sessions, "%+v", report)
	now := h.tokens()
	assert.Equal(t, spent, h.ledger())
	for id, tokens := range stored {
		assert.Equal(t, tokens, now[id], id)
	}
	again, err := h.try(transcript.ImportOptions{Strict: true}, dir) // which reads every record
	require.NoError(t, err)
	assert.Equal(t, 7, again.Sessions.Unchanged)

	for n, want := range map[int][]string{
		1: {"tide?", "at noon", "wind?", "westerly"},
		2: {"depth?", "nine metres", "sand, mostly", "anchor?", "yes"},
		3: {"drawn"},
		5: {"fuel?", "half a tank", "water?", "full"},
		6: {"crew?", "four"},
	} {
		f := files[n]
		h.take(f.turns("next in " + f.id).path)
		assert.Equal(t, append(want, exchanges("next in "+f.id)...), h.historyTexts(f.id), n)
		assert.Equal(t, stored[f.id]+100, h.tokens()[f.id], n)
		assert.Equal(t, readText(t, f.path), h.export(f.id, transcript.FormatClaude), n)
	}

	other := newHost(t)
	other.takeBundle(h, files[1].id)
	assert.Equal(t, 2, other.take(files[1].turns("on another host").path).EntriesAdded)
	assert.Len(t, other.historyTexts(files[1].id), 8)

	resumed := newClaudeFile(t, dir, 7)
	resumed.write(resumed.record("user", `"content":"fuel?"`) + resumed.reply("half a tank"))
	h.take(dir)
	assert.Zero(t, h.tokens()[resumed.id], "the release has counted it")
}

func TestTheReleasesTitlesFollowUnlessTheyWereSetHere(t *testing.T) {
	h, dir, files := releasedHost(t)
	files[3].title("Second")
	files[4].title("Second")
	h.take(dir)
	for n, want := range map[int]string{1: "About the tide", 3: "Second", 4: "Mine", 5: ""} {
		assert.Equal(t, want, h.session(files[n].id).Title, n)
	}
}
