package sqlite

import (
	"errors"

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

// classify gives SQLite's errors their class, and stops all writing once one shows damage.
func (db *DB) classify(err error) error {
	if errors.Is(err, fault.ErrBusy) || errors.Is(err, fault.ErrFull) || errors.Is(err, fault.ErrCorrupt) {
		return err
	}
	switch code(err) {
	case sqlite3.SQLITE_BUSY:
		return fault.Busyf("another process has held the database's lock for over %v: %w", lockWait, err)
	case sqlite3.SQLITE_FULL:
		return fault.Errorf(fault.ErrFull, "no room to write %s (free some space and try again): %w", db.cfg.Path, err)
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
		return db.damaged(fault.Errorf(fault.ErrCorrupt, "%s is damaged (run stemma doctor, or restore a backup): %w", db.cfg.Path, err))
	}
	return err
}

func (db *DB) damaged(err error) error {
	db.damage.CompareAndSwap(nil, &err)
	return err
}

// Damage returns the error that has stopped all writing, if there is one.
func (db *DB) Damage() error {
	if err := db.damage.Load(); err != nil {
		return *err
	}
	return nil
}
