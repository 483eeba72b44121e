package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// AppendParams is a batch of entries for one session.
type AppendParams struct {
	SessionID string `json:"-"`
	// Channel, in place of SessionID, is the session of this channel of Scope. The
	// channel is opened if need be, and its session brought back if it is archived.
	Scope   string  `json:"-"`
	Channel string  `json:"-"`
	Entries []Entry `json:"entries"`
	// Create makes the session if it does not exist.
	Create bool `json:"create,omitempty"`
	// ParentID appends under an earlier entry of the tree, as a new branch, and moves the head there.
	ParentID string `json:"parent_id,omitempty"`
	// ExpectHead makes it an [ErrConflict] if the head is any other entry. "" expects no history.
	ExpectHead *string `json:"expect_head,omitempty"`
	// Model and Provider, if not empty, become the session's.
	Model    string `json:"model,omitempty"`
	Provider string `json:"provider,omitempty"`
	// Token is that of the running turn. While a turn runs, only its holder may append.
	Token string `json:"token,omitempty"`
}

// AppendResult is the outcome of an append.
type AppendResult struct {
	// Entries are as stored, in the order given.
	Entries []Entry `json:"entries"`
	// Added counts those that were not there already.
	Added  int    `json:"added"`
	HeadID string `json:"head_id,omitempty"`
	// SessionID is the session that has them, if they were sent to a channel.
	SessionID string `json:"session_id,omitempty"`
	// Held says that they wait for a running turn to end, and so have no Seq yet.
	Held bool `json:"held,omitempty"`
}

// Append adds entries to a session's history, all or none, and updates its
// model and provider in the same commit. An empty batch changes nothing.
//
// An entry whose Key is already on the path to the head is not added again: the
// stored entry is returned, whatever ExpectHead says, so a retry is safe. It is
// an [ErrConflict] if that entry has other content, or if the session has used
// the key on another branch. An entry that was redacted still matches its retry.
//
// User messages with an Author may be appended while a turn runs, without its
// token. They are stored at once, and enter the history when that turn ends.
func (s *Store) Append(ctx context.Context, p AppendParams) (AppendResult, error) {
	if err := p.check(); err != nil {
		return AppendResult{}, err
	}
	if needsStage(p.Entries) {
		// A batch so large is never held, and its channel is opened in a commit of its own.
		if p.Channel != "" {
			if err := s.db.Write(ctx, p.openChannel); err != nil {
				return AppendResult{}, err
			}
		}
		return s.appendStaged(ctx, p)
	}
	return write(ctx, s, func(tx *sqlite.Tx) (AppendResult, error) {
		if err := p.openChannel(tx); err != nil {
			return AppendResult{}, err
		}
		if p.mayBeHeld() {
			if result, held, err := holdMessages(tx, p); err != nil || held {
				return result, err
			}
		}
		return s.appendAlone(tx, p)
	})
}

// lastAppend is how an append left its session, which is all that the next one needs to know.
type lastAppend struct {
	sessionHead
	payer payer // if it was needed
}

// appendAlone is an append that is the whole of its write, so that it can be remembered.
func (s *Store) appendAlone(tx *sqlite.Tx, p AppendParams) (_ AppendResult, err error) {
	last, remembered := s.lastAppends.Get(tx, p.SessionID)
	if !remembered || grantOf(tx).narrow() {
		last.sessionHead, err = lookUpHead(tx, p.SessionID)
		if err != nil {
			return AppendResult{}, err
		}
	}
	plan, err := admitAppend(tx, last.sessionHead, p)
	if err != nil {
		return AppendResult{}, err
	}
	if err := tx.Accept(); err != nil {
		return AppendResult{}, err
	}
	plain := !tx.Changed() && len(plan.fresh) > 0 // it has opened no channel, and ended no turn
	if plain && p.Channel == "" && p.Model == "" {
		plan.payer = last.payer
	}
	result, err := plan.apply(tx)
	if err == nil && plain {
		last = lastAppend{sessionHead: sessionHead{Session: plan.session, node: plan.tip, AtTip: true}}
		if p.Channel == "" {
			last.payer = plan.payer
		}
		s.lastAppends.Put(tx, p.SessionID, last)
	}
	return result, err
}

