package sqlite

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// writeBackGently sends a file to the disk a little at a time. Sent all at once,
// by its sync, it would hold up the syncs of commits.
func writeBackGently(f *os.File) error {
	const piece = 256 << 10
	info, err := f.Stat()
	for at := int64(0); err == nil && at < info.Size(); at += piece {
		err = unix.SyncFileRange(int(f.Fd()), at, piece, unix.SYNC_FILE_RANGE_WRITE|unix.SYNC_FILE_RANGE_WAIT_AFTER)
	}
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.EPERM) { // a sandbox may forbid the call
		return nil
	}
	return err
}
