package format

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

// record is one JSON object of a transcript, and the line where it starts.
type record struct {
	line int
	raw  []byte
	at   extent // zero unless the record is exactly one line of the file
}

// extent is the place of a line in a file.
type extent struct {
	Start int64 `json:"start"`
	End   int64 `json:"end"`
	// NextLine is the number of the line that End is in.
	NextLine int `json:"next_line"`
}

// fields are the members of a record, not yet decoded.
type fields map[string]json.RawMessage

func fieldsOf(raw []byte) (f fields) {
	unmarshal(raw, &f)
	return f
}

func (f fields) has(key string) bool { return f[key] != nil }

// kind returns the record's "type".
func (f fields) kind() string { return rawText(f["type"]) }

// splitter finds the records in JSON Lines, however they were damaged: torn by
// a crash and joined to the next, padded with zeros, run together, or spread
// over several lines.
type splitter struct {
	// keys are those that a record has and the objects inside one do not.
	keys    []string
	yield   func(record) bool
	problem func(line int, kind Kind, format string, args ...any)
	// after is the line that precedes the input; zero at the start of a file.
	after extent
	// live says that an unfinished record at the end is still being written.
	live bool

	stopped bool
	open    []byte // the start of a record that may go on in the next line
	lines   []int  // where open came from
	state   nesting
}

func (s *splitter) split(r io.Reader) error {
	for line, err := range textio.Lines(textio.NewReader(bufio.NewReaderSize(r, 64<<10)), store.MaxEntryBytes) {
		line.Number += max(0, s.after.NextLine-1)
		switch {
		case errors.Is(err, fault.ErrTooLarge):
			s.abandon()
			s.problem(line.Number, Lost, "the line is longer than %d bytes", store.MaxEntryBytes)
		case err != nil:
			return err
		case s.open == nil && isObject(line.Text):
			s.emit(record{line.Number, bytes.Clone(line.Text), s.extentOf(line)})
		case s.live && line.Unended:
			return nil
		default:
			s.salvage(line.Number, line.Text)
		}
		if s.stopped {
			return nil
		}
	}
	if !s.live {
		s.abandon()
	}
	return nil
}

func (s *splitter) extentOf(line textio.Line) extent {
	at := extent{s.after.End + line.Start, s.after.End + line.End, line.Number + 1}
	if line.Unended {
		at.NextLine = line.Number
	}
	return at
}

func (s *splitter) emit(rec record) {
	s.stopped = s.stopped || !s.yield(rec)
}

// separators may stand between records without anything being lost.
const separators = " \t\r\x00\x1a\x1e\ufeff,[]"

func (s *splitter) salvage(line int, text []byte) {
	if !utf8.Valid(text) {
		s.problem(line, Repaired, "bytes that are not UTF-8 were replaced (if the file is in another encoding, convert it to UTF-8)")
		text = bytes.ToValidUTF8(text, []byte("\uFFFD"))
	}
	found, end, skipped := s.search(text)
	if s.open != nil && len(found) == 0 {
		s.extend(line, text)
		return
	}
	s.abandon()
	if skipped {
		s.problem(line, Lost, "part of the line is not a whole record")
	}
	if len(found) > 0 && !bytes.Equal(found[0], text) {
		s.problem(line, Repaired, "recovered %d record(s) from a line that is not one JSON object", len(found))
	} else if bytes.IndexByte(text, 0) >= 0 && len(bytes.Trim(text, separators)) == 0 {
		s.problem(line, Lost, "the line holds only zero bytes, as a crash leaves them")
	}
	for _, raw := range found {
		s.emit(record{line: line, raw: raw})
	}
	switch rest := bytes.TrimLeft(text[end:], separators); {
	case len(rest) == 0:
	case rest[0] == '{':
		s.extend(line, rest)
	default:
		s.problem(line, Lost, "not a JSON record: %.40q", rest)
	}
}

