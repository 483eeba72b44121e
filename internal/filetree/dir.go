package filetree

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/internal/safefs"
)

// Dir is a directory that a caller named for a snapshot or a checkout.
type Dir struct {
	root *os.Root
	home fs.FileInfo // which is never entered: it holds the live database and credentials

	// InstanceID is set if the directory is in an instance, and below is then the path from there.
	InstanceID string
	below      string
}

// OpenDir opens a directory that is not part of the store at home, or is inside one of its instances.
func OpenDir(at home.Dir, dir string, create bool) (d Dir, err error) {
	d.home, err = os.Stat(string(at))
	if err != nil {
		return d, err
	}
	dir, err = filepath.Abs(dir)
	if err != nil {
		return d, err
	}
	inHome, ok := pathUnder(d.home, dir)
	switch {
	case ok && len(inHome) > 1 && inHome[0] == home.InstancesDir:
		// From here on the path is an agent's work, so no link in it is followed.
		d.InstanceID, d.below = inHome[1], path.Join(inHome[2:]...)
		instances, err := os.OpenRoot(at.Path(home.InstancesDir))
		if err != nil {
			return d, fault.NotFoundf("%w", err)
		}
		defer instances.Close()
		// Only preparing an instance makes its directory, or there would be one with no row.
		instance, err := d.descend(instances, d.InstanceID, false)
		if err != nil {
			return d, err
		}
		defer instance.Close()
		d.root, err = d.descend(instance, path.Clean(d.below), create)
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
func (d Dir) descend(root *os.Root, name string, create bool) (*os.Root, error) {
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

// Write puts files under the directory. Each replaces its namesake atomically.
func (d Dir) Write(files iter.Seq[Output]) error {
	for file := range files {
		if err := d.write(file); err != nil {
			return fmt.Errorf("file %q: %w", file.Path, err)
		}
	}
	return nil
}

// Close lets go of the directory.
func (d Dir) Close() error { return d.root.Close() }

func (d Dir) write(file Output) error {
	parent, err := d.descend(d.root, path.Dir(file.Path), true)
	if err != nil {
		return err
	}
	defer parent.Close()
	name := path.Base(file.Path)
	if info, err := parent.Lstat(name); err == nil && info.IsDir() {
		return fault.Conflictf("a directory is in its place (move it away)")
	}
	return safefs.Replace(parent, name, file.Content, file.mode())
}