func (p *AppendParams) check() error {
	named := checkID("session id", p.SessionID)
	if p.Channel != "" {
		named = Target{p.SessionID, p.Scope, p.Channel}.check()
	}
	return cmp.Or(named, checkEntries(p.Entries),
		checkName("parent_id", p.ParentID), checkName("model", p.Model), checkName("provider", p.Provider))
}

// openChannel sets SessionID, if the append is by channel.
func (p *AppendParams) openChannel(tx *sqlite.Tx) error {
	if p.Channel == "" {
		return nil
	}
	session, err := Target{Scope: p.Scope, Channel: p.Channel}.openForMessage(tx, "", CreateSessionParams{})
	p.SessionID = session.ID
	return err
}

func checkEntries(entries []Entry) error {
	for i := range entries {
		if err := entries[i].Validate(); err != nil {
			return inBatch(entries, i, err)
		}
	}
	return nil
}

// inBatch says which entry an error is about, if there is more than one.
func inBatch(entries []Entry, i int, err error) error {
	if len(entries) == 1 {
		return err
	}
	return fmt.Errorf("entry %d: %w", i+1, err)
}

// appendEntries is an append within a larger write.
func appendEntries(tx *sqlite.Tx, p AppendParams) error {
	head, err := lookUpHead(tx, p.SessionID)
	if err != nil {
		return err
	}
	plan, err := admitAppend(tx, head, p)
	if err == nil {
		_, err = plan.apply(tx)
	}
	return err
}

// admitAppend makes every check by which an append can be refused.
func admitAppend(tx *sqlite.Tx, head sessionHead, p AppendParams) (appendPlan, error) {
	plan, err := planAppend(tx, head, p)
	if err == nil && len(plan.fresh) > 0 {
		err = plan.claim(tx)
	}
	return plan, err
}

func (plan *appendPlan) apply(tx *sqlite.Tx) (AppendResult, error) {
	if len(plan.fresh) == 0 {
		return plan.result(), nil
	}
	branch, err := plan.chooseBranch(tx)
	if err != nil {
		return AppendResult{}, err
	}
	if err := plan.insert(tx, branch, plan.fresh); err != nil {
		return AppendResult{}, err
	}
	if err := plan.finish(tx); err != nil {
		return AppendResult{}, err
	}
	return plan.result(), nil
}

// appendPlan is an append that has been checked against the session as it stands.
type appendPlan struct {
	AppendParams              // with its own copy of Entries, which become the stored ones
	session      sessionState // with no PK if it is yet to be created
	head, parent node
	atTip        bool          // the head ends one of the session's own branches
	tip          node          // the last entry written so far
	fresh        []int         // the indexes of the entries to write
	repeats      map[int]int   // an entry that repeats an earlier one of the batch, to that one
	keptSeq      map[int]int64 // a compaction, to the depth of its FirstKept
	payer        payer         // found when the first entry with usage is written
}

func lookUpAndPlan(tx *sqlite.Tx, p AppendParams) (appendPlan, error) {
	head, err := lookUpHead(tx, p.SessionID)
	if err != nil {
		return appendPlan{}, err
	}
	return planAppend(tx, head, p)
}

// planAppend only reads.
func planAppend(tx *sqlite.Tx, found sessionHead, p AppendParams) (plan appendPlan, err error) {
	plan.AppendParams = p
	plan.Entries = slices.Clone(p.Entries)
	if found.Session.PK == 0 && !p.Create {
		return plan, errNoSession(p.SessionID)
	}
	plan.session, plan.head, plan.atTip = found.Session, found.node, found.AtTip
	plan.parent, plan.tip = plan.head, plan.head
	if err := plan.matchKeys(tx); err != nil || len(plan.fresh) == 0 && len(p.Entries) > 0 {
		return plan, err
	}
	if err := checkHead(p.SessionID, plan.head, p.ExpectHead); err != nil || len(plan.fresh) == 0 {
		return plan, err
	}
	if p.ParentID != "" {
		if len(plan.fresh)+len(plan.repeats) < len(p.Entries) {
			return plan, fault.Conflictf("only some of the batch is stored already, so the rest cannot go under %q", p.ParentID)
		}
		plan.parent, err = findEntry(tx, plan.session.sessionRef, p.ParentID)
		if err != nil {
			return plan, err
		}
		plan.tip = plan.parent
	}
	return plan, plan.resolveIDs(tx)
}

