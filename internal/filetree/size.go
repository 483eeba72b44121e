package filetree

import (
	"bufio"
	"bytes"
	"context"
	"io"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/tempfile"
)

// BufferedBytes is how much content of unknown size is held in memory. The rest waits in a file.
const BufferedBytes = 8 << 20

// CheckSize returns content once it is known to be within MaxFileBytes. A stream
// of unknown size is first copied to tempDir, which is many times faster than storing
// it, so one that is too large is refused sooner and never reaches the database.
// The caller must call release, even with an error.
func CheckSize(ctx context.Context, content io.Reader, size int64, tempDir string) (_ io.Reader, release func(), err error) {
	release = func() {}
	if size <= 0 {
		size, err = sizeLeft(content)
	}
	switch {
	case err != nil || size > 0 && size <= MaxFileBytes:
		return content, release, err
	case size > 0:
		return nil, release, ErrFileTooLarge
	}
	head, err := io.ReadAll(io.LimitReader(content, BufferedBytes))
	if err != nil || len(head) < BufferedBytes {
		return bytes.NewReader(head), release, err
	}
	rest, err := tempfile.Create(tempDir)
	if err != nil {
		return nil, release, fault.OfDisk(err)
	}
	// Large reads matter: a read of stdin or of a request has a cost of its own.
	more := bufio.NewReaderSize(content, 1<<20)
	for size = BufferedBytes; size <= MaxFileBytes; {
		n, err := io.Copy(rest, io.LimitReader(more, min(BufferedBytes, MaxFileBytes+1-size)))
		switch {
		case err != nil:
			return nil, rest.Close, fault.OfDisk(err)
		case ctx.Err() != nil:
			return nil, rest.Close, ctx.Err()
		case n == 0:
			return io.MultiReader(bytes.NewReader(head), io.NewSectionReader(rest, 0, size-BufferedBytes)), rest.Close, nil
		}
		size += n
	}
	return nil, rest.Close, ErrFileTooLarge
}

// sizeLeft returns how much there is to read, or 0 if content cannot tell.
func sizeLeft(content io.Reader) (int64, error) {
	seeker, ok := content.(io.Seeker)
	if !ok {
		return 0, nil
	}
	at, errAt := seeker.Seek(0, io.SeekCurrent)
	end, errEnd := seeker.Seek(0, io.SeekEnd)
	if errAt != nil || errEnd != nil {
		return 0, nil //nolint:nilerr // a pipe has the method too
	}
	_, err := seeker.Seek(at, io.SeekStart)
	return end - at, err
}
