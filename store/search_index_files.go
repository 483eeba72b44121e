package store

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/stemma-store/stemma/internal/fulltext"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// fileIndex has a row for each blob, so files with the same content share one.
var fileIndex = searchIndex{
	names: strings.NewReplacer("{index}", "search_file_index", "{state}", "search_file_state", "{source}", "blobs",
		"{size}", fmt.Sprintf("min(size, %d)", fulltext.MaxTextBytes)),
	add: indexBlobs,
}

// blobRow is a blob by its key.
type blobRow struct{ PK, Size int64 }

// text returns what is searched of a blob, which is nothing if it is not text: if that part has a NUL.
// It is part of the file format. Sound is false if the blob is damaged.
func (b blobRow) text(tx *sqlite.Tx) (text string, sound bool, _ error) {
	const half = fulltext.MaxTextBytes / 2
	if b.Size <= fulltext.MaxTextBytes {
		whole, sound, err := b.read(tx, 0, b.Size)
		if err != nil || !sound || bytes.IndexByte(whole, 0) >= 0 {
			return "", sound, err
		}
		return fulltext.TextOfFile(string(whole)), true, nil
	}
	var ends [2]string
	for i, from := range []int64{0, b.Size - half} {
		end, sound, err := b.read(tx, from, from+half)
		if err != nil || !sound || bytes.IndexByte(end, 0) >= 0 {
			return "", sound, err
		}
		ends[i] = string(end)
	}
	return fulltext.TextOfFile(fulltext.JoinEnds(ends[0], ends[1])), true, nil
}

// read returns the bytes from one offset up to another, if their chunks are sound.
func (b blobRow) read(tx *sqlite.Tx, from, to int64) (data []byte, sound bool, _ error) {
	first := from / chunkBytes
	for c, err := range sqlite.Rows[chunk](tx, `
		SELECT c.sha256, c.data FROM blob_chunks bc JOIN chunks c ON c.pk = bc.chunk
		WHERE bc.blob = ? AND bc.seq BETWEEN ? AND ? ORDER BY bc.seq`, b.PK, first, (to-1)/chunkBytes) {
		if err != nil || hashOf(c.Data) != c.SHA256 {
			return nil, false, err
		}
		data = append(data, c.Data...)
	}
	from, to = from-first*chunkBytes, to-first*chunkBytes
	if int64(len(data)) < to {
		return nil, false, nil
	}
	return data[from:to], true, nil
}

// indexBlobs gives a damaged blob no words. Doctor reports it.
func indexBlobs(tx *sqlite.Tx, after, upTo int64) error {
	for b, err := range sqlite.Rows[blobRow](tx, `SELECT pk, size FROM blobs WHERE pk > ? AND pk <= ? ORDER BY pk`, after, upTo) {
		if err != nil {
			return err
		}
		text, _, err := b.text(tx)
		if err != nil {
			return err
		}
		if err := tx.Exec(`INSERT INTO search_file_index (rowid, words) VALUES (?, ?)`, b.PK, fulltext.Terms(text)); err != nil {
			return err
		}
	}
	return nil
}

// unindexBlob takes a blob that is about to be deleted out of the index, and returns how many bytes of text that took.
func unindexBlob(tx *sqlite.Tx, b blobRow) (int64, error) {
	// FTS5 keeps each row's count of words there.
	hasWords, indexed, err := sqlite.Get[bool](tx, `SELECT sz <> x'00' FROM search_file_index_docsize WHERE id = ?`, b.PK)
	if err != nil || !indexed {
		return 0, err
	}
	text, sound := "", true
	if hasWords {
		text, sound, err = b.text(tx)
	}
	if err != nil {
		return 0, err
	}
	if !sound { // the words that it had are unknown, and must not stay
		return 0, fileIndex.empty(tx)
	}
	if err := tx.Exec(`INSERT INTO search_file_index (search_file_index, rowid, words) VALUES ('delete', ?, ?)`, b.PK, fulltext.Terms(text)); err != nil {
		return 0, err
	}
	return int64(len(text)), fileIndex.countRemoved(tx, 1, int64(len(text)))
}
