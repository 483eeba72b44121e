// Package filetree reads a tree of files from a directory or a tar archive, and
// writes one back. It follows no link, and leaves out what may be a credential.
// It knows nothing of where the content is kept.
package filetree

import (
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/instancedir"
)

// The limits. Anything larger is an ErrTooLarge.
const (
	MaxFileBytes = 1 << 30
	MaxPathBytes = 1024
	MaxFiles     = 20_000

	maxPathPartBytes = 255 // what file systems allow, so that it can be checked out
)

// ErrFileTooLarge is returned for a file of more than MaxFileBytes.
var ErrFileTooLarge = fault.TooLargef("the file is larger than the limit of %d GiB", MaxFileBytes>>30)

var errTooManyFiles = fault.TooLargef("there are more than the limit of %d files (exclude some)", MaxFiles)

// Content names what a file holds.
type Content struct {
	SHA256 string
	Size   int64
}

// File is a regular file of a tree.
type File struct {
	Content    Content
	Executable bool
}

// Skipped is something that was left out, and why.
type Skipped struct{ Path, Reason string }

// Tree is the files that have been read so far.
type Tree struct {
	Files   map[string]File
	Skipped []Skipped

	store    func(io.Reader) (Content, error)
	excludes []string
	leftOut  map[string]string // a reason, by path
	dirs     map[string]bool   // above the files
}

// New returns an empty tree, which gives each file's content to store. An exclude
// is a pattern for [path.Match]: with a slash it matches from the top, and without, a name anywhere.
func New(excludes []string, store func(io.Reader) (Content, error)) (*Tree, error) {
	t := &Tree{Files: map[string]File{}, store: store, leftOut: map[string]string{}, dirs: map[string]bool{}}
	for _, pattern := range excludes {
		if _, err := path.Match(pattern, ""); err != nil {
			return nil, fault.Invalidf("exclude %.64q is not a pattern, such as *.log or /cache", pattern)
		}
		if strings.Contains(strings.TrimSuffix(pattern, "/"), "/") {
			pattern = "/" + pattern
		}
		t.excludes = append(t.excludes, path.Clean(pattern))
	}
	return t, nil
}

// LeaveOut skips the file at one path, unread.
func (t *Tree) LeaveOut(name, reason string) { t.leftOut[name] = reason }

// Displaces reports whether the tree has a directory at a file's path, or a file above it.
func (t *Tree) Displaces(name string) bool {
	return t.dirs[name] || slices.ContainsFunc(ParentDirs(name), t.has)
}

// Lacks reports whether the tree was read for a path, and has no file there.
func (t *Tree) Lacks(name string) bool {
	return !t.has(name) && !t.excluded(name) && t.leftOut[name] == ""
}

func (t *Tree) has(name string) bool {
	_, ok := t.Files[name]
	return ok
}

// excluded reports whether a pattern matches name or a directory above it.
func (t *Tree) excluded(name string) bool {
	for _, each := range append(ParentDirs(name), name) {
		for _, pattern := range t.excludes {
			subject := path.Base(each)
			if pattern[0] == '/' {
				subject = "/" + each
			}
			if matched, _ := path.Match(pattern, subject); matched {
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
)

func (t *Tree) skip(name, reason string) { t.Skipped = append(t.Skipped, Skipped{name, reason}) }

func (t *Tree) add(name string, mode fs.FileMode, r io.Reader) error {
	if reason := t.leftOut[name]; reason != "" {
		t.skip(name, reason)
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
	content, err := t.store(r)
	if err != nil {
		return fmt.Errorf("%q: %w", name, err)
	}
	return t.put(name, File{content, mode&0o100 != 0})
}

func (t *Tree) put(name string, file File) error {
	if t.Displaces(name) {
		return fault.Invalidf("%q makes one path both a file and a directory", name)
	}
	for _, dir := range ParentDirs(name) {
		t.dirs[dir] = true
	}
	t.Files[name] = file
	if len(t.Files) > MaxFiles {
		return errTooManyFiles
	}
	return nil
}

// Output is a file to write.
type Output struct {
	Path       string
	Size       int64
	Executable bool
	ModTime    time.Time
	Content    io.Reader
}

func (f Output) mode() fs.FileMode {
	if f.Executable {
		return 0o700
	}
	return 0o600
}
