// Package instancedir makes the directories that stand in for an agent's home:
// it works out where the agent's files go, copies in the user's login, and locks
// a directory against other processes.
//
// No error from this package quotes a file's content.
package instancedir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/stemma-store/stemma/internal/failpoint"
	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/internal/safefs"
)

const (
	lockPoll = 2 * time.Millisecond
	lockWait = time.Minute
)

// Windows drops a final dot, so an id cannot end in one.
var idPattern = regexp.MustCompile(`^\w([\w.-]{0,126}[\w-])?$`)

// CheckID refuses an id that cannot name a directory on every system.
func CheckID(id string) error {
	if !idPattern.MatchString(id) || !filepath.IsLocal(id) {
		return fault.Invalidf("instance id %.160q cannot name a directory (use up to 128 ASCII letters, digits and _, with . or - between them)", id)
	}
	return nil
}

// CaseConflict is the error for two ids that differ only by case.
func CaseConflict(id, other string) error {
	return fault.Conflictf("instance id %q differs only by case from %q, and some file systems would give them one directory (pick another id)", id, other)
}

// Dir is the right to make, seed or remove one instance's directory. It rests
// on a file lock, which the system lets go of if the process dies.
type Dir struct {
	ID string

	parent *os.Root
	lock   *flock.Flock
}

// ErrLocked says that another process or goroutine holds the directory.
var ErrLocked = errors.New("locked")

// Lock waits until the directory is free, and takes it.
func Lock(ctx context.Context, in home.Dir, id string) (*Dir, error) {
	deadline := time.Now().Add(lockWait)
	for {
		d, err := TryLock(in, id)
		switch {
		case !errors.Is(err, ErrLocked):
			return d, err
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case time.Now().After(deadline):
			return nil, fault.Busyf("another process has been preparing or removing instance %q for %v (try again)", id, lockWait)
		}
		time.Sleep(lockPoll)
	}
}

// TryLock takes the directory, or returns [ErrLocked].
func TryLock(in home.Dir, id string) (*Dir, error) {
	if err := CheckID(id); err != nil {
		return nil, err
	}
	for _, dir := range []string{home.InstancesDir, home.LocksDir} {
		if err := os.MkdirAll(in.Path(dir), 0o700); err != nil {
			return nil, err
		}
	}
	lock := flock.New(in.Path(home.LocksDir, strings.ToLower(id)))
	held, err := tryLock(lock)
	if err != nil {
		return nil, fmt.Errorf("lock instance %q: %w", id, err)
	}
	if !held {
		return nil, ErrLocked
	}
	parent, err := os.OpenRoot(in.Path(home.InstancesDir))
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	return &Dir{ID: id, parent: parent, lock: lock}, nil
}

// tryLock takes the lock. Its last holder removes the file, so a lock counts
// only if it is on the file that now has the name.
func tryLock(lock *flock.Flock) (bool, error) {
	held, err := lock.TryLock()
	if !held {
		return false, err
	}
	locked, err := lock.Stat()
	named, statErr := os.Stat(lock.Path())
	if err == nil && statErr == nil && os.SameFile(locked, named) {
		return true, nil
	}
	return false, errors.Join(err, lock.Unlock())
}

// Unlock cannot fail in a way that matters: a lock file that stays is used again.
func (d *Dir) Unlock() {
	_ = d.parent.Close()
	_ = os.Remove(d.lock.Path())
	_ = d.lock.Unlock()
}

// RemoveIdleLocks removes the lock files of processes that died.
func RemoveIdleLocks(in home.Dir) error {
	paths, err := home.List(in.Path(home.LocksDir))
	for _, path := range paths {
		if d, err := TryLock(in, filepath.Base(path)); err == nil {
			d.Unlock()
		}
	}
	return err
}

// Exists reports whether the directory is there. Whatever else answers to its name is a conflict.
func (d *Dir) Exists() (bool, error) {
	info, err := d.parent.Lstat(d.ID)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, err
	case !info.IsDir():
		return false, fault.Conflictf("%s is not a directory (move it away)", filepath.Join(d.parent.Name(), d.ID))
	case !d.foldsCase(info):
		return true, nil
	}
	entries, err := fs.ReadDir(d.parent.FS(), ".")
	for _, e := range entries {
		if e.Name() != d.ID && strings.EqualFold(e.Name(), d.ID) {
			return false, CaseConflict(d.ID, e.Name())
		}
	}
	return true, err
}

// foldsCase reports whether the directory also answers to its name in another case.
func (d *Dir) foldsCase(info fs.FileInfo) bool {
	return slices.ContainsFunc([]string{strings.ToLower(d.ID), strings.ToUpper(d.ID)}, func(name string) bool {
		other, err := d.parent.Lstat(name)
		return name != d.ID && err == nil && os.SameFile(info, other)
	})
}

// Seed makes the directory if need be, and writes the seed into it.
func (d *Dir) Seed(seed Seed) error {
	if err := d.seed(seed); err != nil {
		return fmt.Errorf("seed instance %q: %w", d.ID, fault.OfDisk(err))
	}
	return nil
}

func (d *Dir) seed(seed Seed) error {
	if err := failpoint.Hit("make an instance's directory"); err != nil {
		return err
	}
	if err := safefs.MakeDirs(d.parent, d.ID); err != nil {
		return err
	}
	root, err := safefs.OpenDir(d.parent, d.ID)
	if err != nil {
		return err
	}
	defer root.Close()
	return seed.write(root)
}

// Remove deletes the directory, whatever the agent has left in it.
func (d *Dir) Remove() error {
	if err := failpoint.Hit("remove an instance's directory"); err != nil {
		return err
	}
	if err := safefs.RemoveAll(d.parent, d.ID); err != nil {
		return fmt.Errorf("remove instance %q (each sweep will try again): %w", d.ID, err)
	}
	return nil
}
