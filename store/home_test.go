package store

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHomeIsPrivate(t *testing.T) {
	home := t.TempDir()
	require.NoError(t, openAt(t, home, Options{}).Close())
	require.NoError(t, os.Chmod(home, 0o755))
	require.NoError(t, os.Chmod(filepath.Join(home, "stemma.db"), 0o644))

	say(t, openAt(t, home, Options{}), "s", "hello")
	require.NoError(t, filepath.WalkDir(home, func(path string, d fs.DirEntry, err error) error {
		require.NoError(t, err)
		assert.Zero(t, must(d.Info())(t).Mode().Perm()&0o077, path)
		return nil
	}))
}

func TestDefaultHome(t *testing.T) {
	user := t.TempDir()
	t.Setenv("HOME", user)
	t.Setenv("STEMMA_HOME", "")
	assert.Equal(t, filepath.Join(user, ".stemma"), openAt(t, "", Options{}).Home())
	t.Setenv("STEMMA_HOME", filepath.Join(user, "a", "b"))
	assert.Equal(t, filepath.Join(user, "a", "b"), openAt(t, "", Options{}).Home())
}

// A column that refers to another table needs an index, or each deletion there scans this one.
func TestEveryForeignKeyIsIndexed(t *testing.T) {
	assert.Empty(t, queryRows(t, newStore(t), `
		SELECT t.name, fk."from"
		FROM sqlite_schema t, pragma_foreign_key_list(t.name) fk
		WHERE t.type = 'table' AND fk.seq = 0
		  AND NOT EXISTS (SELECT 1 FROM pragma_table_info(t.name) WHERE name = fk."from" AND pk = 1)
		  AND NOT EXISTS (SELECT 1 FROM pragma_index_list(t.name) i, pragma_index_info(i.name) c WHERE c.seqno = 0 AND c.name = fk."from")`))
}
