package format

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/stemma-store/stemma/store"
)

// links is what a reader knows of records' ids, in formats where records name their parents.
type links struct {
	nodes         map[uint64]node   // by the hash of a record's id
	firstChildren map[uint64]string // the first child of each missing record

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

// feed decodes a record, and then those that were waiting for it.
func (r *reader) feed(rec record) {
	r.decode(rec)
	for len(r.ready) > 0 {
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
	records := r.ready
	r.ready = nil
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
	return ok || r.readBefore(id)
}

// postpone holds a record back if its parent is further on in the file. Only
// a file that has a parent missing pays for the pass that finds out.
func (r *reader) postpone(rec record, parent string) bool {
	if parent == "" || r.batch != nil || r.known(parent) || r.releasing || r.needsAll() {
		return false
	}
	if r.inFile == nil {
		r.inFile = map[uint64]struct{}{}
		r.fail(r.scan(pass{splitter: splitter{keys: r.codec.keys, problem: ignoreProblem, live: r.in.Live, yield: func(rec record) bool {
			r.inFile[hash(rawText(fieldsOf(rec.raw)[r.codec.idKey]))] = struct{}{}
			return true
		}}}))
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
func (r *reader) parent(rec record, child, id string) string {
	if id == "" || r.known(id) {
		return fitName(id)
	}
	r.problem(rec.line, Repaired, "its parent %.64q is missing, so it follows the record before it", id)
	if r.firstChildren[hash(id)] == "" {
		r.firstChildren[hash(id)] = child
	}
	return r.tip
}

// firstEntry returns the first entry that a record became, or "" for an unknown
// record. A lost record's child stands in for it, so that a compaction still keeps the rest.
func (r *reader) firstEntry(id string) string {
	id = cmp.Or(r.firstChildren[hash(id)], id)
	switch n, ok := r.nodes[hash(id)]; {
	case !ok && !r.readBefore(id):
		if id != "" {
			r.needsAll()
		}
		return ""
	case n.split, !ok && r.readBefore(partID(fitName(id), 0)):
		return partID(fitName(id), 0)
	}
	return fitName(id)
}

func partID(id string, i int) string { return id + ".part" + strconv.Itoa(i+1) }

// recordID is the id of a record that has none but its place.
func recordID(n int) string { return recordPrefix + strconv.Itoa(n) }

const recordPrefix = "record-"

// recordNumber undoes recordID.
func recordNumber(id string) (int64, bool) {
	digits, ok := strings.CutPrefix(id, recordPrefix)
	n, err := strconv.ParseInt(digits, 10, 64)
	return n, ok && err == nil
}

// againMark is in the id of a record whose own id was taken.
const againMark = ".again"

// identify returns the id for a record's last entry. A record that repeats
// another is kept, but not as conversation.
func (r *reader) identify(rec record, d *decoded) string {
	n := node{split: len(d.entries) > 1}
	if d.id == "" {
		for r.batch != nil && r.readBefore(recordID(r.emitted)) { // an import or a host has used the number
			r.emitted++
		}
		if d.named {
			r.nodes[hash(recordID(r.emitted))] = n
		}
		return recordID(r.emitted)
	}
	for _, e := range d.entries {
		n.content = n.content*31 + uint32(hash(e.Content))
	}
	first, repeated := r.nodes[hash(d.id)]
	if !repeated && r.batch == nil && r.readBefore(d.id) {
		r.needsAll()
	}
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

// prompts remembers what precedes each prompt, for formats that can take turns back.
type prompts []string

// undo returns the entry that is the tip once the last n turns are taken back.
func (p *prompts) undo(n int, tip string) string {
	n = min(n, len(*p))
	if n <= 0 {
		return tip
	}
	keep := len(*p) - n
	tip, *p = (*p)[keep], (*p)[:keep]
	return tip
}
