// Package home is a Stemma home as it lies on disk: what is where, who may read
// it, and what killed processes leave in it. It never opens the database.
package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// The names in a home.
const (
	DatabaseFile  = "stemma.db"
	SearchFile    = "search.db" // the search index, which can be made again
	ConfigFile    = "config.toml"
	TokenFile     = "token"
	URLFile       = "url" // where the latest server listened
	BackupsDir    = "backups"
	InstancesDir  = "instances"
	LocksDir      = "locks"
	SpoolDir      = "spool"                            // where clients keep the records that they have yet to deliver
	RestoringDir  = ".restoring"                       // where a backup is made ready
	LitestreamDir = "." + DatabaseFile + "-litestream" // Litestream's copies of recent pages
)

// Dir is the absolute path of a home.
type Dir string

// Path joins names to the home's path.
func (d Dir) Path(names ...string) string {
	return filepath.Join(string(d), filepath.Join(names...))
}

// Database returns the path of the database.
func (d Dir) Database() string { return d.Path(DatabaseFile) }

// Default returns $STEMMA_HOME, or else .stemma in the user's home directory.
func Default() (string, error) {
	if dir := os.Getenv("STEMMA_HOME"); dir != "" {
		return dir, nil
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return "", fault.Invalidf("no home for the store (set STEMMA_HOME): %w", err)
	}
	return filepath.Join(user, ".stemma"), nil
}

// Prepare makes sure that a home, or the [Default] if path is empty, exists and is private.
func Prepare(path string, allowNetworkFS bool) (_ Dir, err error) {
	if path == "" {
		path, err = Default()
		if err != nil {
			return "", err
		}
	}
	path, err = filepath.Abs(path)
	if err != nil {
		return "", err
	}
	switch info, err := os.Stat(path); {
	case err != nil:
		if err := sqlite.MakeDir(path); err != nil {
			return "", fmt.Errorf("create the home: %w (set STEMMA_HOME to a directory that you can write)", err)
		}
	case !info.IsDir():
		return "", fault.Invalidf("home %s is not a directory", path)
	case info.Mode()&fs.ModeSticky != 0:
		return "", fault.Invalidf("home %s is shared with other users, so it cannot be made private (use a directory inside it)", path)
	}
	if kind := sqlite.NetworkFilesystem(path); kind != "" && !allowNetworkFS {
		return "", fault.Invalidf("home %s is on %s, where SQLite's locks and shared memory fail and the database gets corrupted "+
			"(use a local disk; to take the risk, set allow_network_fs = true in config.toml, or Options.AllowNetworkFS)", path, kind)
	}
	d := Dir(path)
	err = makePrivate(path, os.Stat)
	for _, name := range privateFiles {
		err = errors.Join(err, makePrivate(d.Path(name), os.Lstat))
	}
	return d, err
}

// databaseFiles are the two databases, each with its WAL and the WAL's index.
var databaseFiles = []string{DatabaseFile, DatabaseFile + "-wal", DatabaseFile + "-shm", SearchFile, SearchFile + "-wal", SearchFile + "-shm"}

// IsDatabaseFile reports whether a name in the home is one of SQLite's files. Closing
// one of those would drop this process's locks on it.
func (d Dir) IsDatabaseFile(name string) bool {
	return slices.ContainsFunc(databaseFiles, func(file string) bool { return name == file || SameFile(d.Path(name), d.Path(file)) })
}

// IsDatabaseName reports whether a name in a home is kept for either database, or for the files beside it.
func IsDatabaseName(name string) bool {
	name = strings.ToLower(name)
	return strings.HasPrefix(name, DatabaseFile) || strings.HasPrefix(name, SearchFile)
}

// SameFile reports whether two paths lead to one file that exists.
func SameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// FileSize returns 0 for a file that is not there.
func FileSize(path string) int64 {
	if info, err := os.Stat(path); err == nil {
		return info.Size()
	}
	return 0
}

// List returns the paths of what is in a directory, which need not exist.
func List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	paths := make([]string, len(entries))
	for i, e := range entries {
		paths[i] = filepath.Join(dir, e.Name())
	}
	return paths, err
}
