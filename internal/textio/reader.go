// Package textio reads text as people save it, and writes it so that a
// terminal or a spreadsheet takes it as text.
package textio

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/stemma-store/stemma/internal/fault"
)

// NewReader returns r's text as UTF-8 with no byte order mark. UTF-16 is
// recognised by its mark. Other bytes pass unchanged.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Line is a line of text without its ending or surrounding white space.
type Line struct {
	Number int // from 1, counting blank lines
	Text   []byte
	// Start and End are offsets in the stream. They take in the white space and the ending.
	Start, End int64
	// Unended marks a last line that has no line ending.
	Unended bool
}

// Lines yields the lines of r that are not blank. A line's Text is valid until
// the next is read. A line longer than limit is an ErrTooLarge; a caller that
// goes on gets the line after it.
func Lines(r io.Reader, limit int) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		buffered := bufio.NewReaderSize(r, 64<<10)
		var text []byte
		var start, end int64
		for number := 1; ; {
			part, err := buffered.ReadSlice('\n')
			text, end = append(text, part...), end+int64(len(part))
			if len(text) > limit {
				if !yield(Line{Number: number}, fault.TooLargef("line %d is longer than %d bytes", number, limit)) {
					return
				}
				for text = nil; errors.Is(err, bufio.ErrBufferFull); {
					part, err = buffered.ReadSlice('\n')
					end += int64(len(part))
				}
			}
			if errors.Is(err, bufio.ErrBufferFull) {
				continue
			}
			if err != nil && !errors.Is(err, io.EOF) {
				yield(Line{Number: number}, err)
				return
			}
			// Files joined with cat have a mark at the start of each.
			trimmed := bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
			if len(trimmed) > 0 && !yield(Line{number, trimmed, start, end, err != nil}, nil) || err != nil {
				return
			}
			number, text, start = number+1, text[:0], end
		}
	}
}