func checkHead(sessionID string, head node, expected *string) error {
	if expected == nil || *expected == head.ID {
		return nil
	}
	return fault.Conflictf("the head of session %q is %q, not %.600q (read the history again)", sessionID, head.ID, *expected)
}

// matchKeys sorts the batch into entries that are stored, repeated and fresh.
func (plan *appendPlan) matchKeys(tx *sqlite.Tx) error {
	firstWithKey := map[string]int{}
	for i, e := range plan.Entries {
		if e.Key == "" {
			plan.fresh = append(plan.fresh, i)
			continue
		}
		earlier, repeated := firstWithKey[e.Key]
		match, found := plan.Entries[earlier], repeated
		if !repeated {
			var err error
			match, found, err = entryWithKey(tx, plan.session, e.Key)
			if err != nil {
				return inBatch(plan.Entries, i, err)
			}
			firstWithKey[e.Key] = i
		}
		var same bool
		if found {
			var err error
			same, err = isRetry(tx, e, &match)
			if err != nil {
				return err
			}
		}
		switch {
		case !found:
			plan.fresh = append(plan.fresh, i)
		case !same:
			return inBatch(plan.Entries, i, fault.Conflictf("key %q was already used for other content (give each entry its own)", e.Key))
		case repeated:
			if plan.repeats == nil {
				plan.repeats = map[int]int{}
			}
			plan.repeats[i] = earlier
		default:
			plan.Entries[i] = match
		}
	}
	return nil
}

// isRetry reports whether e is the stored entry that has its key, sent again.
func isRetry(tx *sqlite.Tx, e Entry, stored *Entry) (bool, error) {
	if sameContent(&e, stored) {
		return true, nil
	}
	return retriesRedacted(tx, e, stored)
}

// sameContent ignores what a retry may measure afresh, such as time and usage.
func sameContent(a, b *Entry) bool {
	return a.Type == b.Type && a.Content == b.Content && a.Author == b.Author && slices.Equal(a.Attachments, b.Attachments) &&
		a.ToolName == b.ToolName && a.ToolCallID == b.ToolCallID &&
		a.ToolStatus == b.ToolStatus && a.FirstKept == b.FirstKept && jsonio.SameText(a.Payload, b.Payload)
}

// entryWithKey returns the entry on the path to the head that has this key.
func entryWithKey(tx *sqlite.Tx, session sessionState, key string) (Entry, bool, error) {
	// Most keys are new, and need no walk over the session's branches.
	if used, err := sqlite.Value[bool](tx, `SELECT EXISTS (SELECT 1 FROM entries WHERE key = ?)`, key); err != nil || !used {
		return Entry{}, false, err
	}
	uses, err := sqlite.Select[ownedPlace](tx, withTree+`
		SELECT e.branch, e.seq, tree.last = 1 << 62 AS own
		FROM tree CROSS JOIN entries e INDEXED BY entries_by_key ON e.key = ?2 AND e.branch = tree.branch AND e.seq <= tree.last`,
		session.PK, key)
	if err != nil {
		return Entry{}, false, err
	}
	for _, u := range uses {
		if on, err := leadsTo(tx, u.place, session.Head); err != nil {
			return Entry{}, false, err
		} else if on {
			e, err := entryAt(tx, session.PK, u.place)
			return e, true, err
		}
	}
	if slices.ContainsFunc(uses, func(u ownedPlace) bool { return u.Own }) {
		return Entry{}, false, fault.Conflictf("key %q was already used on a branch that session %q has left (use a new key)", key, session.ID)
	}
	return Entry{}, false, nil
}

