package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/stemma-store/stemma/internal/fault"
)

// RedactedMark is what takes a secret's place.
const RedactedMark = "[redacted]"

// The bounds on a secret. A shorter one would match ordinary words, and nothing undoes a redaction.
const (
	MinSecretBytes = 6
	MaxSecretBytes = 16 << 10
)

// escapeDepth is how many times over a secret may have been put in a JSON string.
const escapeDepth = 4

// secret finds itself in text, as it is or JSON-escaped in any way.
type secret []byte

// newSecret never quotes the text in an error.
func newSecret(text string) (secret, error) {
	switch {
	case len(strings.TrimSpace(text)) < MinSecretBytes:
		return nil, fault.Invalidf("the secret must be at least %d bytes, or it would match ordinary text", MinSecretBytes)
	case strings.Contains(RedactedMark, text):
		return nil, fault.Invalidf("the secret is part of %s, which is what replaces it", RedactedMark)
	}
	return secret(text), checkString("the secret", text, MaxSecretBytes)
}

// extent is the bytes from start up to end.
type extent struct{ start, end int }

// find returns where the secret is, in order and with no overlaps.
func (s secret) find(text []byte) []extent {
	found := s.findEscaped(text, escapeDepth)
	slices.SortFunc(found, func(a, b extent) int { return a.start - b.start })
	var joined []extent
	for _, e := range found {
		if last := len(joined) - 1; last >= 0 && e.start < joined[last].end {
			joined[last].end = max(joined[last].end, e.end)
		} else {
			joined = append(joined, e)
		}
	}
	return joined
}

func (s secret) findEscaped(text []byte, depth int) (found []extent) {
	for at := 0; ; at += len(s) {
		i := bytes.Index(text[at:], s)
		if i < 0 {
			break
		}
		at += i
		found = append(found, extent{at, at + len(s)})
	}
	if depth == 0 || bytes.IndexByte(text, '\\') < 0 {
		return found
	}
	plain := unescape(text)
	if len(plain) == len(text) {
		return found
	}
	inner := s.findEscaped(plain, depth-1)
	slices.SortFunc(inner, func(a, b extent) int { return a.start - b.start })
	starts, ends := unescaper{text: text}, unescaper{text: text}
	for _, e := range inner {
		found = append(found, extent{starts.advanceTo(e.start), ends.advanceTo(e.end)})
	}
	return found
}

func (s secret) in(text []byte) bool { return len(s.findEscaped(text, escapeDepth)) > 0 }

// escapeAt returns the character that text begins with an escape for, and the escape's length, or 0.
func escapeAt(text []byte) (rune, int) {
	if len(text) < 2 || text[0] != '\\' {
		return 0, 0
	}
	if i := strings.IndexByte(`"\/bfnrt`, text[1]); i >= 0 {
		return rune("\"\\/\b\f\n\r\t"[i]), 2
	}
	unit := func(at int) rune {
		if len(text) >= at+6 && text[at] == '\\' && text[at+1] == 'u' {
			if n, err := strconv.ParseUint(string(text[at+2:at+6]), 16, 16); err == nil {
				return rune(n)
			}
		}
		return -1
	}
	switch r := unit(0); {
	case r >= 0 && !utf16.IsSurrogate(r):
		return r, 6
	case r >= 0 && utf16.DecodeRune(r, unit(6)) != utf8.RuneError:
		return utf16.DecodeRune(r, unit(6)), 12
	}
	return 0, 0
}

// unescape undoes one level of JSON's escapes, wherever they are, and keeps every other byte.
func unescape(text []byte) []byte {
	plain := make([]byte, 0, len(text))
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 {
			return append(plain, text...)
		}
		r, size := escapeAt(text[i:])
		if size == 0 {
			r, size = '\\', 1
		}
		plain, text = utf8.AppendRune(append(plain, text[:i]...), r), text[i+size:]
	}
}

// unescaper walks a text and its unescaped form side by side.
type unescaper struct {
	text      []byte
	at, plain int
}

// advanceTo returns the offset in the text of one in its unescaped form.
func (u *unescaper) advanceTo(plain int) int {
	for u.plain < plain {
		if r, size := escapeAt(u.text[u.at:]); size > 0 {
			u.at, u.plain = u.at+size, u.plain+utf8.RuneLen(r)
		} else {
			u.at, u.plain = u.at+1, u.plain+1
		}
	}
	return u.at
}

func (s secret) replace(text []byte) []byte { return mark(text, s.find(text)) }

func mark(text []byte, found []extent) []byte {
	marked, from := make([]byte, 0, len(text)), 0
	for _, e := range found {
		marked, from = append(append(marked, text[from:e.start]...), RedactedMark...), e.end
	}
	return append(marked, text[from:]...)
}

var jsonScalar = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*`)

// replaceInJSON gives up as little more than the secret as it must for the text
// to stay JSON: the string or number that holds it, or failing that, everything.
func (s secret) replaceInJSON(text []byte) []byte {
	if replaced := s.replace(text); json.Valid(replaced) {
		return replaced
	}
	replaced := jsonScalar.ReplaceAllFunc(text, func(scalar []byte) []byte {
		if replaced := s.replace(scalar); scalar[0] == '"' && json.Valid(replaced) || !s.in(scalar) {
			return replaced
		}
		return []byte(`"` + RedactedMark + `"`)
	})
	if s.in(replaced) {
		return []byte(`{"` + RedactedMark + `":true}`)
	}
	return replaced
}

// redactingReader yields its source with the secret replaced, and holds little of it at a time.
type redactingReader struct {
	secret secret
	source io.Reader
	held   []byte // read, but perhaps the start of a secret
	ready  []byte
	found  bool
	ended  bool
}

func (r *redactingReader) Read(p []byte) (int, error) {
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

func (r *redactingReader) refill() error {
	// The longest that the secret can be: each byte as \u00XX, whose backslash doubles at each further depth.
	longest := len(r.secret) * (5 + 1<<escapeDepth)
	window := bytes.NewBuffer(r.held)
	_, err := io.CopyN(window, r.source, int64(chunkBytes+longest))
	if r.ended = errors.Is(err, io.EOF); err != nil && !r.ended {
		return err
	}
	text := window.Bytes()
	found, cut := r.secret.find(text), len(text)
	if !r.ended {
		// The next window must not start inside a secret, or among an escape's backslashes.
		for cut -= longest; cut > longest && text[cut-1] == '\\'; {
			cut--
		}
		if found = slices.DeleteFunc(found, func(e extent) bool { return e.start >= cut }); len(found) > 0 {
			cut = max(cut, found[len(found)-1].end)
		}
	}
	r.ready, r.held, r.found = mark(text[:cut], found), slices.Clone(text[cut:]), r.found || len(found) > 0
	return nil
}

// inStream reads source as far as the secret, if it is there.
func (s secret) inStream(source io.Reader) (bool, error) {
	r := redactingReader{secret: s, source: source}
	for !r.found && !r.ended {
		if err := r.refill(); err != nil {
			return false, err
		}
	}
	return r.found, nil
}
