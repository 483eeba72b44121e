// Package jsonpack stores a JSON payload without the text that is kept beside it, in a
// form that plain SQL can undo.
//
// An imported entry has its text twice: as content, and inside its source's
// record. So a payload is stored with a mark wherever it repeats the content,
// and with that mark in front.
package jsonpack

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
)

// No valid JSON has either mark.
const (
	markQuoted   = "\x01" // the content as a JSON string
	markVerbatim = "\x02" // the content as it is, such as a tool's arguments
)

// UnpackSQL is the payload as it was given, of a row that has the columns payload and content.
const UnpackSQL = `CASE unicode(payload)
	WHEN 1 THEN replace(substr(payload, 2), char(1), json_quote(content))
	WHEN 2 THEN replace(substr(payload, 2), char(2), content)
	ELSE payload END`

// minBytes is the least content that is worth packing.
const minBytes = 64

// Pack returns a payload as it is stored.
func Pack(payload json.RawMessage, content string) json.RawMessage {
	// SQLite's text functions stop at a NUL.
	if len(content) < minBytes || len(payload) < len(content) || strings.Contains(content, "\x00") {
		return payload
	}
	if packed, ok := packWith(markVerbatim, payload, []byte(content)); ok {
		return packed
	}
	packed, _ := packWith(markQuoted, payload, quoteAsSQLite(content))
	return packed
}

// packWith looks for the start of the text, which is many times as fast as looking
// for all of it. It gives up after a few false starts, so that its cost stays linear.
func packWith(mark string, payload, text []byte) (_ []byte, found bool) {
	const start, maxFalseStarts = 32, 16
	packed, copied := []byte(mark), 0
	for from, falseStarts := 0, 0; falseStarts < maxFalseStarts; {
		at := bytes.Index(payload[from:], text[:start])
		if at < 0 {
			break
		}
		at += from
		if !bytes.HasPrefix(payload[at:], text) {
			from, falseStarts = at+1, falseStarts+1
			continue
		}
		packed = append(append(packed, payload[copied:at]...), mark...)
		from, copied = at+len(text), at+len(text)
	}
	if copied == 0 {
		return payload, false
	}
	return append(packed, payload[copied:]...), true
}

// quoteAsSQLite is json_quote, which escapes no more than it must. So do JavaScript and Rust, in which most agents are written.
func quoteAsSQLite(text string) []byte {
	quoted, start := append(make([]byte, 0, len(text)+len(text)/8+2), '"'), 0
	for i := range len(text) {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		quoted, start = append(quoted, text[start:i]...), i+1
		if short := strings.IndexByte("\"\\\b\f\n\r\t", c); short >= 0 {
			quoted = append(quoted, '\\', `"\bfnrt`[short])
		} else {
			quoted = fmt.Appendf(quoted, `\u%04x`, c)
		}
	}
	return append(append(quoted, text[start:]...), '"')
}
