package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/failpoint"
	"github.com/stemma-store/stemma/internal/fault"
)

// inOneGroup runs writes, in order, in a single commit, and returns their errors.
func inOneGroup(t *testing.T, db *DB, writes ...func(*Tx) error) []error {
	errs := make([]error, len(writes))
	var wg sync.WaitGroup
	db.writer.lead <- struct{}{}
	for i, fn := range writes {
		wg.Go(func() { errs[i] = db.Write(t.Context(), fn) })
		for len(db.writer.queue) <= i {
			runtime.Gosched()
		}
	}
	<-db.writer.lead
	wg.Wait()
	return errs
}

func inserting(text string, then error) func(*Tx) error {
	return func(tx *Tx) error { return errors.Join(tx.Exec(`INSERT INTO notes (text) VALUES (?)`, text), then) }
}

func TestWaitingWritesShareACommit(t *testing.T) {
	cfg, commits := config(tempPath(t), 1), 0
	cfg.OnCommit = func(int) { commits++ }
	db := openDB(t, cfg)
	writes := make([]func(*Tx) error, 40)
	for i := range writes {
		writes[i] = inserting(fmt.Sprint(i), nil)
	}
	require.NoError(t, errors.Join(inOneGroup(t, db, writes...)...))
	assert.Len(t, notes(t, db), len(writes))
	assert.Less(t, commits, len(writes)/2)
}

func TestAFailedWriteIsUndoneAlone(t *testing.T) {
	db, refused := openDB(t, config(tempPath(t), 1)), errors.New("refused")
	errs := inOneGroup(t, db, inserting("first", refused), inserting("a", nil), inserting("b", refused),
		func(tx *Tx) error { panic(inserting("c", refused)(tx)) }, inserting("d", nil))
	assert.ErrorIs(t, errs[0], refused)
	assert.NoError(t, errs[1])
	assert.ErrorIs(t, errs[2], refused)
	assert.ErrorContains(t, errs[3], "panic")
	assert.NoError(t, errs[4])
	assert.Equal(t, []string{"a", "d"}, notes(t, db))
}

func TestAFullDiskFalsifiesNoResult(t *testing.T) {
	db := openDB(t, config(tempPath(t), 1))
	limit := func(pages string) {
		require.NoError(t, db.Write(t.Context(), func(tx *Tx) error { return tx.Exec(`PRAGMA max_page_count = ` + pages) }))
	}
	limit("20")
	big := strings.Repeat("x", 1<<20)
	errs := inOneGroup(t, db, inserting("a", nil), inserting(big, nil), inserting("b", nil))
	assert.ErrorIs(t, errs[1], fault.ErrFull)
	assert.Equal(t, errs[0] == nil, slices.Contains(notes(t, db), "a"))
	assert.Equal(t, errs[2] == nil, slices.Contains(notes(t, db), "b"))

	limit("1000")
	assert.NoError(t, insert(t.Context(), db, big))
}

func TestCancellation(t *testing.T) {
	db := openDB(t, config(tempPath(t), 1))

	ctx, cancel := context.WithCancel(t.Context())
	err := db.Write(ctx, func(tx *Tx) error {
		cancel()
		return inserting("started", nil)(tx)
	})
	assert.NoError(t, err, "once started, a write reports its true outcome")
	assert.ErrorIs(t, insert(ctx, db, "too late"), context.Canceled)

	ctx, cancel = context.WithCancel(t.Context())
	withdrawn := make(chan error)
	require.NoError(t, db.Write(t.Context(), func(*Tx) error {
		go func() { withdrawn <- insert(ctx, db, "queued") }()
		for len(db.writer.queue) == 0 {
			runtime.Gosched()
		}
		cancel()
		assert.ErrorIs(t, <-withdrawn, context.Canceled)
		return nil
	}))
	assert.Equal(t, []string{"started"}, notes(t, db))
}

func TestWritingStopsWhenTheFileIsDeleted(t *testing.T) {
	path := tempPath(t)
	db := openDB(t, config(path, 1))
	require.NoError(t, os.Remove(path))
	assert.ErrorIs(t, insert(t.Context(), db, "lost"), fault.ErrCorrupt)
	assert.ErrorContains(t, db.Damage(), "deleted or replaced")
}

func TestClosed(t *testing.T) {
	db := openDB(t, config(tempPath(t), 1))
	require.NoError(t, db.Close())
	assert.ErrorIs(t, insert(t.Context(), db, "x"), fault.ErrClosed)
	assert.ErrorIs(t, db.Read(t.Context(), func(*Tx) error { return nil }), fault.ErrClosed)
	assert.ErrorIs(t, db.Await(t.Context(), func() (bool, error) { return false, nil }), fault.ErrClosed)
}

// After an I/O error, SQLite may have undone the statement alone or the whole transaction.
func TestAnErrorAtEachStatementOfAGroupFalsifiesNoResult(t *testing.T) {
	refused := errors.New("refused")
	twoRows := func(name string, then error) func(*Tx) error {
		return func(tx *Tx) error {
			if err := inserting(name+"1", nil)(tx); err != nil {
				return err
			}
			return cmp.Or(inserting(name+"2", nil)(tx), then)
		}
	}
	cfg := config(tempPath(t), 1)
	cfg.SyncNormal = true
	db := openDB(t, cfg)
	for _, rollsBack := range []bool{false, true} {
		for at, reached := 1, true; reached; at++ {
			step := 0
			unset := failpoint.Set(func(string) error {
				step++
				if step != at {
					return nil
				}
				if rollsBack {
					_, _ = db.writer.tx.conn.ExecContext(t.Context(), `ROLLBACK`) // between commits there is nothing to undo
				}
				return syscall.EIO
			})
			errs := inOneGroup(t, db, twoRows("a", nil), twoRows("b", nil), twoRows("c", refused), twoRows("d", nil))
			unset()
			reached = step >= at

			want := []string{}
			for i, name := range []string{"a", "b", "c", "d"} {
				if errs[i] == nil {
					want = append(want, name+"1", name+"2")
				}
				require.False(t, name != "c" && errors.Is(errs[i], refused), "step %d: %s was given another's refusal", at, name)
			}
			require.Error(t, errs[2])
			require.Equal(t, want, notes(t, db), "step %d, rolled back %v: %v", at, rollsBack, errs)
			require.NoError(t, db.Write(t.Context(), func(tx *Tx) error { return tx.Exec(`DELETE FROM notes`) }))
		}
	}
}

func TestAnAcceptedWriteThatFailsTakesItsGroupAlong(t *testing.T) {
	db, broken := openDB(t, config(tempPath(t), 1)), errors.New("broken")
	accepted := func(text string, then error) func(*Tx) error {
		return func(tx *Tx) error { return errors.Join(tx.Accept(), inserting(text, then)(tx)) }
	}
	errs := inOneGroup(t, db, accepted("a", nil), accepted("b", nil), inserting("refused", broken), accepted("c", nil))
	assert.Equal(t, []bool{true, true, false, true}, []bool{errs[0] == nil, errs[1] == nil, errs[2] == nil, errs[3] == nil})

	errs = inOneGroup(t, db, inserting("d", nil), accepted("e", broken))
	assert.ErrorIs(t, errs[1], broken)
	assert.NotContains(t, notes(t, db), "e")
	assert.Equal(t, errs[0] == nil, slices.Contains(notes(t, db), "d"))
	assert.Equal(t, []string{"a", "b", "c"}, notes(t, db)[:3])
}
