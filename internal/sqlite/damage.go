package sqlite

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/stemma-store/stemma/internal/fault"
)

// A write to a damaged database can spread the damage, so the process that finds
// it leaves a marker file beside the database. Every process looks for that file
// before each commit.

func damageMarker(database string) string { return database + ".damaged" }

// stop is why this process has stopped writing.
type stop struct {
	err error
	// marked says that the marker was written, so its removal lifts the stop.
	marked bool
}

// Stop refuses the writes of every process, because of the damage that err
// describes, until [DB.Resume] or a restore. It returns err.
func (db *DB) Stop(err error) error {
	// The name may by now be another database's, which is not damaged.
	marked := db.CheckFiles() == nil && writeMarker(damageMarker(db.cfg.Path)) == nil
	db.stop.Store(&stop{err, marked})
	return err
}

// Resume lets every process write again. The caller has found the database sound.
func (db *DB) Resume() error {
	if err := removeMarker(damageMarker(db.cfg.Path)); err != nil {
		return err
	}
	db.stop.Store(nil)
	return nil
}

// Damage returns the error that has stopped all writing, if there is one. It costs one stat.
func (db *DB) Damage() error {
	if err := db.filesChanged.Load(); err != nil {
		return *err
	}
	own := db.stop.Load()
	marker, err := os.Stat(damageMarker(db.cfg.Path))
	switch {
	case own != nil && (err == nil || !own.marked):
		return own.err
	case err == nil:
		return fault.Errorf(fault.ErrCorrupt, "%s is damaged, as was found at %s, so nothing more is written "+
			"(run stemma doctor, which lets writes go on if it finds the file sound; otherwise stemma restore a backup)",
			db.cfg.Path, marker.ModTime().Format("2006-01-02 15:04:05 MST"))
	}
	db.stop.CompareAndSwap(own, nil)
	return nil
}

// ownDamage is [DB.Damage] for what this process has found, at no cost.
func (db *DB) ownDamage() error {
	if own := db.stop.Load(); own != nil {
		return own.err
	}
	return nil
}

// Inspect is [DB.Read] on a new connection, so that fn sees every page as it is on disk and not as it was cached.
func (db *DB) Inspect(ctx context.Context, fn func(*Tx) error) error {
	if err := cmp.Or(db.checkOpen(ctx), db.CheckFiles()); err != nil {
		return err
	}
	err := readFile(ctx, db.cfg.Path, readerSettings(), func(tx *Tx) error {
		if err := db.attachSource(ctx, tx.conn); err != nil {
			return err
		}
		if err := tx.Exec(`BEGIN`); err != nil {
			return err
		}
		tx.Now = db.cfg.Now().UTC()
		return fn(tx) // closing the connection ends the snapshot
	})
	if err != nil {
		return cmp.Or(ctx.Err(), db.classify(err))
	}
	return nil
}

// writeMarker makes an empty file, unless there is one, to last through a power cut.
func writeMarker(path string) error {
	if err := createPrivate(path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	syncDir(filepath.Dir(path))
	return nil
}

func removeMarker(path string) error {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil // a read-only directory would refuse even this removal
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	syncDir(filepath.Dir(path))
	return nil
}
