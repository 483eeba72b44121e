package store

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
	"github.com/stemma-store/stemma/internal/textio"
)

// ErrHeadMoved is returned by a splice whose ExpectHead does not hold. It is also an [ErrConflict].
var ErrHeadMoved = fault.Conflictf("the head has moved")

// SpliceParams replaces the end of a session's history.
type SpliceParams struct {
	SessionID string `json:"-"`
	// Drop is how many of the last entries leave the history. DropAll, in its place, is all of them.
	Drop    int  `json:"drop,omitempty"`
	DropAll bool `json:"drop_all,omitempty"`
	// Entries then follow what is left. They have no keys of their own.
	Entries []Entry `json:"entries,omitempty"`
	// Key makes the splice safe to retry, for as long as the session exists.
	Key string `json:"key,omitempty"`
	// Create, ExpectHead and Token are as in [AppendParams].
	Create     bool    `json:"create,omitempty"`
	ExpectHead *string `json:"expect_head,omitempty"`
	Token      string  `json:"token,omitempty"`
	Reason     string  `json:"reason,omitempty"`

	// The rest is for a caller that works a splice out from the history, as package transcript does.

	// Request, if set, is what the key stands for, in place of the splice itself. Only its hash is kept.
	Request string `json:"-"`
	// OperationID, in place of Key, is a key that lasts until a splice has ForgetOperations.
	OperationID      string `json:"-"`
	ForgetOperations bool   `json:"-"`
}

// SpliceResult is the outcome of a splice.
type SpliceResult struct {
	// Entries are those that it added, as stored.
	Entries []Entry `json:"entries"`
	Dropped int     `json:"dropped"`
	// HeadID is where it put the head. A rewind to OldHeadID undoes it.
	HeadID         string `json:"head_id,omitempty"`
	OldHeadID      string `json:"old_head_id,omitempty"`
	FirstDroppedID string `json:"first_dropped_id,omitempty"`
	// Repeated says that the splice had been made before, and that the rest is
	// its outcome then. If the session has been cleared since, that has no entries or ids.
	Repeated bool `json:"repeated,omitempty"`
}

// Splice takes entries off the end of a history and adds others, in one commit
// with its key. Like a rewind it erases nothing: what it drops stays in the tree.
//
// With a key that the session has taken, it changes nothing, whatever ExpectHead
// says. It is an [ErrConflict] if that was for another Drop or other entries.
func (s *Store) Splice(ctx context.Context, p SpliceParams) (result SpliceResult, err error) {
	if err := p.check(); err != nil {
		return SpliceResult{}, err
	}
	key := p.writeKey()
	if !needsStage(p.Entries) {
		return write(ctx, s, func(tx *sqlite.Tx) (SpliceResult, error) {
			plan, err := planSplice(tx, p, key)
			if err != nil || plan.earlier.Repeated {
				return plan.earlier, err
			}
			return plan.apply(tx)
		})
	}
	for range 3 {
		result, err = s.spliceStaged(ctx, p, key)
		if !errors.Is(err, errOvertaken) {
			break
		}
	}
	return result, err
}

// FindSplice returns the outcome of the splice that has p's key, with Repeated
// set, or else the zero result. It changes nothing.
func (s *Store) FindSplice(ctx context.Context, p SpliceParams) (SpliceResult, error) {
	if err := p.check(); err != nil {
		return SpliceResult{}, err
	}
	return read(ctx, s, func(tx *sqlite.Tx) (SpliceResult, error) {
		session, _, err := lookUpSession(tx, p.SessionID)
		if err != nil {
			return SpliceResult{}, err
		}
		return earlierSplice(tx, session.PK, p.writeKey())
	})
}

