package secret

import (
	"bytes"
	"errors"
	"io"
	"slices"
)

// windowBytes is how much of a stream is searched at a time.
const windowBytes = 1 << 20

// Reader yields source with the secret replaced, and holds little of it at a time.
func (s Secret) Reader(source io.Reader) io.Reader { return &reader{secret: s, source: source} }

// InStream reads source as far as the secret, and reports whether it is there.
func (s Secret) InStream(source io.Reader) (bool, error) {
	r := reader{secret: s, source: source}
	for !r.found && !r.ended {
		if err := r.refill(); err != nil {
			return false, err
		}
	}
	return r.found, nil
}

type reader struct {
	secret Secret
	source io.Reader
	held   []byte // read, but perhaps the start of a secret
	ready  []byte
	found  bool
	ended  bool
}

func (r *reader) Read(p []byte) (int, error) {
	for len(r.ready) == 0 {
		if r.ended {
			return 0, io.EOF
		}
		if err := r.refill(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	return n, nil
}

func (r *reader) refill() error {
	// The longest that the secret can be: each byte as \u00XX, whose backslash doubles at each further depth.
	longest := len(r.secret) * (5 + 1<<escapeDepth)
	window := bytes.NewBuffer(r.held)
	_, err := io.CopyN(window, r.source, int64(windowBytes+longest))
	r.ended = errors.Is(err, io.EOF)
	if err != nil && !r.ended {
		return err
	}
	text := window.Bytes()
	found, cut := r.secret.find(text), len(text)
	if !r.ended {
		// The next window must not start inside a secret, or among an escape's backslashes.
		cut -= longest
		for cut > longest && text[cut-1] == '\\' {
			cut--
		}
		found = slices.DeleteFunc(found, func(e extent) bool { return e.start >= cut })
		if len(found) > 0 {
			cut = max(cut, found[len(found)-1].end)
		}
	}
	r.ready, r.held, r.found = mark(text[:cut], found), slices.Clone(text[cut:]), r.found || len(found) > 0
	return nil
}