// search returns the whole records in text, where the last one ends, and
// whether there was other text before that.
func (s *splitter) search(text []byte) (found [][]byte, end int, skipped bool) {
	// Each unclosed brace costs a pass over the rest, so the passes are counted.
	budget := 32 * len(text)
	clean := len(text) - len(bytes.TrimLeft(text, separators)) // where a record follows no damage
	for at := 0; budget > 0; {
		i := bytes.IndexByte(text[at:], '{')
		if i < 0 {
			break
		}
		at += i
		var state nesting
		n := state.scan(text[at:])
		budget -= n
		var raw []byte
		if state.depth == 0 {
			raw = repairJSON(text[at : at+n])
		}
		if raw == nil || !isObject(raw) {
			at++
			continue
		}
		if at == clean && s.open == nil || s.isRecord(raw) {
			found, skipped, end = append(found, raw), skipped || at != clean, at+n
			clean = len(text) - len(bytes.TrimLeft(text[end:], separators))
		}
		at += n
	}
	return found, end, skipped
}

func (s *splitter) isRecord(raw []byte) bool {
	fields := fieldsOf(raw)
	if s.keys == nil {
		return detect(fields) != ""
	}
	for _, key := range s.keys {
		if fields[key] == nil {
			return false
		}
	}
	return true
}

// extend adds a line to the open record, and emits the record if that ends it.
func (s *splitter) extend(line int, text []byte) {
	if s.open != nil {
		s.open = append(s.open, '\n')
	}
	n := s.state.scan(text)
	s.open, s.lines = append(s.open, text[:n]...), append(s.lines, line)
	if s.state.depth > 0 && len(s.open) <= store.MaxEntryBytes {
		return
	}
	raw := repairJSON(s.open)
	var compact bytes.Buffer
	if jsonio.Check(raw) != nil || json.Compact(&compact, raw) != nil {
		s.abandon()
		return
	}
	s.problem(s.lines[0], Repaired, "joined a record that runs on to line %d", line)
	s.emit(record{line: s.lines[0], raw: compact.Bytes()})
	s.open, s.lines, s.state = nil, nil, nesting{}
	if rest := bytes.TrimLeft(text[n:], separators); len(rest) > 0 {
		s.salvage(line, rest)
	}
}

func (s *splitter) abandon() {
	if s.open == nil {
		return
	}
	reason := "the record is cut short"
	if s.state.depth == 0 {
		reason = fmt.Sprint(jsonio.Check(repairJSON(s.open)))
	}
	for _, line := range s.lines {
		s.problem(line, Lost, "%s", reason)
	}
	s.open, s.lines, s.state = nil, nil, nesting{}
}

// nesting follows the braces and strings of JSON text that starts with a brace.
type nesting struct {
	depth           int
	quoted, escaped bool
}

// scan returns how much of text it takes to close the first brace: all of it, if depth stays above 0.
func (n *nesting) scan(text []byte) int {
	for i, c := range text {
		n.step(c)
		if n.depth == 0 {
			return i + 1
		}
	}
	return len(text)
}

func (n *nesting) step(c byte) {
	switch {
	case n.escaped:
		n.escaped = false
	case c == '"':
		n.quoted = !n.quoted
	case n.quoted:
		n.escaped = c == '\\'
	case c == '{':
		n.depth++
	case c == '}':
		n.depth--
	}
}

// repairJSON returns a copy of text without the faults that editors and scripts
// leave: raw control characters in strings, trailing commas, NaN and Infinity.
// A zero byte stays, as it marks a hole and not text.
func repairJSON(text []byte) []byte {
	var state nesting
	out := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := text[i]
		state.step(c)
		switch {
		case state.quoted && 0 < c && c < ' ':
			out = fmt.Appendf(out, `\u%04x`, c)
		case state.quoted:
			out = append(out, c)
		case c == '}' || c == ']':
			if before, ok := bytes.CutSuffix(bytes.TrimRight(out, " \t\n"), []byte(",")); ok {
				out = before
			}
			out = append(out, c)
		case bytes.HasPrefix(text[i:], []byte("NaN")):
			out, i = append(out, "null"...), i+len("NaN")-1
		case bytes.HasPrefix(text[i:], []byte("Infinity")):
			out, i = append(bytes.TrimSuffix(out, []byte("-")), "null"...), i+len("Infinity")-1
		default:
			out = append(out, c)
		}
	}
	return out
}
