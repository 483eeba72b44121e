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
	session := &si.state
	to := si.head
	if si.newHead != "" {
		var err error
		if to, err = findEntry(tx, session.sessionRef, si.newHead); err != nil {
			return fmt.Errorf("head: %w", err)
		}
	}
	binding, err := si.bindingToKeep(tx)
	if err != nil {
		return err
	}
	if to.place != session.Head {
		if err := si.advanceHead(tx, to); err != nil {
			return err
		}
	}
	if binding == nil || si.HeadKept {
		return nil
	}
	_, err = setBinding(tx, *binding)
	return err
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
	untouched := si.head.ID == si.lastEnd && si.matcher.own.lastTurn <= si.source.LastTurn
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

// bindingToKeep returns the binding to set once the head has moved: one to the
// source itself, which has seen all that it brings. It is nil if there is none,
// or if it was outdated already.
func (si *sessionImport) bindingToKeep(tx *sqlite.Tx) (*SetBindingParams, error) {
	if si.bundle.Source == nil {
		return nil, nil
	}
	p := &SetBindingParams{Target: Target{SessionID: si.SessionID}, NativeID: si.id}
	if si.Created && si.bundle.Source.Bind {
		p.Agent, p.CWD, p.Reason = si.bundle.Session.Agent, si.bundle.Session.CWD, "imported from "+si.bundle.Source.Format
		return p, checkID("agent", p.Agent)
	}
	if si.newHead == "" {
		return nil, nil
	}
	bindings, err := loadBindings(tx, si.state)
	for _, b := range bindings {
		if b.NativeID == si.id && b.Outdated == "" {
			p.Agent = b.Agent
			return p, err
		}
	}
	return nil, err
}
