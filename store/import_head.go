package store

import (
	"fmt"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// planHead notes where the source now ends, and whether the head may have to move there.
func (si *sessionImport) planHead(tx *sqlite.Tx) error {
	if si.bundle.Session.HeadID == "" || si.isOlderCopy() {
		return nil
	}
	end, err := si.matcher.resolve(tx, si.bundle.Session.HeadID)
	if err != nil {
		return err
	}
	si.lastEnd = si.source.HeadID
	// With no new entry, a transcript can still have gone over to another of its branches.
	switched := si.bundle.Source != nil && si.head.ID == si.lastEnd && end.EntryID != si.lastEnd
	if (si.Added > 0 || switched) && !end.own() {
		si.newHead = end.EntryID
	}
	if si.Added > 0 || si.bundle.Source != nil {
		si.source.HeadID = end.EntryID
	}
	return nil
}

// publishHead moves the head to the end of the source, unless that would undo what was done in this store.
func (si *sessionImport) publishHead(tx *sqlite.Tx) error {
	if si.newHead == "" {
		return nil
	}
	to, err := findEntry(tx, si.state.sessionRef, si.newHead)
	if err != nil {
		return fmt.Errorf("head: %w", err)
	}
	from := si.state.Head
	if to.place == from {
		return nil
	}
	if err := si.advanceHead(tx, to); err != nil || si.state.Head == from {
		return err
	}
	return si.advanceBinding(tx, from)
}

func (si *sessionImport) advanceHead(tx *sqlite.Tx, to node) error {
	session := &si.state
	continues, err := leadsTo(tx, session.Head, to.place)
	if err != nil {
		return err
	}
	follows, err := si.followsSource(tx, to, continues)
	if err != nil || !follows {
		si.HeadKept = si.isNew(to)
		return err
	}
	firstSeq := session.Head.Seq + 1
	if !continues {
		if err := recordRewind(tx, session.sessionRef, si.head, to, "the imported source took another branch"); err != nil {
			return err
		}
		firstSeq = 1
	}
	if err := moveHead(tx, session, to.place); err != nil {
		return err
	}
	return recordAppend(tx, session.sessionRef, firstSeq, to.place)
}

func (si *sessionImport) isNew(n node) bool { return si.Added > 0 && n.PK >= si.staged.firstPK }

// followsSource reports whether moving the head would set aside nothing that
// was said here, and bring back nothing that was rewound here.
func (si *sessionImport) followsSource(tx *sqlite.Tx, to node, continues bool) (bool, error) {
	untouched := si.head.ID == si.lastEnd && si.matcher.own.lastTurn <= si.source.LastTurn && si.matcher.log == nil
	if si.Created || untouched {
		return true, nil
	}
	if continues {
		next, err := ancestorAt(tx, to.place, si.head.Seq+1)
		return si.isNew(next), err
	}
	// A bundle that has the head knows what was said here. It was rewound where it came from.
	if si.bundle.Source != nil || si.matcher.unmetHead != "" {
		return false, nil
	}
	at, _, err := lookUpEntry(tx, si.state.PK, si.lastEnd)
	if err != nil {
		return false, err
	}
	last, err := nodeAt(tx, at)
	return si.head.PK > last.PK, err
}

// advanceBinding keeps a binding to the source current, if it was so at the old
// head: that native session has seen all that it brings.
func (si *sessionImport) advanceBinding(tx *sqlite.Tx, oldHead place) error {
	if si.Created || si.bundle.Source == nil {
		return nil
	}
	before, err := lastSpoken(tx, oldHead)
	if err != nil {
		return err
	}
	now, err := lastSpoken(tx, si.state.Head)
	if err != nil {
		return err
	}
	return tx.Exec(`UPDATE bindings SET seen = ? WHERE session = ? AND native_id = ? AND seen IS ?`,
		sqlite.Null(now), si.state.PK, si.id, sqlite.Null(before))
}

// bind lets the agent that wrote a new session resume it.
func (si *sessionImport) bind(tx *sqlite.Tx) error {
	source, s := si.bundle.Source, si.bundle.Session
	if !si.Created || source == nil || !source.Bind || s.Agent == "" {
		return nil
	}
	_, err := setBinding(tx, SetBindingParams{
		Target: Target{SessionID: si.SessionID}, Agent: s.Agent, NativeID: si.id, CWD: s.CWD, Reason: "imported from " + source.Format,
	})
	return err
}
