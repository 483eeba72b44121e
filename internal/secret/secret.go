// Package secret finds a secret in bytes and replaces it, as it is or
// JSON-escaped in any way. No error from this package quotes a secret.
package secret

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/stemma-store/stemma/internal/fault"
)

// Mark is what takes a secret's place.
const Mark = "[redacted]"

// The bounds on a secret. A shorter one would match ordinary words, and nothing undoes a redaction.
const (
	MinBytes = 6
	MaxBytes = 16 << 10
)

// escapeDepth is how many times over a secret may have been put in a JSON string.
const escapeDepth = 4

// Secret is text to find.
type Secret []byte

// New returns the secret that is text, if it can be replaced safely.
func New(text string) (Secret, error) {
	switch {
	case len(strings.TrimSpace(text)) < MinBytes:
		return nil, fault.Invalidf("the secret must be at least %d bytes, or it would match ordinary text", MinBytes)
	case strings.Contains(Mark, text):
		return nil, fault.Invalidf("the secret is part of %s, which is what replaces it", Mark)
	case len(text) > MaxBytes:
		return nil, fault.TooLargef("the secret is %d bytes; the limit is %d", len(text), MaxBytes)
	case !utf8.ValidString(text):
		return nil, fault.Invalidf("the secret is not valid UTF-8")
	}
	return Secret(text), nil
}

// extent is the bytes from start up to end.
type extent struct{ start, end int }

// find returns where the secret is, in order and with no overlaps.
func (s Secret) find(text []byte) []extent {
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

func (s Secret) findEscaped(text []byte, depth int) (found []extent) {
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

// In reports whether text holds the secret.
func (s Secret) In(text []byte) bool { return len(s.findEscaped(text, escapeDepth)) > 0 }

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

// Replace returns text with [Mark] in the secret's place.
func (s Secret) Replace(text []byte) []byte { return mark(text, s.find(text)) }

func mark(text []byte, found []extent) []byte {
	marked, from := make([]byte, 0, len(text)), 0
	for _, e := range found {
		marked, from = append(append(marked, text[from:e.start]...), Mark...), e.end
	}
	return append(marked, text[from:]...)
}

var jsonScalar = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*`)

// ReplaceInJSON gives up as little more than the secret as it must for the text
// to stay JSON: the string or number that holds it, or failing that, everything.
func (s Secret) ReplaceInJSON(text []byte) []byte {
	if replaced := s.Replace(text); json.Valid(replaced) {
		return replaced
	}
	replaced := jsonScalar.ReplaceAllFunc(text, func(scalar []byte) []byte {
		if replaced := s.Replace(scalar); scalar[0] == '"' && json.Valid(replaced) || !s.In(scalar) {
			return replaced
		}
		return []byte(`"` + Mark + `"`)
	})
	if s.In(replaced) {
		return []byte(`{"` + Mark + `":true}`)
	}
	return replaced
}

// HideIn is for an error that may name a path with the secret in it.
func (s Secret) HideIn(err error) error {
	if text := []byte(err.Error()); s.In(text) {
		return errors.New(string(s.Replace(text)))
	}
	return err
}

// CouldBe reports whether redacted is what text would become if some secret
// were replaced in it. It knows no secret, so any bytes may stand at a [Mark].
func CouldBe(redacted, text string) bool {
	parts := strings.Split(redacted, Mark)
	if len(parts) == 1 {
		return redacted == text
	}
	rest, ok := strings.CutPrefix(text, parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		if !ok {
			return false
		}
		_, rest, ok = strings.Cut(rest, part)
	}
	return ok && strings.HasSuffix(rest, parts[len(parts)-1])
}
