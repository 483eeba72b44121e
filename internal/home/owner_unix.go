//go:build unix

package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// madeByStemma matches what a command creates in a home besides instances,
// whose owner is a matter for the agent that runs in them.
var madeByStemma = []string{
	DatabaseFile + "*", SearchFile + "*", RestoringDir + "/" + DatabaseFile, TokenFile, URLFile, BackupsDir, BackupsDir + "/*.db*", InstancesDir, LocksDir,
}

// KeepOwner gives the files that root has made in another user's home to that
// user, who could not open them otherwise. For anyone but root it does nothing.
func (d Dir) KeepOwner() error {
	if os.Geteuid() != 0 {
		return nil
	}
	info, err := os.Stat(string(d))
	if err != nil {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t)
	if owner.Uid == 0 {
		return nil
	}
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return err
	}
	defer root.Close()
	for _, pattern := range madeByStemma {
		names, _ := fs.Glob(root.FS(), pattern) // the patterns are sound
		for _, name := range names {
			if err := restoreOwner(root, name, owner); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("give %s to the home's owner: %w", d.Path(name), err)
			}
		}
	}
	return nil
}

// restoreOwner skips a file that has a second hard link, which may be one of root's own outside the home.
func restoreOwner(root *os.Root, name string, owner *syscall.Stat_t) error {
	info, err := root.Lstat(name)
	if err != nil {
		return err
	}
	if stat := info.Sys().(*syscall.Stat_t); stat.Uid != 0 || !info.IsDir() && stat.Nlink > 1 {
		return nil
	}
	return root.Lchown(name, int(owner.Uid), int(owner.Gid))
}
