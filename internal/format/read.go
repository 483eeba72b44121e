package format

import (
	"cmp"
	"errors"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

// codec is how one format is read.
type codec struct {
	// keys tell a record from the objects inside one.
	keys []string
	// idKey names a record's id, in formats where records name their parents.
	idKey string
	// decoder returns the function that turns each record into entries.
	decoder func(*reader) func(record)
}

// Operation is the OperationID of the entries that were read from this format.
func (n Name) Operation() string { return "import:" + string(n) }

// Entries reads the transcript. Each entry comes after its parent, and a root
// has no ParentID. Memory grows by a few words a record, whatever its size.
func (t *Transcript) Entries() iter.Seq2[store.Entry, error] {
	found := *t
	return func(yield func(store.Entry, error) bool) {
		if t.open == nil {
			return
		}
		// Each pass starts from what Find learnt.
		found.passes++
		*t = found
		t.Count, t.Tasks = maps.Clone(t.Count), slices.Clone(t.Tasks)
		r := &reader{
			Transcript: t, yield: yield, now: t.Created,
			nodes: map[uint64]node{}, heirs: map[uint64]string{},
			held: map[string][]record{}, tools: map[string]string{}, unknowns: map[uint64]bool{},
		}
		r.codec = Lookup(t.Format).codec(t)
		r.decode = r.codec.decoder(r)
		err := r.scan(true, func(rec record) bool {
			t.Records++
			r.feed(rec)
			return r.err == nil
		})
		r.release()
		r.fitHeader()
		if err = cmp.Or(r.err, err); err != nil && !errors.Is(err, errStopped) {
			yield(store.Entry{}, err)
		}
	}
}

var errStopped = errors.New("the caller stopped reading")

// reader holds what every format's decoder needs: ids, links and times.
type reader struct {
	*Transcript
	codec  codec
	yield  func(store.Entry, error) bool
	decode func(record)
	err    error

	tip      string    // the last entry yielded
	emitted  int       // records turned into entries
	now      time.Time // of the last record that had one
	unknowns map[uint64]bool
	tools    map[string]string
	nodes    map[uint64]node   // by the hash of a record's id
	heirs    map[uint64]string // the first child of each missing record

	// Records that came before their parents.
	inFile    map[uint64]struct{}
	held      map[string][]record
	heldBytes int
	ready     []record
	releasing bool
}

// node is what is remembered of a record that has an id.
type node struct {
	content uint32 // a hash
	split   bool   // it became several entries
}

// scan passes over the file's records. Only the main pass reports.
func (r *reader) scan(main bool, yield func(record) bool) error {
	f, err := r.open()
	if err != nil {
		return err
	}
	defer f.Close()
	s := splitter{keys: r.codec.keys, yield: yield, problem: ignoreProblem}
	if !main {
		return s.split(f)
	}
	s.problem = r.problem
	return s.split(r.in.metered(f))
}

func ignoreProblem(int, Kind, string, ...any) {}

func (r *reader) problem(line int, kind Kind, format string, args ...any) {
	r.Add(r.Path, line, kind, format, args...)
}

// unknown notes the first record of each kind that the format should not have.
func (r *reader) unknown(rec record, what, name string) {
	if key := hash(what + name); !r.unknowns[key] && len(r.unknowns) < maxListed {
		r.unknowns[key] = true
		r.problem(rec.line, Note, "records of the unknown %s %.64q are kept as entries of type other", what, name)
	}
}

// feed decodes a record, and then those that were waiting for it.
func (r *reader) feed(rec record) {
	for r.decode(rec); len(r.ready) > 0; {
		rec, r.ready = r.ready[0], r.ready[1:]
		r.heldBytes -= len(rec.raw)
		r.decode(rec)
	}
	if r.heldBytes > maxWaiting {
		r.release()
	}
}

// release gives up waiting for parents, which a cycle would never supply.
func (r *reader) release() {
	var records []record
	for _, held := range r.held {
		records = append(records, held...)
	}
	slices.SortStableFunc(records, func(a, b record) int { return a.line - b.line })
	clear(r.held)
	r.heldBytes, r.releasing = 0, true
	for _, rec := range records {
		r.decode(rec)
	}
	r.releasing = false
}

func (r *reader) known(id string) bool {
	_, ok := r.nodes[hash(id)]
	return ok
}

// postpone holds a record back if its parent is further on in the file. Only
// a file that has a parent missing pays for the pass that finds out.
func (r *reader) postpone(rec record, parent string) bool {
	if parent == "" || r.known(parent) || r.releasing {
		return false
	}
	if r.inFile == nil {
		r.inFile = map[uint64]struct{}{}
		r.err = cmp.Or(r.err, r.scan(false, func(rec record) bool {
			r.inFile[hash(rawText(fieldsOf(rec.raw)[r.codec.idKey]))] = struct{}{}
			return true
		}))
	}
	if _, ok := r.inFile[hash(parent)]; !ok {
		return false
	}
	r.held[parent] = append(r.held[parent], rec)
	r.heldBytes += len(rec.raw)
	return true
}

// parent returns the entry to put a record under. One whose parent is missing
// follows the record before it, which keeps the conversation in one piece.
func (r *reader) parent(rec record, heir, id string) string {
	if id == "" || r.known(id) {
		return fitName(id)
	}
	r.problem(rec.line, Repaired, "its parent %.64q is missing, so it follows the record before it", id)
	if r.heirs[hash(id)] == "" {
		r.heirs[hash(id)] = heir
	}
	return r.tip
}

// firstEntry returns the first entry that a record became, or "" for an unknown
// record. A lost record's child stands in for it, so that a compaction still keeps the rest.
func (r *reader) firstEntry(id string) string {
	id = cmp.Or(r.heirs[hash(id)], id)
	switch n, ok := r.nodes[hash(id)]; {
	case !ok:
		return ""
	case n.split:
		return partID(fitName(id), 0)
	}
	return fitName(id)
}

func partID(id string, i int) string { return id + ".part" + strconv.Itoa(i+1) }

// recordID is the id of a record that has none but its place.
func recordID(n int) string { return "record-" + strconv.Itoa(n) }

// recordNumber undoes recordID.
func recordNumber(id string) (int64, bool) {
	digits, ok := strings.CutPrefix(id, "record-")
	n, err := strconv.ParseInt(digits, 10, 64)
	return n, ok && err == nil
}

// againMark is in the id of a record whose own id was taken.
const againMark = ".again"

// decoded is what a decoder made of a record.
type decoded struct {
	id       string // empty if the record has none
	parent   string // an entry; empty for a root
	time     stamp
	usage    store.Usage
	entries  []store.Entry // none for a record that is not conversation
	badField string
	named    bool // it has no id, but firstEntry may be asked for it by its number
}

// emit yields a record's entries. The last takes the record's id, so that what
// follows the record follows all of it.
func (r *reader) emit(rec record, d decoded) {
	if d.badField != "" && len(d.entries) > 0 {
		r.problem(rec.line, Repaired, "field %q has an unexpected type, and is kept only in the payload", d.badField)
	}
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
			e.ID, e.Payload, e.Usage = id, rec.raw, fitUsage(d.usage)
		}
		r.fit(rec, &e)
		if r.err == nil && !r.yield(e, nil) {
			r.err = errStopped
		}
		d.parent = e.ID
	}
	r.tip, r.Head = id, id
}

