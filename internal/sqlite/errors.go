package sqlite

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/stemma-store/stemma/internal/fault"
)

// code returns the primary SQLite result code in err, or 0.
func code(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}

// IsDamage reports whether err is SQLite's, and says that the file is damaged.
func IsDamage(err error) bool {
	return code(err) == sqlite3.SQLITE_CORRUPT || code(err) == sqlite3.SQLITE_NOTADB
}

// IsUnusable reports whether err is SQLite's, and says that a file cannot be opened, cannot be written, or lacks a table.
func IsUnusable(err error) bool {
	c := code(err)
	return c == sqlite3.SQLITE_CANTOPEN || c == sqlite3.SQLITE_READONLY || c == sqlite3.SQLITE_ERROR && strings.Contains(err.Error(), "no such table")
}

// classify gives SQLite's errors their class, and stops all writing once one shows damage.
func (db *DB) classify(err error) error {
	if err == nil || errors.Is(err, fault.ErrBusy) || errors.Is(err, fault.ErrFull) || errors.Is(err, fault.ErrCorrupt) {
		return err
	}
	switch code(err) {
	case sqlite3.SQLITE_BUSY:
		return fault.Busyf("another process has held the database's lock for over %v: %w", lockWait, err)
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
		if db.source != nil { // it may be in either file, and only the source's is a reason to stop
			return fault.Errorf(fault.ErrCorrupt, "%s may be damaged (run stemma doctor --fix, which makes it again): %w", db.cfg.Path, err)
		}
		return db.Stop(fault.Errorf(fault.ErrCorrupt, "%s is damaged (run stemma doctor, or stemma restore a backup): %w", db.cfg.Path, err))
	}
	return explainDisk(db.cfg.Path, err)
}

// errDisk marks an error that explainDisk has already worded.
var errDisk = errors.New("disk")

// noRoom is less free space than SQLite needs to open a database.
const noRoom = 64 << 10

// explainDisk adds the file and the way out to an error of the disk's, as SQLite names neither.
func explainDisk(path string, err error) error {
	c := code(err)
	// SQLite reports a full disk as such only when it is writing a page.
	if c == sqlite3.SQLITE_IOERR || c == sqlite3.SQLITE_CANTOPEN {
		if free, known := FreeSpace(filepath.Dir(path)); known && free < noRoom {
			c = sqlite3.SQLITE_FULL
		}
	}
	switch {
	case errors.Is(err, errDisk):
		return err
	case c == sqlite3.SQLITE_FULL:
		return fault.Errorf(fault.ErrFull, "no room to write %s (free some space and try again): %w", path, err)
	case c == sqlite3.SQLITE_IOERR:
		return fault.Errorf(errDisk, "could not read or write %s (check the disk, and any quota or limit on file size): %w", path, err)
	case c == sqlite3.SQLITE_READONLY:
		return fault.Errorf(errDisk, "%s is read-only (this user must be able to write it, its directory and the files beside it): %w", path, err)
	case c == sqlite3.SQLITE_CANTOPEN:
		return fault.Errorf(errDisk, "could not open %s (check that it is not read-only or another user's, and the limit on open files): %w", path, err)
	}
	return fault.OfDisk(err)
}

// inDoubt words the error of a commit that may have reached the WAL whole. The
// next commit overwrites it, but after a crash it would be recovered.
func inDoubt(err error) error {
	if e, ok := errors.AsType[*sqlite.Error](err); ok && code(err) == sqlite3.SQLITE_IOERR && e.Code() != sqlite3.SQLITE_IOERR_WRITE {
		return fmt.Errorf("the write may or may not have been stored (a retry with the same key is safe): %w", err)
	}
	return err
}
