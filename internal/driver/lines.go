package driver

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/stemma-store/stemma/internal/safefs"
)

// readLines gives handle each complete line of an agent's file from offset on,
// and returns the offset after the last. A line is valid only during the call.
func readLines(path string, offset int64, handle func(line []byte)) (int64, error) {
	dir, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return offset, err
	}
	defer dir.Close()
	f, info, err := safefs.Open(dir, filepath.Base(path))
	if err != nil {
		return offset, err
	}
	defer f.Close()
	lines := bufio.NewScanner(io.NewSectionReader(f, offset, max(info.Size()-offset, 0)))
	lines.Buffer(nil, maxLineBytes)
	lines.Split(completeLines)
	for lines.Scan() {
		offset += int64(len(lines.Bytes())) + 1
		handle(lines.Bytes())
	}
	return offset, lines.Err()
}

// completeLines leaves a line that is still being written for later.
func completeLines(data []byte, _ bool) (advance int, line []byte, _ error) {
	if end := bytes.IndexByte(data, '\n'); end >= 0 {
		return end + 1, data[:end], nil
	}
	return 0, nil, nil
}

// awaitWrite waits up to a second for an agent to write to its file what it has just printed.
func awaitWrite(written func() bool) {
	for pause := time.Millisecond; !written() && pause < time.Second; pause *= 2 {
		time.Sleep(pause)
	}
}
