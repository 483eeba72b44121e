package store

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/fulltext"
	"github.com/stemma-store/stemma/internal/sqlite"
)

func requireUndamaged(t *testing.T, s *Store) {
	t.Helper()
	checkup := must(s.Doctor(t.Context(), DoctorParams{}))(t)
	require.Empty(t, checkup.Damage())
}

func TestSearchCoversTextFiles(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	say(t, s, "a", "the log is long")
	putText(t, s, "a", "out/log.txt", "one\ntwo \xff\n\x1b[31mQuince\x1b[0m failed in the log\n")
	putText(t, s, "a", "result.json", "{\n  \"a\": \"one\\ntwo\",\n  \"b\": \"ok\\nmedlar\"\n}")
	putText(t, s, "a", "image.png", "\x89PNG\x00 quince")
	putText(t, s, "a", "empty", "")
	filler := strings.Repeat("-", fulltext.MaxTextBytes/2) + "\n"
	putText(t, s, "a", "long", "first\n"+filler+"middle\n"+filler+"last")

	assert.Empty(t, marked(t, s, SearchParams{Query: "quince"}))
	assert.Equal(t, []string{"one two \uFFFD [Quince] failed in the log"}, marked(t, s, SearchParams{Query: "quince", Files: true}))
	assert.Equal(t, []string{"a", "a/out/log.txt"}, foundIn(ctx, t, s, SearchParams{Query: "log", Files: true}))
	for word, line := range map[string]int{"quince": 3, "medlar": 3, "first": 1, "last": 0} {
		hits := must(s.Search(ctx, SearchParams{Query: word, Files: true}))(t).Hits
		require.Len(t, hits, 1, word)
		assert.Equal(t, line, hits[0].Line, word)
		assert.Equal(t, SearchTypeFile, hits[0].Type)
		assert.Equal(t, "the log is long", hits[0].SessionFirstPrompt)
	}
	assert.Empty(t, marked(t, s, SearchParams{Query: "middle", Files: true}))

	require.NoError(t, s.DeleteSession(ctx, DeleteSessionParams{SessionID: "a"}))
	assert.Zero(t, countIndexed(t, s, `blob_words('quince OR medlar OR last')`))
	requireUndamaged(t, s)
}

func TestFileHitsFollowTheFiles(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	find := func(word, session string) []string {
		return foundIn(ctx, t, s, SearchParams{Query: word, SessionID: session, Files: true})
	}
	say(t, s, "a", "hello")
	putText(t, s, "a", "plan", "quince")
	must(s.Fork(ctx, ForkParams{SourceID: "a", ID: "b"}))(t)
	assert.Equal(t, []string{"a/plan"}, find("quince", ""), "what forks share is found once")
	assert.Equal(t, []string{"b/plan"}, find("quince", "b"))

	putText(t, s, "a", "plan", "medlar")
	assert.Equal(t, []string{"b/plan"}, find("quince", ""))
	assert.Equal(t, []string{"a/plan"}, find("medlar", ""))
	require.NoError(t, s.DeleteSession(ctx, DeleteSessionParams{SessionID: "b"}))
	assert.Zero(t, countIndexed(t, s, `blob_words('quince')`))
	requireUndamaged(t, s)
}

func TestRedactionPurgesTheIndexOfFilesAndTools(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	const secret = "zqxjvkwplumsecret"
	add(t, s, "a", ToolResult("1", "bash", `{"out":"key:\n`+secret+`"}`))
	putText(t, s, "a", "env", "key="+secret)
	putText(t, s, "a", "replaced", "old "+secret)
	assert.Len(t, marked(t, s, SearchParams{Query: secret, Files: true}), 3)
	putText(t, s, "a", "replaced", "new")

	must(s.Redact(ctx, RedactParams{Secret: secret}))(t)
	for _, table := range []string{"entry_words_data", "blob_words_data"} {
		assert.Zero(t, countIndexed(t, s, table+` WHERE instr(block, CAST('`+secret[1:]+`' AS BLOB))`), table)
	}
	assert.Len(t, marked(t, s, SearchParams{Query: "key redacted", Files: true}), 2)
	assert.Len(t, marked(t, s, SearchParams{Query: "bash"}), 1)
	requireUndamaged(t, s)
}

func TestADamagedFileLeavesNoWordsBehind(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	say(t, s, "a", "hello")
	putText(t, s, "a", "damaged", "quince")
	putText(t, s, "a", "sound", "medlar")
	require.NoError(t, s.UpdateSearchIndex(ctx))
	require.NoError(t, s.db.Write(ctx, func(tx *sqlite.Tx) error {
		return tx.Exec(`UPDATE chunks SET data = CAST('damson' AS BLOB) WHERE data = CAST('quince' AS BLOB)`)
	}))
	putText(t, s, "a", "damaged", "mended")
	assert.Equal(t, []string{"[medlar]"}, marked(t, s, SearchParams{Query: "medlar", Files: true}))
	assert.Zero(t, countIndexed(t, s, `blob_words('quince')`))
	requireUndamaged(t, s)
}

func TestDoctorMendsTheIndexOfFiles(t *testing.T) {
	for _, damage := range []string{`UPDATE index_states SET waiting = 1`, `DELETE FROM blob_words_data WHERE id > 10`} {
		s, ctx := newStore(t), t.Context()
		say(t, s, "a", "hello")
		putText(t, s, "a", "plan", "quince")
		require.NoError(t, s.UpdateSearchIndex(ctx))
		tamperWithIndex(t, s, damage)
		checkup := must(s.Doctor(ctx, DoctorParams{}))(t)
		require.True(t, checkup.has(checkIndex), damage)
		must(s.Doctor(ctx, DoctorParams{Fix: true}))(t)
		requireUndamaged(t, s)
		assert.Equal(t, []string{"[quince]"}, marked(t, s, SearchParams{Query: "quince", Files: true}))
	}
}
