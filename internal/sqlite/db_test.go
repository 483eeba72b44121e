package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/fault"
)

const childEnv = "STEMMA_TEST_OPEN"

// TestMain doubles as another process, which opens a database and writes one row.
func TestMain(m *testing.M) {
	path := os.Getenv(childEnv)
	if path == "" {
		if err := InstallAllocator(); err != nil {
			panic(err)
		}
		os.Exit(m.Run())
	}
	db, err := Open(context.Background(), config(path, 2))
	if err == nil {
		err = errors.Join(insert(context.Background(), db, fmt.Sprint(os.Getpid())), db.Close())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// config describes a database of notes at schema 1 or 2.
func config(path string, version int) Config {
	files := fstest.MapFS{"1_notes.sql": {Data: []byte("-- +goose Up\nCREATE TABLE notes (text TEXT UNIQUE) STRICT;")}}
	if version > 1 {
		files["2_author.sql"] = &fstest.MapFile{Data: []byte("-- +goose Up\nALTER TABLE notes ADD COLUMN author TEXT;")}
	}
	return Config{Path: path, Migrations: files, BackupDir: filepath.Join(filepath.Dir(path), "backups"), Now: time.Now}
}

func tempPath(t testing.TB) string { return filepath.Join(t.TempDir(), "test.db") }

func openDB(t testing.TB, cfg Config) *DB {
	t.Helper()
	db, err := Open(t.Context(), cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func insert(ctx context.Context, db *DB, text string) error {
	return db.Write(ctx, func(tx *Tx) error { return tx.Exec(`INSERT INTO notes (text) VALUES (?)`, text) })
}

func notes(t testing.TB, db *DB) (texts []string) {
	t.Helper()
	require.NoError(t, db.Read(t.Context(), func(tx *Tx) (err error) {
		texts, err = Select[string](tx, `SELECT text FROM notes ORDER BY rowid`)
		return err
	}))
	return texts
}

func TestProcessesCreateAndMigrateTogether(t *testing.T) {
	for round := range 4 {
		path, backups := tempPath(t), round%2
		if backups == 1 {
			require.NoError(t, openDB(t, config(path, 1)).Close())
		}
		var children []*exec.Cmd
		for range 8 {
			child := exec.CommandContext(t.Context(), os.Args[0])
			child.Env, child.Stderr = []string{childEnv + "=" + path, "GORACE=atexit_sleep_ms=0"}, t.Output()
			require.NoError(t, child.Start())
			children = append(children, child)
		}
		for _, child := range children {
			assert.NoError(t, child.Wait())
		}
		assert.Len(t, notes(t, openDB(t, config(path, 2))), 8)
		made, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "backups", "*"))
		assert.Len(t, made, backups)
	}
}

func TestMigrationBacksUpFirst(t *testing.T) {
	path := tempPath(t)
	old := openDB(t, config(path, 1))
	require.NoError(t, insert(t.Context(), old, "before"))

	current := openDB(t, config(path, 2))
	assert.Equal(t, []string{"before"}, notes(t, current))
	assert.ErrorIs(t, insert(t.Context(), old, "after"), fault.ErrVersion, "the older process must stop writing")

	backups, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "backups", "schema-1-*.db"))
	require.Len(t, backups, 1)
	info, err := os.Stat(backups[0])
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	assert.Equal(t, []string{"before"}, notes(t, openDB(t, config(backups[0], 1))))
}

func TestNewerDatabaseIsLeftUntouched(t *testing.T) {
	path := tempPath(t)
	require.NoError(t, openDB(t, config(path, 2)).Close())
	before, err := os.ReadFile(path)
	require.NoError(t, err)

	_, err = Open(t.Context(), config(path, 1))
	assert.ErrorIs(t, err, fault.ErrVersion)
	assert.ErrorContains(t, err, "schema 2")
	after, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, before, after)
}

func TestOtherFilesAreRefused(t *testing.T) {
	garbage := tempPath(t)
	require.NoError(t, os.WriteFile(garbage, []byte("these are my notes, and not a database"), 0o600))
	_, err := Open(t.Context(), config(garbage, 1))
	assert.ErrorIs(t, err, fault.ErrCorrupt)

	foreign := tempPath(t)
	pool, err := connect(foreign, nil)
	require.NoError(t, err)
	pool.MustExec(`CREATE TABLE recipes (name)`)
	require.NoError(t, pool.Close())
	_, err = Open(t.Context(), config(foreign, 1))
	assert.ErrorContains(t, err, "some other program's database")
}

func TestSettings(t *testing.T) {
	for normal, synchronous := range map[bool]string{false: "2", true: "1"} {
		dir := filepath.Join(t.TempDir(), "odd ?#%41 name")
		require.NoError(t, os.Mkdir(dir, 0o700))
		cfg := config(filepath.Join(dir, "test.db"), 1)
		cfg.SyncNormal = normal
		db := openDB(t, cfg)
		require.NoError(t, db.Write(t.Context(), func(tx *Tx) error {
			got, err := Value[string](tx, `
				SELECT concat_ws(' ', journal_mode, page_size, foreign_keys, auto_vacuum, synchronous)
				FROM pragma_journal_mode, pragma_page_size, pragma_foreign_keys, pragma_auto_vacuum, pragma_synchronous`)
			assert.Equal(t, "wal 8192 1 2 "+synchronous, got)
			return err
		}))
		assert.FileExists(t, cfg.Path+"-wal")
	}
}
