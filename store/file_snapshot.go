package store

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/filetree"
	"github.com/stemma-store/stemma/internal/instancedir"
	"github.com/stemma-store/stemma/internal/sqlite"
	"github.com/stemma-store/stemma/store/agent"
)

// SnapshotFilesParams describes a tree of files to record: Dir, or else Tar.
type SnapshotFilesParams struct {
	SessionID string
	Dir       string
	// Tar is an uncompressed tar archive.
	Tar io.Reader

	// Exclude holds patterns for [path.Match]. One with a slash matches from the
	// top, as "/cache" or "tasks/*.log" does; one without matches a name anywhere.
	Exclude []string
	// All keeps what is otherwise left out as a host's own bookkeeping: the
	// top-level state.json and logs, and any wire.jsonl.
	All bool
	// Prune also removes the session's files that the tree lacks, unless they are excluded or came with a message.
	Prune bool
}

var defaultExcludes = []string{"/state.json", "/logs", "wire.jsonl"}

const skipRedacted = "a secret was redacted from it (once it is clean, store it with file put)"

// Snapshot says what a snapshot recorded.
type Snapshot struct {
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
	// Changed counts the files that were new or different.
	Changed int           `json:"changed"`
	Removed int           `json:"removed"`
	Skipped []SkippedFile `json:"skipped"`
}

// SkippedFile is something that a snapshot left out, and why.
type SkippedFile struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// SnapshotFiles records a tree's regular files in a session, in one commit. It
// follows no symlink, and skips a Stemma home, an instance's auth files, and a
// login of Claude's or Codex's wherever it lies.
// The session's other files stay, unless one of the tree's takes their place.
func (s *Store) SnapshotFiles(ctx context.Context, p SnapshotFilesParams) (Snapshot, error) {
	if (p.Dir == "") == (p.Tar == nil) {
		return Snapshot{}, fault.Invalidf("give a directory or a tar archive, and not both")
	}
	up := s.newUpload()
	defer up.end(ctx)
	if !p.All {
		p.Exclude = slices.Concat(defaultExcludes, p.Exclude)
	}
	tree, err := filetree.New(p.Exclude, func(r io.Reader) (blob, error) { return up.add(ctx, r) })
	if err != nil {
		return Snapshot{}, err
	}
	session, err := s.uploadTarget(ctx, p.SessionID)
	if err != nil {
		return Snapshot{}, err
	}
	if err := s.readTree(ctx, tree, session, p); err != nil {
		return Snapshot{}, fmt.Errorf("snapshot: %w", err)
	}
	return write(ctx, s, func(tx *sqlite.Tx) (Snapshot, error) {
		if err := checkUploadTarget(tx, session); err != nil {
			return Snapshot{}, err
		}
		if err := up.finish(tx); err != nil {
			return Snapshot{}, err
		}
		return publishTree(tx, session, tree, p.Prune)
	})
}

func (s *Store) readTree(ctx context.Context, tree *filetree.Tree, session sessionRef, p SnapshotFilesParams) error {
	redacted, err := read(ctx, s, func(tx *sqlite.Tx) ([]string, error) { return redactedPaths(tx, session) })
	if err != nil {
		return err
	}
	for _, name := range redacted {
		tree.LeaveOut(name, skipRedacted)
	}
	if p.Tar != nil {
		return tree.ReadTar(ctx, p.Tar)
	}
	dir, err := filetree.OpenDir(s.home, p.Dir, false)
	if err != nil {
		return err
	}
	defer dir.Close()
	secrets, err := s.instanceSecrets(ctx, dir.InstanceID)
	if err != nil {
		return err
	}
	return tree.ReadDir(ctx, dir, secrets)
}

// instanceSecrets returns the files that an instance, if id names one, was or may have been seeded with.
func (s *Store) instanceSecrets(ctx context.Context, id string) ([]string, error) {
	if id == "" {
		return nil, nil
	}
	row, err := read(ctx, s, func(tx *sqlite.Tx) (instanceRow, error) { return findInstance(tx, id) })
	return instancedir.Secrets(agent.Layout(row.Layout)), err
}

func publishTree(tx *sqlite.Tx, session sessionRef, t *filetree.Tree, prune bool) (Snapshot, error) {
	result := Snapshot{Files: len(t.Files), Skipped: []SkippedFile{}}
	for _, skipped := range t.Skipped {
		result.Skipped = append(result.Skipped, SkippedFile(skipped))
	}
	before, err := sqlite.Select[string](tx, `SELECT path FROM files WHERE session = ?`, session.PK)
	if err != nil {
		return result, err
	}
	for _, name := range before {
		if t.Displaces(name) || prune && t.Lacks(name) && !isAttachment(name) {
			if err := deleteFile(tx, session, name); err != nil {
				return result, err
			}
			result.Removed++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.Files)) {
		file := t.Files[name]
		changed, err := setFile(tx, session, name, file.Content, file.Executable)
		if err != nil {
			return result, err
		}
		result.Bytes += file.Content.Size
		if changed {
			result.Changed++
		}
	}
	if result.Changed+result.Removed == 0 {
		return result, markUsed(tx, session.ID)
	}
	return result, record(tx, session, Event{Kind: EventFilesSnapshotted})
}

// CheckoutFilesParams says where to write a session's files: under Dir, or else to Tar.
type CheckoutFilesParams struct {
	SessionID string
	// Dir is made if need be.
	Dir string
	Tar io.Writer
	// Prefix, if not empty, leaves out the files whose paths do not start with it.
	Prefix string
}

// Checkout says what a checkout wrote.
type Checkout struct {
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
}

// CheckoutFiles writes out a session's files as they were at one moment. Under
// Dir, each replaces its namesake atomically, and nothing else there is touched.
// It follows no symlink: one that stands in a directory's place is an [ErrConflict].
func (s *Store) CheckoutFiles(ctx context.Context, p CheckoutFilesParams) (Checkout, error) {
	if (p.Dir == "") == (p.Tar == nil) {
		return Checkout{}, fault.Invalidf("give a directory or a tar archive, and not both")
	}
	files, err := read(ctx, s, func(tx *sqlite.Tx) ([]File, error) {
		session, err := findSession(tx, p.SessionID)
		if err != nil {
			return nil, err
		}
		return sqlite.Select[File](tx, selectFiles+` AND f.path >= ? AND f.path < ? ORDER BY f.path`, session.PK, p.Prefix, p.Prefix+"\xff")
	})
	if err != nil {
		return Checkout{}, err
	}
	result := Checkout{Files: len(files)}
	for _, file := range files {
		// A database may have come from elsewhere.
		if clean, err := filetree.CleanPath(file.Path); clean != file.Path {
			return Checkout{}, cmp.Or(err, fault.Invalidf("path %q is not in its stored form", file.Path))
		}
		result.Bytes += file.Size
	}
	if err := s.writeFiles(ctx, p, files); err != nil {
		return Checkout{}, fmt.Errorf("checkout: %w", err)
	}
	return result, nil
}

func (s *Store) writeFiles(ctx context.Context, p CheckoutFilesParams, files []File) error {
	outputs := func(yield func(filetree.Output) bool) {
		for _, f := range files {
			if !yield(filetree.Output{Path: f.Path, Size: f.Size, Executable: f.Executable, ModTime: f.UpdatedAt, Content: s.newFileReader(ctx, f)}) {
				return
			}
		}
	}
	if p.Tar != nil {
		return filetree.WriteTar(p.Tar, outputs)
	}
	dir, err := filetree.OpenDir(s.home, p.Dir, true)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Write(outputs)
}
