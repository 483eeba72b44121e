package store

import (
	"context"
	"time"

	"github.com/stemma-store/stemma/internal/fulltext"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// A byte costs about this many times more to index, or to take out of the index, than to store.
const indexCost = 10

// UpdateSearchIndex indexes the entries appended so far, in short commits, and
// writes nothing if there are none. [Store.Search] does so itself; a long-lived
// program calls this every few seconds to spare its searches the wait.
func (s *Store) UpdateSearchIndex(ctx context.Context) error { return s.updateSearchIndex(ctx, 0) }

// updateSearchIndex passes lockTimeout on to its [sqlite.Job].
func (s *Store) updateSearchIndex(ctx context.Context, lockTimeout time.Duration) error {
	// The goal is fixed now, or steady appends could keep the call from ending.
	goal, err := read(ctx, s, func(tx *sqlite.Tx) (int64, error) {
		return sqlite.Value[int64](tx, `SELECT max(pk) FROM entries WHERE pk > (SELECT indexed FROM search_state)`)
	})
	if err != nil || goal == 0 {
		return err
	}
	job := s.db.NewJob()
	job.LockTimeout = lockTimeout
	return job.WriteSlices(ctx, func(tx *sqlite.Tx) (bool, error) { return indexSlice(tx, goal) })
}

// RebuildSearchIndex throws the index away and makes it again from the entries.
func (s *Store) RebuildSearchIndex(ctx context.Context) error {
	if err := s.db.Write(ctx, emptyIndex); err != nil {
		return err
	}
	return s.UpdateSearchIndex(ctx)
}

func emptyIndex(tx *sqlite.Tx) error {
	if err := tx.Exec(`INSERT INTO search_index (search_index) VALUES ('delete-all')`); err != nil {
		return err
	}
	return tx.Exec(`REPLACE INTO search_state VALUES (1, 0, 0)`)
}

// indexable is what the index takes from an entry.
type indexable struct {
	PK      int64
	Type    EntryType
	Content string
}

// searchText is the text of an entry that is indexed. See package fulltext before changing it.
func searchText(kind EntryType, content string) string {
	if kind == EntryToolCall {
		return fulltext.TextOfJSON(content)
	}
	return fulltext.Text(content)
}

func (e indexable) words() string { return fulltext.Terms(searchText(e.Type, e.Content)) }

func (e indexable) index(tx *sqlite.Tx) error {
	return tx.Exec(`INSERT INTO search_index (rowid, words) VALUES (?, ?)`, e.PK, e.words())
}

// unindex corrupts the index unless e is in it, with just this content.
func (e indexable) unindex(tx *sqlite.Tx) error {
	return tx.Exec(`INSERT INTO search_index (search_index, rowid, words) VALUES ('delete', ?, ?)`, e.PK, e.words())
}

func lastIndexed(tx *sqlite.Tx) (int64, error) {
	return sqlite.Value[int64](tx, `SELECT indexed FROM search_state`)
}

func indexSlice(tx *sqlite.Tx, goal int64) (done bool, err error) {
	last, err := lastIndexed(tx)
	if err != nil || last >= goal {
		return true, err
	}
	quota, reached, size := sliceBudget(tx), goal, 0
	for e, err := range sqlite.Rows[indexable](tx, `SELECT pk, type, content FROM entries WHERE pk > ? AND pk <= ? ORDER BY pk`, last, goal) {
		if err == nil {
			err = e.index(tx)
		}
		if err != nil {
			return false, err
		}
		size += len(e.Content)
		quota.spend(indexCost * int64(len(e.Content)))
		if !quota.left() {
			reached = e.PK
			break
		}
	}
	if err := mergeAfter(tx, size); err != nil {
		return false, err
	}
	return reached == goal, tx.Exec(`UPDATE search_state SET indexed = ?`, reached)
}

// mergeAfter does the merging that is due for a change of so many bytes of text.
// About 8 KB of text makes a page, which is merged once on each of up to 8 levels.
func mergeAfter(tx *sqlite.Tx, textBytes int) error {
	return mergeIndex(tx, 8+min(textBytes, fulltext.MaxTextBytes)/1024)
}

// mergeIndex merges segments until it has written about so many pages.
func mergeIndex(tx *sqlite.Tx, pages int) error {
	return tx.Exec(`INSERT INTO search_index (search_index, rank) VALUES ('merge', ?)`, pages)
}

// unindexEntries takes a branch's entries from a depth on out of the index. It
// goes in order of pk, as FTS5 writes a segment each time that keys go back.
func unindexEntries(tx *sqlite.Tx, branch, fromSeq int64) error {
	removed, size := 0, 0
	for e, err := range sqlite.Rows[indexable](tx, `
		SELECT pk, type, content FROM entries
		WHERE branch = ? AND seq >= ? AND +pk <= (SELECT indexed FROM search_state) ORDER BY seq`, branch, fromSeq) {
		if err == nil {
			err = e.unindex(tx)
		}
		if err != nil {
			return err
		}
		removed, size = removed+1, size+len(e.Content)
	}
	if removed == 0 {
		return nil
	}
	if err := mergeAfter(tx, size); err != nil {
		return err
	}
	return tx.Exec(`UPDATE search_state SET removed = removed + ?`, removed)
}

// compactIndex merges the index into one segment, in short commits. Only then
// are the words of the entries that were taken out gone from it.
func (s *Store) compactIndex(ctx context.Context) error {
	// A negative number of pages begins a merge of everything, and a positive one goes on with it.
	sign := -1
	return s.db.WriteSlices(ctx, func(tx *sqlite.Tx) (bool, error) {
		before, err := sqlite.Value[int64](tx, `SELECT total_changes()`)
		if err != nil {
			return false, err
		}
		if err := mergeIndex(tx, sign*tx.Share(200)); err != nil {
			return false, err
		}
		sign = 1
		if merged, err := sqlite.Value[bool](tx, `SELECT total_changes() - ? > 1`, before); err != nil || merged {
			return false, err
		}
		return true, tx.Exec(`UPDATE search_state SET removed = 0`)
	})
}

// reindexEntry gives the index the content that an entry is about to have.
func reindexEntry(tx *sqlite.Tx, pk int64, content string) error {
	e, indexed, err := sqlite.Get[indexable](tx, `SELECT pk, type, content FROM entries WHERE pk = ? AND pk <= (SELECT indexed FROM search_state)`, pk)
	if err != nil || !indexed {
		return err
	}
	if err := e.unindex(tx); err != nil {
		return err
	}
	e.Content = content
	return e.index(tx)
}
