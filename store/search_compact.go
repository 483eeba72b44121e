package store

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// indexSize is what the index's file holds. It is zero if there is none, or none that can be read.
type indexSize struct {
	databaseSize
	entries, files indexPart
}

type indexPart struct {
	indexState
	bytes     int64   // that emptying it would free
	dead      float64 // rows that were taken out, for each that is in
	withWords []int64 // for files
}

// measureIndex leaves out the parts, unless it is asked for details.
func (s *Store) measureIndex(ctx context.Context, details bool) (size indexSize, _ error) {
	if !s.index.Exists() {
		return size, nil
	}
	err := s.index.Use(ctx, func(db *sqlite.DB) error {
		return db.Read(ctx, func(tx *sqlite.Tx) (err error) {
			size.databaseSize, err = measureDatabase(tx)
			if err != nil || !details {
				return err
			}
			var errEntries, errFiles error
			size.entries, errEntries = entryIndex.measure(tx)
			size.files, errFiles = fileIndex.measure(tx)
			// FTS5 keeps each row's count of words there.
			size.files.withWords, err = sqlite.Select[int64](tx, `SELECT id FROM blob_words_docsize WHERE sz <> x'00'`)
			return cmp.Or(errEntries, errFiles, err)
		})
	})
	if errors.Is(err, ErrCorrupt) || errors.Is(err, ErrFull) || sqlite.IsUnusable(err) {
		return indexSize{}, nil
	}
	return size, err
}

func (x searchIndex) measure(index *sqlite.Tx) (part indexPart, err error) {
	part.indexState, _, err = x.state(index)
	if err != nil {
		return part, err
	}
	part.dead, err = x.deadShare(index)
	if err != nil {
		return part, err
	}
	part.bytes, err = sqlite.Value[int64](index, x.sql(`
		SELECT sum(pgsize - (SELECT page_size FROM pragma_page_size)) FROM dbstat('main', 1) WHERE name GLOB '{index}_*'`))
	return part, err
}

// deadShare returns how many rows have been taken out for each that is in.
func (x searchIndex) deadShare(index *sqlite.Tx) (float64, error) {
	return sqlite.Value[float64](index, x.sql(`
		SELECT 1.0 * removed / max(1, (SELECT count(*) FROM {index}_docsize)) FROM index_states WHERE source = '{source}' AND removed > 0`))
}

// compactIndex compacts each index that has more than some dead share, and shrinks their file.
func (s *Store) compactIndex(ctx context.Context, share float64) error {
	return s.maintainIndex(ctx, func(db *sqlite.DB) error {
		for _, x := range searchIndexes() {
			dead, err := within(ctx, db.Read, x.deadShare)
			if err == nil && dead > share {
				err = x.compact(ctx, db)
			}
			if err != nil {
				return err
			}
		}
		return cmp.Or(db.ReleaseFreePages(ctx), shrinkFile(ctx, db))
	})
}

// purgeIndex leaves no word of a deleted or redacted row in any page of the index's files.
func (s *Store) purgeIndex(ctx context.Context) error {
	if !s.index.Exists() {
		return s.index.Discard(ctx) // whoever deleted it may have left its WAL
	}
	return s.maintainIndex(ctx, func(db *sqlite.DB) error {
		if err := s.updateIndexes(ctx, searchIndexes(), indexUpdate{}); err != nil {
			return err
		}
		// Twice, as the first may only finish an earlier merge, which keeps the words that it has already copied.
		for _, x := range slices.Repeat(searchIndexes(), 2) {
			if err := x.compact(ctx, db); err != nil {
				return err
			}
		}
		if err := db.Vacuum(ctx); err != nil {
			return err
		}
		return db.EmptyWAL(ctx, walWait)
	})
}

// maintainIndex throws the index away if fn cannot do its work on it. That too frees its room and its words.
func (s *Store) maintainIndex(ctx context.Context, fn func(*sqlite.DB) error) error {
	if !s.index.Exists() {
		return nil
	}
	err := s.index.Use(ctx, fn)
	if errors.Is(err, ErrCorrupt) || errors.Is(err, ErrFull) || errors.Is(err, ErrBusy) || sqlite.IsUnusable(err) {
		return s.index.Discard(ctx)
	}
	return err
}

// compact merges an index into one segment. Only then are the words of the rows that were taken out gone from it.
func (x searchIndex) compact(ctx context.Context, db *sqlite.DB) error {
	// A negative number of pages begins a merge of everything, and a positive one goes on with it.
	sign := -1
	return db.WriteSlices(ctx, func(tx *sqlite.Tx) (bool, error) {
		before, err := sqlite.Value[int64](tx, `SELECT total_changes()`)
		if err != nil {
			return false, err
		}
		if err := tx.Exec(x.sql(`INSERT INTO {index} ({index}, rank) VALUES ('merge', ?)`), sign*tx.Share(1000)); err != nil {
			return false, err
		}
		sign = 1
		if merged, err := sqlite.Value[bool](tx, `SELECT total_changes() - ? > 1`, before); err != nil || merged {
			return false, err
		}
		return true, tx.Exec(x.sql(`UPDATE index_states SET removed = 0 WHERE source = '{source}'`))
	})
}
