package store

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/filetree"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// noise is size bytes that repeat no chunk, and are the same for the same seed.
func noise(seed byte, size int64) io.Reader {
	return io.LimitReader(rand.NewChaCha8([32]byte{seed}), size)
}

func putText(t testing.TB, s *Store, session, name, text string) {
	t.Helper()
	must(s.PutFile(t.Context(), PutFileParams{SessionID: session, Path: name, Content: strings.NewReader(text)}))(t)
}

// filesOf returns a session's files by path and content.
func filesOf(t testing.TB, s *Store, session string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, f := range must(s.ListFiles(t.Context(), ListFilesParams{SessionID: session, Limit: MaxPageSize}))(t).Files {
		files[f.Path] = string(must(io.ReadAll(must(s.OpenFile(t.Context(), session, f.Path))(t)))(t))
	}
	return files
}

func requireNoContent(t testing.TB, s *Store) {
	t.Helper()
	for _, table := range []string{"files", "blobs", "blob_chunks", "chunks", "pins", "uploads"} {
		require.Zero(t, countRows(t, s, table), table)
	}
}

// midway is a reader of nothing that runs a function when it is reached.
type midway func()

func (m midway) Read([]byte) (int, error) { m(); return 0, io.EOF }

func TestFilesComeBackAsTheyWentIn(t *testing.T) {
	s := newStore(t)
	say(t, s, "s", "hello")
	for _, size := range []int64{0, 1, chunkBytes, chunkBytes + 1, sliceBytes + chunkBytes/2} {
		want := must(io.ReadAll(noise(1, size)))(t)
		put := must(s.PutFile(t.Context(), PutFileParams{SessionID: "s", Path: "./a//b", Content: iotest.DataErrReader(bytes.NewReader(want))}))(t)
		assert.Equal(t, File{Path: "a/b", Size: size, SHA256: hashOf(want), UpdatedAt: put.UpdatedAt}, put)

		r := must(s.OpenFile(t.Context(), "s", "a/b"))(t)
		for _, back := range []int64{size / 7, size, size / 2} {
			must(r.Seek(-back, io.SeekEnd))(t)
			assert.True(t, bytes.Equal(want[size-back:], must(io.ReadAll(r))(t)), "the last %d of %d", back, size)
		}
		assert.Equal(t, 1, countRows(t, s, "blobs"))
	}
	must(s.DeleteFiles(t.Context(), DeleteFilesParams{SessionID: "s", Paths: []string{"a/b"}}))(t)
	requireNoContent(t, s)
}

func TestBadFilesAreRefused(t *testing.T) {
	s := newStore(t)
	say(t, s, "s", "hello")
	putText(t, s, "s", "dir/file", "x")
	put := func(name string, size int64) error {
		return errOf(s.PutFile(t.Context(), PutFileParams{SessionID: "s", Path: name, Size: size, Content: strings.NewReader("y")}))
	}
	for _, name := range []string{"", ".", "/etc/passwd", "..", "../a", "a/../../b", "a/", `..\a`, "C:/a", "a\x00", "\xff", strings.Repeat("a", 256)} {
		assert.ErrorIs(t, put(name, 0), ErrInvalid, name)
	}
	assert.ErrorIs(t, put("big", MaxFileBytes+1), ErrTooLarge)
	assert.ErrorIs(t, put("dir", 0), ErrConflict)
	assert.ErrorIs(t, put("dir/file/below", 0), ErrConflict)
	assert.ErrorIs(t, errOf(s.OpenFile(t.Context(), "s", "dir")), ErrNotFound)
	assert.ErrorIs(t, errOf(s.DeleteFiles(t.Context(), DeleteFilesParams{SessionID: "s", Paths: []string{"dir/file", "none"}})), ErrNotFound)
	assert.Equal(t, map[string]string{"dir/file": "x"}, filesOf(t, s, "s"))
}

func TestListFilesPagesUnderAPrefix(t *testing.T) {
	s := newStore(t)
	say(t, s, "s", "hello")
	for _, name := range []string{"a", "p/é", "p/1", "p/1 2", "p0", "P/1"} {
		putText(t, s, "s", name, name)
	}
	var got []string
	for p := (ListFilesParams{SessionID: "s", Prefix: "p/", Limit: 1}); len(got) == 0 || p.Page != ""; {
		page := must(s.ListFiles(t.Context(), p))(t)
		got, p.Page = append(got, page.Files[0].Path), page.Next
	}
	assert.Equal(t, []string{"p/1", "p/1 2", "p/é"}, got)
}

func TestForkSharesContentButNotWrites(t *testing.T) {
	s := newStore(t)
	say(t, s, "s", "hello")
	putText(t, s, "s", "plan", "first")
	putText(t, s, "s", "media", "picture")
	must(s.Fork(t.Context(), ForkParams{SourceID: "s", ID: "f"}))(t)
	assert.Equal(t, 2, countRows(t, s, "chunks"))

	putText(t, s, "s", "plan", "second")
	putText(t, s, "f", "own", "notes")
	assert.Equal(t, map[string]string{"plan": "second", "media": "picture"}, filesOf(t, s, "s"))
	require.NoError(t, s.DeleteSession(t.Context(), DeleteSessionParams{SessionID: "s"}))
	assert.Equal(t, map[string]string{"plan": "first", "media": "picture", "own": "notes"}, filesOf(t, s, "f"))
	require.NoError(t, s.DeleteSession(t.Context(), DeleteSessionParams{SessionID: "f"}))
	requireNoContent(t, s)
}

