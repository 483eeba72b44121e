//go:build unix

package store

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func snapshotDir(t *testing.T, s *Store, p SnapshotFilesParams) Snapshot {
	t.Helper()
	p.SessionID = "s"
	return must(s.SnapshotFiles(t.Context(), p))(t)
}

func skippedPaths(snapshot Snapshot) (paths []string) {
	for _, f := range snapshot.Skipped {
		paths = append(paths, f.Path)
	}
	return paths
}

func TestSnapshotAndCheckout(t *testing.T) {
	s := newInstanceStore(t)
	kept := map[string]string{"agents/main/blobs/1": "blob", "agents/main/state.json": "deep", "tasks/logs/out": "", "run é.sh": "#!/bin/sh"}
	dir := writeTree(t, t.TempDir(), kept)
	writeTree(t, dir, map[string]string{"state.json": "{}", "logs/a": "log", "agents/main/wire.jsonl": "{}", "tasks/a.tmp": "x", "odd\nname": "x"})
	require.NoError(t, errors.Join(
		os.Chmod(dir+"/run é.sh", 0o755), syscall.Mkfifo(dir+"/fifo", 0o600),
		os.Symlink(s.userHome, dir+"/outside"), os.Symlink("run é.sh", dir+"/inside")))

	got := snapshotDir(t, s, SnapshotFilesParams{Dir: dir, Exclude: []string{"*.tmp"}})
	assert.Equal(t, kept, filesOf(t, s, "s"))
	assert.Equal(t, []string{"agents/main/wire.jsonl", "fifo", "inside", "logs", "odd\nname", "outside", "state.json", "tasks/a.tmp"}, skippedPaths(got))
	assert.Zero(t, snapshotDir(t, s, SnapshotFilesParams{Dir: dir, Exclude: []string{"tasks/*.tmp"}}).Changed)

	// By way of an archive and another session, back to a directory.
	var archive bytes.Buffer
	say(t, s, "copy", "hello")
	must(s.CheckoutFiles(t.Context(), CheckoutFilesParams{SessionID: "s", Tar: &archive}))(t)
	must(s.SnapshotFiles(t.Context(), SnapshotFilesParams{SessionID: "copy", Tar: &archive}))(t)
	out := filepath.Join(t.TempDir(), "new", "dir")
	assert.Equal(t, Checkout{Files: 4, Bytes: got.Bytes}, must(s.CheckoutFiles(t.Context(), CheckoutFilesParams{SessionID: "copy", Dir: out}))(t))
	assert.Equal(t, kept, readTree(t, out))
	assert.Equal(t, os.FileMode(0o700), must(os.Stat(out+"/run é.sh"))(t).Mode())

	assert.Equal(t, 4, snapshotDir(t, s, SnapshotFilesParams{Dir: dir, All: true}).Changed)
}

func TestSnapshotKeepsOtherFilesUnlessItPrunes(t *testing.T) {
	s := newInstanceStore(t)
	for _, name := range []string{"other", "state.json", "was-file", "was-dir/a"} {
		putText(t, s, "s", name, "old")
	}
	dir := writeTree(t, t.TempDir(), map[string]string{"was-file/a": "new", "was-dir": "new"})
	assert.Equal(t, 2, snapshotDir(t, s, SnapshotFilesParams{Dir: dir}).Removed)
	assert.Equal(t, 1, snapshotDir(t, s, SnapshotFilesParams{Dir: dir, Prune: true}).Removed)
	assert.Equal(t, map[string]string{"state.json": "old", "was-file/a": "new", "was-dir": "new"}, filesOf(t, s, "s"))
}

func TestSnapshotTakesNoCredentialFromTheHome(t *testing.T) {
	above := writeTree(t, t.TempDir(), map[string]string{"plan": "mine"})
	s := openAt(t, filepath.Join(above, "home"), Options{SyncNormal: true, UserHome: newUserHome(t)})
	say(t, s, "s", "hello")
	state := writeTree(t, prepareInstance(t, s, "codex", "one", "").Dir+"/.codex", map[string]string{"notes": "the agent's"})
	alias := filepath.Join(t.TempDir(), "alias")
	require.NoError(t, errors.Join(
		os.Link(s.userHome+"/.codex/auth.json", state+"/hard"), os.Symlink(s.userHome, state+"/soft"), os.Symlink(state, alias)))

	assert.Equal(t, []string{"home"}, skippedPaths(snapshotDir(t, s, SnapshotFilesParams{Dir: above})))
	for _, dir := range []string{state, alias} {
		assert.Equal(t, []string{"auth.json", "hard", "soft"}, skippedPaths(snapshotDir(t, s, SnapshotFilesParams{Dir: dir, All: true})))
	}
	for dir, class := range map[string]error{
		s.Home(): ErrInvalid, s.Home() + "/instances": ErrInvalid, above + "/plan": ErrInvalid,
		state + "/soft/.codex": ErrConflict, alias + "/soft": ErrConflict, above + "/none": ErrNotFound,
	} {
		assert.ErrorIs(t, errOf(s.SnapshotFiles(t.Context(), SnapshotFilesParams{SessionID: "s", Dir: dir})), class, dir)
	}
	assert.Equal(t, map[string]string{"plan": "mine", "notes": "the agent's"}, filesOf(t, s, "s"))

	putText(t, s, "s", "home/token", "chosen")
	assert.ErrorIs(t, errOf(s.CheckoutFiles(t.Context(), CheckoutFilesParams{SessionID: "s", Dir: above})), ErrConflict)
	assert.NoFileExists(t, s.Home()+"/token")
}

