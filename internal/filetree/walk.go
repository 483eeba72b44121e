package filetree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/safefs"
)

// dirWalk visits the files of a Dir that a snapshot takes.
type dirWalk struct {
	Dir
	tree    *Tree
	secrets []string // an instance's copies of the user's files
	visit   func(parent *os.Root, name string, info fs.FileInfo) error
}

// ReadDir adds the regular files under a directory. In an instance, secrets are the paths of its copies of the user's files.
func (t *Tree) ReadDir(ctx context.Context, dir Dir, secrets []string) error {
	w := dirWalk{Dir: dir, tree: t, secrets: secrets}

	// A first pass refuses a tree that is past a limit before any of it is stored.
	count := 0
	w.visit = func(_ *os.Root, name string, info fs.FileInfo) error {
		count++
		if count > MaxFiles {
			return errTooManyFiles
		}
		if info.Size() > MaxFileBytes {
			return fmt.Errorf("%q: %w", name, ErrFileTooLarge)
		}
		return ctx.Err()
	}
	if err := w.walk(w.root, ""); err != nil {
		return err
	}

	t.Skipped = t.Skipped[:0]
	w.visit = func(parent *os.Root, name string, _ fs.FileInfo) error {
		f, info, err := safefs.Open(parent, path.Base(name))
		if err != nil {
			return err
		}
		defer f.Close()
		if reason := w.whySkip(name, info); reason != "" { // it changed after it was listed
			t.skip(name, reason)
			return nil
		}
		return t.add(name, info.Mode(), f)
	}
	return w.walk(w.root, "")
}

func (w *dirWalk) walk(dir *os.Root, prefix string) error {
	entries, err := fs.ReadDir(dir.FS(), ".")
	if err != nil {
		return err
	}
	for _, e := range entries {
		// A live agent may remove a file at any time.
		name := path.Join(prefix, e.Name())
		err := w.walkEntry(dir, name)
		if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == e.Name() {
			failed.Path = name // in place of its last part
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (w *dirWalk) walkEntry(parent *os.Root, name string) error {
	info, err := parent.Lstat(path.Base(name))
	if err != nil {
		return err
	}
	if reason := w.whySkip(name, info); reason != "" {
		w.tree.skip(name, reason)
		return nil
	}
	if !info.IsDir() {
		return w.visit(parent, name, info)
	}
	dir, err := safefs.OpenDir(parent, path.Base(name))
	if err != nil {
		return err
	}
	defer dir.Close()
	return w.walk(dir, name)
}

func (w *dirWalk) whySkip(name string, info fs.FileInfo) string {
	isSecret := func(secret string) bool { return strings.EqualFold(secret, path.Join(w.below, name)) }
	switch _, badPath := CleanPath(name); {
	case w.tree.excluded(name):
		return skipExcluded
	case badPath != nil:
		return badPath.Error()
	case os.SameFile(info, w.home):
		return "the store's own home"
	case info.IsDir():
		return ""
	case !info.Mode().IsRegular() || w.InstanceID != "" && safefs.HardLinked(info):
		return skipIrregular
	case slices.ContainsFunc(w.secrets, isSecret) || w.InstanceID != "" && safefs.IsTemp(name):
		return skipCredential
	}
	return ""
}