// identify returns the id for a record's last entry. A record that repeats
// another is kept, but not as conversation.
func (r *reader) identify(rec record, d *decoded) string {
	n := node{split: len(d.entries) > 1}
	if d.id == "" {
		if d.named {
			r.nodes[hash(recordID(r.emitted))] = n
		}
		return recordID(r.emitted)
	}
	for _, e := range d.entries {
		n.content = n.content*31 + uint32(hash(e.Content))
	}
	first, repeated := r.nodes[hash(d.id)]
	switch {
	case !repeated:
		r.nodes[hash(d.id)] = n
		r.ready = append(r.ready, r.held[d.id]...)
		delete(r.held, d.id)
		return fitName(d.id)
	case first == n:
		r.problem(rec.line, Repaired, "record %.64q is there twice; the repeat is kept as an entry of type other", d.id)
		d.entries, d.usage = []store.Entry{other("", "")}, store.Usage{}
	default:
		r.problem(rec.line, Repaired, "an earlier record has the id %.64q and other content; this one gets a new id", d.id)
	}
	d.parent = r.tip
	return fitName(d.id) + againMark + strconv.Itoa(r.emitted)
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
		if len(r.tools) == maxOpenCalls {
			clear(r.tools)
		}
		r.tools[e.ToolCallID] = e.ToolName
	case store.EntryToolResult:
		e.ToolName = cmp.Or(e.ToolName, r.tools[e.ToolCallID])
		delete(r.tools, e.ToolCallID)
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

// prompts remembers what precedes each prompt, for formats that can take turns back.
type prompts []string

// undo returns the entry that is the tip once the last n turns are taken back.
func (p *prompts) undo(n int, tip string) string {
	if n = min(n, len(*p)); n <= 0 {
		return tip
	}
	keep := len(*p) - n
	tip, *p = (*p)[keep], (*p)[:keep]
	return tip
}
