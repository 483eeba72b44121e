package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/filetree"
	"github.com/stemma-store/stemma/internal/sqlite"
)

const (
	chunkBytes = 1 << 20
	// uploadLife is how long an upload outlasts its last commit before a sweep takes it for abandoned.
	uploadLife = time.Hour
)

// blob names a file's content.
type blob = filetree.Content

// upload stores content in short commits, and pins it until the commit that
// puts it in a manifest. Call add for each file, then finish and setFile in
// that commit. Always call end.
type upload struct {
	s      *Store
	id     string
	buffer []byte

	begun   bool // it has a row
	pending []func(*sqlite.Tx) error
	bytes   int // held by pending
}

func (s *Store) newUpload() *upload { return &upload{s: s, id: newID()} }

// add reads content to its end, holding no more than a slice of it at a time.
func (u *upload) add(ctx context.Context, content io.Reader) (blob, error) {
	if u.buffer == nil {
		u.buffer = make([]byte, chunkBytes)
	}
	var (
		size   int64
		chunks []string
		whole  = sha256.New()
	)
	for more := true; more; {
		n, err := fill(content, u.buffer)
		more = err == nil
		if !more && !errors.Is(err, io.EOF) {
			return blob{}, err
		}
		size += int64(n)
		if size > MaxFileBytes {
			return blob{}, filetree.ErrFileTooLarge
		}
		if n == 0 {
			break
		}
		data := bytes.Clone(u.buffer[:n])
		whole.Write(data)
		sum := hashOf(data)
		chunks = append(chunks, sum)
		if err := u.queue(ctx, sum, n, func(tx *sqlite.Tx) error { return insertChunk(tx, sum, data) }); err != nil {
			return blob{}, err
		}
	}
	b := blob{SHA256: hex.EncodeToString(whole.Sum(nil)), Size: size}
	return b, u.queue(ctx, b.SHA256, 0, func(tx *sqlite.Tx) error { return insertBlob(tx, b, chunks) })
}

// fill is io.ReadFull, but returns the reader's own error: there, a body that
// was cut short could not be told from one that is shorter than the buffer.
func fill(r io.Reader, buffer []byte) (n int, err error) {
	for n < len(buffer) && err == nil {
		var got int
		got, err = r.Read(buffer[n:])
		n += got
	}
	return n, err
}

func hashOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// queue adds a write of the content with that hash, and commits once there is a slice of them.
func (u *upload) queue(ctx context.Context, sum string, size int, insert func(*sqlite.Tx) error) error {
	u.pending = append(u.pending, insert, func(tx *sqlite.Tx) error {
		return tx.Exec(`INSERT INTO pins (sha256, upload) VALUES (?, ?) ON CONFLICT DO NOTHING`, sum, u.id)
	})
	u.bytes += size
	if u.bytes < sliceBytes && len(u.pending) < sliceEntries {
		return ctx.Err()
	}
	if err := u.s.db.Write(ctx, u.writePending); err != nil {
		return err
	}
	u.begun, u.pending, u.bytes = true, nil, 0
	sqlite.Pause()
	return nil
}

func (u *upload) writePending(tx *sqlite.Tx) error {
	query := `INSERT INTO uploads (expires_at, id) VALUES (?, ?)`
	if u.begun {
		query = `UPDATE uploads SET expires_at = ? WHERE id = ?`
	}
	if changed, err := tx.Change(query, tx.Now.Add(uploadLife), u.id); err != nil {
		return err
	} else if changed == 0 {
		return fault.Busyf("the upload stalled for over %v and was given up (try again)", uploadLife)
	}
	for _, step := range u.pending {
		if err := step(tx); err != nil {
			return err
		}
	}
	return nil
}

// finish writes what is left and removes the pins, in the commit that refers to
// the blobs. If that commit fails, finish may be called in another.
func (u *upload) finish(tx *sqlite.Tx) error {
	if err := u.writePending(tx); err != nil {
		return err
	}
	return u.unpin(tx)
}

func (u *upload) unpin(tx *sqlite.Tx) error { return tx.Exec(`DELETE FROM uploads WHERE id = ?`, u.id) }

