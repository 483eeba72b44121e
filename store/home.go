package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

const (
	databaseFile = "stemma.db"
	backupsDir   = "backups"
)

// privateFiles are the files of a home that only its owner may read.
var privateFiles = []string{databaseFile, databaseFile + "-wal", databaseFile + "-shm", "token", "config.toml"}

// DefaultHome returns $STEMMA_HOME, or else .stemma in the user's home directory.
func DefaultHome() (string, error) {
	if home := os.Getenv("STEMMA_HOME"); home != "" {
		return home, nil
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return "", fault.Invalidf("no home for the store (set STEMMA_HOME): %w", err)
	}
	return filepath.Join(user, ".stemma"), nil
}

// prepareHome returns the absolute path of a home that exists and is private.
func prepareHome(home string, allowNetworkFS bool) (_ string, err error) {
	if home == "" {
		if home, err = DefaultHome(); err != nil {
			return "", err
		}
	}
	if home, err = filepath.Abs(home); err != nil {
		return "", err
	}
	switch info, err := os.Stat(home); {
	case err != nil:
		if err := sqlite.MakeDir(home); err != nil {
			return "", fmt.Errorf("create the home: %w (set STEMMA_HOME to a directory that you can write)", err)
		}
	case !info.IsDir():
		return "", fault.Invalidf("home %s is not a directory", home)
	case info.Mode()&fs.ModeSticky != 0:
		return "", fault.Invalidf("home %s is shared with other users, so it cannot be made private (use a directory inside it)", home)
	}
	if kind := sqlite.NetworkFilesystem(home); kind != "" && !allowNetworkFS {
		return "", fault.Invalidf("home %s is on %s, where SQLite's locks and shared memory fail and the database gets corrupted "+
			"(use a local disk; to take the risk, set allow_network_fs = true in config.toml, or Options.AllowNetworkFS)", home, kind)
	}
	err = tighten(home, os.Stat)
	for _, name := range privateFiles {
		err = errors.Join(err, tighten(filepath.Join(home, name), os.Lstat))
	}
	return home, err
}

// tighten takes away all access but the owner's. It goes by name, as opening a
// live database file would drop this process's locks on it.
func tighten(path string, stat func(string) (fs.FileInfo, error)) error {
	info, err := stat(path)
	if err == nil && info.Mode()&fs.ModeSymlink == 0 && info.Mode().Perm()&0o077 != 0 {
		err = os.Chmod(path, info.Mode().Perm()&0o700)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("make the home private: %w", err)
	}
	return nil
}
