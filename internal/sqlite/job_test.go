package sqlite

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAJobMakesWayForOtherWrites(t *testing.T) {
	path := tempPath(t)
	db, elsewhere := openDB(t, config(path, 1)), openDB(t, config(path, 1))
	job, written := db.NewJob(), 0
	// shareAfter returns how many of 1,600 units a slice does after some writes.
	shareAfter := func(writer *DB, writes int) (share int) {
		for range writes {
			written++
			require.NoError(t, insert(t.Context(), writer, fmt.Sprint(written)))
		}
		require.NoError(t, job.WriteSlices(t.Context(), func(tx *Tx) (bool, error) {
			share = tx.Share(1600)
			return true, nil
		}))
		return share
	}
	assert.Equal(t, 1600, shareAfter(db, 1), "the first")
	assert.Equal(t, 1600, shareAfter(db, 0), "alone")
	assert.Equal(t, 25, shareAfter(db, 1), "beside one write")
	assert.Equal(t, 37, shareAfter(db, 0), "alone again")
	assert.Equal(t, 400, shareAfter(db, 16), "beside a crowd")
	assert.Equal(t, 25, shareAfter(elsewhere, 1), "beside another connection")

	require.NoError(t, db.Write(t.Context(), func(tx *Tx) error {
		assert.Equal(t, 1600, tx.Share(1600), "outside a job")
		return nil
	}))
}
