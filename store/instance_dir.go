package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/stemma-store/stemma/internal/agenthome"
	"github.com/stemma-store/stemma/internal/authfiles"
	"github.com/stemma-store/stemma/internal/failpoint"
	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/internal/safefs"
	"github.com/stemma-store/stemma/internal/sqlite"
)

const (
	instanceLockPoll = 2 * time.Millisecond
	instanceLockWait = time.Minute
)

// Windows drops a final dot, so an id cannot end in one.
var instanceIDPattern = regexp.MustCompile(`^\w([\w.-]{0,126}[\w-])?$`)

func checkInstanceID(id string) error {
	if !instanceIDPattern.MatchString(id) || !filepath.IsLocal(id) {
		return fault.Invalidf("instance id %.160q cannot name a directory (use up to 128 ASCII letters, digits and _, with . or - between them)", id)
	}
	return nil
}

func errInstanceCase(id, other string) error {
	return fault.Conflictf("instance id %q differs only by case from %q, and some file systems would give them one directory (pick another id)", id, other)
}

// instanceDir is the right to make, seed or remove one instance's directory.
// It rests on a file lock, which the system lets go of if the process dies: so
// a row that is preparing, and whose lock is free, has been abandoned.
type instanceDir struct {
	s    *Store
	id   string
	root *os.Root // the parent of every instance
	lock *flock.Flock
}

var errInstanceLocked = errors.New("locked")

// lockInstance returns errInstanceLocked if another holds the lock and wait is false.
func (s *Store) lockInstance(ctx context.Context, id string, wait bool) (*instanceDir, error) {
	if err := checkInstanceID(id); err != nil {
		return nil, err
	}
	for _, dir := range []string{home.InstancesDir, home.LocksDir} {
		if err := os.MkdirAll(s.home.Path(dir), 0o700); err != nil {
			return nil, err
		}
	}
	d := &instanceDir{s: s, id: id, lock: flock.New(s.home.Path(home.LocksDir, strings.ToLower(id)))}
	for deadline := time.Now().Add(instanceLockWait); ; time.Sleep(instanceLockPoll) {
		switch held, err := d.tryLock(); {
		case err != nil:
			return nil, fmt.Errorf("lock instance %q: %w", id, err)
		case held:
			if d.root, err = os.OpenRoot(s.home.Path(home.InstancesDir)); err != nil {
				return nil, errors.Join(err, d.lock.Unlock())
			}
			return d, nil
		case !wait:
			return nil, errInstanceLocked
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case time.Now().After(deadline):
			return nil, fault.Busyf("another process has been preparing or removing instance %q for %v (try again)", id, instanceLockWait)
		}
	}
}

// tryLock takes the lock. Its last holder removes the file, so a lock counts
// only if it is on the file that now has the name.
func (d *instanceDir) tryLock() (bool, error) {
	if held, err := d.lock.TryLock(); !held {
		return false, err
	}
	locked, err := d.lock.Stat()
	if named, statErr := os.Stat(d.lock.Path()); err == nil && statErr == nil && os.SameFile(locked, named) {
		return true, nil
	}
	return false, errors.Join(err, d.lock.Unlock())
}

// unlock cannot fail in a way that matters: a lock file that stays is used again.
func (d *instanceDir) unlock() {
	_ = d.root.Close()
	_ = os.Remove(d.lock.Path())
	_ = d.lock.Unlock()
}

// release removes the instance unless it has become ready, and unlocks it.
func (d *instanceDir) release(ctx context.Context) {
	defer d.unlock()
	if err := d.settle(context.WithoutCancel(ctx)); err != nil {
		d.s.logLeftover(ctx, err)
	}
}

// settle removes an instance that is not ready: its directory, then its row.
func (d *instanceDir) settle(ctx context.Context) error {
	pk, err := read(ctx, d.s, func(tx *sqlite.Tx) (int64, error) {
		return sqlite.Value[int64](tx, `SELECT pk FROM instances WHERE id = ? AND state <> 'ready'`, d.id)
	})
	if err != nil || pk == 0 {
		return err
	}
	if err := failpoint.Hit("remove an instance's directory"); err != nil {
		return err
	}
	if err := safefs.RemoveAll(d.root, d.id); err != nil {
		return fmt.Errorf("remove instance %q (each sweep will try again): %w", d.id, err)
	}
	return d.s.db.Write(ctx, func(tx *sqlite.Tx) error { return tx.Exec(`DELETE FROM instances WHERE pk = ?`, pk) })
}

// exists reports whether the directory is there. Whatever else answers to its name is a conflict.
func (d *instanceDir) exists() (bool, error) {
	info, err := d.root.Lstat(d.id)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if !info.IsDir() {
		return false, fault.Conflictf("%s is not a directory (move it away)", filepath.Join(d.root.Name(), d.id))
	}
	if !d.foldsCase(info) {
		return true, nil
	}
	entries, err := fs.ReadDir(d.root.FS(), ".")
	for _, e := range entries {
		if e.Name() != d.id && strings.EqualFold(e.Name(), d.id) {
			return false, errInstanceCase(d.id, e.Name())
		}
	}
	return true, err
}

