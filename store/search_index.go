package store

import (
	"context"
	"math"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/fulltext"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// A byte costs about this many times more to index, or to take out of the index, than to store.
const indexCost = 10

// searchIndex is an FTS5 table that follows the rows of another table, by their pks.
type searchIndex struct {
	// names fills in the {index}, {state} and {source} tables of a statement, and the {size} of a source row.
	names *strings.Replacer
	// add indexes the source's rows above one pk, up to another.
	add func(tx *sqlite.Tx, after, upTo int64) error
}

func searchIndexes() []searchIndex { return []searchIndex{entryIndex, fileIndex} }

func (x searchIndex) sql(statement string) string { return x.names.Replace(statement) }

// indexState says that an index has the rows above Waiting, up to Indexed. Waiting is 0 unless it is being rebuilt.
type indexState struct{ Waiting, Indexed int64 }

func (s indexState) has(pk int64) bool { return pk > s.Waiting && pk <= s.Indexed }

func (x searchIndex) state(tx *sqlite.Tx) (indexState, error) {
	return sqlite.Value[indexState](tx, x.sql(`SELECT waiting, indexed FROM {state} WHERE pk = 1`))
}

// UpdateSearchIndex indexes the entries and files stored so far, and finishes any
// rebuild of the index. It works in short commits, and writes nothing if there is
// nothing to do. A long-lived program calls it every few seconds to spare its searches the wait.
func (s *Store) UpdateSearchIndex(ctx context.Context) error {
	return s.updateIndexes(ctx, searchIndexes(), 0, math.MaxInt)
}

// updateIndexes catches up, and then spends at most so many commits on each
// index's rebuild. It passes lockTimeout on to its [sqlite.Job].
func (s *Store) updateIndexes(ctx context.Context, indexes []searchIndex, lockTimeout time.Duration, rebuildSlices int) error {
	job := s.db.NewJob()
	job.LockTimeout = lockTimeout
	for _, x := range indexes {
		// The goal is fixed now, or steady appends could keep the call from ending.
		due, err := read(ctx, s, func(tx *sqlite.Tx) (struct{ Goal, Waiting int64 }, error) {
			return sqlite.Value[struct{ Goal, Waiting int64 }](tx,
				x.sql(`SELECT (SELECT max(pk) FROM {source} WHERE pk > indexed) AS goal, waiting FROM {state} WHERE pk = 1`))
		})
		if err == nil && due.Goal > 0 {
			err = job.WriteSlices(ctx, func(tx *sqlite.Tx) (bool, error) { return x.catchUpSlice(tx, due.Goal) })
		}
		if err == nil && due.Waiting > 0 && rebuildSlices > 0 {
			left := rebuildSlices
			err = job.WriteSlices(ctx, func(tx *sqlite.Tx) (bool, error) {
				done, err := x.rebuildSlice(tx)
				left--
				return done || left == 0, err
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// RebuildSearchIndex throws the index away and makes it again from the entries and files.
// If that is cut short, [Store.UpdateSearchIndex] goes on with it.
func (s *Store) RebuildSearchIndex(ctx context.Context) error {
	if err := s.db.Write(ctx, emptyIndex); err != nil {
		return err
	}
	return s.UpdateSearchIndex(ctx)
}

func emptyIndex(tx *sqlite.Tx) error {
	for _, x := range searchIndexes() {
		if err := x.empty(tx); err != nil {
			return err
		}
	}
	return nil
}

// empty begins a rebuild.
func (x searchIndex) empty(tx *sqlite.Tx) error {
	if err := tx.Exec(x.sql(`INSERT INTO {index} ({index}) VALUES ('delete-all')`)); err != nil {
		return err
	}
	return tx.Exec(x.sql(`
		REPLACE INTO {state} (pk, indexed, removed, waiting)
		SELECT 1, newest, 0, newest FROM (SELECT coalesce(max(pk), 0) AS newest FROM {source})`))
}

func (x searchIndex) catchUpSlice(tx *sqlite.Tx, goal int64) (done bool, _ error) {
	state, err := x.state(tx)
	if err != nil || state.Indexed >= goal {
		return true, err
	}
	last, bytes, err := x.measureSlice(tx, `pk > ? AND pk <= ? ORDER BY pk`, state.Indexed, goal)
	if err != nil {
		return false, err
	}
	if last == 0 {
		last = goal
	}
	if err := x.addSlice(tx, state.Indexed, last, bytes); err != nil {
		return false, err
	}
	return last == goal, tx.Exec(x.sql(`UPDATE {state} SET indexed = ? WHERE pk = 1`), last)
}

// rebuildSlice takes the newest rows first, as they are the likeliest to be looked for.
func (x searchIndex) rebuildSlice(tx *sqlite.Tx) (done bool, _ error) {
	state, err := x.state(tx)
	if err != nil || state.Waiting == 0 {
		return true, err
	}
	first, bytes, err := x.measureSlice(tx, `pk <= ? ORDER BY pk DESC`, state.Waiting)
	if err != nil {
		return false, err
	}
	waiting := max(0, first-1)
	if err := x.addSlice(tx, waiting, state.Waiting, bytes); err != nil {
		return false, err
	}
	return waiting == 0, tx.Exec(x.sql(`UPDATE {state} SET waiting = ? WHERE pk = 1`), waiting)
}

// measureSlice goes through some rows, and returns the one that fills a commit, or 0 if they all fit.
func (x searchIndex) measureSlice(tx *sqlite.Tx, rows string, args ...any) (end, bytes int64, _ error) {
	quota := sliceBudget(tx)
	for row, err := range sqlite.Rows[struct{ PK, Size int64 }](tx, x.sql(`SELECT pk, {size} AS size FROM {source} WHERE `+rows), args...) {
		if err != nil {
			return 0, 0, err
		}
		bytes += row.Size
		quota.spend(indexCost * row.Size)
		if !quota.left() {
			return row.PK, bytes, nil
		}
	}
	return 0, bytes, nil
}

func (x searchIndex) addSlice(tx *sqlite.Tx, after, upTo, bytes int64) error {
	if err := x.add(tx, after, upTo); err != nil {
		return err
	}
	return x.mergeAfter(tx, bytes)
}

// countRemoved follows the taking out of some rows.
func (x searchIndex) countRemoved(tx *sqlite.Tx, rows, bytes int64) error {
	if rows == 0 {
		return nil
	}
	if err := x.mergeAfter(tx, bytes); err != nil {
		return err
	}
	return tx.Exec(x.sql(`UPDATE {state} SET removed = removed + ? WHERE pk = 1`), rows)
}

// mergeAfter does the merging that is due for a change of so many bytes of text.
// About 8 KB of text makes a page, which is merged once on each of up to 8 levels.
func (x searchIndex) mergeAfter(tx *sqlite.Tx, textBytes int64) error {
	return x.merge(tx, 8+int(min(textBytes, fulltext.MaxTextBytes))/1024)
}

// merge merges segments until it has written about so many pages.
func (x searchIndex) merge(tx *sqlite.Tx, pages int) error {
	return tx.Exec(x.sql(`INSERT INTO {index} ({index}, rank) VALUES ('merge', ?)`), pages)
}

// deadShare returns how many rows have been taken out for each that is in. Their words take up room until the index is compacted.
func (x searchIndex) deadShare(tx *sqlite.Tx) (float64, error) {
	return sqlite.Value[float64](tx, x.sql(`SELECT 1.0 * removed / max(1, (SELECT count(*) FROM {index}_docsize)) FROM {state} WHERE removed > 0`))
}

// compactIndex merges each index into one segment, in short commits. Only then
// are the words of the rows that were taken out gone from it.
func (s *Store) compactIndex(ctx context.Context) error {
	for _, x := range searchIndexes() {
		if err := x.compact(ctx, s.db); err != nil {
			return err
		}
	}
	return nil
}

func (x searchIndex) compact(ctx context.Context, db *sqlite.DB) error {
	// A negative number of pages begins a merge of everything, and a positive one goes on with it.
	sign := -1
	return db.WriteSlices(ctx, func(tx *sqlite.Tx) (bool, error) {
		before, err := sqlite.Value[int64](tx, `SELECT total_changes()`)
		if err != nil {
			return false, err
		}
		if err := x.merge(tx, sign*tx.Share(200)); err != nil {
			return false, err
		}
		sign = 1
		if merged, err := sqlite.Value[bool](tx, `SELECT total_changes() - ? > 1`, before); err != nil || merged {
			return false, err
		}
		return true, tx.Exec(x.sql(`UPDATE {state} SET removed = 0`))
	})
}

// compactWasteful compacts each index that has more than some dead share.
func (s *Store) compactWasteful(ctx context.Context, share float64) error {
	for _, x := range searchIndexes() {
		dead, err := read(ctx, s, x.deadShare)
		if err == nil && dead > share {
			err = x.compact(ctx, s.db)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
