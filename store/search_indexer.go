package store

import (
	"context"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// indexer brings one index up to date. Each slice holds the index's write lock,
// reads what it needs from the store in one short snapshot, and then indexes it.
type indexer struct {
	searchIndex
	indexUpdate
	store *sqlite.DB
	goal  sourceState // fixed at the start, or steady writes could keep it from ending
}

func (x *indexer) run(ctx context.Context, index *sqlite.DB) error {
	var done bool
	err := index.Read(ctx, func(tx *sqlite.Tx) error {
		state, exists, err := x.state(tx)
		if err != nil {
			return err
		}
		x.goal, err = x.sourceState(tx, state.Indexed)
		done = exists && state.follows(x.goal) && x.reached(state)
		return err
	})
	if err != nil || done {
		return err
	}
	job := index.NewJob()
	job.LockTimeout = x.lockTimeout
	return job.WriteSlices(ctx, x.slice)
}

func (x *indexer) reached(state indexState) bool {
	return state.Changes >= x.goal.LastChange && (!x.newRows || state.Indexed >= x.goal.Last) && (state.Waiting == 0 || x.rebuildSlices == 0)
}

// indexSlice is what one commit does to an index.
type indexSlice struct {
	indexState // as it leaves it
	startOver  bool
	remove     []int64
	add        []rowWords
}

func (x *indexer) slice(index *sqlite.Tx) (done bool, _ error) {
	state, exists, err := x.state(index)
	if err != nil {
		return false, err
	}
	next := indexSlice{indexState: state, startOver: !exists}
	quota := budget{int64(index.Share(4 * sliceEntries)), int64(index.Share(sliceBytes))}
	// With no caller's context, as this read must not wait for anything while the index is locked.
	if err := x.store.Read(context.Background(), func(tx *sqlite.Tx) error { return x.plan(tx, &next, quota) }); err != nil {
		return false, err
	}
	if next.startOver {
		if err := index.Exec(x.sql(`INSERT INTO {index} ({index}) VALUES ('delete-all')`)); err != nil {
			return false, err
		}
	}
	for _, pk := range next.remove {
		if err := index.Exec(x.sql(`DELETE FROM {index} WHERE rowid = ?`), pk); err != nil {
			return false, err
		}
	}
	insert := x.sql(`INSERT INTO {index} (rowid, words) VALUES (?, ?)`)
	for _, row := range next.add {
		if err := index.Exec(insert, row.pk, row.words); err != nil {
			return false, err
		}
	}
	return x.reached(next.indexState), x.saveState(index, next.indexState)
}

// plan takes the changes first, then the new rows, and then the rebuild.
func (x *indexer) plan(tx *sqlite.Tx, next *indexSlice, quota budget) error {
	source, err := x.sourceState(tx, next.Indexed)
	if err != nil {
		return err
	}
	if next.startOver || !next.follows(source) {
		waiting := source.Upgraded
		if x.newestFirst {
			waiting = source.Last
		}
		*next = indexSlice{startOver: true, indexState: indexState{Waiting: waiting, Changes: source.LastChange}}
		if err := x.reach(tx, next, waiting); err != nil {
			return err
		}
	}
	switch {
	case next.Changes < x.goal.LastChange:
		return x.planChanges(tx, next, quota)
	case x.newRows && next.Indexed < x.goal.Last:
		return x.planNewRows(tx, next, quota)
	case next.Waiting > 0 && x.rebuildSlices > 0:
		x.rebuildSlices--
		return x.planRebuild(tx, next, quota)
	}
	return nil
}

func (x *indexer) reach(tx *sqlite.Tx, next *indexSlice, pk int64) (err error) {
	next.Indexed = pk
	next.Newest, err = sqlite.Value[string](tx, x.sql(`SELECT {identity} FROM {source} WHERE pk = ?`), pk)
	return err
}

func (x *indexer) planChanges(tx *sqlite.Tx, next *indexSlice, quota budget) error {
	changes, err := sqlite.Select[struct{ PK, Row int64 }](tx, x.sql(`
		SELECT pk, iif(source = '{source}', row, 0) AS row FROM search_changes WHERE pk > ? ORDER BY pk LIMIT ?`), next.Changes, quota.entries)
	if err != nil {
		return err
	}
	seen := map[int64]bool{}
	for _, change := range changes {
		if !quota.left() {
			break
		}
		next.Changes = change.PK
		if !next.has(change.Row) || seen[change.Row] {
			continue
		}
		now, err := x.read(tx, change.Row-1, change.Row)
		if err != nil {
			return err
		}
		for _, row := range now {
			quota.spend(int64(len(row.words)))
		}
		seen[change.Row] = true
		next.remove, next.add, next.Removed = append(next.remove, change.Row), append(next.add, now...), next.Removed+1
	}
	return nil
}

func (x *indexer) planNewRows(tx *sqlite.Tx, next *indexSlice, quota budget) error {
	last, err := x.endOfSlice(tx, quota, `pk > ? AND pk <= ? ORDER BY pk`, next.Indexed, x.goal.Last)
	if err != nil {
		return err
	}
	if last == 0 {
		last = x.goal.Last
	}
	next.add, err = x.read(tx, next.Indexed, last)
	if err != nil {
		return err
	}
	return x.reach(tx, next, last)
}

// planRebuild takes the newest rows first, as they are the likeliest to be looked for.
func (x *indexer) planRebuild(tx *sqlite.Tx, next *indexSlice, quota budget) error {
	first, err := x.endOfSlice(tx, quota, `pk <= ? ORDER BY pk DESC`, next.Waiting)
	if err != nil {
		return err
	}
	waiting := max(0, first-1)
	next.add, err = x.read(tx, waiting, next.Waiting)
	next.Waiting = waiting
	return err
}

// endOfSlice goes through some rows, and returns the one that fills a commit, or 0 if they all fit.
func (x *indexer) endOfSlice(tx *sqlite.Tx, quota budget, rows string, args ...any) (int64, error) {
	for row, err := range sqlite.Rows[struct{ PK, Size int64 }](tx, x.sql(`SELECT pk, {size} AS size FROM {source} WHERE `+rows), args...) {
		if err != nil {
			return 0, err
		}
		quota.spend(row.Size)
		if !quota.left() {
			return row.PK, nil
		}
	}
	return 0, nil
}
