package store

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/internal/sqlite"
)

func TestASearchSaysSoUntilARebuildIsDone(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	const sessions = 2*searchRebuildSlices + 2
	fillsASlice := strings.Repeat("-", sliceBytes)
	for i := range sessions {
		say(t, s, fmt.Sprint("s", i), fmt.Sprintf("pear leaked%d %s", i%2, fillsASlice))
	}
	tamper(t, s, `UPDATE search_upgrade SET last = (SELECT max(pk) FROM entries) WHERE source = 'entries'`)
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
	assert.Zero(t, countIndexed(t, s, `entry_words('leaked0')`))
	assert.Equal(t, sessions/2, countIndexed(t, s, `entry_words('redacted')`))
	requireUndamaged(t, s)
}

// countIndexed counts rows in the index's own file.
func countIndexed(t testing.TB, s *Store, from string) (n int) {
	t.Helper()
	require.NoError(t, s.index.Use(t.Context(), func(db *sqlite.DB) (err error) {
		n, err = within(t.Context(), db.Read, func(tx *sqlite.Tx) (int, error) { return sqlite.Value[int](tx, `SELECT count(*) FROM `+from) })
		return err
	}))
	return n
}

func tamperWithIndex(t testing.TB, s *Store, sql string) {
	t.Helper()
	require.NoError(t, s.index.Use(t.Context(), func(db *sqlite.DB) error {
		return db.Write(t.Context(), func(tx *sqlite.Tx) error { return tx.Exec(sql) })
	}))
}

func TestDoctorMendsTheIndex(t *testing.T) {
	for damage, want := range map[string]string{
		`UPDATE index_states SET waiting = 1`:                                 "index is out of step",
		`DELETE FROM entry_words WHERE rowid = 1`:                             "index is out of step",
		`DELETE FROM entry_words_data WHERE id > 10`:                          "index is malformed",
		`UPDATE entry_words_data SET block = x'00000000ffffff' WHERE id = 10`: "index is malformed",
	} {
		s := newStore(t)
		say(t, s, "a", "pear", "plum")
		require.NoError(t, s.UpdateSearchIndex(t.Context()))
		tamperWithIndex(t, s, damage)
		assert.Contains(t, problems(must(s.Doctor(t.Context(), DoctorParams{}))(t).Damage()), want)
		say(t, s, "a", "writes go on")
		checkup := must(s.Doctor(t.Context(), DoctorParams{Fix: true}))(t)
		assert.False(t, checkup.Damaged)
		assert.Contains(t, problems(checkup.Fixed), want)
		assert.Equal(t, []string{"[pear]"}, marked(t, s, SearchParams{Query: "pear"}))
	}
}

func TestHousekeepingReplacesAnIndexThatCannotBeUsed(t *testing.T) {
	directoryAt := func(suffix string) func(*testing.T, *Store) {
		return func(t *testing.T, s *Store) {
			require.NoError(t, s.Close())
			path := s.home.Path(home.SearchFile) + suffix
			require.NoError(t, os.RemoveAll(path))
			require.NoError(t, os.Mkdir(path, 0o700))
		}
	}
	withMode := func(mode os.FileMode) func(*testing.T, *Store) {
		return func(t *testing.T, s *Store) {
			if os.Geteuid() <= 0 {
				t.Skip("modes do not hold this user back")
			}
			require.NoError(t, s.Close())
			require.NoError(t, os.Chmod(s.home.Path(home.SearchFile), mode))
		}
	}
	faults := map[string]func(*testing.T, *Store){
		"a directory": directoryAt(""), "a directory for its WAL": directoryAt("-wal"), "unreadable": withMode(0), "read-only": withMode(0o400),
		"a table is missing": func(t *testing.T, s *Store) {
			tamperWithIndex(t, s, `DROP TABLE index_states`)
			require.NoError(t, s.Close())
		},
	}
	verbs := map[string]func(*testing.T, *Store){
		"doctor": func(t *testing.T, s *Store) {
			assert.Contains(t, problems(must(s.Doctor(t.Context(), DoctorParams{}))(t).Damage()), "index cannot be used")
			checkup := must(s.Doctor(t.Context(), DoctorParams{Fix: true}))(t)
			assert.False(t, checkup.Damaged)
			assert.Contains(t, problems(checkup.Fixed), "index cannot be used")
		},
		"redact": redact,
		"prune": func(t *testing.T, s *Store) {
			assert.Len(t, must(s.Prune(t.Context(), PruneParams{Keep: 1, MaxBytes: 1 << 30}))(t).Sessions, 1)
		},
	}
	for fault, cause := range faults {
		for verb, mend := range verbs {
			t.Run(fault+"/"+verb, func(t *testing.T) {
				s := newStore(t)
				say(t, s, "old", leakedText)
				require.NoError(t, s.UpdateSearchIndex(t.Context()))
				say(t, s, "new", "pear")
				cause(t, s)
				s = openAt(t, s.Home(), Options{SyncNormal: true})
				assert.ErrorContains(t, errOf(s.Search(t.Context(), SearchParams{Query: "pear"})), "doctor --fix")
				mend(t, s)
				assert.Equal(t, []string{"[pear]"}, marked(t, s, SearchParams{Query: "pear"}))
			})
		}
	}
}

