package sqlite

import (
	"slices"

	"golang.org/x/sys/unix"
)

var networkTypes = []string{"nfs", "smbfs", "afpfs", "webdav", "9p", "virtiofs", "AppleVirtIOFS"}

// NetworkFilesystem returns the type of the file system that holds dir, if it
// is one on which WAL's shared memory is not coherent.
func NetworkFilesystem(dir string) string {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil {
		return ""
	}
	if kind := unix.ByteSliceToString(stat.Fstypename[:]); slices.Contains(networkTypes, kind) {
		return kind
	}
	return ""
}