func (p *SpliceParams) check() error {
	switch {
	case p.Drop < 0:
		return fault.Invalidf("drop %d is negative", p.Drop)
	case p.Drop > 0 && p.DropAll:
		return fault.Invalidf("give drop or drop_all, not both")
	case p.Key != "" && p.OperationID != "":
		return fault.Invalidf("give key or operation_id, not both")
	case slices.ContainsFunc(p.Entries, func(e Entry) bool { return e.Key != "" }):
		return fault.Invalidf("an entry of a splice has no key of its own (give the splice one)")
	}
	return cmp.Or(checkID("session id", p.SessionID), checkEntries(p.Entries),
		checkName("key", p.Key), checkName("operation_id", p.OperationID), checkText("reason", p.Reason))
}

func (p *SpliceParams) writeKey() writeKey {
	kind, key := keyOfSplice, p.Key
	if p.OperationID != "" {
		kind, key = keyOfOperation, p.OperationID
	}
	if key == "" || p.Request != "" {
		return newWriteKey(kind, key, p.Request)
	}
	request := SpliceParams{Drop: p.Drop, DropAll: p.DropAll}
	for _, e := range p.Entries {
		// As with an append, a retry may measure the time and usage afresh.
		request.Entries = append(request.Entries, Entry{
			Type: e.Type, Content: e.Content, Author: e.Author, Attachments: e.Attachments, ToolName: e.ToolName,
			ToolCallID: e.ToolCallID, ToolStatus: e.ToolStatus, FirstKept: e.FirstKept, Payload: e.Payload,
		})
	}
	return newWriteKey(kind, key, request)
}

// splicePlan is an append under the last entry that stays.
type splicePlan struct {
	stagedAppend
	params  SpliceParams
	key     writeKey
	oldHead node
	earlier SpliceResult // set if the key has been used
}

// planSplice only reads.
func planSplice(tx *sqlite.Tx, p SpliceParams, key writeKey) (plan splicePlan, _ error) {
	head, err := lookUpHead(tx, p.SessionID)
	if err != nil {
		return plan, err
	}
	if head.Session.PK == 0 && !p.Create {
		return plan, errNoSession(p.SessionID)
	}
	plan.earlier, err = earlierSplice(tx, head.Session.PK, key)
	if err != nil || plan.earlier.Repeated {
		return plan, err
	}
	if err := checkHead(p.SessionID, head.node, p.ExpectHead); err != nil {
		return plan, fault.Errorf(ErrHeadMoved, "%v", err)
	}
	last, err := p.lastKept(tx, head.node)
	if err != nil {
		return plan, err
	}
	plan.params, plan.key, plan.oldHead = p, key, head.node
	plan.appendPlan = appendPlan{
		AppendParams: AppendParams{SessionID: p.SessionID, Entries: slices.Clone(p.Entries), Token: p.Token},
		session:      head.Session, head: last, parent: last, tip: last, atTip: head.AtTip && last.place == head.place,
	}
	for i := range p.Entries {
		plan.fresh = append(plan.fresh, i)
	}
	return plan, plan.resolveIDs(tx)
}

func (p *SpliceParams) lastKept(tx *sqlite.Tx, head node) (node, error) {
	switch {
	case p.DropAll:
		return node{}, nil
	case p.Drop == 0:
		return head, nil
	case int64(p.Drop) > head.Seq:
		return node{}, fault.Conflictf("session %q has %s, so %d cannot be dropped", p.SessionID, textio.Count(int(head.Seq), "entry", "entries"), p.Drop)
	}
	return ancestorAt(tx, head.place, head.Seq-int64(p.Drop))
}

func (plan *splicePlan) apply(tx *sqlite.Tx) (SpliceResult, error) {
	if err := plan.claim(tx); err != nil {
		return SpliceResult{}, err
	}
	if err := plan.drop(tx); err != nil {
		return SpliceResult{}, err
	}
	if _, err := plan.appendPlan.apply(tx); err != nil {
		return SpliceResult{}, err
	}
	return plan.conclude(tx)
}

