package dirwatch

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func write(t *testing.T, elem ...string) string {
	name := filepath.Join(elem...)
	require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(t, err)
	_, err = f.WriteString("x")
	require.NoError(t, err)
	require.NoError(t, f.Close())
	return name
}

func start(t *testing.T, roots ...string) *Watcher {
	w := New(roots, func(err error) { t.Error(err) })
	t.Cleanup(w.Close)
	return w
}

// await waits until a path is among the changes.
func await(t *testing.T, w *Watcher, path string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for {
		changes := w.Wait(ctx, Changes{}, 0)
		require.NoError(t, ctx.Err(), "%s was not reported", path)
		if slices.Contains(changes.Files, path) || slices.Contains(changes.Roots, path) {
			return
		}
	}
}

func TestFilesInOldNewAndRenamedFolders(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	old := write(t, dir, "a", "old")
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(dir, link))
	w := start(t, link)
	assert.Equal(t, []string{link}, w.Existing().Roots)

	write(t, old)
	await(t, w, filepath.Join(link, "a", "old"))
	await(t, w, write(t, link, "b", "c", "new"))

	require.NoError(t, os.Rename(filepath.Join(dir, "b"), filepath.Join(dir, "d")))
	await(t, w, filepath.Join(link, "d", "c", "new"))
	await(t, w, write(t, link, "d", "c", "newer"))
	await(t, w, write(t, link, "b", "c", "again"))
}

func TestARootThatComesLaterOrIsReplaced(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "not", "yet")
	w := start(t, dir)
	assert.Empty(t, w.Existing().Roots)
	for range 2 {
		write(t, dir, "first")
		await(t, w, dir)
		await(t, w, write(t, dir, "second"))
		require.NoError(t, os.RemoveAll(dir))
	}
}

func TestADatabaseChangesWithItsLog(t *testing.T) {
	t.Parallel()
	db := write(t, t.TempDir(), "agent.db")
	w := start(t, db)
	w.Existing()
	write(t, db+"-wal")
	await(t, w, db)
}

func TestWhatIsToBeTriedAgainComesBack(t *testing.T) {
	t.Parallel()
	assert.Equal(t, []string{"busy"}, start(t).Wait(t.Context(), Changes{Files: []string{"busy"}}, time.Millisecond).Files)
}

func TestPastTheWatchLimitItSaysSoAndSearches(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "a", "file")
	write(t, dir, "b", "file")
	var warnings []error
	w := New([]string{dir}, func(err error) { warnings = append(warnings, err) })
	defer w.Close()
	add := w.add
	w.add = func(name string) error {
		if name != dir {
			return syscall.ENOSPC
		}
		return add(name)
	}
	w.Existing()
	w.roots[0].searched = time.Time{}
	await(t, w, dir)
	require.Len(t, warnings, 1)
	assert.ErrorContains(t, warnings[0], "watch limit")
}
