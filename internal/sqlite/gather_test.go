package sqlite

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlySyncedCommitsAreGathered(t *testing.T) {
	cfg := config(tempPath(t), 1)
	db := openDB(t, cfg)
	require.NotNil(t, db.writer.gatherer)
	require.NoError(t, insert(t.Context(), db, "gathered"))
	assert.True(t, bytes.Contains(db.writer.gatherer.buffer[:], []byte("gathered")))

	cfg.SyncNormal = true
	assert.Nil(t, openDB(t, cfg).writer.gatherer)
}

// recovered returns the notes that a process would find after a crash now, when it has only the files to go by.
func recovered(t *testing.T, db *DB) []string {
	path := tempPath(t)
	for _, suffix := range []string{"", "-wal"} {
		content, err := os.ReadFile(db.cfg.Path + suffix)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path+suffix, content, 0o600))
	}
	return notes(t, openDB(t, config(path, 1)))
}

func TestAGatheredCommitIsWholeInTheWAL(t *testing.T) {
	db := openDB(t, config(tempPath(t), 1))
	var want []string
	for _, size := range []int{1, maxGathered / 3, maxGathered / 2, maxGathered, 5 * maxGathered} {
		for _, afresh := range []bool{false, true} {
			if afresh {
				require.NoError(t, db.EmptyWAL(t.Context(), lockWait))
			}
			want = append(want, strings.Repeat("x", size+len(want)))
			require.NoError(t, insert(t.Context(), db, want[len(want)-1]))
			require.Equal(t, want, recovered(t, db), "%d bytes", size)
		}
	}
}

// SQLite then writes frames before the commit, and at the commit overwrites some and reads them all back.
func TestAGatheredCommitThatOutgrewTheCache(t *testing.T) {
	db := openDB(t, config(tempPath(t), 1))
	require.NoError(t, db.Write(t.Context(), func(tx *Tx) error {
		_ = tx.Exec(`PRAGMA cache_size = 10`)
		for n := range 200 {
			_ = tx.Exec(`INSERT INTO notes (text) VALUES (? || hex(zeroblob(500)))`, n)
		}
		return tx.Exec(`UPDATE notes SET text = replace(text, '00', 'ab')`)
	}))
	got := recovered(t, db)
	require.Len(t, got, 200)
	assert.Equal(t, notes(t, db), got)
	assert.NotContains(t, strings.Join(got, " "), "00")
}

func TestAReadOfTheWALSeesWhatIsHeld(t *testing.T) {
	db := openDB(t, config(tempPath(t), 1))
	g, end := db.writer.gatherer, db.walSize()
	h, _ := handleOf(db.writer.tx.conn)
	const size = 4
	memory := h.tls.Alloc(2 * size)
	defer h.tls.Free(2 * size)
	written, read := cast[*[size]byte](memory), cast[*[size]byte](memory+size)
	*written, *read = [size]byte{1, 2, 3, 4}, [size]byte{}

	g.start()
	defer g.stop()
	methods := *g.wal.methods()
	require.Zero(t, cast[transferMethod](methods.FxWrite)(h.tls, g.wal, memory, size, end))
	require.Equal(t, end, db.walSize())
	require.Zero(t, cast[transferMethod](methods.FxRead)(h.tls, g.wal, memory+size, size, end))
	assert.Equal(t, *written, *read)
}
