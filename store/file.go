package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/filetree"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// Limits on files. Anything larger is an ErrTooLarge.
const (
	MaxFileBytes     = filetree.MaxFileBytes // one file's content
	MaxPathBytes     = filetree.MaxPathBytes // its path
	MaxSnapshotFiles = filetree.MaxFiles     // the files in one snapshot
)

// The events of files. SubjectID is the path, and Old and New are hashes.
const (
	EventFilePut          EventKind = "file_put"
	EventFileDeleted      EventKind = "file_deleted"
	EventFilesSnapshotted EventKind = "files_snapshotted" // one for the whole snapshot
)

// File is an entry in a session's manifest.
type File struct {
	// Path is relative, with slashes.
	Path       string    `json:"path"`
	Size       int64     `json:"size"`
	SHA256     string    `json:"sha256"`
	Executable bool      `json:"executable"`
	UpdatedAt  time.Time `json:"updated_at"`
}

// PutFileParams describes a file to store.
type PutFileParams struct {
	SessionID string
	Path      string
	Content   io.Reader
	// Size, if it is known, lets a file past the limit be refused unread. Without
	// it, a stream of over 8 MiB first goes to a temporary file in the home.
	Size       int64
	Executable bool
	// IfMatch, if set, is the SHA-256 that the file at Path must have now, and
	// IfNoneMatch one that it must not have. Each may be a list with commas, or
	// [AnyFile]: so IfNoneMatch with AnyFile only creates. They are checked in the
	// commit that stores the file, and fail with [ErrPreconditionFailed].
	IfMatch, IfNoneMatch string
}

// PutFile streams a file in, replacing any at that path. The content is written
// in short commits and appears in the last, so a call that fails changes no
// file. A path that would be both a file and a directory is an [ErrConflict].
func (s *Store) PutFile(ctx context.Context, p PutFileParams) (file File, err error) {
	p.Path, err = filetree.CleanPath(p.Path)
	if err != nil {
		return File{}, err
	}
	file, err = s.putFile(ctx, p)
	if err != nil {
		return File{}, fmt.Errorf("put file %q: %w", p.Path, err)
	}
	return file, nil
}

func (s *Store) putFile(ctx context.Context, p PutFileParams) (File, error) {
	if p.Content == nil {
		return File{}, fault.Invalidf("content is nil")
	}
	if p.Size > MaxFileBytes {
		return File{}, filetree.ErrFileTooLarge
	}
	session, err := s.uploadTarget(ctx, p.SessionID)
	if err != nil {
		return File{}, err
	}
	condition := fileCondition{p.IfMatch, p.IfNoneMatch}
	if condition != (fileCondition{}) { // checked now too, to spare an upload that is bound to fail
		if err := s.db.Read(ctx, func(tx *sqlite.Tx) error { return condition.check(tx, session, p.Path) }); err != nil {
			return File{}, err
		}
	}
	stream, release, err := filetree.CheckSize(ctx, p.Content, p.Size, s.Home())
	defer release()
	if err != nil {
		return File{}, err
	}
	up := s.newUpload()
	defer up.end(ctx)
	content, err := up.add(ctx, stream)
	if err != nil {
		return File{}, err
	}
	return write(ctx, s, func(tx *sqlite.Tx) (File, error) {
		if err := cmp.Or(checkUploadTarget(tx, session), condition.check(tx, session, p.Path), checkPathFree(tx, session, p.Path)); err != nil {
			return File{}, err
		}
		if err := up.finish(tx); err != nil {
			return File{}, err
		}
		if _, err := setFile(tx, session, p.Path, content, p.Executable); err != nil {
			return File{}, err
		}
		if err := record(tx, session, Event{Kind: EventFilePut, SubjectID: p.Path, New: content.SHA256}); err != nil {
			return File{}, err
		}
		return findFile(tx, session, p.Path)
	})
}

// uploadTarget finds a session before any content is read for it.
func (s *Store) uploadTarget(ctx context.Context, id string) (sessionRef, error) {
	session, err := read(ctx, s, func(tx *sqlite.Tx) (sessionState, error) { return findSession(tx, id) })
	return session.sessionRef, err
}

// checkUploadTarget refuses a session that was deleted during the upload, even if its id is in use again.
func checkUploadTarget(tx *sqlite.Tx, session sessionRef) error {
	if _, found, err := sqlite.Get[int64](tx, `SELECT 1 FROM sessions WHERE pk = ?`, session.PK); !found {
		return cmp.Or(err, errNoSession(session.ID))
	}
	return nil
}

// setFile writes a manifest row, for a path from filetree.CleanPath and a blob whose
// upload has finished in this transaction. It reports whether anything changed.
func setFile(tx *sqlite.Tx, session sessionRef, name string, content blob, executable bool) (bool, error) {
	changed, err := tx.Change(`
		INSERT INTO files (session, path, blob, executable, updated_at)
		VALUES (?, ?, (SELECT pk FROM blobs WHERE sha256 = ?), ?, ?)
		ON CONFLICT DO UPDATE SET blob = excluded.blob, executable = excluded.executable, updated_at = excluded.updated_at
		WHERE (blob, executable) <> (excluded.blob, excluded.executable)`,
		session.PK, name, content.SHA256, executable, tx.Now)
	return changed > 0, err
}

