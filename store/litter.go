package store

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// litterAge is how long a temporary file goes unchanged before its maker is taken for dead.
const litterAge = 6 * time.Hour

// spoolPrefix starts the name of a directory, in the home, where package transcript holds a stream that it is importing.
const spoolPrefix = ".import-"

// litter returns the temporary files that killed processes have left in the home.
func (s *Store) litter() ([]string, error) {
	copies, errCopies := s.abandoned(filepath.Join(s.home, backupsDir), sqlite.PartialPrefix)
	spools, errSpools := s.abandoned(s.home, spoolPrefix)
	return slices.Concat(copies, spools), errors.Join(errCopies, errSpools)
}

func (s *Store) abandoned(dir, prefix string) ([]string, error) {
	paths, err := pathsIn(dir)
	return slices.DeleteFunc(paths, func(path string) bool {
		if !strings.HasPrefix(filepath.Base(path), prefix) {
			return true
		}
		info, err := os.Lstat(path)
		return err != nil || s.now().Sub(info.ModTime()) < litterAge
	}), err
}

func removeAll(paths []string, err error) error {
	for _, path := range paths {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return err
}
