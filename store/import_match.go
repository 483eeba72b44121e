package store

import (
	"cmp"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// entryMatcher tells which of a source's entries a session has already, and
// gives the rest the ids and parents that they are to have there.
type entryMatcher struct {
	session int64
	source  int64  // 0 if it is new to the session
	prefix  string // keeps the ids of a session's several transcripts apart
	stored  bool   // the session has entries
	// byRecord is set if a record is the same as long as its payload is.
	byRecord bool
	// branches is set if an entry that differs is a revision, and no conflict.
	branches bool
	// findsCalls is set if the session's entries came without the keys of their model calls.
	findsCalls bool
	hasAliases bool // from earlier imports
	own        ownTurns
	history    place    // the session's head
	rebuilt    bool     // the source was just written from that history, so none of it is new
	log        *logTail // set if an SDK keeps the session's records here

	upcoming  map[string]span // what is left of each branch, by its first id
	awaited   string          // the end of the last import, until it is met
	unmetHead string          // the session's head, until it is met
	started   bool

	// What it has found.
	fresh      []sourceEntry // in this slice
	aliases    map[string]alias
	copies     map[string]bool // the ids that relink has given out
	fixedCalls []fixedCall
}

// alias is the entry of the session that stands for one of the source.
type alias struct {
	EntryID string
	// OwnUntil is set if the source's entry is part of a turn that the session
	// ran itself. A message dated later, in Unix nanoseconds, is not.
	OwnUntil int64
}

func (a alias) own() bool { return a.OwnUntil != 0 }

func (si *sessionImport) newMatcher(tx *sqlite.Tx) (m entryMatcher, err error) {
	m = entryMatcher{
		session: si.state.PK, source: si.source.PK, stored: si.shape.Tips > 0, history: si.state.Head,
		awaited: si.last.HeadID, unmetHead: si.head.ID, aliases: map[string]alias{}, copies: map[string]bool{},
	}
	source := si.bundle.Source
	if source == nil {
		return m, nil
	}
	if si.hosted() {
		m.prefix = si.id + "/"
	}
	if !si.hosted() && !source.InPlace {
		m.log, err = loadLogTail(tx, si.state, si.head, si.params.Live)
		if err != nil {
			return m, err
		}
	}
	m.rebuilt = si.params.Rebuilt && si.hosted()
	m.awaited, m.findsCalls = si.source.HeadID, si.source.PK == 0
	m.byRecord, m.branches = !source.InPlace, source.InPlace || si.params.Live
	m.hasAliases, err = sqlite.Value[bool](tx, `SELECT 1 FROM source_aliases WHERE source = ?`, m.source)
	if err != nil {
		return m, err
	}
	m.hasAliases = m.hasAliases && m.log == nil // its transcript is always read whole
	if si.source.PK == 0 && m.byRecord {
		if err := m.adoptRevisions(tx); err != nil {
			return m, err
		}
	}
	m.own, err = loadOwnTurns(tx, si.state, si.id, si.source.LastTurn)
	m.own.firstRead = si.source.PK == 0
	return m, err
}

// expectAll prepares for a source that is read from its start. The matcher then
// walks every branch in step with it, which is cheaper than looking up each id.
func (m *entryMatcher) expectAll(tx *sqlite.Tx) error {
	spans, err := treeSpans(tx, m.session)
	m.stored, m.upcoming = len(spans) > 0, map[string]span{}
	for _, s := range spans {
		err = cmp.Or(err, m.expect(tx, s))
	}
	return err
}

func (m *entryMatcher) expect(tx *sqlite.Tx, s span) error {
	if s.First > s.Last {
		return nil
	}
	id, err := sqlite.Value[string](tx, `SELECT id FROM entries WHERE branch = ? AND seq = ?`, s.Branch, s.First)
	m.upcoming[id] = s
	return err
}

// storedEntry is an entry of the session, and where it is. One that was not found has no ID.
type storedEntry struct {
	Entry
	at place
}

func (m *entryMatcher) find(tx *sqlite.Tx, id string) (e storedEntry, err error) {
	s, found := m.upcoming[id]
	if found {
		delete(m.upcoming, id)
		e.at = place{s.Branch, s.First}
		s.First++
		err = m.expect(tx, s)
	} else {
		e.at, found, err = lookUpEntry(tx, m.session, id)
	}
	if err != nil || !found {
		return storedEntry{}, err
	}
	e.Entry, err = sqlite.Value[Entry](tx, selectEntries+` WHERE branch = ? AND seq = ?`, e.at.Branch, e.at.Seq)
	return e, err
}

// resolve returns the id that an entry of the source has in the session, or would have.
func (m *entryMatcher) resolve(tx *sqlite.Tx, id string) (alias, error) {
	if a, ok := m.aliases[id]; ok || id == "" {
		return a, nil
	}
	return m.resolveStored(tx, id)
}

func (m *entryMatcher) resolveStored(tx *sqlite.Tx, id string) (alias, error) {
	if m.hasAliases {
		a, found, err := sqlite.Get[alias](tx, `SELECT entry_id, own_until FROM source_aliases WHERE source = ? AND id = ?`, m.source, id)
		if err != nil || found {
			return a, err
		}
	}
	return alias{EntryID: m.prefix + id}, nil
}

// wasRead reports whether an earlier import has read an entry. It may run beside the matching.
func (m *entryMatcher) wasRead(tx *sqlite.Tx, id string) (bool, error) {
	a, err := m.resolveStored(tx, id)
	if err != nil || a.own() {
		return a.own(), err
	}
	_, found, err := lookUpEntry(tx, m.session, a.EntryID)
	return found, err
}

// meet notes that the source has an entry of the session.
func (m *entryMatcher) meet(id string) {
	m.started = true
	if id == m.awaited {
		m.awaited = ""
	}
	if id == m.unmetHead {
		m.unmetHead = ""
	}
}

const partMark = ".part"

// isPart reports whether an id is that of an entry before the last of its record.
func isPart(id string) bool { return strings.HasSuffix(strings.TrimRight(id, "0123456789"), partMark) }

// unknown returns the entries that the session lacks.
func (m *entryMatcher) unknown(tx *sqlite.Tx, entries []sourceEntry) ([]sourceEntry, error) {
	m.fresh = nil
	for len(entries) > 0 {
		n := 1
		for m.byRecord && n < len(entries) && isPart(entries[n-1].ID) {
			n++
		}
		if err := m.matchRecord(tx, entries[:n]); err != nil {
			return nil, err
		}
		entries = entries[n:]
	}
	return m.fresh, nil
}

// matchRecord looks for a record whole, and if it is not there, for each of its entries.
func (m *entryMatcher) matchRecord(tx *sqlite.Tx, record []sourceEntry) error {
	if m.log != nil {
		return m.matchLogged(tx, record)
	}
	ids, stored := make([]alias, len(record)), make([]storedEntry, len(record))
	for i := range record {
		var err error
		ids[i], err = m.resolve(tx, record[i].ID)
		if err != nil {
			return err
		}
		if ids[i].own() {
			continue
		}
		stored[i], err = m.find(tx, ids[i].EntryID)
		if err != nil {
			return err
		}
	}
	last := len(record) - 1
	if m.byRecord && stored[last].ID != "" && sameRecord(&stored[last].Entry, &record[last].Entry) {
		parent, err := m.resolve(tx, record[0].ParentID)
		if err != nil {
			return err
		}
		if !m.isBelowChange(stored[0], parent) {
			return m.keepRecord(tx, record, stored, parent)
		}
	}
	for i := range record {
		if ids[i].own() {
			m.meet(ids[i].EntryID)
		} else if err := m.matchEntry(tx, record[i], stored[i]); err != nil {
			return err
		}
	}
	return nil
}

// isBelowChange reports whether the source has changed the parent of a stored
// entry, which is then to be revised too. A copy that relink made is no change.
func (m *entryMatcher) isBelowChange(stored storedEntry, parent alias) bool {
	otherRevision := stored.ParentID != parent.EntryID && originalID(stored.ParentID) == originalID(parent.EntryID)
	return m.branches && otherRevision && !m.copies[parent.EntryID]
}

// keepRecord leaves a stored record as it is, but for a link that is now known to be wrong.
func (m *entryMatcher) keepRecord(tx *sqlite.Tx, record []sourceEntry, stored []storedEntry, parent alias) error {
	e, last := record[len(record)-1], stored[len(stored)-1]
	first := stored[slices.IndexFunc(stored, func(s storedEntry) bool { return s.ID != "" })]
	linked := m.isLinked(first.ParentID, parent)
	m.meet(last.ID)
	if m.findsCalls && e.call.Key != "" && !e.call.Copied {
		m.fixedCalls = append(m.fixedCalls, fixedCall{last.at, e.call.Key})
	}
	if linked {
		return nil
	}
	return m.relink(tx, e.ID, last, parent.EntryID)
}

// isLinked reports whether a stored entry has the parent that the source gives
// it. A fork's first entry has none if the fork's source is out of reach.
func (m *entryMatcher) isLinked(storedParent string, parent alias) bool {
	return storedParent == parent.EntryID || parent.own() || !m.started && !m.branches
}

// matchEntry takes an entry of the source, and the one that the session has under its id, if any.
func (m *entryMatcher) matchEntry(tx *sqlite.Tx, e sourceEntry, stored storedEntry) error {
	parent, err := m.resolve(tx, e.ParentID)
	if err != nil {
		return err
	}
	kept, err := m.resolve(tx, e.FirstKept)
	if err != nil {
		return err
	}
	revisedParent := e.ParentID != "" && parent.EntryID != m.prefix+e.ParentID
	e.ParentID, e.FirstKept = parent.EntryID, kept.EntryID
	if stored.ID == "" {
		return m.add(tx, e, parent)
	}
	same := sameImport(&stored.Entry, &e.Entry) && (!m.branches || sameUse(&stored.Entry, &e.Entry))
	linked := m.isLinked(stored.ParentID, parent)
	m.meet(stored.ID)
	switch {
	case same && linked:
		return nil
	case m.branches || same && revisedParent:
		return m.revise(tx, e)
	}
	return fault.Conflictf("it exists, and its entry %q differs from this one %s", e.ID, importAgain)
}

// add takes an entry that is new, unless it is part of one of the session's own turns.
func (m *entryMatcher) add(tx *sqlite.Tx, e sourceEntry, parent alias) error {
	if m.prefix != "" && parent == (alias{}) && !m.started {
		parent.OwnUntil = forever // what an agent writes before the first prompt
	}
	own, err := m.own.match(tx, &e.Entry, parent)
	if err != nil {
		return err
	}
	if m.rebuilt && !own.own() {
		own = alias{parent.EntryID, forever}
	}
	if !own.own() {
		m.write(e, m.prefix+e.ID)
		return nil
	}
	m.aliases[e.ID] = own
	if e.call.Key == "" || own.EntryID == "" {
		return nil
	}
	at, _, err := lookUpEntry(tx, m.session, own.EntryID)
	m.fixedCalls = append(m.fixedCalls, fixedCall{at, e.call.Key})
	return err
}

// endAtHead makes the last turn of a rebuilt transcript stand for the session's
// head. Times alone may not lead there: the transcript leaves some entries out.
func (m *entryMatcher) endAtHead(lastID, headID string) {
	lastTurn := m.aliases[lastID]
	for id, a := range m.aliases {
		if a == lastTurn {
			m.aliases[id] = alias{headID, never}
		}
	}
}

func (m *entryMatcher) write(e sourceEntry, id string) {
	if m.prefix != "" || m.own.lastTurn != 0 {
		e.OperationID = operationTerminal
	}
	e.ID = id
	m.fresh = append(m.fresh, e)
}

// sameRecord reports whether two entries were made from one record.
func sameRecord(stored, e *Entry) bool {
	return e.Payload != nil && (jsonio.SameText(stored.Payload, e.Payload) || isRedacted(string(stored.Payload)))
}

// sameImport compares payloads only where they are all that an entry has, since
// an agent that rewrites its file may change a record's bookkeeping. An entry
// from which a secret was redacted stands, whatever its source still says.
func sameImport(stored, e *Entry) bool {
	if wasRedacted(stored) {
		return true
	}
	return stored.Type == e.Type && stored.Content == e.Content && stored.ToolName == e.ToolName && stored.ToolCallID == e.ToolCallID &&
		(e.Type != EntryOther || jsonio.SameText(stored.Payload, e.Payload))
}

// sameUse tells apart two calls to a model that gave the same answer, and a call whose count has been corrected.
func sameUse(stored, e *Entry) bool {
	sameTime := e.Usage == Usage{} || e.Time.IsZero() || stored.Time.Equal(e.Time)
	return wasRedacted(stored) || sameTime && tallyOf(stored.Usage) == tallyOf(e.Usage)
}

func wasRedacted(e *Entry) bool { return isRedacted(e.Content) || isRedacted(string(e.Payload)) }

func isRedacted(text string) bool { return strings.Contains(text, RedactedMark) }
