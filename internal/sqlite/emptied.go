package sqlite

import (
	"errors"
	"io/fs"
	"os"

	"github.com/stemma-store/stemma/internal/fault"
)

// SQLite takes an empty or missing file for a new database, which would hide the
// loss of an old one. Two files beside it tell the cases apart:
//
//   - The migration lock, which every version leaves, shows that there was a database.
//   - The creation marker is made before that lock and removed once the database
//     is on disk, so it shows that the first start has not finished.

func migrationLock(database string) string  { return database + ".migrate.lock" }
func creationMarker(database string) string { return database + ".creating" }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// isEmpty is true of one byte too, as it is for SQLite: "echo >" leaves that.
func isEmpty(file fs.FileInfo) bool { return file.Size() <= 1 }

// loss returns "emptied" or "deleted" if there is no database at path, and otherwise "".
func loss(database string) string {
	info, err := os.Stat(database)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "deleted"
	case err == nil && isEmpty(info):
		return "emptied"
	}
	return ""
}

// markIfNew runs before the migration lock is taken.
func markIfNew(database string) error {
	if exists(migrationLock(database)) || loss(database) == "" {
		return nil
	}
	return writeMarker(creationMarker(database))
}

// checkNotLost runs under the migration lock, and before SQLite opens the file:
// it would delete the WAL of an empty database.
func checkNotLost(database string) error {
	how := loss(database)
	switch {
	case how == "":
		return nil
	case exists(creationMarker(database)):
		return removeMarker(damageMarker(database)) // it was about the database before this one
	}
	return errLost(database, how)
}

func errLost(database, how string) error {
	return fault.Errorf(fault.ErrCorrupt, "the database %s was %s (bring back a backup with stemma restore FILE; "+
		"or, to start again with no sessions, delete %s)", database, how, migrationLock(database))
}
