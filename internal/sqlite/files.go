package sqlite

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
)

// files are the database, its WAL and the WAL's index, by path, as they were opened.
type files map[string]fs.FileInfo

func statFiles(database string) (files, error) {
	opened := files{}
	for _, path := range []string{database, database + "-wal", database + "-shm"} {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		opened[path] = info
	}
	return opened, nil
}

// displaced reports whether path no longer names the file that was opened.
func (f files) displaced(path string) bool {
	_, displaced := f.stat(path)
	return displaced
}

// stat returns nil if it cannot tell.
func (f files) stat(path string) (now fs.FileInfo, displaced bool) {
	now, err := os.Stat(path)
	if err != nil {
		return nil, errors.Is(err, fs.ErrNotExist)
	}
	return now, !os.SameFile(f[path], now)
}

// CheckFiles stops this process's writes for good if a file is no longer the one
// that was opened. SQLite would go on writing to a deleted file and report
// success, and a new connection would pair one database with another's WAL.
func (db *DB) CheckFiles() error {
	_, err := db.checkFiles()
	return err
}

// checkFiles also returns the size of the WAL, which spares each commit a stat.
func (db *DB) checkFiles() (walSize int64, err error) {
	for path := range db.files {
		now, displaced := db.files.stat(path)
		switch {
		case displaced:
			err = fault.Errorf(fault.ErrCorrupt, "%s was deleted or replaced while open (stop every program that uses it, then start them again)", path)
		case now == nil:
		case path == db.cfg.Path && isEmpty(now):
			err = errLost(path, "emptied")
		case strings.HasSuffix(path, "-wal"):
			walSize = now.Size()
		}
	}
	if err != nil {
		changed := err
		db.filesChanged.CompareAndSwap(nil, &changed)
	}
	return walSize, err
}

// rescue runs as the last process closes a database that has been deleted
// or replaced. SQLite would leave its WAL behind, to be applied to whatever has
// the name now. So the database is copied to safety, and the WAL emptied.
func (w *writer) rescue() error {
	db, path := w.db, w.db.cfg.Path
	if db.source != nil || !db.files.displaced(path) || db.files.displaced(path+"-wal") {
		return nil
	}
	if err := db.inUse.Unlock(); err != nil {
		return err
	}
	if last, err := db.inUse.TryLock(); !last {
		return err
	}
	if err := copyDatabase(w.tx.ctx, w.tx.conn, db.cfg.backupPath("rescued"), nil); err != nil {
		return fmt.Errorf("rescue what %s held before it was deleted or replaced: %w", path, err)
	}
	_, err := w.tx.conn.ExecContext(w.tx.ctx, `PRAGMA wal_checkpoint(TRUNCATE)`)
	return err
}

func (cfg Config) backupPath(prefix string) string {
	return filepath.Join(cfg.BackupDir, TimedName(prefix, time.Now()))
}

// TimedName names a copy of the database by when it was made.
func TimedName(prefix string, at time.Time) string {
	return prefix + at.UTC().Format("-20060102T150405.000Z") + ".db"
}

// syncWAL makes durable any commit that was recovered from a process killed just
// before its sync. A retry finds such a write done, and is acknowledged with no
// commit of its own. SQLite keeps no lock on the WAL, so it is safe to open.
func (f files) syncWAL(database string) error {
	if f[database+"-wal"].Size() == 0 {
		return nil
	}
	wal, err := os.OpenFile(database+"-wal", os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(wal.Sync(), wal.Close())
}

// MakeDir makes a private directory, and any above it, to last through a power cut.
func MakeDir(dir string) error {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) && filepath.Dir(dir) != dir {
		if err := MakeDir(filepath.Dir(dir)); err != nil {
			return err
		}
		defer syncDir(filepath.Dir(dir))
	}
	return os.MkdirAll(dir, 0o700)
}

// syncDir does what it can: not every system can sync a directory.
func syncDir(path string) {
	if dir, err := os.Open(path); err == nil {
		_, _ = dir.Sync(), dir.Close()
	}
}
