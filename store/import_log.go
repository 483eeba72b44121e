package store

import (
	"strings"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// An SDK that keeps a record log here may also leave a transcript on disk, which
// is often behind it and lacks some of its records. The log has the last word: an
// import adds only the records that have an id which the log lacks. A watch adds
// none, as it would get in before the SDK, and change their order.

// logTail is the end of a session's record log.
type logTail struct {
	// named is the last entry whose record came with an id, which a later record would name as its parent.
	named, head string
	watched     bool
}

// isNumbered reports whether an entry's record came without an id, and so has its number for one.
func isNumbered(id string) bool { return strings.HasPrefix(id, "record-") }

// loadLogTail returns nil for a session that has no log.
func loadLogTail(tx *sqlite.Tx, session sessionState, head node, watched bool) (*logTail, error) {
	key, err := keyOfLog(tx, session.PK)
	if err != nil || key.Project == "" {
		return nil, err
	}
	named, err := lastNamed(tx, head)
	return &logTail{named.ID, head.ID, watched}, err
}

// lastNamed returns the last entry, on the path to end, that is not numbered. It has no ID if there is none.
func lastNamed(tx *sqlite.Tx, end node) (_ node, err error) {
	for err == nil && isNumbered(end.ID) {
		end, err = ancestorAt(tx, end.place, end.Seq-1)
	}
	return end, err
}

// matchLogged is matchRecord for a session that has a log.
func (m *entryMatcher) matchLogged(tx *sqlite.Tx, record []sourceEntry) error {
	id := record[len(record)-1].ID
	parent, err := m.resolve(tx, record[0].ParentID)
	if err != nil {
		return err
	}
	_, found, err := lookUpEntry(tx, m.session, id)
	if err != nil || found && !isNumbered(id) {
		return err
	}
	if isNumbered(id) || m.log.watched {
		m.aliases[id] = parent
		return nil
	}
	record[0].ParentID = parent.EntryID
	if parent.EntryID == m.log.named {
		record[0].ParentID = m.log.head
	}
	m.fresh = append(m.fresh, record...)
	return nil
}
