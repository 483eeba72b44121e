package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/filetree"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// stagedFile is a file whose content has been uploaded.
type stagedFile struct {
	File
	replaces string // the hash of the session's file at this path, if it has one
}

// stageFile uploads a file that the session lacks. One that differs is replaced
// only along with new entries, which show that the source is the newer.
func (im *importer) stageFile(ctx context.Context, si *sessionImport, f BundleFile) (err error) {
	f.Path, err = filetree.CleanPath(f.Path)
	if err != nil {
		return err
	}
	if err := checkTime("updated_at", f.UpdatedAt); err != nil {
		return err
	}
	var redacted bool
	old, err := read(ctx, im.Store, func(tx *sqlite.Tx) (File, error) {
		old, err := sqlite.Value[File](tx, selectFiles+` AND f.path = ?`, si.state.PK, f.Path)
		if err == nil {
			redacted, err = importedFileWasRedacted(tx, si.SessionID, f.File, old)
		}
		return old, err
	})
	if err != nil {
		return err
	}
	if redacted {
		si.FilesRedacted = append(si.FilesRedacted, f.Path)
		return nil
	}
	if old.SHA256 != "" || im.dryRun {
		sum, err := f.read(hashContent)
		if err != nil || sum == old.SHA256 {
			return err
		}
		if old.SHA256 != "" && si.Added == 0 {
			si.FilesKept = append(si.FilesKept, f.Path)
			return nil
		}
	}
	si.Files++
	if im.dryRun {
		return nil
	}
	if im.upload == nil {
		im.upload = im.newUpload()
	}
	f.SHA256, err = f.read(func(r io.Reader) (string, error) {
		content, err := im.upload.add(ctx, r)
		return content.SHA256, err
	})
	if err != nil {
		return err
	}
	si.files = append(si.files, stagedFile{f.File, old.SHA256})
	return im.keepStages(ctx)
}

// read passes the file's content to hash, and checks the result.
func (f BundleFile) read(hash func(io.Reader) (string, error)) (string, error) {
	r, err := f.Open()
	if err != nil {
		return "", err
	}
	defer r.Close()
	sum, err := hash(r)
	if err == nil && cmp.Or(f.SHA256, sum) != sum {
		err = fault.Invalidf("its content does not match its sha256")
	}
	return sum, err
}

func hashContent(r io.Reader) (string, error) {
	h := sha256.New()
	_, err := io.Copy(h, r)
	return hex.EncodeToString(h.Sum(nil)), err
}

// keepStages stops the entries from expiring while many files follow them.
func (im *importer) keepStages(ctx context.Context) error {
	if len(im.stages) == 0 || im.now().Sub(im.renewed) <= stageLife/5 {
		return nil
	}
	return im.db.Write(ctx, func(tx *sqlite.Tx) error { return im.renew(tx, new(stagedTree)) })
}

func (si *sessionImport) publishFiles(tx *sqlite.Tx) error {
	session := si.state.sessionRef
	for _, f := range si.files {
		now, err := sqlite.Value[File](tx, selectFiles+` AND f.path = ?`, session.PK, f.Path)
		if err != nil {
			return err
		}
		if now.SHA256 != f.replaces || f.replaces != "" && si.HeadKept {
			si.Files, si.FilesKept = si.Files-1, append(si.FilesKept, f.Path)
			continue
		}
		if err := publishFile(tx, session, f.File); err != nil {
			return fmt.Errorf("file %q: %w", f.Path, err)
		}
	}
	return nil
}

func publishFile(tx *sqlite.Tx, session sessionRef, f File) error {
	if err := checkPathFree(tx, session, f.Path); err != nil {
		return err
	}
	if _, err := setFile(tx, session, f.Path, blob{SHA256: f.SHA256}, f.Executable); err != nil {
		return err
	}
	err := tx.Exec(`UPDATE files SET updated_at = coalesce(?, updated_at) WHERE session = ? AND path = ?`, f.UpdatedAt, session.PK, f.Path)
	return cmp.Or(err, record(tx, session, Event{Kind: EventFilePut, SubjectID: f.Path, New: f.SHA256}))
}
