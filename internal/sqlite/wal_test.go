package sqlite

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/fault"
)

// openWithSmallWAL also returns a write that takes the WAL past its limit.
func openWithSmallWAL(t *testing.T) (db *DB, grow func()) {
	limit := walLimit
	walLimit = 256 << 10
	t.Cleanup(func() { walLimit = limit })
	db, text := openDB(t, config(tempPath(t), 1)), strings.Repeat("x", int(walLimit))
	return db, func() {
		text += "x"
		require.NoError(t, insert(t.Context(), db, text))
	}
}

// whileReading runs fn while a snapshot holds the WAL.
func whileReading(t *testing.T, db *DB, fn func()) {
	require.NoError(t, insert(t.Context(), db, "seen"))
	require.NoError(t, db.Read(t.Context(), func(tx *Tx) error {
		defer fn()
		return tx.Exec(`SELECT count(*) FROM notes`)
	}))
}

func TestWritesEmptyALargeWAL(t *testing.T) {
	db, grow := openWithSmallWAL(t)
	whileReading(t, db, grow)
	require.Greater(t, db.walSize(), walLimit)
	grow()
	assert.Zero(t, db.walSize())
}

func TestQueriesTakeTurnsWhileTheWALIsLarge(t *testing.T) {
	db, grow := openWithSmallWAL(t)
	require.NoError(t, db.takeQuerySlot(t.Context()))
	whileReading(t, db, grow)
	_, err := db.Query(t.Context(), `SELECT 1`, 1, 10*time.Millisecond)
	require.ErrorIs(t, err, fault.ErrBusy)

	db.queries.Release(1)
	_, err = db.Query(t.Context(), `SELECT 1`, 1, time.Minute)
	require.NoError(t, err)
	assert.Zero(t, db.walSize())
}
