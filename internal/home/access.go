package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
)

// privateFiles are the files of a home that only its owner may read.
var privateFiles = append([]string{TokenFile, ConfigFile}, databaseFiles...)

// Exposed returns the parts of the home that other users have access to.
func (d Dir) Exposed() ([]string, error) {
	if runtime.GOOS == "windows" { // modes say nothing there
		return nil, nil
	}
	backups, errBackups := List(d.Path(BackupsDir))
	instances, errInstances := List(d.Path(InstancesDir))
	var paths []string
	for _, name := range slices.Concat([]string{".", BackupsDir, InstancesDir}, privateFiles) {
		paths = append(paths, d.Path(name))
	}
	return slices.DeleteFunc(slices.Concat(paths, backups, instances), func(path string) bool {
		info, err := os.Lstat(path)
		return err != nil || !isExposed(info)
	}), errors.Join(errBackups, errInstances)
}

// MakePrivate takes other users' access away from all that is [Dir.Exposed].
func (d Dir) MakePrivate() error {
	exposed, err := d.Exposed()
	for _, path := range exposed {
		err = errors.Join(err, makePrivate(path, os.Lstat))
	}
	return err
}

func isExposed(info fs.FileInfo) bool {
	return info.Mode()&fs.ModeSymlink == 0 && info.Mode().Perm()&0o077 != 0
}

// makePrivate goes by name, as opening a live database file would drop this process's locks on it.
func makePrivate(path string, stat func(string) (fs.FileInfo, error)) error {
	info, err := stat(path)
	if err == nil && isExposed(info) {
		err = os.Chmod(path, info.Mode().Perm()&0o700)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("make the home private: %w", err)
	}
	return nil
}
