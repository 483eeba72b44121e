package store

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	slashpath "path"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/instancedir"
	"github.com/stemma-store/stemma/internal/sqlite"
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
	// Prune also removes the session's files that the tree lacks, unless they are excluded.
	Prune bool
}

var defaultExcludes = []string{"/state.json", "/logs", "wire.jsonl"}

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
	tree, err := newFileTree(p)
	if err != nil {
		return Snapshot{}, err
	}
	session, err := s.uploadTarget(ctx, p.SessionID)
	if err != nil {
		return Snapshot{}, err
	}
	if tree.redacted, err = read(ctx, s, func(tx *sqlite.Tx) ([]string, error) { return redactedPaths(tx, session) }); err != nil {
		return Snapshot{}, err
	}
	up := s.newUpload()
	defer up.end(ctx)
	if p.Tar != nil {
		err = tree.addTar(ctx, up, p.Tar)
	} else {
		err = tree.addDir(ctx, up, p.Dir)
	}
	if err != nil {
		return Snapshot{}, fmt.Errorf("snapshot: %w", err)
	}
	return write(ctx, s, func(tx *sqlite.Tx) (Snapshot, error) {
		if err := checkUploadTarget(tx, session); err != nil {
			return Snapshot{}, err
		}
		if err := up.finish(tx); err != nil {
			return Snapshot{}, err
		}
		return tree.publish(tx, session, p.Prune)
	})
}

// fileTree is a snapshot on its way in.
type fileTree struct {
	excludes []string
	redacted []string // paths to leave alone
	files    map[string]treeFile
	dirs     map[string]bool // above the files
	skipped  []SkippedFile
}

type treeFile struct {
	content    blob
	executable bool
}

func newFileTree(p SnapshotFilesParams) (*fileTree, error) {
	t := &fileTree{files: map[string]treeFile{}, dirs: map[string]bool{}, skipped: []SkippedFile{}}
	if !p.All {
		t.excludes = slices.Clone(defaultExcludes)
	}
	for _, pattern := range p.Exclude {
		if _, err := slashpath.Match(pattern, ""); err != nil {
			return nil, fault.Invalidf("exclude %.64q is not a pattern, such as *.log or /cache", pattern)
		}
		if strings.Contains(strings.TrimSuffix(pattern, "/"), "/") {
			pattern = "/" + pattern
		}
		t.excludes = append(t.excludes, slashpath.Clean(pattern))
	}
	return t, nil
}

// excluded reports whether a pattern matches name or a directory above it.
func (t *fileTree) excluded(name string) bool {
	for _, each := range append(parentDirs(name), name) {
		for _, pattern := range t.excludes {
			subject := slashpath.Base(each)
			if pattern[0] == '/' {
				subject = "/" + each
			}
			if matched, _ := slashpath.Match(pattern, subject); matched {
				return true
			}
		}
	}
	return false
}

// The usual reasons to skip a file.
const (
	skipExcluded   = "excluded"
	skipIrregular  = "a link or special file"
	skipCredential = "it may hold a credential"
	skipRedacted   = "a secret was redacted from it (once it is clean, store it with file put)"
)

func (t *fileTree) skip(name, reason string) {
	t.skipped = append(t.skipped, SkippedFile{Path: name, Reason: reason})
}

var errTooManyFiles = fault.TooLargef("there are more than the limit of %d files (exclude some)", MaxSnapshotFiles)

func (t *fileTree) add(ctx context.Context, up *upload, name string, mode fs.FileMode, r io.Reader) error {
	if slices.Contains(t.redacted, name) {
		t.skip(name, skipRedacted)
		return nil
	}
	isLogin, r, err := instancedir.Sniff(name, r)
	if err != nil {
		return fmt.Errorf("%q: %w", name, err)
	}
	if isLogin {
		t.skip(name, skipCredential)
		return nil
	}
	content, err := up.add(ctx, r)
	if err != nil {
		return fmt.Errorf("%q: %w", name, err)
	}
	return t.put(name, treeFile{content, mode&0o100 != 0})
}

func (t *fileTree) put(name string, file treeFile) error {
	dirs := parentDirs(name)
	if t.dirs[name] || slices.ContainsFunc(dirs, t.has) {
		return fault.Invalidf("%q makes one path both a file and a directory", name)
	}
	for _, dir := range dirs {
		t.dirs[dir] = true
	}
	if t.files[name] = file; len(t.files) > MaxSnapshotFiles {
		return errTooManyFiles
	}
	return nil
}

func (t *fileTree) has(name string) bool {
	_, ok := t.files[name]
	return ok
}

func (t *fileTree) publish(tx *sqlite.Tx, session sessionRef, prune bool) (Snapshot, error) {
	result := Snapshot{Files: len(t.files), Skipped: t.skipped}
	before, err := sqlite.Select[string](tx, `SELECT path FROM files WHERE session = ?`, session.PK)
	if err != nil {
		return result, err
	}
	for _, name := range before {
		displaced := t.dirs[name] || slices.ContainsFunc(parentDirs(name), t.has)
		if displaced || prune && !t.has(name) && !t.excluded(name) && !slices.Contains(t.redacted, name) {
			if err := deleteFile(tx, session, name); err != nil {
				return result, err
			}
			result.Removed++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.files)) {
		file := t.files[name]
		changed, err := setFile(tx, session, name, file.content, file.executable)
		if err != nil {
			return result, err
		}
		if result.Bytes += file.content.Size; changed {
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
		return sqlite.Select[File](tx, selectFiles+` ORDER BY f.path`, session.PK)
	})
	if err != nil {
		return Checkout{}, err
	}
	result := Checkout{Files: len(files)}
	for _, file := range files {
		// A database may have come from elsewhere.
		if clean, err := cleanFilePath(file.Path); clean != file.Path {
			return Checkout{}, cmp.Or(err, fault.Invalidf("path %q is not in its stored form", file.Path))
		}
		result.Bytes += file.Size
	}
	if p.Tar != nil {
		err = s.writeTar(ctx, p.Tar, files)
	} else {
		err = s.writeDir(ctx, p.Dir, files)
	}
	if err != nil {
		return Checkout{}, fmt.Errorf("checkout: %w", err)
	}
	return result, nil
}

// mode is what a file is checked out with.
func (f File) mode() fs.FileMode {
	if f.Executable {
		return 0o700
	}
	return 0o600
}
