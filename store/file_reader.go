package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/filetree"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// FileReader reads one version of a file. It holds one chunk and no connection,
// so it needs no closing. It is not safe for concurrent use.
//
// It returns no byte that it has not verified: damage is an [ErrCorrupt]. If the
// file is replaced or removed, and its content collected, before a read reaches
// it, that is an [ErrConflict]. It never ends short.
type FileReader struct {
	File

	ctx    context.Context
	s      *Store
	offset int64
	chunk  chunk
	whole  hash.Hash // of the chunks before next
	next   int64
}

type chunk struct {
	Seq    int64
	SHA256 string
	Data   []byte
}

// OpenFile opens a session's file. The context governs every read.
func (s *Store) OpenFile(ctx context.Context, sessionID, name string) (*FileReader, error) {
	name, err := filetree.CleanPath(name)
	if err != nil {
		return nil, err
	}
	// The first chunk comes from the same snapshot, so a small file is always read whole.
	var first chunk
	file, err := read(ctx, s, func(tx *sqlite.Tx) (File, error) {
		session, err := findSession(tx, sessionID)
		if err != nil {
			return File{}, err
		}
		file, err := findFile(tx, session.sessionRef, name)
		if err == nil && file.Size > 0 {
			first, err = loadChunk(tx, file, 0)
		}
		return file, err
	})
	if err != nil {
		return nil, err
	}
	r := s.newFileReader(ctx, file)
	if file.Size > 0 {
		if err := r.accept(first); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (s *Store) newFileReader(ctx context.Context, file File) *FileReader {
	return &FileReader{File: file, ctx: ctx, s: s, chunk: chunk{Seq: -1}, whole: sha256.New()}
}

// Read implements io.Reader.
func (r *FileReader) Read(p []byte) (int, error) {
	if r.offset >= r.Size {
		return 0, io.EOF
	}
	if seq := r.offset / chunkBytes; seq != r.chunk.Seq {
		c, err := read(r.ctx, r.s, func(tx *sqlite.Tx) (chunk, error) { return loadChunk(tx, r.File, seq) })
		if err != nil {
			return 0, err
		}
		if err := r.accept(c); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.chunk.Data[r.offset%chunkBytes:])
	r.offset += int64(n)
	return n, nil
}

// Seek implements io.Seeker.
func (r *FileReader) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekCurrent:
		offset += r.offset
	case io.SeekEnd:
		offset += r.Size
	}
	if offset < 0 {
		return 0, fault.Invalidf("seek to before the start of file %q", r.Path)
	}
	r.offset = offset
	return offset, nil
}

// accept verifies a chunk, and with the last of an unbroken run, the whole file.
func (r *FileReader) accept(c chunk) error {
	rest := r.Size - c.Seq*chunkBytes
	sound := int64(len(c.Data)) == min(rest, chunkBytes) && hashOf(c.Data) == c.SHA256
	if sound && c.Seq == r.next {
		r.whole.Write(c.Data)
		r.next++
	}
	if sound && rest <= chunkBytes && r.next > c.Seq {
		sound = hex.EncodeToString(r.whole.Sum(nil)) == r.SHA256
	}
	if !sound {
		return fault.Errorf(ErrCorrupt, "file %q does not match its hash (put it again, or restore a backup)", r.Path)
	}
	r.chunk = c
	return nil
}

func loadChunk(tx *sqlite.Tx, file File, seq int64) (chunk, error) {
	c, found, err := sqlite.Get[chunk](tx, `
		SELECT c.sha256, c.data
		FROM blobs b
		LEFT JOIN blob_chunks bc ON bc.blob = b.pk AND bc.seq = ?
		LEFT JOIN chunks c       ON c.pk = bc.chunk
		WHERE b.sha256 = ?`, seq, file.SHA256)
	if err == nil && !found {
		err = fault.Conflictf("file %q was replaced or removed while it was being read", file.Path)
	}
	c.Seq = seq
	return c, err
}
