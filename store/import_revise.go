package store

import (
	"slices"
	"strconv"
	"strings"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// Entries never change. When a source changes one, or gives it another parent,
// the entry is written again as a revision, on a branch: <id>.v2, <id>.v3 and
// so on. Each entry below it then has a new parent, and is revised in turn.

const revisionMark = ".v"

// againMark is in the id that a reader gives to a record whose own id it has met before.
const againMark = ".again"

func revisionID(id string, n int) string {
	if n == 1 {
		return id
	}
	return id + revisionMark + strconv.Itoa(n)
}

// adoptRevisions is for a session that came in a bundle, which has the
// revisions in its history but not the aliases that lead to them.
func (m *entryMatcher) adoptRevisions(tx *sqlite.Tx) error {
	history, err := pathTo(tx, m.history, 1)
	if err != nil {
		return err
	}
	for _, s := range history {
		ids, err := sqlite.Select[string](tx, `SELECT id FROM entries WHERE branch = ? AND seq <= ? AND instr(id, ?)`, s.Branch, s.Last, revisionMark)
		if err != nil {
			return err
		}
		for _, id := range ids {
			if original := m.sourceID(id); strings.HasPrefix(id, m.prefix) && id != m.prefix+original {
				m.aliases[original] = alias{EntryID: id}
			}
		}
	}
	return nil
}

// revise finds or writes the revision that is like e, whose parent is already
// the session's.
func (m *entryMatcher) revise(tx *sqlite.Tx, e sourceEntry) error {
	copied, err := m.hasCopiedCall(tx, e)
	if err != nil {
		return err
	}
	if copied { // a session leaves out only the copies that it began with
		e.Usage, e.call = Usage{}, ModelCall{}
	}
	for n := 1; ; n++ {
		id := revisionID(m.prefix+e.ID, n)
		m.aliases[e.ID] = alias{EntryID: id}
		stored, err := m.find(tx, id)
		switch {
		case err != nil:
			return err
		case stored.ID == "":
			m.write(e, id)
			return nil
		case !sameImport(&stored.Entry, &e.Entry), !sameUse(&stored.Entry, &e.Entry):
		case stored.ParentID == e.ParentID:
			return nil
		default:
			// Only its parent has changed. The stored text is the one that redaction has seen.
			stored.ID, stored.ParentID, stored.FirstKept, stored.Usage = e.ID, e.ParentID, e.FirstKept, e.Usage
			e.Entry = stored.Entry
		}
	}
}

// hasCopiedCall reports whether an entry's usage was spent in another session.
func (m *entryMatcher) hasCopiedCall(tx *sqlite.Tx, e sourceEntry) (bool, error) {
	if e.call.Copied || e.Usage == (Usage{}) {
		return e.call.Copied, nil
	}
	at, _, err := lookUpEntry(tx, m.session, m.prefix+e.ID)
	if err != nil {
		return false, err
	}
	return sqlite.Value[bool](tx, `
		SELECT 1 FROM entries e CROSS JOIN branches b ON b.pk = e.branch
		WHERE e.branch = ? AND e.seq = ? AND e.time = ? AND e.pk <= b.last_copied`, at.Branch, at.Seq, e.Time)
}

// relink writes a stored record again under the parent that it is now read to
// have, if that brings messages into its history. An earlier version of Stemma
// may have left them on a dead branch.
func (m *entryMatcher) relink(tx *sqlite.Tx, recordID string, last storedEntry, parentID string) error {
	record, err := m.withParts(tx, recordID, last)
	if err != nil {
		return err
	}
	parent, err := m.find(tx, parentID)
	if err != nil {
		return err
	}
	if parent.ID != "" || parentID == "" {
		gains, err := m.hasMoreMessages(tx, parent.at, record[0].ParentID)
		if err != nil || !gains {
			return err
		}
		recovered, err := m.leftOutOfHistory(tx, parent, record[0].at)
		if err != nil {
			return err
		}
		if len(recovered) > 0 {
			parentID, record = recovered[0].ParentID, append(recovered, record...)
		}
	}
	for _, stored := range record {
		parentID, err = m.copyUnder(tx, parentID, stored)
		if err != nil {
			return err
		}
	}
	return nil
}

// withParts returns all the stored entries of a record, given the last.
func (m *entryMatcher) withParts(tx *sqlite.Tx, recordID string, last storedEntry) ([]storedEntry, error) {
	record := []storedEntry{last}
	for strings.HasPrefix(record[0].ParentID, m.prefix+recordID+partMark) {
		part, err := m.find(tx, record[0].ParentID)
		if err != nil {
			return nil, err
		}
		record = slices.Insert(record, 0, part)
	}
	return record, nil
}

func (m *entryMatcher) hasMoreMessages(tx *sqlite.Tx, at place, thanID string) (bool, error) {
	other, _, err := lookUpEntry(tx, m.session, thanID)
	if err != nil {
		return false, err
	}
	than, err := nodeAt(tx, other)
	if err != nil {
		return false, err
	}
	n, err := nodeAt(tx, at)
	return n.Messages > than.Messages, err
}

// leftOutOfHistory returns the entries that lead to last and are not in the
// session's history, if they are about to join it by way of the entry at child.
func (m *entryMatcher) leftOutOfHistory(tx *sqlite.Tx, last storedEntry, child place) (entries []storedEntry, _ error) {
	history, err := pathTo(tx, m.history, 1)
	if err != nil || history.at(child.Seq) != child {
		return nil, err
	}
	for e := last; e.ID != "" && history.at(e.at.Seq) != e.at; {
		entries = append(entries, e)
		e, err = m.find(tx, e.ParentID)
		if err != nil {
			return nil, err
		}
	}
	slices.Reverse(entries)
	return entries, nil
}

// copyUnder writes a stored entry again, and returns the copy's id. The
// session's usage stays as it was stored, so only an entry of its history keeps any.
func (m *entryMatcher) copyUnder(tx *sqlite.Tx, parentID string, stored storedEntry) (string, error) {
	e := sourceEntry{Entry: stored.Entry}
	counted, err := leadsTo(tx, stored.at, m.history)
	if err != nil {
		return "", err
	}
	if !counted {
		e.Usage = Usage{}
	}
	kept, err := m.resolve(tx, m.sourceID(e.FirstKept))
	if err != nil {
		return "", err
	}
	e.ID, e.ParentID, e.FirstKept = m.sourceID(e.ID), parentID, kept.EntryID
	for n := 2; ; n++ {
		id := revisionID(m.prefix+e.ID, n)
		_, taken, err := lookUpEntry(tx, m.session, id)
		if err != nil {
			return "", err
		}
		if !taken && !m.copies[id] {
			m.aliases[e.ID], m.copies[id] = alias{EntryID: id}, true
			m.write(e, id)
			return id, nil
		}
	}
}

// sourceID returns the id that the source has for one of the session's entries.
func (m *entryMatcher) sourceID(id string) string {
	return originalID(strings.TrimPrefix(id, m.prefix))
}

// originalID returns the id of the entry that a revision is of. Any other id comes back as it is.
func originalID(id string) string { return cutNumbered(id, revisionMark) }

// firstID returns the id under which an entry's record was first written.
func firstID(id string) string { return cutNumbered(originalID(id), againMark) }

// cutNumbered takes a mark and its number off the end of an id, if it has them.
func cutNumbered(id, mark string) string {
	if before, ok := strings.CutSuffix(strings.TrimRight(id, "0123456789"), mark); ok {
		return before
	}
	return id
}