// end collects whatever the upload stored or replaced that no file refers to.
func (u *upload) end(ctx context.Context) {
	var err error
	if u.begun {
		err = u.s.db.Write(context.WithoutCancel(ctx), u.unpin)
	}
	err = errors.Join(err, u.s.collectBlobs(ctx))
	if err != nil {
		u.s.logLeftover(ctx, err)
	}
}

// insertChunk also repairs a stored chunk that has been damaged.
func insertChunk(tx *sqlite.Tx, sum string, data []byte) error {
	return tx.Exec(`
		INSERT INTO chunks (sha256, data) VALUES (?, ?)
		ON CONFLICT (sha256) DO UPDATE SET data = excluded.data WHERE data <> excluded.data`, sum, data)
}

func insertBlob(tx *sqlite.Tx, b blob, chunks []string) error {
	pk, inserted, err := sqlite.Get[int64](tx, `INSERT INTO blobs (sha256, size) VALUES (?, ?) ON CONFLICT DO NOTHING RETURNING pk`, b.SHA256, b.Size)
	if !inserted {
		return err
	}
	for seq, sum := range chunks {
		if err := tx.Exec(`INSERT INTO blob_chunks (blob, seq, chunk) VALUES (?, ?, (SELECT pk FROM chunks WHERE sha256 = ?))`, pk, seq, sum); err != nil {
			return err
		}
	}
	return nil
}

func expireUploads(tx *sqlite.Tx) error {
	return tx.Exec(`DELETE FROM uploads WHERE expires_at <= ?`, tx.Now)
}

const selectDuePins = `SELECT sha256 FROM pins WHERE upload NOT IN (SELECT id FROM uploads) LIMIT ?`

// collectBlobs removes, in short commits, the content that nothing refers to any more.
func (s *Store) collectBlobs(ctx context.Context) error {
	due, err := read(ctx, s, func(tx *sqlite.Tx) (string, error) { return sqlite.Value[string](tx, selectDuePins, 1) })
	if err != nil || due == "" {
		return err
	}
	return s.db.WriteSlices(ctx, func(tx *sqlite.Tx) (done bool, _ error) {
		for checked, freed := 0, int64(0); checked < tx.Share(sliceEntries); {
			sums, err := sqlite.Select[string](tx, selectDuePins, 100)
			if err != nil || len(sums) == 0 {
				return true, err
			}
			for _, sum := range sums {
				size, err := collectContent(tx, sum)
				checked, freed = checked+1, freed+size
				if err != nil || freed >= int64(tx.Share(sliceBytes)) {
					return false, err
				}
			}
		}
		return false, nil
	})
}

// collectContent removes the blob and the chunk with this hash, unless a file,
// blob or upload needs them now. It returns the size of what it removed.
func collectContent(tx *sqlite.Tx, sum string) (int64, error) {
	if err := tx.Exec(`DELETE FROM pins WHERE sha256 = ? AND upload NOT IN (SELECT id FROM uploads)`, sum); err != nil {
		return 0, err
	}
	if _, pinned, err := sqlite.Get[int64](tx, `SELECT 1 FROM pins WHERE sha256 = ?`, sum); err != nil || pinned {
		return 0, err
	}
	blobSize, err := collectBlob(tx, sum)
	if err != nil {
		return 0, err
	}
	chunkSize, err := sqlite.Value[int64](tx, `
		DELETE FROM chunks WHERE sha256 = ? AND NOT EXISTS (SELECT 1 FROM blob_chunks WHERE chunk = chunks.pk)
		RETURNING length(data)`, sum)
	return max(blobSize, chunkSize), err
}

// collectBlob returns the size of what it removed.
func collectBlob(tx *sqlite.Tx, sum string) (int64, error) {
	b, unused, err := sqlite.Get[blobRow](tx, `SELECT pk, size FROM blobs WHERE sha256 = ? AND NOT EXISTS (SELECT 1 FROM files WHERE blob = blobs.pk)`, sum)
	if err != nil || !unused {
		return 0, err
	}
	if err := fileIndex.noteChange(tx, b.PK); err != nil {
		return 0, err
	}
	return b.Size, tx.Exec(`DELETE FROM blobs WHERE pk = ?`, b.PK)
}
