package store

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/internal/instancedir"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// releaseInstance removes an instance unless it has become ready, and unlocks it.
func (s *Store) releaseInstance(ctx context.Context, dir *instancedir.Dir) {
	defer dir.Unlock()
	if err := s.removeUnlessReady(context.WithoutCancel(ctx), dir); err != nil {
		s.logLeftover(ctx, err)
	}
}

// removeUnlessReady removes the directory, then the row. The caller holds the
// lock, so a row that is still preparing has been abandoned.
func (s *Store) removeUnlessReady(ctx context.Context, dir *instancedir.Dir) error {
	pk, err := read(ctx, s, func(tx *sqlite.Tx) (int64, error) {
		return sqlite.Value[int64](tx, `SELECT pk FROM instances WHERE id = ? AND state <> 'ready'`, dir.ID)
	})
	if err != nil || pk == 0 {
		return err
	}
	if err := dir.Remove(); err != nil {
		return err
	}
	return s.db.Write(ctx, func(tx *sqlite.Tx) error { return tx.Exec(`DELETE FROM instances WHERE pk = ?`, pk) })
}

// settleInstance removes an instance that is not ready. Unless it waits, it
// leaves one that is locked to the lock's holder.
func (s *Store) settleInstance(ctx context.Context, id string, wait bool) error {
	dir, err := instancedir.TryLock(s.home, id)
	if errors.Is(err, instancedir.ErrLocked) {
		if !wait {
			return nil
		}
		dir, err = instancedir.Lock(ctx, s.home, id)
	}
	if err != nil {
		return err
	}
	defer dir.Unlock()
	return s.removeUnlessReady(ctx, dir)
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
