package store

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// Agents fork and resume a session by copying its records into a new file, with
// their usage. Entries never change, so a copy keeps that usage, and the session
// leaves it out of its total as a fork does with what it inherited. Of the
// sessions that hold one call, the oldest counts it, in whatever order they came.

// insertCall notes the model call of the entry that was just written.
func (t *stagedTree) insertCall(tx *sqlite.Tx, call ModelCall) error {
	if call.Key == "" && !call.Copied {
		return nil
	}
	if t.callSpans[t.last.Branch] == 0 {
		t.callSpans[t.last.Branch] = t.last.Seq
	}
	t.copiedCalls = t.copiedCalls || call.Copied
	return tx.Exec(`INSERT INTO model_calls (branch, seq, key, state) VALUES (?, ?, ?, iif(?, 'copy', 'counted'))`,
		t.last.Branch, t.last.Seq, call.Key, call.Copied)
}

// fixedCall is a model call that an entry has counted since before its key was known.
type fixedCall struct {
	place
	key string
}

// countCalls decides which session counts each call that the import has brought.
func (si *sessionImport) countCalls(tx *sqlite.Tx) error {
	session := si.state.PK
	si.staged.session = session // it may be new
	if err := si.staged.uses.adopt(tx, session); err != nil {
		return err
	}
	for _, call := range si.matcher.fixedCalls {
		if err := tx.Exec(`INSERT OR IGNORE INTO model_calls (branch, seq, key, state) VALUES (?, ?, ?, 'fixed')`, call.Branch, call.Seq, call.key); err != nil {
			return err
		}
	}
	if id := si.bundle.Origin.LastCopiedID; id != "" && si.Created {
		last, err := findEntry(tx, si.state.sessionRef, id)
		if err != nil {
			return err
		}
		return si.staged.setLastCopied(tx, session, last.PK)
	}
	return si.staged.leaveOutCopiedCalls(tx)
}

// leaveOutCopiedCalls takes the calls that were just written out of each session that has only a copy of them.
func (t *stagedTree) leaveOutCopiedCalls(tx *sqlite.Tx) error {
	session, copiers := t.session, map[int64]bool{}
	if t.copiedCalls {
		copiers[session] = true
	}
	for branch, firstSeq := range t.callSpans {
		sessions, err := markCopies(tx, session, place{branch, firstSeq})
		if err != nil {
			return err
		}
		for _, pk := range sessions {
			copiers[pk] = true
		}
	}
	for _, pk := range slices.Sorted(maps.Keys(copiers)) {
		if err := t.leaveOutCopies(tx, pk); err != nil {
			return err
		}
	}
	return nil
}

// markCopies compares a session's calls, from a place to the end of its branch,
// with those that other sessions count. It returns the sessions that turn out to hold copies.
func markCopies(tx *sqlite.Tx, session int64, from place) (copiers []int64, _ error) {
	type clash struct {
		Ours, Theirs place
		Key          string
		Session      int64
		TheyCount    bool
	}
	clashes, err := sqlite.Select[clash](tx, `
		SELECT ours.branch AS "ours.branch", ours.seq AS "ours.seq", ours.key,
		       theirs.branch AS "theirs.branch", theirs.seq AS "theirs.seq", s.pk AS session,
		       theirs.state = 'fixed' OR (s.created_at, s.id) < (SELECT created_at, id FROM sessions WHERE pk = ?1) AS they_count
		FROM model_calls ours
		CROSS JOIN model_calls theirs INDEXED BY model_calls_by_key ON theirs.key = ours.key AND theirs.state <> 'copy'
		CROSS JOIN branches b ON b.pk = theirs.branch AND b.session <> ?1
		CROSS JOIN sessions s ON s.pk = b.session
		WHERE ours.branch = ?2 AND ours.seq >= ?3 AND ours.state = 'counted'`, session, from.Branch, from.Seq)
	if err != nil {
		return nil, err
	}
	for _, c := range clashes {
		copier, at := c.Session, c.Theirs
		if c.TheyCount {
			copier, at = session, c.Ours
		}
		if err := tx.Exec(`UPDATE model_calls SET state = 'copy' WHERE branch = ? AND seq = ? AND key = ?`, at.Branch, at.Seq, c.Key); err != nil {
			return nil, err
		}
		copiers = append(copiers, copier)
	}
	return copiers, nil
}

// leaveOutCopies finds the copies that a session begins with. A key that recurs
// after a call of the session's own is no copy: some proxies reuse their ids.
func (t *stagedTree) leaveOutCopies(tx *sqlite.Tx, session int64) error {
	lastCopy, err := sqlite.Value[int64](tx, `
		WITH first_own (pk) AS (
			SELECT min((
				SELECT e.pk FROM entries e
				WHERE e.branch = b.pk AND e.pk > coalesce(b.last_copied, 0)
				  AND max(e.input_tokens, e.output_tokens, e.cache_read_tokens, e.cache_write_tokens, e.cost) > 0
				  AND NOT EXISTS (SELECT 1 FROM model_calls WHERE branch = e.branch AND seq = e.seq AND state = 'copy')
				ORDER BY e.seq LIMIT 1))
			FROM branches b WHERE b.session = ?1)
		SELECT max(e.pk) FROM branches b
		CROSS JOIN model_calls c ON c.branch = b.pk AND c.state = 'copy'
		CROSS JOIN entries e     ON e.branch = c.branch AND e.seq = c.seq
		WHERE b.session = ?1 AND e.pk < coalesce((SELECT pk FROM first_own), ?2)`, session, int64(math.MaxInt64))
	if err != nil || lastCopy == 0 {
		return err
	}
	return t.setLastCopied(tx, session, lastCopy)
}

// setLastCopied takes the usage of a session's entries, up to the one with this pk, out of its total and the ledger.
func (t *stagedTree) setLastCopied(tx *sqlite.Tx, session, entry int64) error {
	firstNew := int64(math.MaxInt64)
	if session == t.session {
		firstNew = cmp.Or(t.firstPK, firstNew)
	}
	if err := dropCopiedUses(tx, session, entry, firstNew); err != nil {
		return err
	}
	branches, err := sqlite.Select[int64](tx, `SELECT pk FROM branches WHERE session = ? ORDER BY pk`, session)
	if err != nil {
		return err
	}
	for _, branch := range branches { // each after its parent
		if err := tx.Exec(`
			UPDATE branches SET last_copied = coalesce(
				(SELECT max(pk) FROM entries WHERE branch = ?1 AND +pk <= ?2),
				(SELECT min(above.last_copied, parent.pk) FROM branches above, entries parent
				 WHERE above.pk = branches.parent_branch AND parent.branch = above.pk AND parent.seq = branches.parent_seq))
			WHERE pk = ?1`, branch, entry); err != nil {
			return err
		}
	}
	return nil
}
