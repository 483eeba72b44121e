package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	slashpath "path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/internal/instancedir"
	"github.com/stemma-store/stemma/internal/safefs"
	"github.com/stemma-store/stemma/internal/sqlite"
	"github.com/stemma-store/stemma/store/agent"
)

// hostDir is a directory that a caller named for a snapshot or a checkout.
type hostDir struct {
	root *os.Root
	home fs.FileInfo // which is never entered: it holds the live database and credentials

	// If the directory is in an instance, that one's id, and the path from there.
	instanceID, below string
}

func (s *Store) openHostDir(dir string, create bool) (d hostDir, err error) {
	if d.home, err = os.Stat(s.Home()); err != nil {
		return d, err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return d, err
	}
	inHome, ok := pathUnder(d.home, dir)
	switch {
	case ok && len(inHome) > 1 && inHome[0] == home.InstancesDir:
		// From here on the path is an agent's work, so no link in it is followed.
		d.instanceID, d.below = inHome[1], slashpath.Join(inHome[2:]...)
		instances, err := os.OpenRoot(s.home.Path(home.InstancesDir))
		if err != nil {
			return d, fault.NotFoundf("%w", err)
		}
		defer instances.Close()
		// Only preparing an instance makes its directory, or there would be one with no row.
		instance, err := d.descend(instances, d.instanceID, false)
		if err != nil {
			return d, err
		}
		defer instance.Close()
		d.root, err = d.descend(instance, slashpath.Clean(d.below), create)
		return d, err
	case ok && (len(inHome) == 0 || slices.Contains([]string{home.InstancesDir, home.LocksDir, home.BackupsDir}, inHome[0])):
		return d, fault.Invalidf("%s holds the store itself (name another directory)", dir)
	}
	switch info, err := os.Stat(dir); {
	case errors.Is(err, fs.ErrNotExist) && create:
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return d, err
		}
	case errors.Is(err, fs.ErrNotExist):
		return d, fault.NotFoundf("directory %s does not exist", dir)
	case err == nil && !info.IsDir():
		return d, fault.Invalidf("%s is not a directory", dir)
	}
	d.root, err = os.OpenRoot(dir)
	return d, err
}

// pathUnder returns the parts of dir that lie below top. It resolves symlinks
// on the way to top, and none after.
func pathUnder(top fs.FileInfo, dir string) ([]string, bool) {
	if parent := filepath.Dir(dir); parent != dir {
		if parts, ok := pathUnder(top, parent); ok {
			return append(parts, filepath.Base(dir)), true
		}
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil && resolved != dir {
		return pathUnder(top, resolved)
	}
	info, err := os.Stat(dir)
	return nil, err == nil && os.SameFile(top, info)
}

// descend opens a directory under root, through real directories alone.
func (d hostDir) descend(root *os.Root, name string, create bool) (*os.Root, error) {
	first, rest, more := strings.Cut(name, "/")
	if create {
		if err := root.Mkdir(first, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	shown := filepath.Join(root.Name(), first)
	switch info, err := root.Lstat(first); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fault.NotFoundf("directory %q does not exist", shown)
	case err != nil:
		return nil, err
	case !info.IsDir():
		return nil, fault.Conflictf("%q is a link or a file, where a directory is needed (move it away)", shown)
	case os.SameFile(info, d.home):
		return nil, fault.Conflictf("%q holds the store itself (name another directory)", shown)
	}
	dir, err := safefs.OpenDir(root, first)
	if err != nil || !more {
		return dir, err
	}
	defer dir.Close()
	return d.descend(dir, rest, create)
}

func (s *Store) writeDir(ctx context.Context, dir string, files []File) error {
	d, err := s.openHostDir(dir, true)
	if err != nil {
		return err
	}
	defer d.root.Close()
	for _, file := range files {
		if err := d.write(s.newFileReader(ctx, file)); err != nil {
			return fmt.Errorf("file %q: %w", file.Path, err)
		}
	}
	return nil
}

func (d hostDir) write(file *FileReader) error {
	parent, err := d.descend(d.root, slashpath.Dir(file.Path), true)
	if err != nil {
		return err
	}
	defer parent.Close()
	name := slashpath.Base(file.Path)
	if info, err := parent.Lstat(name); err == nil && info.IsDir() {
		return fault.Conflictf("a directory is in its place (move it away)")
	}
	return safefs.Replace(parent, name, file, file.mode())
}

// dirWalk visits the files of a hostDir that a snapshot takes.
type dirWalk struct {
	hostDir
	tree    *fileTree
	secrets []string // an instance's copies of the user's files
	visit   func(parent *os.Root, name string, info fs.FileInfo) error
}

func (t *fileTree) addDir(ctx context.Context, up *upload, dir string) (err error) {
	w := dirWalk{tree: t}
	if w.hostDir, err = up.s.openHostDir(dir, false); err != nil {
		return err
	}
	defer w.root.Close()
	if w.secrets, err = up.s.instanceSecrets(ctx, w.instanceID); err != nil {
		return err
	}

	// A first pass refuses a tree that is past a limit before any of it is stored.
	count := 0
	w.visit = func(_ *os.Root, name string, info fs.FileInfo) error {
		if count++; count > MaxSnapshotFiles {
			return errTooManyFiles
		} else if info.Size() > MaxFileBytes {
			return fmt.Errorf("%q: %w", name, errFileTooLarge)
		}
		return ctx.Err()
	}
	if err := w.walk(w.root, ""); err != nil {
		return err
	}

	t.skipped = t.skipped[:0]
	w.visit = func(parent *os.Root, name string, _ fs.FileInfo) error {
		f, info, err := safefs.Open(parent, slashpath.Base(name))
		if err != nil {
			return err
		}
		defer f.Close()
		if reason := w.whySkip(name, info); reason != "" { // it changed after it was listed
			t.skip(name, reason)
			return nil
		}
		return t.add(ctx, up, name, info.Mode(), f)
	}
	return w.walk(w.root, "")
}

// instanceSecrets returns the files that an instance, if id names one, was or may have been seeded with.
func (s *Store) instanceSecrets(ctx context.Context, id string) ([]string, error) {
	if id == "" {
		return nil, nil
	}
	row, err := read(ctx, s, func(tx *sqlite.Tx) (instanceRow, error) { return findInstance(tx, id) })
	return instancedir.Secrets(agent.Layout(row.Layout)), err
}

func (w *dirWalk) walk(dir *os.Root, prefix string) error {
	entries, err := fs.ReadDir(dir.FS(), ".")
	if err != nil {
		return err
	}
	for _, e := range entries {
		// A live agent may remove a file at any time.
		name := slashpath.Join(prefix, e.Name())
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
	info, err := parent.Lstat(slashpath.Base(name))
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
	dir, err := safefs.OpenDir(parent, slashpath.Base(name))
	if err != nil {
		return err
	}
	defer dir.Close()
	return w.walk(dir, name)
}

func (w *dirWalk) whySkip(name string, info fs.FileInfo) string {
	isSecret := func(secret string) bool { return strings.EqualFold(secret, slashpath.Join(w.below, name)) }
	switch _, badPath := cleanFilePath(name); {
	case w.tree.excluded(name):
		return skipExcluded
	case badPath != nil:
		return badPath.Error()
	case os.SameFile(info, w.home):
		return "the store's own home"
	case info.IsDir():
		return ""
	case !info.Mode().IsRegular() || w.instanceID != "" && safefs.HardLinked(info):
		return skipIrregular
	case slices.ContainsFunc(w.secrets, isSecret) || w.instanceID != "" && safefs.IsTemp(name):
		return skipCredential
	}
	return ""
}
