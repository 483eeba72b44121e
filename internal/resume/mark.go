package resume

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/stemma-store/stemma/internal/safefs"
)

// markedBytes is how much of a transcript a Mark covers. An agent's last line
// is often bookkeeping that every turn repeats, so it covers several.
const markedBytes = 16 << 10

// Mark is the end of the last whole line of a transcript that an agent only
// appends to. Taking and checking one cost the same however long the file is.
type Mark struct {
	Path   string
	Offset int64
	// Digest is that of the bytes before Offset, up to markedBytes of them.
	Digest string
}

// What Check can find. Each completes a sentence that begins "its transcript".
var (
	errGone    = errors.New("is gone")
	errShorter = errors.New("is shorter than it was after the last turn")
	errChanged = errors.New("has changed since the last turn")
)

// MarkEnd returns the mark of a transcript as it is now.
func MarkEnd(path string) (Mark, error) {
	f, size, err := open(path)
	if err != nil {
		return Mark{}, err
	}
	defer f.Close()
	tail, err := readBefore(f, size)
	if err != nil {
		return Mark{}, err
	}
	// The agent may yet finish a torn line, or cut it off.
	if i := bytes.LastIndexByte(tail, '\n'); i >= 0 {
		size -= int64(len(tail) - i - 1)
	}
	digest, err := digestBefore(f, size)
	return Mark{Path: path, Offset: size, Digest: digest}, err
}

// Check reports how the transcript has lost what was marked. It may have grown.
// The zero Mark always holds.
func (m Mark) Check() error {
	if m.Path == "" {
		return nil
	}
	f, size, err := open(m.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && isCompressed(m.Path):
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return errGone
	case err != nil:
		return fmt.Errorf("cannot be read: %w", err)
	}
	defer f.Close()
	if size < m.Offset {
		return errShorter
	}
	digest, err := digestBefore(f, m.Offset)
	switch {
	case err != nil:
		return fmt.Errorf("cannot be read: %w", err)
	case digest != m.Digest:
		return errChanged
	}
	return nil
}

// FollowedBy reports whether a JSON line after the mark has text in one of its strings.
func (m Mark) FollowedBy(text string) bool {
	f, size, err := open(m.Path)
	if err != nil {
		return false
	}
	defer f.Close()
	text = strings.TrimSpace(text)
	lines := bufio.NewReader(io.NewSectionReader(f, m.Offset, size-m.Offset))
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return false
		}
		if hasString(line, text) {
			return true
		}
	}
}

func hasString(record []byte, text string) bool {
	for tokens := json.NewDecoder(bytes.NewReader(record)); ; {
		token, err := tokens.Token()
		if err != nil {
			return false
		}
		if s, ok := token.(string); ok && strings.Contains(s, text) {
			return true
		}
	}
}

// isCompressed reports whether the agent has packed an idle transcript, as
// Codex does. It unpacks it to resume, so the mark is good again afterwards.
func isCompressed(path string) bool {
	info, err := os.Lstat(path + ".zst")
	return err == nil && info.Mode().IsRegular() && info.Size() > 0
}

// open refuses a link or a pipe that the agent has put in the file's place.
func open(path string) (*os.File, int64, error) {
	dir, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return nil, 0, err
	}
	defer dir.Close()
	f, info, err := safefs.Open(dir, filepath.Base(path))
	if err != nil {
		return nil, 0, err
	}
	return f, info.Size(), nil
}

func readBefore(f *os.File, offset int64) ([]byte, error) {
	data := make([]byte, min(offset, markedBytes))
	_, err := f.ReadAt(data, offset-int64(len(data)))
	return data, err
}

func digestBefore(f *os.File, offset int64) (string, error) {
	data, err := readBefore(f, offset)
	return fmt.Sprintf("%x", sha256.Sum256(data)), err
}
