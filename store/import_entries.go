package store

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// stageEntries reads one slice of entries while it writes the one before.
func (im *importer) stageEntries(ctx context.Context, si *sessionImport) error {
	if si.bundle.Entries == nil {
		return nil
	}
	sourceID := si.bundle.Session.SourceID // the reader may write to the bundle from here on
	slices := make(chan []Entry)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		job := im.db.NewJob()
		for slice := range slices {
			if err := im.stageSlice(ctx, job, si, sourceID, slice); err != nil {
				return err
			}
		}
		return nil
	})
	err := func() error {
		defer close(slices)
		return si.readSlices(func(slice []Entry) error {
			select {
			case slices <- slice:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}()
	return cmp.Or(group.Wait(), err)
}

// importSliceEntries is larger than sliceEntries because imported ids are often
// random, so that a small commit would rewrite an index page for each one.
const importSliceEntries = 4 * sliceEntries

func (si *sessionImport) readSlices(send func([]Entry) error) error {
	var slice []Entry
	size := 0
	for e, err := range si.bundle.Entries {
		if err != nil {
			return err
		}
		if err := cmp.Or(checkID("id", e.ID), e.Validate()); err != nil {
			return fmt.Errorf("entry %.600q: %w", e.ID, err)
		}
		if slice, size = append(slice, e), size+e.size(); len(slice) == importSliceEntries || size >= sliceBytes {
			if err := send(slice); err != nil {
				return err
			}
			slice, size = make([]Entry, 0, len(slice)), 0
		}
	}
	return send(slice)
}

func (im *importer) stageSlice(ctx context.Context, job *sqlite.Job, si *sessionImport, sourceID string, slice []Entry) (err error) {
	fresh := slice
	if si.matcher.stored {
		fresh, err = read(ctx, im.Store, func(tx *sqlite.Tx) ([]Entry, error) { return si.matcher.unknown(tx, slice) })
		if err != nil {
			return err
		}
	}
	si.Added, si.Present = si.Added+len(fresh), si.Present+len(slice)-len(fresh)
	if len(fresh) == 0 || im.dryRun {
		return nil
	}
	if si.staged.own == 0 {
		if err := im.beginStages(ctx, si, fresh[0].Inherited && si.Created); err != nil {
			return err
		}
	}
	return job.WriteSlices(ctx, func(tx *sqlite.Tx) (bool, error) {
		if err := im.renew(tx, &si.staged); err != nil {
			return false, err
		}
		now := fresh[:min(len(fresh), tx.Share(len(slice)))]
		fresh = fresh[len(now):]
		return len(fresh) == 0, si.staged.insert(tx, sourceID, now)
	})
}

// beginStages has a commit to itself, so that a stage's key is kept only once it exists.
func (im *importer) beginStages(ctx context.Context, si *sessionImport, inherits bool) error {
	t, err := write(ctx, im.Store, func(tx *sqlite.Tx) (t stagedTree, err error) {
		t.session, t.tips = si.state.PK, map[int64]stagedTip{}
		if t.own, err = insertStage(tx); err == nil && inherits {
			t.inherited, err = insertStage(tx)
		}
		return t, err
	})
	si.staged, im.stages = t, append(im.stages, t.stages()...)
	return err
}

// renew keeps alive the stages being written and, now and then, those that are finished.
func (im *importer) renew(tx *sqlite.Tx, current *stagedTree) error {
	stages := current.stages()
	if tx.Now.Sub(im.renewed) > stageLife/5 {
		stages, im.renewed = im.stages, tx.Now
	}
	for _, stage := range stages {
		if err := renewStage(tx, stage); err != nil {
			return err
		}
	}
	return nil
}

// entryMatcher tells which entries a session has already. It walks every branch
// in step with the import, so it holds one id for each.
type entryMatcher struct {
	session   int64
	stored    bool            // the session has entries
	upcoming  map[string]span // what is left of each branch, by its first id
	awaited   string          // the head of the last import, until it is met
	started   bool
	unmetHead string // the session's head, until it is met
}

func newEntryMatcher(tx *sqlite.Tx, session int64, awaited string) (entryMatcher, error) {
	spans, err := treeSpans(tx, session)
	m := entryMatcher{session: session, stored: len(spans) > 0, upcoming: map[string]span{}, awaited: awaited}
	for _, s := range spans {
		err = cmp.Or(err, m.expect(tx, s))
	}
	return m, err
}

func (m *entryMatcher) expect(tx *sqlite.Tx, s span) error {
	if s.First > s.Last {
		return nil
	}
	id, err := sqlite.Value[string](tx, `SELECT id FROM entries WHERE branch = ? AND seq = ?`, s.Branch, s.First)
	m.upcoming[id] = s
	return err
}

// unknown returns the entries that the session lacks.
func (m *entryMatcher) unknown(tx *sqlite.Tx, entries []Entry) (fresh []Entry, _ error) {
	for _, e := range entries {
		at, found, err := m.find(tx, e.ID)
		if err != nil {
			return nil, err
		}
		if !found {
			fresh = append(fresh, e)
			continue
		}
		stored, err := sqlite.Value[Entry](tx, selectEntries+` WHERE branch = ? AND seq = ?`, at.Branch, at.Seq)
		if err != nil {
			return nil, err
		}
		// A fork's first entry has no parent if its source is out of reach.
		if !sameImport(&stored, &e) || stored.ParentID != e.ParentID && m.started {
			return nil, fault.Conflictf("it exists, and its entry %q differs from this one %s", e.ID, importAgain)
		}
		if m.started = true; e.ID == m.awaited {
			m.awaited = ""
		}
		if e.ID == m.unmetHead {
			m.unmetHead = ""
		}
	}
	return fresh, nil
}

func (m *entryMatcher) find(tx *sqlite.Tx, id string) (place, bool, error) {
	s, ok := m.upcoming[id]
	if !ok {
		return lookUpEntry(tx, m.session, id)
	}
	delete(m.upcoming, id)
	at := place{s.Branch, s.First}
	s.First++
	return at, true, m.expect(tx, s)
}

// sameImport compares payloads only where they are all that an entry has, since
// an agent that rewrites its file may change a record's bookkeeping. An entry
// from which a secret was redacted stands, whatever its source still says.
func sameImport(stored, e *Entry) bool {
	if stored.Type != e.Type {
		return false
	}
	same := stored.Content == e.Content && stored.ToolName == e.ToolName && stored.ToolCallID == e.ToolCallID &&
		(e.Type != EntryOther || jsonio.SameText(stored.Payload, e.Payload))
	return same || isRedacted(stored.Content) || isRedacted(string(stored.Payload))
}

func isRedacted(text string) bool { return strings.Contains(text, RedactedMark) }

// stagedTree is the new part of a session's tree.
type stagedTree struct {
	session int64 // 0 if it is new
	// Inherited entries have a stage of their own, because their branches go to
	// no session: they are kept by the branches that go on from them.
	own, inherited int64
	firstBranch    int64
	tips           map[int64]stagedTip // by branch
	last           node
	lastInherited  node
}

type stagedTip struct{ stage, seq int64 }

func (t *stagedTree) stages() []int64 {
	switch {
	case t.inherited != 0:
		return []int64{t.own, t.inherited}
	case t.own != 0:
		return []int64{t.own}
	}
	return nil
}

func (t *stagedTree) insert(tx *sqlite.Tx, sourceID string, entries []Entry) error {
	first := int64(0)
	for i := range entries {
		if err := t.insertOne(tx, sourceID, &entries[i]); err != nil {
			return fmt.Errorf("entry %q: %w", entries[i].ID, err)
		}
		first = cmp.Or(first, t.last.PK)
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

func (t *stagedTree) insertOne(tx *sqlite.Tx, sourceID string, e *Entry) error {
	parent, err := t.parent(tx, sourceID, e.ParentID)
	if err != nil {
		return err
	}
	stage := t.own
	// What a session inherits is one path from the root.
	if e.Inherited && t.inherited != 0 && parent.PK == t.lastInherited.PK {
		stage = t.inherited
	}
	branch := parent.Branch
	if t.tips[branch] != (stagedTip{stage, parent.Seq}) {
		if branch, err = insertBranch(tx, t.session, stage, parent); err != nil {
			return err
		}
		t.firstBranch = cmp.Or(t.firstBranch, branch)
	}
	keptSeq, err := t.keptSeq(tx, e, parent)
	if err != nil {
		return err
	}
	if t.last, err = insertEntry(tx, branch, parent, e, keptSeq); stage == t.inherited {
		t.lastInherited = t.last
	}
	t.tips[branch] = stagedTip{stage, t.last.Seq}
	return err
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
		var source sessionState
		if source, _, err = lookUpSession(tx, sourceID); err == nil {
			at, found, err = lookUpEntry(tx, source.PK, id)
		}
	}
	if err != nil || !found {
		return node{}, cmp.Or(err, fault.Invalidf("its parent %.600q does not come before it", id))
	}
	return nodeAt(tx, at)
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
