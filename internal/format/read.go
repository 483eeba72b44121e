package format

import (
	"cmp"
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

// codec is how one format is read.
type codec struct {
	// keys tell a record from the objects inside one.
	keys []string
	// idKey names a record's id, in formats where records have one.
	idKey   string
	decoder func(*reader) decoder
}

// decoder turns the records of one reading into entries, which it gives to [reader.emit].
type decoder struct {
	decode func(record)
	// finish, if set, is called after the last record.
	finish func()
	// state points to what a later reading needs to go on from this one, and is saved
	// as JSON. It is of bounded size and holds no text. If it is nil, no reading goes on.
	state any
}

// Operation is the OperationID of the entries that were read from this format.
func (n Name) Operation() string { return "import:" + string(n) }

// Entries reads the transcript. Each entry comes after its parent, and a root
// has no ParentID. Memory grows by a few words a record, whatever its size.
func (t *Transcript) Entries() iter.Seq2[store.Entry, error] {
	found := *t
	return func(yield func(store.Entry, error) bool) {
		if t.scan == nil {
			return
		}
		found.passes++
		t.reset(found)
		err := newReader(t, yield).read()
		if errors.Is(err, ErrReadAgain) {
			found.resumed, found.passes = nil, 0
			t.reset(found)
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(store.Entry{}, err)
		}
	}
}

// reset takes a transcript back to what Find learnt.
func (t *Transcript) reset(found Transcript) {
	*t = found
	t.Count, t.Tasks, t.Children = maps.Clone(t.Count), slices.Clone(t.Tasks), slices.Clone(t.Children)
}

var errStopped = errors.New("the caller stopped reading")

// reader holds what every format's decoder needs: ids, links and times.
type reader struct {
	*Transcript
	decoder
	links
	codec codec
	batch *batch // nil when reading a file
	yield func(store.Entry, error) bool
	err   error

	tip      string    // the last entry yielded
	emitted  int       // records turned into entries
	now      time.Time // of the last record that had one
	last     record
	unknowns map[uint64]bool
	calls    map[string]openCall // by id

	understood  bool // a record had a message in it
	foreignLine int  // the first that should have had one, and had none
}

// openCall is a tool call that has no result yet.
type openCall struct {
	Tool   string `json:"tool"`
	Record int    `json:"record"`
}

func newReader(t *Transcript, yield func(store.Entry, error) bool) *reader {
	r := &reader{
		Transcript: t, codec: Lookup(t.Format).codec(t), yield: yield, now: t.Created,
		links:    links{nodes: map[uint64]node{}, firstChildren: map[uint64]string{}, held: map[string][]record{}},
		unknowns: map[uint64]bool{}, calls: map[string]openCall{},
	}
	r.decoder = r.codec.decoder(r)
	return r
}

func (r *reader) read() error {
	p := pass{counted: true, splitter: splitter{keys: r.codec.keys, problem: r.problem, live: r.in.Live, yield: func(rec record) bool {
		r.Records++
		r.last = rec
		r.feed(rec)
		return r.err == nil
	}}}
	if r.resumed != nil {
		r.restore()
		p.after = r.last.at
	}
	r.fail(r.scan(p))
	outOfOrder := len(r.held) > 0
	r.release()
	if r.finish != nil {
		r.finish()
	}
	r.fitHeader()
	if r.foreignLine > 0 && !r.understood {
		r.fail(r.lookAlike(r.foreignLine))
	}
	if r.err == nil && !outOfOrder {
		r.save()
	}
	return r.err
}

// fail ends the reading, if err is its first error.
func (r *reader) fail(err error) { r.err = cmp.Or(r.err, err) }

// lookAlike is the error for a file that has a format's envelope around other records.
func (t *Transcript) lookAlike(line int) error {
	return fault.Invalidf("the file looks like a transcript of %s, but line %d is of another shape and no message can be read (is it another program's?)",
		Lookup(t.Format).Program, line)
}

func ignoreProblem(int, Kind, string, ...any) {}

func (r *reader) problem(line int, kind Kind, format string, args ...any) {
	r.Add(r.Path, line, kind, format, args...)
}

// unknown notes the first record of each kind that the format should not have.
func (r *reader) unknown(rec record, what, name string) {
	r.foreignLine = cmp.Or(r.foreignLine, rec.line)
	if key := hash(what + name); !r.unknowns[key] && len(r.unknowns) < maxListed {
		r.unknowns[key] = true
		r.problem(rec.line, Note, "records of the unknown %s %.64q are kept as entries of type other", what, name)
	}
}

// setTitle gives the session a title in place of the one that it had.
func (r *reader) setTitle(title string) {
	r.Title = title
	r.notePastTitle(title)
}

func (r *reader) notePastTitle(title string) {
	if len(r.PastTitles) < maxListed && !slices.Contains(r.PastTitles, title) {
		r.PastTitles = append(r.PastTitles, title)
	}
}

// decoded is what a decoder made of a record.
type decoded struct {
	id      string // empty if the record has none
	parent  string // an entry; empty for a root
	time    stamp
	entries []store.Entry // none for a record that is not conversation
	usage   store.Usage
	use     Use
	flaws

	hasUsage bool // it is of a kind that has usage, even if none could be read
	named    bool // it has no id, but firstEntry may be asked for it by its number
	foreign  bool // it seems to hold a message, in a shape that the format does not have
}

// emit yields a record's entries. The last takes the record's id, so that what
// follows the record follows all of it.
func (r *reader) emit(rec record, d decoded) {
	r.check(rec, &d)
	if len(d.entries) == 0 {
		d.entries = []store.Entry{other("", "")}
	}
	id := r.identify(rec, &d)
	r.setTime(rec, d.time)
	r.emitted++
	for i, e := range d.entries {
		e.ID, e.ParentID, e.Time = partID(id, i), d.parent, r.now
		e.OperationID = cmp.Or(e.OperationID, r.Format.Operation())
		if i == len(d.entries)-1 {
			e.ID, e.Payload, e.Usage = id, rec.raw, d.usage
		}
		r.Use = Use{}
		if e.Usage != (store.Usage{}) {
			r.Use = Use{Key: fitName(d.use.Key), Copied: d.use.Copied || r.now.Before(r.copiedBefore), Model: r.lastModel(), ExportedFrom: d.use.ExportedFrom}
		}
		r.fit(rec, &e)
		if r.err == nil && !r.yield(e, nil) {
			r.err = errStopped
		}
		d.parent = e.ID
	}
	r.tip, r.Head = id, id
}

// check reports what could not be decoded in a record.
func (r *reader) check(rec record, d *decoded) {
	usage := fitUsage(d.usage)
	switch {
	case d.number != "":
		r.problem(rec.line, Repaired, "field %.80q is not a number that can be read, so it counts as 0; the payload has it", d.number)
	case d.field != "" && (len(d.entries) > 0 || d.hasUsage):
		r.problem(rec.line, Repaired, "field %.80q has an unexpected type, and is kept only in the payload", d.field)
	case usage != d.usage:
		r.problem(rec.line, Repaired, "a token count or cost is negative or too large to be true, so it counts as 0; the payload has it")
	}
	d.usage = usage
	for _, e := range d.entries {
		blank := e.Content == "" && e.ToolName == ""
		r.understood = r.understood || e.Type != store.EntryOther && !blank
		d.foreign = d.foreign || blank && (e.Type == store.EntryUserMessage || e.Type == store.EntryAgentMessage)
	}
	if d.foreign {
		r.foreignLine = cmp.Or(r.foreignLine, rec.line)
	}
}

func (r *reader) setTime(rec record, s stamp) {
	if s.unreadable != "" {
		r.problem(rec.line, Repaired, "time %.64q is not RFC 3339 or a Unix time, so the record takes the time of the one before", s.unreadable)
	}
	r.now = cmp.Or(s.Time, r.now)
	if r.now.After(r.Updated) {
		r.Updated = r.now
	}
}

// fit names a result's tool, and brings an entry within the store's limits.
func (r *reader) fit(rec record, e *store.Entry) {
	switch e.Type {
	case store.EntryToolCall:
		const maxOpenCalls = 4096
		if len(r.calls) == maxOpenCalls {
			clear(r.calls)
		}
		r.calls[e.ToolCallID] = openCall{e.ToolName, r.emitted}
	case store.EntryToolResult:
		call, ok := r.calls[e.ToolCallID]
		if !ok && e.ToolName == "" {
			r.needsAll()
		}
		e.ToolName = cmp.Or(e.ToolName, call.Tool)
		delete(r.calls, e.ToolCallID)
	}
	e.Role, e.ToolName, e.ToolStatus, e.OperationID = fitName(e.Role), fitName(e.ToolName), fitName(e.ToolStatus), fitName(e.OperationID)
	e.ToolCallID, _ = textio.Cut(e.ToolCallID, store.MaxFieldBytes)
	if content, cut := textio.Cut(e.Content, max(0, store.MaxEntryBytes-len(e.Payload))); cut {
		r.problem(rec.line, Repaired, "the entry would pass %d bytes, so its content is cut; the payload has all of it", store.MaxEntryBytes)
		e.Content = content
	}
}

// fitHeader keeps a name or title that the store would refuse from costing the whole session.
func (r *reader) fitHeader() {
	h := r.Header
	h.Model, h.Provider = fitName(h.Model), fitName(h.Provider)
	for _, text := range []*string{&h.Title, &h.Cwd, &h.SystemPrompt} {
		*text, _ = textio.Cut(*text, store.MaxFieldBytes)
	}
	if h != r.Header {
		r.problem(0, Repaired, "the session's title, model, directory or system prompt was too long or had control characters; its record is kept as it was")
		r.Header = h
	}
}
