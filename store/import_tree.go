package store

import (
	"cmp"
	"fmt"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// stagedTree is the new part of a session's tree. With no stage, it is written
// straight into the session's own branches.
type stagedTree struct {
	session int64 // 0 if it is new
	// Inherited entries have a stage of their own, because their branches go to
	// no session: they are kept by the branches that go on from them.
	own, inherited int64
	firstBranch    int64
	tips           map[int64]stagedTip // by branch
	firstPK        int64               // of the first entry written
	callSpans      map[int64]int64     // each branch that has new model calls, to the depth of the first
	copiedCalls    bool                // the source marks some as copies
	uses           importedUses
	last           node
	lastInherited  node
}

type stagedTip struct{ stage, seq int64 }

func newStagedTree(session int64, uses importedUses) stagedTree {
	return stagedTree{session: session, uses: uses, tips: map[int64]stagedTip{}, callSpans: map[int64]int64{}}
}

func (t *stagedTree) stages() []int64 {
	switch {
	case t.inherited != 0:
		return []int64{t.own, t.inherited}
	case t.own != 0:
		return []int64{t.own}
	}
	return nil
}

func (t *stagedTree) insert(tx *sqlite.Tx, sourceID string, entries []sourceEntry) error {
	first := int64(0)
	seen := make(map[string]bool, len(entries))
	for i := range entries {
		e := &entries[i]
		if seen[e.ID] {
			return fault.Invalidf("entry %q is there twice", e.ID)
		}
		seen[e.ID] = true
		if err := t.insertOne(tx, sourceID, e); err != nil {
			return fmt.Errorf("entry %q: %w", e.ID, err)
		}
		first = cmp.Or(first, t.last.PK)
	}
	if t.firstPK == 0 {
		t.firstPK = first
		return nil
	}
	repeated, found, err := sqlite.Get[string](tx, `
		SELECT e.id FROM entries e
		CROSS JOIN entries other INDEXED BY entries_by_id ON other.id = e.id AND other.branch >= ?1 AND other.pk <> e.pk
		CROSS JOIN branches b ON b.pk = other.branch AND b.stage IN (?2, ?3)
		WHERE e.pk >= ?4`, t.firstBranch, t.own, t.inherited, first)
	if found {
		return fault.Invalidf("entry %q is there twice", repeated)
	}
	return err
}

func (t *stagedTree) insertOne(tx *sqlite.Tx, sourceID string, e *sourceEntry) error {
	parent, err := t.parent(tx, sourceID, e.ParentID)
	if err != nil {
		return err
	}
	// What a session inherits is one path from the root.
	inherited := e.Inherited && t.inherited != 0 && parent.PK == t.lastInherited.PK
	stage := t.own
	if inherited {
		stage = t.inherited
	}
	branch, err := t.branchUnder(tx, stage, parent)
	if err != nil {
		return err
	}
	keptSeq, err := t.keptSeq(tx, &e.Entry, parent)
	if err != nil {
		return err
	}
	spentElsewhere := e.Inherited
	t.last, err = insertPacked(tx, branch, parent, &e.Entry, keptSeq, e.ahead.pack(e.Payload, e.Content))
	if err != nil {
		return err
	}
	if inherited {
		t.lastInherited = t.last
	}
	t.tips[branch] = stagedTip{stage, t.last.Seq}
	if !spentElsewhere {
		if err := t.uses.record(tx, e, t.last); err != nil {
			return err
		}
	}
	return t.insertCall(tx, e.call)
}

// branchUnder returns the branch on which a child of parent goes.
func (t *stagedTree) branchUnder(tx *sqlite.Tx, stage int64, parent node) (int64, error) {
	if tip, ok := t.tips[parent.Branch]; ok && tip == (stagedTip{stage, parent.Seq}) {
		return parent.Branch, nil
	}
	if stage == 0 {
		return branchUnder(tx, t.session, parent)
	}
	branch, err := insertBranch(tx, t.session, stage, parent)
	t.firstBranch = cmp.Or(t.firstBranch, branch)
	return branch, err
}

func (t *stagedTree) parent(tx *sqlite.Tx, sourceID, id string) (node, error) {
	switch id {
	case "":
		return node{}, nil
	case t.last.ID:
		return t.last, nil
	}
	at, found, err := t.find(tx, id)
	if err == nil && !found && t.last.PK == 0 && sourceID != "" {
		at, found, err = lookUpEntryOf(tx, sourceID, id)
	}
	if err != nil || !found {
		return node{}, cmp.Or(err, fault.Invalidf("its parent %.600q does not come before it", id))
	}
	return nodeAt(tx, at)
}

func lookUpEntryOf(tx *sqlite.Tx, sessionID, id string) (place, bool, error) {
	session, _, err := lookUpSession(tx, sessionID)
	if err != nil {
		return place{}, false, err
	}
	return lookUpEntry(tx, session.PK, id)
}

// find looks among the staged entries, and then in the session's tree.
func (t *stagedTree) find(tx *sqlite.Tx, id string) (place, bool, error) {
	if t.firstBranch != 0 {
		at, found, err := sqlite.Get[place](tx, `
			SELECT e.branch, e.seq FROM entries e INDEXED BY entries_by_id
			CROSS JOIN branches b ON b.pk = e.branch AND b.stage IN (?3, ?4)
			WHERE e.id = ?1 AND e.branch >= ?2`, id, t.firstBranch, t.own, t.inherited)
		if err != nil || found {
			return at, found, err
		}
	}
	return lookUpEntry(tx, t.session, id)
}

// keptSeq returns the depth of a compaction's FirstKept. As for the agents, one
// that is not above the compaction keeps nothing.
func (t *stagedTree) keptSeq(tx *sqlite.Tx, e *Entry, parent node) (int64, error) {
	if e.FirstKept == "" {
		return 0, nil
	}
	at, above, err := t.find(tx, e.FirstKept)
	if above {
		above, err = leadsTo(tx, at, parent.place)
	}
	if !above {
		e.FirstKept, at.Seq = "", 0
	}
	return at.Seq, err
}
