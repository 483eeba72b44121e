package store

import (
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// The search index is a file of its own, with its own writer, so that indexing never
// holds up a write. It follows the store: new rows by their pks, and rows that were
// deleted or redacted by the table search_changes. It can be thrown away at any time.

// indexVersion must change with indexSchema, and with what package fulltext makes of a text.
const indexVersion = 1

// Package fulltext has split and folded any text that is not ASCII, so the simplest tokenizer will do.
// A slice of indexing fits in the hash, and so makes one segment.
const indexSchema = `
	CREATE VIRTUAL TABLE entry_words USING fts5 (words, content = '', contentless_delete = 1, tokenize = 'ascii');
	CREATE VIRTUAL TABLE blob_words  USING fts5 (words, content = '', contentless_delete = 1, tokenize = 'ascii');
	INSERT INTO entry_words (entry_words, rank) VALUES ('hashsize', 16777216), ('automerge', 8), ('deletemerge', 0);
	INSERT INTO blob_words  (blob_words, rank)  VALUES ('hashsize', 16777216), ('automerge', 8), ('deletemerge', 0);
	CREATE TABLE index_states (
		source  TEXT PRIMARY KEY,
		waiting INTEGER NOT NULL,
		indexed INTEGER NOT NULL,
		newest  TEXT    NOT NULL,
		changes INTEGER NOT NULL,
		removed INTEGER NOT NULL
	) STRICT`

func (s *Store) newIndexFile(ctx context.Context) *sqlite.Cache {
	return s.db.NewCache(sqlite.CacheConfig{
		Path: s.home.Path(home.SearchFile), Schema: indexSchema, Version: indexVersion,
		OnCreate: func() { s.keepOwner(context.WithoutCancel(ctx)) },
	})
}

// firstIndexedSchema is the first version of the store to have its index in that file.
const firstIndexedSchema = 17

// removeStrayIndex removes the index that lies beside an older store, as it does once someone has gone
// back to the older program. That keeps no search_changes, so the index cannot tell what it has missed.
func (s *Store) removeStrayIndex(schema int64) error {
	if schema >= firstIndexedSchema {
		return nil
	}
	return sqlite.RemoveCache(s.home.Path(home.SearchFile))
}

// searchIndex is an FTS5 table that follows the rows of one of the store's tables, by their pks.
type searchIndex struct {
	// names fills in the {index} and {source} tables of a statement, and the {size} and {identity} of a source row.
	names *strings.Replacer
	// read returns the words of the source's rows above one pk, up to another.
	read func(tx *sqlite.Tx, after, upTo int64) ([]rowWords, error)
}

type rowWords struct {
	pk    int64
	words string
}

func searchIndexes() []searchIndex { return []searchIndex{entryIndex, fileIndex} }

func (x searchIndex) sql(statement string) string { return x.names.Replace(statement) }

// indexState is how far an index has followed the store.
type indexState struct {
	// It has the rows above Waiting, up to Indexed. Waiting is 0 unless it is being rebuilt.
	Waiting, Indexed int64
	// Newest identifies the row at Indexed. Should another be there, the store is not the one that was indexed.
	Newest string
	// Changes is the last row of search_changes that it has heeded.
	Changes int64
	// Removed counts the rows taken out, whose words take up room until it is compacted.
	Removed int64
}

func (s indexState) has(pk int64) bool { return pk > s.Waiting && pk <= s.Indexed }

func (x searchIndex) state(index *sqlite.Tx) (indexState, bool, error) {
	return sqlite.Get[indexState](index, x.sql(`SELECT waiting, indexed, newest, changes, removed FROM index_states WHERE source = '{source}'`))
}

func (x searchIndex) saveState(index *sqlite.Tx, s indexState) error {
	return index.Exec(x.sql(`REPLACE INTO index_states VALUES ('{source}', ?, ?, ?, ?, ?)`), s.Waiting, s.Indexed, s.Newest, s.Changes, s.Removed)
}

// noteChange tells the index, in the store's own commit, that the row with this pk is deleted or has other text.
func (x searchIndex) noteChange(tx *sqlite.Tx, pk int64) error {
	return tx.Exec(x.sql(`INSERT INTO search_changes (source, row) VALUES ('{source}', ?)`), pk)
}

// sourceState is what the store says of a table that is indexed.
type sourceState struct {
	Last, Highest           int64 // the greatest pk that it has, and that it has ever had
	FirstChange, LastChange int64 // search_changes has all after the first, up to the last
	Upgraded                int64 // the greatest pk at the upgrade that dropped the old index
	AtIndexed               string
}

func (x searchIndex) sourceState(tx *sqlite.Tx, indexed int64) (sourceState, error) {
	return sqlite.Value[sourceState](tx, x.sql(`
		SELECT (SELECT max(pk) FROM {source}) AS last, {highest} AS highest, last_change,
		       coalesce((SELECT min(pk) - 1 FROM search_changes), last_change) AS first_change,
		       (SELECT last FROM search_upgrade WHERE source = '{source}') AS upgraded,
		       (SELECT {identity} FROM {source} WHERE pk = ?) AS at_indexed
		FROM (SELECT (SELECT seq FROM sqlite_sequence WHERE name = 'search_changes') AS last_change)`), indexed)
}

// follows reports whether an index was made from this store, and has missed none of its changes.
// It may not be after a power cut, or if one of the two files was put back without the other.
func (s indexState) follows(source sourceState) bool {
	return s.Indexed <= source.Highest && (source.AtIndexed == "" || source.AtIndexed == s.Newest) &&
		s.Changes >= source.FirstChange && s.Changes <= source.LastChange
}

// UpdateSearchIndex indexes the entries and files stored so far, and finishes any
// rebuild of the index. It holds up no other write, and writes nothing if there is
// nothing to do. A long-lived program calls it every few seconds to spare its searches the wait.
func (s *Store) UpdateSearchIndex(ctx context.Context) error {
	return s.updateIndexes(ctx, searchIndexes(), indexUpdate{newRows: true, rebuildSlices: math.MaxInt})
}

// RebuildSearchIndex throws the index away and makes it again from the entries and files.
// If that is cut short, [Store.UpdateSearchIndex] goes on with it.
func (s *Store) RebuildSearchIndex(ctx context.Context) error {
	if err := s.index.Discard(ctx); err != nil {
		return err
	}
	return s.updateIndexes(ctx, searchIndexes(), indexUpdate{newRows: true, newestFirst: true, rebuildSlices: math.MaxInt})
}

// indexUpdate says how much to do, besides heeding the changes.
type indexUpdate struct {
	newRows       bool
	newestFirst   bool // an empty index takes all rows as a rebuild, which searches do not wait for
	rebuildSlices int  // the most commits to spend on each index's rebuild
	lockTimeout   time.Duration
}

func (s *Store) updateIndexes(ctx context.Context, indexes []searchIndex, u indexUpdate) error {
	return s.index.Use(ctx, func(db *sqlite.DB) error {
		for _, x := range indexes {
			if err := (&indexer{searchIndex: x, indexUpdate: u, store: s.db}).run(ctx, db); err != nil {
				return err
			}
		}
		return nil
	})
}

var forgetLockTimeout = 20 * time.Second // a variable so that tests can shrink it

// forgetChanges takes what was deleted out of the index, and then out of search_changes.
func (s *Store) forgetChanges(ctx context.Context) error {
	last, err := read(ctx, s, func(tx *sqlite.Tx) (int64, error) {
		return sqlite.Value[int64](tx, `SELECT max(pk) FROM search_changes`)
	})
	if err != nil || last == 0 {
		return err
	}
	// An index that is made meanwhile either heeds them, or finds that it has missed them and starts over.
	var busy bool
	err = s.maintainIndex(ctx, func(*sqlite.DB) error {
		err := s.updateIndexes(ctx, searchIndexes(), indexUpdate{lockTimeout: forgetLockTimeout})
		busy = errors.Is(err, ErrBusy)
		if busy {
			return nil // the changes can wait for the next sweep, and the index is worth keeping
		}
		return err
	})
	if err != nil || busy {
		return err
	}
	return s.db.WriteSlices(ctx, func(tx *sqlite.Tx) (bool, error) {
		most := tx.Share(10 * sliceEntries)
		deleted, err := tx.Change(`DELETE FROM search_changes WHERE pk <= min(?, (SELECT min(pk) - 1 FROM search_changes) + ?)`, last, most)
		return deleted < int64(most), err
	})
}