func TestDamageIsCaughtOnReadAndMendedByAPut(t *testing.T) {
	s := newStore(t)
	say(t, s, "s", "hello")
	content := string(must(io.ReadAll(noise(1, 3*chunkBytes)))(t))
	damage := func(sql string) []byte {
		require.NoError(t, s.db.Write(t.Context(), func(tx *sqlite.Tx) error { return tx.Exec(sql) }))
		got, err := io.ReadAll(must(s.OpenFile(t.Context(), "s", "a"))(t))
		assert.ErrorIs(t, err, ErrCorrupt)
		return got
	}
	putText(t, s, "s", "a", content)
	assert.Len(t, damage(`UPDATE chunks SET data = zeroblob(length(data)) WHERE pk = 2`), chunkBytes)
	putText(t, s, "s", "a", content)
	assert.Equal(t, hashOf([]byte(content)), hashOf([]byte(filesOf(t, s, "s")["a"])))
	damage(`UPDATE blob_chunks SET chunk = 1 WHERE seq = 1`)
}

func TestAReadNeverEndsShort(t *testing.T) {
	s := newStore(t)
	say(t, s, "s", "hello")
	putText(t, s, "s", "a", strings.Repeat("x", chunkBytes+1))
	r := must(s.OpenFile(t.Context(), "s", "a"))(t)
	putText(t, s, "s", "a", "replaced")
	assert.ErrorIs(t, errOf(io.ReadAll(r)), ErrConflict)
}

func TestWhatHappensDuringAnUpload(t *testing.T) {
	s, clock := newStoreWithClock(t)
	put := func(rest io.Reader) error {
		return errOf(s.PutFile(t.Context(), PutFileParams{SessionID: "s", Path: "new", Size: sliceBytes, Content: io.MultiReader(noise(1, sliceBytes), rest)}))
	}
	say(t, s, "s", "hello")

	assert.ErrorIs(t, put(iotest.ErrReader(io.ErrUnexpectedEOF)), io.ErrUnexpectedEOF)
	requireNoContent(t, s)

	assert.ErrorIs(t, put(midway(func() {
		clock.advance(uploadLife)
		assert.NoError(t, s.Sweep(t.Context()))
		requireNoContent(t, s)
	})), ErrBusy)

	assert.ErrorIs(t, put(midway(func() {
		assert.NoError(t, s.DeleteSession(t.Context(), DeleteSessionParams{SessionID: "s"}))
		say(t, s, "s", "a namesake")
	})), ErrNotFound)
	requireNoContent(t, s)

	// The only file that shares its content goes, and a collection runs.
	must(s.PutFile(t.Context(), PutFileParams{SessionID: "s", Path: "old", Content: noise(1, sliceBytes)}))(t)
	require.NoError(t, put(midway(func() {
		assert.NoError(t, errors.Join(errOf(s.DeleteFiles(t.Context(), DeleteFilesParams{SessionID: "s", Paths: []string{"old"}})), s.Sweep(t.Context())))
	})))
	assert.EqualValues(t, sliceBytes, must(io.Copy(io.Discard, must(s.OpenFile(t.Context(), "s", "new"))(t)))(t))
}

func TestAConditionIsCheckedInTheCommit(t *testing.T) {
	s := newStore(t)
	say(t, s, "s", "hello")
	racing := func(winner string) io.Reader {
		return io.MultiReader(midway(func() { putText(t, s, "s", "plan", winner) }), strings.NewReader("the loser"))
	}
	put := func(p PutFileParams) error {
		p.SessionID, p.Path = "s", "plan"
		return errOf(s.PutFile(t.Context(), p))
	}
	assert.ErrorIs(t, put(PutFileParams{IfNoneMatch: AnyFile, Content: racing("first")}), ErrPreconditionFailed)
	assert.ErrorIs(t, put(PutFileParams{IfMatch: hashOf([]byte("first")), Content: racing("second")}), ErrPreconditionFailed)
	assert.ErrorIs(t, put(PutFileParams{IfMatch: hashOf([]byte("first")), Content: iotest.ErrReader(io.ErrClosedPipe)}), ErrConflict, "it is refused unread")
	assert.Equal(t, map[string]string{"plan": "second"}, filesOf(t, s, "s"))
	assert.Equal(t, 1, countRows(t, s, "blobs"))
	assert.NoError(t, put(PutFileParams{IfMatch: hashOf([]byte("second")), Content: strings.NewReader("third")}))
}

func TestContentOfUnknownSizeIsMeasuredBeforeItIsStored(t *testing.T) {
	s := newStore(t)
	say(t, s, "s", "hello")
	put := func(content io.Reader) (File, error) {
		return s.PutFile(t.Context(), PutFileParams{SessionID: "s", Path: "a", Content: content})
	}
	assert.ErrorIs(t, errOf(put(io.NewSectionReader(strings.NewReader(""), 0, MaxFileBytes+1))), ErrTooLarge)

	want := must(io.ReadAll(noise(1, filetree.BufferedBytes+5)))(t)
	file := must(put(io.MultiReader(bytes.NewReader(want), midway(func() { requireNoContent(t, s) }))))(t)
	assert.Equal(t, hashOf(want), file.SHA256)

	partlyRead := strings.NewReader("skipped, kept")
	must(partlyRead.Seek(9, io.SeekStart))(t)
	must(put(partlyRead))(t)
	assert.Equal(t, map[string]string{"a": "kept"}, filesOf(t, s, "s"))
}
