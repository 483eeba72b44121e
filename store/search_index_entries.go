package store

import (
	"strings"

	"github.com/stemma-store/stemma/internal/fulltext"
	"github.com/stemma-store/stemma/internal/sqlite"
)

var entryIndex = searchIndex{
	names: strings.NewReplacer("{index}", "entry_words", "{source}", "entries", "{size}", "octet_length(content)",
		"{identity}", "id || ' ' || time", "{highest}", highestEntry),
	read: wordsOfEntries,
}

// SearchText returns the entry's content as a search reads it: without terminal
// codes, and for a tool's call or result with the escapes of any JSON undone.
func (e Entry) SearchText() string { return searchText(e.Type, e.Content) }

// A change to searchText needs a new indexVersion.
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

func (e indexable) text() string { return searchText(e.Type, fulltext.Ends(e.Content)) }

func (e indexable) words() string {
	if e.ToolName == "" {
		return fulltext.Terms(e.text())
	}
	return fulltext.Terms(e.ToolName) + "\n" + fulltext.Terms(e.text())
}

func wordsOfEntries(tx *sqlite.Tx, after, upTo int64) (rows []rowWords, _ error) {
	for e, err := range sqlite.Rows[indexable](tx, `SELECT pk, type, tool_name, content FROM entries WHERE pk > ? AND pk <= ? ORDER BY pk`, after, upTo) {
		if err != nil {
			return nil, err
		}
		rows = append(rows, rowWords{e.PK, e.words()})
	}
	return rows, nil
}
