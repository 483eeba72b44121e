package filetree

import (
	"bytes"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/home"
)

// newTree keeps each file's text in place of its hash.
func newTree(t *testing.T, excludes ...string) *Tree {
	tree, err := New(excludes, func(r io.Reader) (Content, error) {
		text, err := io.ReadAll(r)
		return Content{string(text), int64(len(text))}, err
	})
	require.NoError(t, err)
	return tree
}

func outputs(names ...string) (files []Output) {
	for _, name := range names {
		files = append(files, Output{Path: name, Size: int64(len(name)), Executable: name == "run", Content: strings.NewReader(name)})
	}
	return files
}

func TestADirectoryAndAnArchiveGiveTheSameTree(t *testing.T) {
	names := []string{"cache/a", "deep/cache/b", "deep/debug.log", "env", "run"}
	path := t.TempDir()
	dir, err := OpenDir(home.Dir(t.TempDir()), path, true)
	require.NoError(t, err)
	defer dir.Close()
	require.NoError(t, dir.Write(slices.Values(outputs(names...))))
	require.NoError(t, os.Symlink("run", filepath.Join(path, "link")))
	var archive bytes.Buffer
	require.NoError(t, WriteTar(&archive, slices.Values(outputs(names...))))

	fromDir, fromTar := newTree(t, "/cache", "*.log"), newTree(t, "/cache", "*.log")
	fromDir.LeaveOut("env", "asked")
	fromTar.LeaveOut("env", "asked")
	require.NoError(t, fromDir.ReadDir(t.Context(), dir, nil))
	require.NoError(t, fromTar.ReadTar(t.Context(), &archive))
	assert.Equal(t, fromDir.Files, fromTar.Files)
	assert.Equal(t, []string{"deep/cache/b", "run"}, slices.Sorted(maps.Keys(fromDir.Files)))
	assert.Equal(t, File{Content{"run", 3}, true}, fromDir.Files["run"])
	assert.Contains(t, fromDir.Skipped, Skipped{"link", skipIrregular})

	for name, want := range map[string]bool{"gone": true, "run": false, "env": false, "cache/old": false} {
		assert.Equal(t, want, fromDir.Lacks(name), name)
	}
	assert.True(t, fromDir.Displaces("deep") && fromDir.Displaces("run/below"))
}

func TestCleanPath(t *testing.T) {
	clean, err := CleanPath("./plans//next.md")
	require.NoError(t, err)
	assert.Equal(t, "plans/next.md", clean)
	for _, name := range []string{"", "/etc", "a/../../b", "a/", `a\b`, "C:/a", "\xff", strings.Repeat("a", 256)} {
		_, err := CleanPath(name)
		assert.ErrorIs(t, err, fault.ErrInvalid, name)
	}
}
