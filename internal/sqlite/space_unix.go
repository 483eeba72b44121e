//go:build linux || darwin

package sqlite

import "golang.org/x/sys/unix"

// FreeSpace returns how many more bytes can be written in dir, and whether that is known.
func FreeSpace(dir string) (int64, bool) {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	return int64(stat.Bavail * uint64(stat.Bsize)), err == nil && stat.Blocks > 0
}
