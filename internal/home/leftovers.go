package home

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// AbandonedAfter is how long a temporary file goes unchanged before its maker is taken for dead.
const AbandonedAfter = 6 * time.Hour

const importPrefix = ".import-"

// MakeImportDir makes a directory to hold a stream while it is imported. If
// the caller is killed before it removes that, it becomes one of the [Dir.Leftovers].
func (d Dir) MakeImportDir() (string, error) { return os.MkdirTemp(string(d), importPrefix) }

// Leftovers returns the temporary files that killed processes have left in the home.
func (d Dir) Leftovers(now time.Time) ([]string, error) {
	copies, errCopies := PartialBackups(d.Path(BackupsDir), now)
	imports, errImports := abandoned(string(d), importPrefix, now)
	return slices.Concat(copies, imports), errors.Join(errCopies, errImports)
}

// PartialBackups returns the unfinished backups that killed processes have left in a directory.
func PartialBackups(dir string, now time.Time) ([]string, error) {
	return abandoned(dir, sqlite.PartialPrefix, now)
}

func abandoned(dir, prefix string, now time.Time) ([]string, error) {
	paths, err := List(dir)
	return slices.DeleteFunc(paths, func(path string) bool {
		if !strings.HasPrefix(filepath.Base(path), prefix) {
			return true
		}
		info, err := os.Lstat(path)
		return err != nil || now.Sub(info.ModTime()) < AbandonedAfter
	}), err
}

// RemoveAll removes each of the paths that a call has found, and passes on that call's error.
func RemoveAll(paths []string, err error) error {
	for _, path := range paths {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return err
}
