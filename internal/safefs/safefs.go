// Package safefs reads and writes under a root that an agent may have changed.
// It follows no symlink, never waits on a FIFO, and replaces files atomically.
package safefs

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
)

// ErrNotRegular is returned for a symlink, FIFO, device or directory that
// stands where a file was to be read.
var ErrNotRegular = errors.New("not a regular file")

// Write puts a file of mode 0600 at name, a slash-separated path under root.
// It makes the parents, and replaces whatever an agent left in the way. A file
// that is already as it should be is left alone, which spares a sync.
func Write(root *os.Root, name string, data []byte) error {
	if err := MakeDirs(root, path.Dir(name)); err != nil {
		return err
	}
	switch info, err := root.Lstat(name); {
	case err != nil:
	case info.IsDir():
		if err := RemoveAll(root, name); err != nil {
			return err
		}
	case info.Mode() == 0o600 && info.Size() == int64(len(data)):
		if old, err := Read(root, name); err == nil && bytes.Equal(old, data) {
			return nil
		}
	}
	return Replace(root, name, bytes.NewReader(data), 0o600)
}

const tempPrefix = ".stemma-"

// IsTemp reports whether name may be a file that a crash in [Replace] left.
func IsTemp(name string) bool { return strings.HasPrefix(path.Base(name), tempPrefix) }

// Replace writes a new file beside name and renames it into place. A reader
// sees all of it or none, and a link or FIFO at name is never opened.
func Replace(root *os.Root, name string, content io.Reader, perm fs.FileMode) error {
	temp := path.Join(path.Dir(name), tempPrefix+rand.Text())
	f, err := root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	err = errors.Join(err, f.Sync(), f.Close())
	if err == nil {
		err = root.Rename(temp, name)
	}
	if err != nil {
		_ = root.Remove(temp) // the first error is the one to report
	}
	return err
}

// MakeDirs makes name and its parents real directories of mode 0700, replacing
// anything else found there. A symlink would let a mount reach outside root.
func MakeDirs(root *os.Root, name string) error {
	if !fs.ValidPath(name) {
		return fmt.Errorf("%q is not a path under %s", name, root.Name())
	}
	dir := "."
	for part := range strings.SplitSeq(name, "/") {
		dir = path.Join(dir, part)
		if err := makeDir(root, dir); err != nil {
			return err
		}
	}
	return nil
}

func makeDir(root *os.Root, dir string) error {
	switch info, err := root.Lstat(dir); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case !info.IsDir():
		if err := root.Remove(dir); err != nil {
			return err
		}
	case info.Mode().Perm() == 0o700:
		return nil
	default:
		return root.Chmod(dir, 0o700)
	}
	// Another turn in the same instance may have made it first.
	if err := root.Mkdir(dir, 0o700); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Open opens a regular file under root. It follows no symlink at name and
// never waits on a FIFO, even one that is swapped in during the call.
func Open(root *os.Root, name string) (*os.File, fs.FileInfo, error) {
	notRegular := &fs.PathError{Op: "open", Path: name, Err: ErrNotRegular}
	before, err := root.Lstat(name)
	if err != nil {
		return nil, nil, err
	}
	if !before.Mode().IsRegular() {
		return nil, nil, notRegular
	}
	f, err := root.OpenFile(name, os.O_RDONLY|nonblock, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil && (!info.Mode().IsRegular() || !os.SameFile(before, info)) {
		err = notRegular
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

// Read returns a small file that an agent may have replaced. It also refuses a
// hard link, whose other name may lie outside root.
func Read(root *os.Root, name string) ([]byte, error) {
	f, info, err := Open(root, name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if HardLinked(info) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: ErrNotRegular}
	}
	return readSmall(f)
}

// RemoveAll removes name and all under it without following a link. It copes
// with read-only directories, such as those of a Go module cache.
func RemoveAll(root *os.Root, name string) error {
	err := root.RemoveAll(name)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	makeWritable(root, name)
	return root.RemoveAll(name)
}

// makeWritable does what it can; the removal that follows reports the rest.
func makeWritable(root *os.Root, name string) {
	if info, err := root.Lstat(name); err != nil || !info.IsDir() {
		return
	}
	_ = root.Chmod(name, 0o700)
	dir, err := OpenDir(root, name)
	if err != nil {
		return
	}
	defer dir.Close()
	entries, _ := fs.ReadDir(dir.FS(), ".")
	for _, e := range entries {
		makeWritable(dir, e.Name())
	}
}

// OpenDir opens a real directory under root as a root of its own. It refuses a
// symlink, even to a sibling.
func OpenDir(root *os.Root, name string) (*os.Root, error) {
	before, err := root.Lstat(name)
	if err != nil {
		return nil, err
	}
	notDir := &fs.PathError{Op: "open", Path: name, Err: errors.New("not a directory")}
	if !before.IsDir() {
		return nil, notDir
	}
	// The dot makes name a parent, which is opened in a way that cannot block.
	dir, err := root.OpenRoot(name + "/.")
	if err != nil {
		return nil, err
	}
	if info, err := dir.Stat("."); err != nil || !os.SameFile(before, info) {
		dir.Close()
		return nil, notDir
	}
	return dir, nil
}

// MaxReadBytes is the size of the largest file that is read whole.
const MaxReadBytes = 16 << 20

// ReadTrusted returns a small file of the user's own, so it follows a symlink.
func ReadTrusted(name string) ([]byte, error) {
	f, err := os.OpenFile(name, os.O_RDONLY|nonblock, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "read", Path: name, Err: ErrNotRegular}
	}
	return readSmall(f)
}

func readSmall(f *os.File) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(f, MaxReadBytes+1))
	if err == nil && len(data) > MaxReadBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB", f.Name(), MaxReadBytes>>20)
	}
	return data, err
}