// checkPathFree keeps a manifest a tree, which can be checked out.
func checkPathFree(tx *sqlite.Tx, session sessionRef, name string) error {
	// '0' is the character after '/'.
	other, err := sqlite.Value[string](tx, `SELECT path FROM files WHERE session = ?1 AND path > ?2 || '/' AND path < ?2 || '0' LIMIT 1`, session.PK, name)
	for _, dir := range filetree.ParentDirs(name) {
		if err == nil && other == "" {
			other, err = sqlite.Value[string](tx, `SELECT path FROM files WHERE session = ? AND path = ?`, session.PK, dir)
		}
	}
	if other != "" {
		return fault.Conflictf("file %q is in the way, as one path cannot be both a file and a directory (remove it first)", other)
	}
	return err
}

// forkFiles copies a manifest.
func forkFiles(tx *sqlite.Tx, source, target sessionRef) error {
	return tx.Exec(`
		INSERT INTO files (session, path, blob, executable, updated_at)
		SELECT ?, path, blob, executable, updated_at FROM files WHERE session = ?`, target.PK, source.PK)
}

// ListFilesParams names a manifest, or the part of it whose paths start with Prefix.
type ListFilesParams struct {
	SessionID string
	Prefix    string

	Limit int
	Page  string // the Next of the page before
}

// FilePage is part of a list. Next is empty on the last page.
type FilePage struct {
	Files []File `json:"files"`
	Next  string `json:"next,omitempty"`
}

// ListFiles returns a session's files in order of path.
func (s *Store) ListFiles(ctx context.Context, p ListFilesParams) (FilePage, error) {
	size, err := pageSize(p.Limit)
	if err != nil {
		return FilePage{}, err
	}
	after, err := parsePage(p.Page, "")
	if err != nil {
		return FilePage{}, err
	}
	return read(ctx, s, func(tx *sqlite.Tx) (page FilePage, _ error) {
		session, err := findSession(tx, p.SessionID)
		if err != nil {
			return page, err
		}
		// No path holds the byte 01 or FF, so these bound the range on both sides.
		page.Files, page.Next, err = selectPage(tx, size, func(f File) string { return f.Path },
			selectFiles+` AND f.path >= ? AND f.path < ? ORDER BY f.path LIMIT ?`, session.PK, max(p.Prefix, after+"\x01"), p.Prefix+"\xff", size+1)
		return page, err
	})
}

// DeleteFilesParams names files to delete.
type DeleteFilesParams struct {
	SessionID string
	Paths     []string
	// MissingOK makes it no error if one does not exist.
	MissingOK bool
	// IfMatch and IfNoneMatch are as in [PutFileParams], for each of the files that exists.
	IfMatch, IfNoneMatch string
}

// DeleteFiles deletes files from a session, all or none, and returns them.
// Content that no other file shares is then collected, and the agent's copy of an attachment removed.
func (s *Store) DeleteFiles(ctx context.Context, p DeleteFilesParams) ([]File, error) {
	names := make([]string, len(p.Paths))
	for i, name := range p.Paths {
		clean, err := filetree.CleanPath(name)
		if err != nil {
			return nil, err
		}
		names[i] = clean
	}
	slices.Sort(names)
	removed, err := write(ctx, s, func(tx *sqlite.Tx) ([]File, error) {
		session, err := findSession(tx, p.SessionID)
		if err != nil {
			return nil, err
		}
		return removeFiles(tx, session.sessionRef, slices.Compact(names), p)
	})
	if err != nil {
		return nil, err
	}
	if err := s.removeAgentsCopies(WithoutGrant(ctx), p.SessionID, removed); err != nil {
		s.log.WarnContext(ctx, "an agent's copy of a deleted attachment remains", "error", err)
	}
	s.cleanUp(ctx)
	return removed, nil
}

func removeFiles(tx *sqlite.Tx, session sessionRef, names []string, p DeleteFilesParams) ([]File, error) {
	removed := []File{}
	for _, name := range names {
		file, err := findFile(tx, session, name)
		if p.MissingOK && errors.Is(err, ErrNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		if err := (fileCondition{p.IfMatch, p.IfNoneMatch}).check(tx, session, name); err != nil {
			return nil, err
		}
		if err := deleteFile(tx, session, name); err != nil {
			return nil, err
		}
		if err := record(tx, session, Event{Kind: EventFileDeleted, SubjectID: name, Old: file.SHA256}); err != nil {
			return nil, err
		}
		removed = append(removed, file)
	}
	return removed, nil
}

func deleteFile(tx *sqlite.Tx, session sessionRef, name string) error {
	return tx.Exec(`DELETE FROM files WHERE session = ? AND path = ?`, session.PK, name)
}

const selectFiles = `
	SELECT f.path, b.size, b.sha256, f.executable, f.updated_at
	FROM files f JOIN blobs b ON b.pk = f.blob
	WHERE f.session = ?`

func findFile(tx *sqlite.Tx, session sessionRef, name string) (File, error) {
	file, found, err := sqlite.Get[File](tx, selectFiles+` AND f.path = ?`, session.PK, name)
	if !found {
		err = cmp.Or(err, fault.NotFoundf("session %q has no file %q", session.ID, name))
	}
	return file, err
}
