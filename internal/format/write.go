package format

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/store"
)

// Header is what a transcript says about its session.
type Header struct {
	// ID is the agent's id for the session. Claude Code and Codex need a UUID.
	ID  string
	Cwd string

	// The rest is optional. Created defaults to now.
	Title, Model, Provider, SystemPrompt string
	ForkedFrom                           string
	Created, Updated                     time.Time
}

// Write writes a history as a transcript that the agent of the given format
// resumes. The format must be one that [Format.Converts].
//
// Each tool call is followed by its result: an unanswered call is closed with
// an error, and a result without a call is dropped. Thinking, entries of type
// other and blank messages are left out, and text, names and ids that a model
// API would refuse are cleaned. Images come from the entries' payloads.
// A compaction replaces all that precedes it, so
// pass the effective history, where the kept entries follow their summary.
func Write(w io.Writer, name Name, h Header, history iter.Seq2[store.Entry, error]) error {
	return newOutput(w, h).write(name, history)
}

// History is what a transcript is rebuilt from.
type History struct {
	Effective iter.Seq2[store.Entry, error]
	// Recent, if not nil, is the end of the whole history, with what a summary
	// has replaced. A format may take the native session's settings from it.
	Recent iter.Seq2[store.Entry, error]
}

// Rebuild is [Write] for a transcript that an agent is about to resume. It
// returns what the format could not carry, and leaves out token counts, which
// an agent would take for the size of its context.
func Rebuild(w io.Writer, name Name, h Header, history History) (store.LeftOut, error) {
	out := newOutput(w, h)
	out.recent = history.Recent
	err := out.write(name, func(yield func(store.Entry, error) bool) {
		for e, err := range history.Effective {
			e.Usage = store.Usage{}
			if !yield(e, err) {
				return
			}
		}
	})
	out.leftOut.Images -= out.carried
	return out.leftOut, err
}

func (o *output) write(name Name, history iter.Seq2[store.Entry, error]) error {
	f := Lookup(name)
	if !f.Converts() {
		return fault.Invalidf("a history cannot be converted to %.64q (use one of %s)", name, Names(Format.Converts))
	}
	enc := f.encoder(o)
	enc.begin()
	return o.convert(enc, history, false)
}

// WriteBack writes a session in the format that it was imported from: the
// source's records as they were, and then tail, the history added since, as
// Write would.
func WriteBack(w io.Writer, h Header, bundle *store.Bundle, tail iter.Seq2[store.Entry, error]) error {
	f, out := Lookup(Name(bundle.Origin.Format)), newOutput(w, h)
	if f.encoder == nil {
		return fault.Invalidf("a session cannot be written as %.64q", bundle.Origin.Format)
	}
	out.preamble = bundle.Origin.Header
	if out.preamble != nil {
		out.raw(out.preamble)
	}
	var head string // the last record so far that others can name as their parent
	for e, err := range bundle.Entries {
		if err := cmp.Or(err, out.err); err != nil {
			return err
		}
		if !f.isSourceOf(e) {
			continue
		}
		// An import that repairs a link stores the record again, under its id and a version.
		id := versionSuffix.ReplaceAllString(e.ID, "")
		if id == e.ID || f.InPlace { // in such a format, a later version replaces the earlier one
			out.raw(e.Payload)
		}
		if ordinal, ok := recordNumber(id); ok {
			out.count = max(out.count, ordinal+1) // a Codex fork does not count from 0
		} else if out.last == "" && !strings.Contains(e.ID, againMark) {
			head = id
		}
		if e.ID == bundle.Origin.HeadID {
			out.last = head
		}
	}
	return out.convert(f.encoder(out), tail, f.OwnSessionsOnly || bundle.Origin.HeadID != "")
}

var versionSuffix = regexp.MustCompile(`\.v\d+$`)

// isSourceOf reports whether e holds a record that the session's own file had.
func (f Format) isSourceOf(e store.Entry) bool {
	if e.Payload == nil || e.Inherited {
		return false
	}
	_, numbered := recordNumber(e.ID)
	return e.OperationID == f.Name.Operation() || f.keepsOperations && numbered
}

// encoder writes one format's records to an output.
type encoder interface {
	begin()
	message(*message)
}

// keeper is an encoder that writes back some of its own format's records, which are entries of type other.
type keeper interface{ keeps(store.Entry) bool }

// output is a transcript being written. Its first error sticks.
type output struct {
	Header
	w        *bufio.Writer
	err      error
	count    int64           // records so far
	last     string          // id of the record that the next one follows
	preamble json.RawMessage // the header record of the file that is being continued
	leftOut  store.LeftOut   // as the pairer counted
	carried  int64           // media that the encoder wrote

	recent iter.Seq2[store.Entry, error] // that of a [History]
}

func newOutput(w io.Writer, h Header) *output {
	if h.Created.IsZero() {
		h.Created = time.Now()
	}
	h.Updated = cmp.Or(h.Updated, h.Created)
	return &output{Header: h, w: bufio.NewWriterSize(w, 64<<10)}
}

// convert writes history, which may continue a conversation already written.
func (o *output) convert(enc encoder, history iter.Seq2[store.Entry, error], continues bool) error {
	p := newPairer(func(m *message) error {
		enc.message(m)
		return o.err
	})
	p.started = continues
	if k, ok := enc.(keeper); ok {
		p.keeps = k.keeps
	}
	for e, err := range history {
		if err != nil {
			return err
		}
		e.Time = cmp.Or(e.Time, o.Created)
		if err := p.add(e); err != nil {
			return err
		}
	}
	if err := p.close(); err != nil {
		return err
	}
	o.leftOut = p.leftOut
	return cmp.Or(o.err, o.w.Flush())
}

func (o *output) record(v any) {
	o.count++
	if o.err == nil {
		o.err = jsonio.Encode(o.w, v)
	}
}

// raw writes a record as it is, unless that would take more than one line.
func (o *output) raw(record json.RawMessage) {
	if bytes.IndexByte(record, '\n') >= 0 {
		o.record(record)
		return
	}
	o.count++
	_, _ = o.w.Write(record) // the writer keeps its first error
	o.err = cmp.Or(o.err, o.w.WriteByte('\n'))
}

// link gives the next record an id, and returns it with its parent's: nil at a root.
func (o *output) link(id string) (string, *string) {
	parent := o.last
	o.last = id
	if parent == "" {
		return id, nil
	}
	return id, &parent
}

// nextUUID and nextShortID are the same on every export of a session, so that
// importing a later export adds only its tail.
func (o *output) nextUUID() string { return UUID(fmt.Sprint(o.ID, " ", o.count)) }

func (o *output) nextShortID() string {
	const odd = 0x9e3779b1 // multiplying by it permutes 32-bit numbers: no two ids are equal
	return fmt.Sprintf("%08x", uint32(o.count+1)*odd)
}

// UUID returns a UUID that depends only on seed.
func UUID(seed string) string {
	sum := sha256.Sum256([]byte(seed))
	return uuid.Must(uuid.NewRandomFromReader(bytes.NewReader(sum[:]))).String()
}

// millis spells a time as JavaScript and Codex do.
func millis(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// textBlock is a block of text in the content of a message.
type textBlock struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func textBlocks(kind, text string) []textBlock { return []textBlock{{kind, text}} }