func (plan *splicePlan) drop(tx *sqlite.Tx) error {
	if plan.parent.place == plan.oldHead.place {
		return nil
	}
	if err := moveHead(tx, &plan.session, plan.parent.place); err != nil {
		return err
	}
	return recordRewind(tx, plan.session.sessionRef, plan.oldHead, plan.parent, cmp.Or(plan.params.Reason, "a splice"))
}

// conclude records the key.
func (plan *splicePlan) conclude(tx *sqlite.Tx) (SpliceResult, error) {
	if plan.params.ForgetOperations {
		if err := tx.Exec(`DELETE FROM write_keys WHERE session = ? AND kind = ?`, plan.session.PK, keyOfOperation); err != nil {
			return SpliceResult{}, err
		}
	}
	done := keyedWrite{Added: len(plan.fresh), Dropped: int(plan.oldHead.Seq - plan.parent.Seq), OldHead: plan.oldHead.PK, NewHead: plan.tip.PK}
	if err := plan.key.insert(tx, plan.session.PK, done); err != nil {
		return SpliceResult{}, err
	}
	return spliceResult(tx, plan.oldHead, plan.tip, done.Dropped, plan.result().Entries)
}

func spliceResult(tx *sqlite.Tx, oldHead, head node, dropped int, added []Entry) (SpliceResult, error) {
	result := SpliceResult{Entries: added, Dropped: dropped, HeadID: head.ID, OldHeadID: oldHead.ID}
	if dropped == 0 || oldHead.Seq == 0 {
		return result, nil
	}
	first, err := ancestorAt(tx, oldHead.place, oldHead.Seq-int64(dropped)+1)
	result.FirstDroppedID = first.ID
	return result, err
}

func earlierSplice(tx *sqlite.Tx, session int64, key writeKey) (SpliceResult, error) {
	done, found, err := key.find(tx, session)
	if err != nil || !found {
		return SpliceResult{}, err
	}
	oldHead, err := nodeByPK(tx, done.OldHead)
	if err != nil {
		return SpliceResult{}, err
	}
	head, err := nodeByPK(tx, done.NewHead)
	if err != nil {
		return SpliceResult{}, err
	}
	added := []Entry{}
	spans, err := pathTo(tx, head.place, head.Seq-int64(done.Added)+1)
	for err == nil && len(spans) > 0 {
		added, spans, err = readSpans(tx, session, spans, added)
	}
	if err != nil {
		return SpliceResult{}, err
	}
	result, err := spliceResult(tx, oldHead, head, done.Dropped, added)
	result.Repeated = true
	return result, err
}

// spliceStaged writes the entries out of sight, as a large append does.
func (s *Store) spliceStaged(ctx context.Context, p SpliceParams, key writeKey) (result SpliceResult, _ error) {
	plan, err := read(ctx, s, func(tx *sqlite.Tx) (splicePlan, error) {
		plan, err := planSplice(tx, p, key)
		if err == nil {
			plan.shape, err = shapeOf(tx, p.SessionID)
		}
		return plan, err
	})
	if err != nil || plan.earlier.Repeated {
		return plan.earlier, err
	}
	if err := s.db.Write(ctx, plan.begin); err != nil {
		return SpliceResult{}, err
	}
	err = s.db.WriteSlices(ctx, plan.slice)
	if err == nil {
		result, err = write(ctx, s, plan.publish)
	}
	if err != nil {
		s.abandonStage(ctx, plan.stage)
	}
	return result, err
}

func (plan *splicePlan) publish(tx *sqlite.Tx) (SpliceResult, error) {
	publishStaged := func(tx *sqlite.Tx) error {
		return cmp.Or(publishStage(tx, plan.stage, plan.session.PK), publishUses(tx, plan.stage, plan.session.PK, ""))
	}
	for _, step := range []func(*sqlite.Tx) error{plan.checkUnchanged, plan.claim, plan.drop, publishStaged, plan.finish} {
		if err := step(tx); err != nil {
			return SpliceResult{}, err
		}
	}
	return plan.conclude(tx)
}
