//go:build unix

package upgrade

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/rig"
	"github.com/stemma-store/stemma/store"
)

func TestADamagedIndexDoesNotStopAnUpgrade(t *testing.T) {
	t.Parallel()
	h := homeAt(t, 8)
	db := connect(t, h.Database())
	db.MustExec(`DELETE FROM search_index_config`)
	require.NoError(t, db.Close())
	require.Empty(t, h.Examine(h.Open()).Damage())
}

// TestAReleasedIndexIsRebuilt kills the search that rebuilds it. The next one must go on from there.
func TestAReleasedIndexIsRebuilt(t *testing.T) {
	t.Parallel()
	const released = 8
	matchedBy := func(file, table string) (entries []int64) {
		db := connect(t, file)
		defer db.Close()
		require.NoError(t, db.Select(&entries, `SELECT rowid FROM `+table+` WHERE words MATCH 'QUINCES OR Friday' ORDER BY 1`))
		return entries
	}
	before := matchedBy(homeAt(t, released).Database(), "search_index")
	require.NotEmpty(t, before)

	search := rig.Op{Args: []string{"search", "pick", "--files"}}
	for _, n := range rig.Sample(rig.Distinct(homeAt(t, released).Steps(search)), 4) {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			h := homeAt(t, released)
			_, err := h.KillAt(n).Run(search)
			require.ErrorIs(t, err, rig.ErrNoAnswer)
			s := h.Open()
			require.Empty(t, h.Examine(s).Damage())

			page, err := s.Search(t.Context(), store.SearchParams{Query: "pick", Type: store.SearchTypeFile})
			require.NoError(t, err)
			require.False(t, page.Rebuilding)
			require.Len(t, page.Hits, 1)
			require.NoError(t, s.UpdateSearchIndex(t.Context()))
			require.Empty(t, h.Examine(s).Damage())
			require.Equal(t, before, matchedBy(filepath.Join(h.Dir, "search.db"), "entry_words"))
		})
	}
}

// The release knows nothing of search.db, so it leaves that behind when it restores its own database, and when it redacts.
func TestAnIndexFromBeforeGoingBackIsNotUsed(t *testing.T) {
	t.Parallel()
	h := homeAt(t, 8)
	s := h.Open()
	require.NoError(t, s.UpdateSearchIndex(t.Context()))
	require.NoError(t, s.Close())

	released := homeAt(t, 8)
	db := connect(t, released.Database())
	db.MustExec(`UPDATE entries SET content = replace(lower(content), 'friday', '[redacted]')`)
	require.NoError(t, db.Close())
	require.NoError(t, os.Rename(released.Database(), h.Database()))

	s = h.Open()
	require.NoError(t, s.UpdateSearchIndex(t.Context()))
	page, err := s.Search(t.Context(), store.SearchParams{Query: "Friday"})
	require.NoError(t, err)
	require.Empty(t, page.Hits)
}

// The index follows entries by their pks.
func TestAKeyThatTheReleaseUsedIsNotUsedAgain(t *testing.T) {
	t.Parallel()
	h := homeAt(t, 8)
	db := connect(t, h.Database())
	db.MustExec(`UPDATE sqlite_sequence SET seq = 900000 WHERE name = 'entries'`) // as when the newest were deleted
	require.NoError(t, db.Close())

	s := h.Open()
	_, err := s.Append(t.Context(), store.AppendParams{SessionID: "new", Create: true, Entries: []store.Entry{store.UserMessage("hello")}})
	require.NoError(t, err)
	result, err := s.Query(t.Context(), store.QueryParams{SQL: `SELECT max(pk), (SELECT seq FROM sqlite_sequence WHERE name = 'entries') FROM entries`})
	require.NoError(t, err)
	require.Equal(t, [][]any{{int64(900001), nil}}, result.Rows)
}
