//go:build unix

package home

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/sqlite"
)

func newHome(t *testing.T, files ...string) Dir {
	d, err := Prepare(t.TempDir(), false)
	require.NoError(t, err)
	for _, name := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(d.Path(name)), 0o700))
		require.NoError(t, os.WriteFile(d.Path(name), nil, 0o600))
	}
	return d
}

func TestUnfitHomesAreRefused(t *testing.T) {
	shared := t.TempDir()
	require.NoError(t, os.Chmod(shared, 0o777|fs.ModeSticky))
	_, err := Prepare(shared, false)
	assert.ErrorContains(t, err, "shared with other users")
	info, err := os.Stat(shared)
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o777), info.Mode().Perm())

	_, err = Prepare(newHome(t, "file").Path("file"), false)
	assert.ErrorContains(t, err, "not a directory")
}

func TestExposedFilesAreMadePrivate(t *testing.T) {
	d := newHome(t, TokenFile, "backups/a.db", "notes.txt")
	for _, name := range []string{TokenFile, "backups/a.db", "notes.txt"} {
		require.NoError(t, os.Chmod(d.Path(name), 0o644))
	}
	exposed, err := d.Exposed()
	require.NoError(t, err)
	assert.Equal(t, []string{d.Path(TokenFile), d.Path("backups/a.db")}, exposed)

	require.NoError(t, d.MakePrivate())
	exposed, err = d.Exposed()
	require.NoError(t, err)
	assert.Empty(t, exposed)
}

func TestTemporaryFilesAreLeftoversOnlyOnceAbandoned(t *testing.T) {
	const partial = "backups/" + sqlite.PartialPrefix + "1"
	d := newHome(t, partial, "backups/kept.db", ".notes")
	importing, err := d.MakeImportDir()
	require.NoError(t, err)

	found, err := d.Leftovers(time.Now())
	require.NoError(t, err)
	assert.Empty(t, found)
	found, err = d.Leftovers(time.Now().Add(AbandonedAfter + time.Minute))
	require.NoError(t, err)
	assert.Equal(t, []string{d.Path(partial), importing}, found)
}