func TestAnIndexThatIsLostOrDiscardedIsMadeAgain(t *testing.T) {
	dir := t.TempDir()
	s, other := openAt(t, dir, Options{SyncNormal: true}), openAt(t, dir, Options{SyncNormal: true})
	path := s.home.Path(home.SearchFile)
	for i, lose := range []func() error{
		func() error { return nil },
		func() error { return os.Remove(path) },
		func() error { return other.RebuildSearchIndex(t.Context()) },
		func() error { return other.index.Discard(t.Context()) },
	} {
		say(t, s, "a", "pear")
		require.NoError(t, lose())
		assert.Len(t, marked(t, s, SearchParams{Query: "pear"}), i+1)
		assert.Len(t, marked(t, other, SearchParams{Query: "pear"}), i+1)
	}
	require.NoError(t, s.Close())
	require.NoError(t, other.Close())
	for _, content := range []string{"", strings.Repeat("noise", 5000)} {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		s = openAt(t, dir, Options{SyncNormal: true})
		assert.Len(t, marked(t, s, SearchParams{Query: "pear"}), 4)
		require.NoError(t, s.Close())
	}
}

// Either file may be put back by hand, or lose its last commits to a power cut.
func TestAnIndexFromAnotherTimeIsNotBelieved(t *testing.T) {
	dir := t.TempDir()
	use := func(fn func(*Store)) {
		s := openAt(t, dir, Options{SyncNormal: true})
		fn(s)
		require.NoError(t, s.Close())
	}
	keep := func(name string) (putBack func()) {
		path := home.Dir(dir).Path(name)
		image := must(os.ReadFile(path))(t)
		return func() { require.NoError(t, os.WriteFile(path, image, 0o600)) }
	}
	finds := func(s *Store, word string) int { return len(marked(t, s, SearchParams{Query: word})) }

	use(func(s *Store) { say(t, s, "a", "pear leaked-word") })
	olderStore := keep(home.DatabaseFile)
	use(func(s *Store) {
		say(t, s, "a", "plum")
		require.Equal(t, 1, finds(s, "plum"))
	})
	olderStore()
	use(func(s *Store) {
		say(t, s, "a", "quince", "medlar")
		assert.Equal(t, []int{0, 1, 1}, []int{finds(s, "plum"), finds(s, "quince"), finds(s, "pear")})
	})

	olderIndex := keep(home.SearchFile)
	use(func(s *Store) { must(s.Redact(t.Context(), RedactParams{Secret: "leaked-word"}))(t) })
	olderIndex()
	use(func(s *Store) { assert.Equal(t, []int{0, 1}, []int{finds(s, "leaked"), finds(s, "redacted")}) })
}

func TestADeletionKeepsAnIndexThatIsBusy(t *testing.T) {
	defer func(was time.Duration) { forgetLockTimeout = was }(forgetLockTimeout)
	forgetLockTimeout = time.Millisecond
	s, ctx := newStore(t), t.Context()
	say(t, s, "goes", "walrus")
	say(t, s, "stays", "walrus")
	require.NoError(t, s.UpdateSearchIndex(ctx))

	other := openAt(t, s.Home(), Options{SyncNormal: true})
	require.NoError(t, other.index.Use(ctx, func(db *sqlite.DB) error {
		return db.Write(ctx, func(*sqlite.Tx) error { return s.DeleteSession(ctx, DeleteSessionParams{SessionID: "goes"}) })
	}))
	assert.True(t, s.index.Exists())
	assert.Equal(t, 1, countRows(t, s, "search_changes"))
	assert.Len(t, must(s.Search(ctx, SearchParams{Query: "walrus"}))(t).Hits, 1)

	require.NoError(t, s.forgetChanges(ctx))
	assert.Zero(t, countRows(t, s, "search_changes"))
}
