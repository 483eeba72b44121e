package store

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/home"
)

func TestRedactPurgesTheWALOfADeletedIndex(t *testing.T) {
	s := newStore(t)
	say(t, s, "a", leaked)
	require.NoError(t, s.UpdateSearchIndex(t.Context()))
	require.NoError(t, os.Remove(s.home.Path(home.SearchFile)))
	require.Contains(t, filesHolding(t, s.Home()), home.SearchFile+"-wal")

	must(s.Redact(t.Context(), RedactParams{Secret: leaked}))(t)
	assert.Empty(t, filesHolding(t, s.Home()))
}

func TestRedactPurgesWhatAnUnfinishedMergeHadCopied(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	var laterWords strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&laterWords, "zz%d ", i)
	}
	for id, text := range map[string]string{"deleted": leaked, "kept": laterWords.String()} {
		say(t, s, id, text)
		require.NoError(t, s.UpdateSearchIndex(ctx))
	}
	tamperWithIndex(t, s, `INSERT INTO entry_words (entry_words, rank) VALUES ('merge', -1)`)
	require.NoError(t, s.DeleteSession(ctx, DeleteSessionParams{SessionID: "deleted"}))

	must(s.Redact(ctx, RedactParams{Secret: leaked}))(t)
	assert.Empty(t, filesHolding(t, s.Home()))
}
