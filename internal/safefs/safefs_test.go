//go:build unix

package safefs

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newRoot(t *testing.T) *os.Root {
	root, err := os.OpenRoot(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { root.Close() })
	return root
}

func TestOnlyRegularFilesAndRealDirectoriesOpen(t *testing.T) {
	root := newRoot(t)
	require.NoError(t, Write(root, "dir/file", []byte("content")))
	require.NoError(t, root.Symlink("dir/file", "to-file"))
	require.NoError(t, root.Symlink("dir", "to-dir"))
	require.NoError(t, syscall.Mkfifo(filepath.Join(root.Name(), "fifo"), 0o600))

	content, err := Read(root, "dir/file")
	require.NoError(t, err)
	assert.Equal(t, "content", string(content))
	require.NoError(t, root.Link("dir/file", "second-name"))
	for _, name := range []string{"to-file", "fifo", "dir", "second-name"} {
		_, err := Read(root, name)
		assert.ErrorIs(t, err, ErrNotRegular, name)
	}
	for _, name := range []string{"to-dir", "fifo"} {
		_, err := OpenDir(root, name)
		assert.ErrorContains(t, err, "not a directory", name)
	}
}

func TestAFailedReplaceLeavesTheOldFileAlone(t *testing.T) {
	root := newRoot(t)
	require.NoError(t, Replace(root, "file", strings.NewReader("old"), 0o600))
	require.ErrorIs(t, Replace(root, "file", iotest.ErrReader(os.ErrClosed), 0o600), os.ErrClosed)
	content, err := Read(root, "file")
	require.NoError(t, err)
	assert.Equal(t, "old", string(content))
	entries, err := os.ReadDir(root.Name())
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}
