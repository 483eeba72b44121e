package store

import (
	"strings"

	"github.com/stemma-store/stemma/internal/fulltext"
	"github.com/stemma-store/stemma/internal/sqlite"
)

var entryIndex = searchIndex{
	names: strings.NewReplacer("{index}", "search_index", "{state}", "search_state", "{source}", "entries", "{size}", "octet_length(content)"),
	add:   indexEntries,
}

// SearchText returns the entry's content as a search reads it: without terminal
// codes, and for a tool's call or result with the escapes of any JSON undone.
func (e Entry) SearchText() string { return searchText(e.Type, e.Content) }

// searchText is part of the file format. See package fulltext before changing it.
func searchText(kind EntryType, content string) string {
	if kind == EntryToolCall || kind == EntryToolResult {
		return fulltext.TextOfTool(content)
	}
	return fulltext.Text(content)
}

// indexable is what the index takes from an entry.
type indexable struct {
	PK       int64
	Type     EntryType
	ToolName string
	Content  string
}

const selectIndexable = `SELECT pk, type, tool_name, content FROM entries WHERE `

func (e indexable) text() string { return searchText(e.Type, fulltext.Ends(e.Content)) }

func (e indexable) words() string {
	if e.ToolName == "" {
		return fulltext.Terms(e.text())
	}
	return fulltext.Terms(e.ToolName) + "\n" + fulltext.Terms(e.text())
}

func (e indexable) index(tx *sqlite.Tx) error {
	return tx.Exec(`INSERT INTO search_index (rowid, words) VALUES (?, ?)`, e.PK, e.words())
}

// unindex corrupts the index unless e is in it, with just this content.
func (e indexable) unindex(tx *sqlite.Tx) error {
	return tx.Exec(`INSERT INTO search_index (search_index, rowid, words) VALUES ('delete', ?, ?)`, e.PK, e.words())
}

func indexEntries(tx *sqlite.Tx, after, upTo int64) error {
	for e, err := range sqlite.Rows[indexable](tx, selectIndexable+`pk > ? AND pk <= ? ORDER BY pk`, after, upTo) {
		if err == nil {
			err = e.index(tx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// unindexEntries takes a branch's entries from a depth on out of the index. It
// goes in order of pk, as FTS5 writes a segment each time that keys go back.
func unindexEntries(tx *sqlite.Tx, branch, fromSeq int64) error {
	state, err := entryIndex.state(tx)
	if err != nil {
		return err
	}
	var removed, size int64
	for e, err := range sqlite.Rows[indexable](tx,
		selectIndexable+`branch = ? AND seq >= ? AND +pk > ? AND +pk <= ? ORDER BY seq`, branch, fromSeq, state.Waiting, state.Indexed) {
		if err == nil {
			err = e.unindex(tx)
		}
		if err != nil {
			return err
		}
		removed, size = removed+1, size+int64(len(e.Content))
	}
	return entryIndex.countRemoved(tx, removed, size)
}

// reindexEntry gives the index the content that an entry is about to have.
func reindexEntry(tx *sqlite.Tx, pk int64, content string) error {
	state, err := entryIndex.state(tx)
	if err != nil || !state.has(pk) {
		return err
	}
	e, found, err := sqlite.Get[indexable](tx, selectIndexable+`pk = ?`, pk)
	if err != nil || !found {
		return err
	}
	if err := e.unindex(tx); err != nil {
		return err
	}
	e.Content = content
	return e.index(tx)
}
