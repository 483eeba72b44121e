//go:build unix

package safefs

import (
	"io/fs"
	"syscall"
)

const nonblock = syscall.O_NONBLOCK

// HardLinked reports whether a file has more than one name.
func HardLinked(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && stat.Nlink > 1
}
