package sqlite

import (
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/fault"
)

func TestAStopHoldsForAllUntilOneResumes(t *testing.T) {
	cfg := config(tempPath(t), 1)
	finder, running := openDB(t, cfg), openDB(t, cfg)
	_ = finder.Stop(fault.Errorf(fault.ErrCorrupt, "page 7 is damaged"))
	later := openDB(t, cfg)
	for _, db := range []*DB{finder, running, later} {
		assert.ErrorIs(t, insert(t.Context(), db, "refused"), fault.ErrCorrupt)
		assert.Empty(t, notes(t, db))
	}
	require.NoError(t, later.Resume())
	for text, db := range map[string]*DB{"a": finder, "b": running, "c": later} {
		assert.NoError(t, insert(t.Context(), db, text))
	}
}

func TestAProcessWhoseFileIsGoneStopsAloneAndForGood(t *testing.T) {
	cfg := config(tempPath(t), 1)
	db := openDB(t, cfg)
	require.NoError(t, os.Remove(cfg.Path))
	_ = db.Stop(fault.ErrCorrupt)
	assert.NoFileExists(t, damageMarker(cfg.Path), "it would be about whatever takes the name next")
	require.NoError(t, db.Resume())
	assert.ErrorIs(t, insert(t.Context(), db, "lost"), fault.ErrCorrupt)
}

func TestALostDatabaseIsAnError(t *testing.T) {
	for name, c := range map[string]struct {
		lose func(path string) error
		says string
	}{
		"truncate": {func(path string) error { return os.Truncate(path, 0) }, "was emptied"},
		"echo >":   {func(path string) error { return os.WriteFile(path, []byte("\n"), 0o600) }, "was emptied"},
		"rm":       {os.Remove, "was deleted"},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := config(tempPath(t), 1)
			db := openDB(t, cfg)
			require.NoError(t, insert(t.Context(), db, "old"))
			_ = db.Stop(fault.ErrCorrupt)
			require.NoError(t, db.Close())
			require.NoError(t, errors.Join(c.lose(cfg.Path), os.WriteFile(cfg.Path+"-wal", []byte("the last commits"), 0o600)))
			for range 2 {
				_, err := Open(t.Context(), cfg)
				assert.ErrorIs(t, err, fault.ErrCorrupt)
				assert.ErrorContains(t, err, c.says)
				assert.ErrorContains(t, err, "delete "+migrationLock(cfg.Path))
			}
			assert.FileExists(t, cfg.Path+"-wal")

			require.NoError(t, os.Remove(migrationLock(cfg.Path)))
			db = openDB(t, cfg)
			require.NoError(t, insert(t.Context(), db, "new"))
			assert.Equal(t, []string{"new"}, notes(t, db))
		})
	}
}

func TestWritingStopsWhenTheFileIsEmptied(t *testing.T) {
	cfg := config(tempPath(t), 1)
	db := openDB(t, cfg)
	require.NoError(t, insert(t.Context(), db, "old"))
	require.NoError(t, os.Truncate(cfg.Path, 0))
	assert.ErrorContains(t, insert(t.Context(), db, "lost"), "was emptied")
}

func TestAFirstStartMayBeCutShortAnywhere(t *testing.T) {
	execute := func(query string) func(string) error {
		return func(path string) error {
			pool, err := connect(path, nil)
			require.NoError(t, err)
			_, err = pool.ExecContext(t.Context(), query)
			return errors.Join(err, pool.Close())
		}
	}
	// These are the steps of Open, in order, up to the first migration.
	steps := []func(path string) error{
		func(path string) error { return createPrivate(LockPath(path)) },
		markIfNew,
		func(path string) error { return createPrivate(migrationLock(path)) },
		createPrivate,
		execute(`PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL`),
		execute(`PRAGMA journal_mode = WAL`),
		func(path string) error { return removeMarker(creationMarker(path)) },
	}
	for last := range steps {
		cfg := config(tempPath(t), 1)
		for _, step := range steps[:last+1] {
			require.NoError(t, step(cfg.Path))
		}
		db := openDB(t, cfg)
		require.NoError(t, errors.Join(insert(t.Context(), db, "first"), db.Close(), os.Truncate(cfg.Path, 0)), "after step %d", last)
		_, err := Open(t.Context(), cfg)
		assert.ErrorContains(t, err, "was emptied", "after step %d", last)
	}
}

func TestAnEmptyFileMadeBeforehandIsANewDatabase(t *testing.T) {
	path := tempPath(t)
	require.NoError(t, createPrivate(path))
	assert.NoError(t, insert(t.Context(), openDB(t, config(path, 1)), "first"))
}