func TestSnapshotTakesNoLoginFromElsewhere(t *testing.T) {
	s := newInstanceStore(t)
	kept := map[string]string{"app/auth.json": `{"tokens":{"access_token":""},"realm":"orchard"}`, "plan": "mine"}
	dir := writeTree(t, t.TempDir(), kept)
	writeTree(t, dir, map[string]string{
		".credentials.json": `{"claudeAiOauth":{"accessToken":"made-up","refreshToken":""}}`,
		"key/auth.json":     codexLogin,
		"oauth/auth.json":   `{"tokens":{"access_token":"made-up"}}`,
	})
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	require.NoError(t, errors.Join(w.AddFS(os.DirFS(dir)), w.Close()))

	for _, p := range []SnapshotFilesParams{{Tar: &archive}, {Dir: dir, All: true}} {
		assert.Equal(t, []string{".credentials.json", "key/auth.json", "oauth/auth.json"}, skippedPaths(snapshotDir(t, s, p)))
		assert.Equal(t, kept, filesOf(t, s, "s"))
	}
}

func TestCheckoutWritesOnlyUnderItsTarget(t *testing.T) {
	s := newInstanceStore(t)
	outside := writeTree(t, t.TempDir(), map[string]string{"a": "untouched"})
	for _, name := range []string{"fifo", "hard", "soft", "z/a"} {
		putText(t, s, "s", name, "new")
	}
	dir := t.TempDir()
	require.NoError(t, errors.Join(
		syscall.Mkfifo(dir+"/fifo", 0o600), os.Link(outside+"/a", dir+"/hard"), os.Symlink(outside+"/a", dir+"/soft"), os.Symlink(outside, dir+"/z")))
	assert.ErrorIs(t, errOf(s.CheckoutFiles(t.Context(), CheckoutFilesParams{SessionID: "s", Dir: dir})), ErrConflict)
	assert.Equal(t, map[string]string{"fifo": "new", "hard": "new", "soft": "new"}, readTree(t, dir))
	assert.Equal(t, map[string]string{"a": "untouched"}, readTree(t, outside))
}

func TestCheckoutMakesNoInstanceDirectory(t *testing.T) {
	s := newInstanceStore(t)
	putText(t, s, "s", "plan", "text")
	dir := prepareInstance(t, s, "copilot", "one", "").Dir
	for _, target := range []string{dir, dir + "/work"} {
		must(s.CheckoutFiles(t.Context(), CheckoutFilesParams{SessionID: "s", Dir: target}))(t)
	}
	assert.Equal(t, map[string]string{"plan": "text", "work/plan": "text"}, readTree(t, dir))

	must(s.StopInstance(t.Context(), StopInstanceParams{ID: "one", Destroy: true}))(t)
	assert.ErrorIs(t, errOf(s.CheckoutFiles(t.Context(), CheckoutFilesParams{SessionID: "s", Dir: dir + "/work"})), ErrNotFound)
	assert.Zero(t, requireSettled(t, s))
}

func TestABadSnapshotRecordsNothing(t *testing.T) {
	s := newInstanceStore(t)
	archiveOf := func(names ...string) []byte {
		var b bytes.Buffer
		w := tar.NewWriter(&b)
		for _, name := range names {
			require.NoError(t, w.WriteHeader(&tar.Header{Name: name, Size: 2}))
			must(w.Write([]byte("hi")))(t)
		}
		require.NoError(t, w.Close())
		return b.Bytes()
	}
	for _, archive := range [][]byte{
		nil, []byte("text"), archiveOf("a", "b")[:1024+513], archiveOf("a", "../b"), archiveOf("a", "/b"), archiveOf("a", "a/b"), archiveOf("a/b", "a"),
	} {
		assert.ErrorIs(t, errOf(s.SnapshotFiles(t.Context(), SnapshotFilesParams{SessionID: "s", Tar: bytes.NewReader(archive)})), ErrInvalid)
	}
	dir := writeTree(t, t.TempDir(), map[string]string{"a": "small", "b": ""})
	require.NoError(t, os.Truncate(dir+"/b", MaxFileBytes+1))
	assert.ErrorIs(t, errOf(s.SnapshotFiles(t.Context(), SnapshotFilesParams{SessionID: "s", Dir: dir})), ErrTooLarge)
	requireNoContent(t, s)
}
