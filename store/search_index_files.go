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
	names: strings.NewReplacer("{index}", "blob_words", "{source}", "blobs", "{size}", fmt.Sprintf("min(size, %d)", fulltext.MaxTextBytes),
		"{identity}", "CAST(size AS TEXT)", "{highest}", "(SELECT seq FROM sqlite_sequence WHERE name = 'blobs')"),
	read: wordsOfBlobs,
}

// blobRow is a blob by its key.
type blobRow struct{ PK, Size int64 }

// text returns what is searched of a blob, which is nothing if it is damaged, or if
// that part has a NUL and so is not text. A change to it needs a new indexVersion.
func (b blobRow) text(tx *sqlite.Tx) (string, error) {
	const half = fulltext.MaxTextBytes / 2
	if b.Size <= fulltext.MaxTextBytes {
		whole, sound, err := b.read(tx, 0, b.Size)
		if err != nil || !sound || bytes.IndexByte(whole, 0) >= 0 {
			return "", err
		}
		return fulltext.TextOfFile(string(whole)), nil
	}
	var ends [2]string
	for i, from := range []int64{0, b.Size - half} {
		end, sound, err := b.read(tx, from, from+half)
		if err != nil || !sound || bytes.IndexByte(end, 0) >= 0 {
			return "", err
		}
		ends[i] = string(end)
	}
	return fulltext.TextOfFile(fulltext.JoinEnds(ends[0], ends[1])), nil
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

func wordsOfBlobs(tx *sqlite.Tx, after, upTo int64) (rows []rowWords, _ error) {
	for b, err := range sqlite.Rows[blobRow](tx, `SELECT pk, size FROM blobs WHERE pk > ? AND pk <= ? ORDER BY pk`, after, upTo) {
		if err != nil {
			return nil, err
		}
		text, err := b.text(tx)
		if err != nil {
			return nil, err
		}
		rows = append(rows, rowWords{b.PK, fulltext.Terms(text)})
	}
	return rows, nil
}