// resolveIDs checks that the ids which the caller chose are free, and finds each FirstKept.
func (plan *appendPlan) resolveIDs(tx *sqlite.Tx) error {
	depths := map[string]int64{}
	for n, i := range plan.fresh {
		e := &plan.Entries[i]
		if e.FirstKept != "" {
			if plan.keptSeq == nil {
				plan.keptSeq = map[int]int64{}
			}
			plan.keptSeq[i] = depths[e.FirstKept]
			if plan.keptSeq[i] == 0 {
				kept, err := findOnPath(tx, plan.session.sessionRef, e.FirstKept, plan.parent.place)
				if err != nil {
					return inBatch(plan.Entries, i, fmt.Errorf("first_kept: %w", err))
				}
				plan.keptSeq[i] = kept.Seq
			}
		}
		if e.ID != "" {
			if _, taken, err := lookUpEntry(tx, plan.session.PK, e.ID); err != nil || taken || depths[e.ID] != 0 {
				return cmp.Or(err, inBatch(plan.Entries, i, fault.Conflictf("session %q already has an entry %q", plan.session.ID, e.ID)))
			}
			depths[e.ID] = plan.parent.Seq + int64(n) + 1
		}
	}
	return nil
}

// claim creates the session if need be, and checks that the caller may write to it.
func (plan *appendPlan) claim(tx *sqlite.Tx) (err error) {
	if plan.session.PK == 0 {
		plan.session, err = insertSession(tx, CreateSessionParams{ID: plan.SessionID})
		if err != nil {
			return err
		}
	}
	return checkLease(tx, &plan.session, plan.Token)
}

func (plan *appendPlan) chooseBranch(tx *sqlite.Tx) (int64, error) {
	if plan.atTip && plan.parent.place == plan.head.place {
		return plan.head.Branch, nil
	}
	return branchUnder(tx, plan.session.PK, plan.parent)
}

// insert writes some of the fresh entries, going on from the last one written.
func (plan *appendPlan) insert(tx *sqlite.Tx, branch int64, indexes []int) (err error) {
	for _, i := range indexes {
		plan.tip, err = insertEntry(tx, branch, plan.tip, &plan.Entries[i], plan.keptSeq[i])
		if err != nil {
			return err
		}
		if err := plan.recordUse(tx, &plan.Entries[i]); err != nil {
			return err
		}
	}
	return nil
}

// finish makes the written entries the session's history.
func (plan *appendPlan) finish(tx *sqlite.Tx) error {
	session := &plan.session
	if plan.parent.place != plan.head.place {
		if err := recordRewind(tx, session.sessionRef, plan.head, plan.parent, "an append under an earlier entry"); err != nil {
			return err
		}
	}
	if err := moveHead(tx, session, plan.tip.place); err != nil {
		return err
	}
	if err := setModel(tx, session.PK, plan.Model, plan.Provider); err != nil {
		return err
	}
	if session.Running != 0 {
		if err := creditTurn(tx, *session, plan.tip.Total.minus(plan.parent.Total)); err != nil {
			return err
		}
	}
	return recordAppend(tx, session.sessionRef, plan.parent.Seq+1, plan.tip.place)
}

func setModel(tx *sqlite.Tx, session int64, model, provider string) error {
	if model == "" && provider == "" {
		return nil
	}
	return tx.Exec(`UPDATE sessions SET model = coalesce(?, model), provider = coalesce(?, provider) WHERE pk = ?`,
		sqlite.Null(model), sqlite.Null(provider), session)
}

func (plan *appendPlan) result() AppendResult {
	for i, earlier := range plan.repeats {
		plan.Entries[i] = plan.Entries[earlier]
	}
	if plan.Entries == nil {
		plan.Entries = []Entry{}
	}
	result := AppendResult{Entries: plan.Entries, Added: len(plan.fresh), HeadID: plan.tip.ID}
	if plan.Channel != "" {
		result.SessionID = plan.SessionID
	}
	return result
}
