package sqlite

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
	sqlite3 "modernc.org/sqlite/lib"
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

// startWriteback has the disk begin on a part of a file, and does not wait. Any failure is left for the file's next sync to report.
func startWriteback(f file, from, to int64) {
	block := int64(os.Getpagesize())
	from, to = from/block*block, to/block*block // the last block is about to be written again
	if from < to {
		_ = unix.SyncFileRange(int(cast[*sqlite3.TunixFile](f).Fh), from, to-from, unix.SYNC_FILE_RANGE_WRITE)
	}
}