// foldsCase reports whether the directory also answers to its name in another case.
func (d *instanceDir) foldsCase(info fs.FileInfo) bool {
	return slices.ContainsFunc([]string{strings.ToLower(d.id), strings.ToUpper(d.id)}, func(name string) bool {
		other, err := d.root.Lstat(name)
		return name != d.id && err == nil && os.SameFile(info, other)
	})
}

// seed makes the directory if need be, and writes into it.
func (d *instanceDir) seed(seed instanceSeed) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("seed instance %q: %w", d.id, fault.OfDisk(err))
		}
	}()
	if err := failpoint.Hit("make an instance's directory"); err != nil {
		return err
	}
	if err := safefs.MakeDirs(d.root, d.id); err != nil {
		return err
	}
	root, err := safefs.OpenDir(d.root, d.id)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, dir := range slices.AppendSeq([]string{seed.layout.SessionDir}, maps.Values(seed.layout.HomeEnv)) {
		if err := safefs.MakeDirs(root, agenthome.Rel(dir)); err != nil {
			return err
		}
	}
	if err := failpoint.Hit("copy an instance's auth files"); err != nil {
		return err
	}
	settings := map[string]string{}
	for file, object := range seed.layout.Settings {
		settings[agenthome.Rel(file)] = object
	}
	return authfiles.Seed(root, slices.Concat(seed.auth, seed.config), settings)
}

// settleInstance settles one instance. Unless it waits, it leaves one that is locked to the lock's holder.
func (s *Store) settleInstance(ctx context.Context, id string, wait bool) error {
	dir, err := s.lockInstance(ctx, id, wait)
	if errors.Is(err, errInstanceLocked) {
		return nil
	} else if err != nil {
		return err
	}
	defer dir.unlock()
	return dir.settle(ctx)
}

// settleInstances removes the instances that are condemned or abandoned. With
// wait, it waits for the lock of one that is condemned.
func (s *Store) settleInstances(ctx context.Context, wait bool) error {
	rows, err := read(ctx, s, unsettledInstances)
	for _, row := range rows {
		err = errors.Join(err, s.settleInstance(ctx, row.ID, wait && row.State == InstanceCondemned))
	}
	return err
}

func unsettledInstances(tx *sqlite.Tx) ([]instanceRow, error) {
	return sqlite.Select[instanceRow](tx, `SELECT id, state FROM instances WHERE state <> 'ready'`)
}

// removeIdleLocks removes the lock files of holders that died with no unfinished instance to show for it.
func (s *Store) removeIdleLocks(ctx context.Context) error {
	paths, err := home.List(s.home.Path(home.LocksDir))
	for _, path := range paths {
		if dir, err := s.lockInstance(ctx, filepath.Base(path), false); err == nil {
			dir.unlock()
		}
	}
	return err
}

// strayInstances is where the database and the instances directory disagree,
// as they may after a restore.
type strayInstances struct {
	// Unknown holds the paths that no instance owns. Stemma never removes them;
	// preparing an instance of that id takes one back.
	Unknown []string
	// Missing holds the ids of instances with no directory. Preparing one makes it again.
	Missing []string
}

// strayInstances compares the instances with the directories that are there.
func (s *Store) strayInstances(ctx context.Context) (strayInstances, error) {
	// Reading the rows on both sides of the listing leaves out any that come or go meanwhile.
	before, err := s.instanceStates(ctx)
	if err != nil {
		return strayInstances{}, err
	}
	entries, err := os.ReadDir(s.home.Path(home.InstancesDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return strayInstances{}, err
	}
	after, err := s.instanceStates(ctx)
	if err != nil {
		return strayInstances{}, err
	}
	stray := strayInstances{Unknown: []string{}, Missing: []string{}}
	for _, e := range entries {
		if before[e.Name()] == "" && after[e.Name()] == "" {
			stray.Unknown = append(stray.Unknown, s.home.Path(home.InstancesDir, e.Name()))
		}
		delete(after, e.Name())
	}
	for _, id := range slices.Sorted(maps.Keys(after)) {
		if before[id] == InstanceReady && after[id] == InstanceReady {
			stray.Missing = append(stray.Missing, id)
		}
	}
	return stray, nil
}

func (s *Store) instanceStates(ctx context.Context) (map[string]InstanceState, error) {
	rows, err := read(ctx, s, func(tx *sqlite.Tx) ([]instanceRow, error) {
		return sqlite.Select[instanceRow](tx, `SELECT id, state FROM instances`)
	})
	states := make(map[string]InstanceState, len(rows))
	for _, row := range rows {
		states[row.ID] = row.State
	}
	return states, err
}
