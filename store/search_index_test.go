package store

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASearchSaysSoUntilARebuildIsDone(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	const sessions = 2*searchRebuildSlices + 2
	fillsASlice := strings.Repeat("-", sliceBytes/indexCost+1)
	for i := range sessions {
		say(t, s, fmt.Sprint("s", i), fmt.Sprintf("pear leaked%d %s", i%2, fillsASlice))
	}
	require.NoError(t, s.db.Write(ctx, emptyIndex))
	say(t, s, "new", "pear")

	page := must(s.Search(ctx, SearchParams{Query: "pear"}))(t)
	assert.True(t, page.Rebuilding && page.Behind)
	assert.Equal(t, 100*(searchRebuildSlices+1)/(sessions+1), page.IndexedPercent)
	require.Len(t, page.Hits, searchRebuildSlices+1)
	assert.Equal(t, "new", page.Hits[0].SessionID)
	requireUndamaged(t, s)

	// Deletion and redaction meet entries on both sides of the rebuild.
	for _, id := range []string{"s1", fmt.Sprint("s", sessions-1)} {
		require.NoError(t, s.DeleteSession(ctx, DeleteSessionParams{SessionID: id}))
	}
	must(s.Redact(ctx, RedactParams{Secret: "leaked0"}))(t)
	requireUndamaged(t, s)

	require.NoError(t, s.UpdateSearchIndex(ctx))
	page = must(s.Search(ctx, SearchParams{Query: "pear"}))(t)
	assert.False(t, page.Rebuilding || page.Behind)
	assert.Len(t, page.Hits, sessions-1)
	assert.Zero(t, countRows(t, s, `search_index('leaked0')`))
	assert.Equal(t, sessions/2, countRows(t, s, `search_index('redacted')`))
	requireUndamaged(t, s)
}
