package store

import (
	"cmp"
	"slices"
	"time"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// Which of several sessions counts a copied call is decided in import_usage.go,
// and the ledger follows that. It must also know the uses that no session
// remembers: those of a session that was removed or cleared, or of a turn.

// importedUses records the uses that an import brings to one session.
type importedUses struct {
	payer     payer
	sessionID string
	nativeID  string // of the main transcript, if this is an agent's
	returning bool   // the ledger has some of them, from an earlier session with this id
	rewritten bool   // the source has changed an entry, so those that follow may repeat a use
}

func (si *sessionImport) newUses() importedUses {
	uses := importedUses{sessionID: si.SessionID, rewritten: si.matcher.hasAliases}
	if si.bundle.Source != nil {
		main := si
		for main.owner != nil {
			main = main.owner
		}
		uses.nativeID = cmp.Or(main.ownerID, main.id)
	}
	return uses
}

// record takes an entry that was just written, and adds what the ledger lacks of its usage.
func (in *importedUses) record(tx *sqlite.Tx, e *sourceEntry, at node) error {
	in.rewritten = in.rewritten || firstID(e.ID) != e.ID
	u := useOf(&e.Entry, at.PK)
	if u.tally == (tally{}) || e.call.Copied {
		return nil
	}
	u.call = e.call.Key
	known, err := in.isKnown(tx, u)
	if err != nil || known {
		return err
	}
	known, err = in.wasExported(tx, e.call.ExportedFrom)
	if err != nil || known {
		return err
	}
	if in.rewritten {
		before, err := in.countedOnOtherBranches(tx, u, at.place)
		if err != nil {
			return err
		}
		u.tally = u.beyond(before)
	}
	in.payer.Model = cmp.Or(e.call.Model, in.payer.Model)
	return in.payer.record(tx, u)
}

// isKnown reports whether the ledger has a use already, in any of three ways:
// under the same entry; under the same call, if no session remembers counting
// that; or as part of a turn that was running at its time.
func (in *importedUses) isKnown(tx *sqlite.Tx, u use) (bool, error) {
	const sameTokens = `(u.input_tokens, u.output_tokens, u.cache_read_tokens, u.cache_write_tokens, u.cost) = (?4, ?5, ?6, ?7, ?11)`
	sameSession, known, err := sqlite.Get[bool](tx, `
		SELECT d.session_id = ?8 FROM usage u CROSS JOIN usage_days d ON d.pk = u.daily AND d.stage IS NULL
		WHERE u.entry_id = ?1 AND u.time = ?2 AND (d.session_id = ?8 OR (u.call IS NULL OR ?3 IS NULL) AND `+sameTokens+`)
		UNION ALL
		SELECT d.session_id = ?8 FROM usage u CROSS JOIN usage_days d ON d.pk = u.daily AND d.stage IS NULL
		WHERE u.call = ?3 AND `+sameTokens+`
		  AND NOT EXISTS (
			SELECT 1 FROM entries e CROSS JOIN model_calls USING (branch, seq) CROSS JOIN branches b ON b.pk = e.branch
			WHERE e.pk = u.entry AND b.session IS NOT NULL)
		UNION ALL
		SELECT false WHERE ?10 > (SELECT started_at FROM usage_turns WHERE native_id = ?9 AND ended_at >= ?2 ORDER BY ended_at LIMIT 1)
		LIMIT 1`,
		u.entryID, u.time, sqlite.Null(u.call), u.Input, u.Output, u.CacheRead, u.CacheWrite,
		in.sessionID, in.nativeID, u.time.Add(time.Millisecond), u.Cost) // agents round their times down
	in.returning = in.returning || sameSession
	return known, err
}

// wasExported reports whether a use was exported from this store. Its entry is in
// the ledger, or else is a copy that the ledger has under another.
func (in *importedUses) wasExported(tx *sqlite.Tx, from ExportedEntry) (bool, error) {
	if from.ID == "" {
		return false, nil
	}
	sameSession, known, err := sqlite.Get[bool](tx, `
		SELECT d.session_id = ?3 FROM usage u CROSS JOIN usage_days d ON d.pk = u.daily AND d.stage IS NULL
		WHERE u.entry_id = ?1 AND u.time = ?2
		UNION ALL
		SELECT false FROM entries e INDEXED BY entries_by_id CROSS JOIN branches b ON b.pk = e.branch AND b.stage IS NULL
		WHERE e.id = ?1 AND e.time = ?2
		LIMIT 1`, from.ID, from.Time, in.sessionID)
	in.returning = in.returning || sameSession
	return known, err
}

// countedOnOtherBranches returns what the ledger has for a use that its source has since
// changed or moved. It leaves out the entry's own history, in which each use adds to the one before.
func (in *importedUses) countedOnOtherBranches(tx *sqlite.Tx, u use, at place) (sum tally, _ error) {
	candidates, err := in.earlierUses(tx, u)
	if err != nil {
		return sum, err
	}
	for _, c := range candidates {
		if !c.isSameCall(u) {
			continue
		}
		above, err := leadsTo(tx, c.At, at)
		if err != nil {
			return sum, err
		}
		if !above || c.At == (place{}) {
			sum = sum.plus(c.Used)
		}
	}
	return sum, nil
}

// countedUse is a row of the ledger.
type countedUse struct {
	Used          tally
	At            place // of its entry; zero if that is gone
	EntryID, Call string
}

func (c countedUse) isSameCall(u use) bool {
	sameID, sameTokens := firstID(c.EntryID) == firstID(u.entryID), c.Used == u.tally
	if c.Call != "" && u.call != "" {
		return c.Call == u.call || sameID && sameTokens
	}
	return sameID || sameTokens
}

// earlierUses returns the session's uses that may be of the same call as u. It goes by
// the time if it can: where records are numbered, another call may have taken u's id.
func (in *importedUses) earlierUses(tx *sqlite.Tx, u use) ([]countedUse, error) {
	const selectUses = `
		SELECT u.input_tokens AS "used.input", u.output_tokens AS "used.output", u.cache_read_tokens AS "used.cache_read",
		       u.cache_write_tokens AS "used.cache_write", u.cost AS "used.cost", u.entry_id, u.call, e.branch AS "at.branch", e.seq AS "at.seq"
		FROM usage u LEFT JOIN entries e ON e.pk = u.entry AND e.id = u.entry_id`
	if u.time.Equal(tx.Now) { // the source gave none
		original := originalID(u.entryID)
		return sqlite.Select[countedUse](tx, selectUses+`
			WHERE (u.entry_id = ?1 OR u.entry_id > ?2 AND u.entry_id < ?2 || ':') -- which follows the digits
			  AND EXISTS (SELECT 1 FROM usage_days WHERE pk = u.daily AND (session_id = ?3 OR stage = ?4))`,
			original, original+revisionMark, in.sessionID, in.payer.Stage)
	}
	return sqlite.Select[countedUse](tx, selectUses+`
		WHERE u.time = ?1 AND u.daily IN (
			SELECT pk FROM usage_days WHERE session_id = ?3 AND day = ?2 UNION SELECT pk FROM usage_days WHERE stage = ?4 AND day = ?2)`,
		u.time, utcDay(u.time.UnixNano()), in.sessionID, in.payer.Stage)
}

// adopt gives a session that was removed, and has been imported again, what it had spent.
func (in *importedUses) adopt(tx *sqlite.Tx, session int64) error {
	if !in.returning {
		return nil
	}
	return tx.Exec(`UPDATE usage_days SET session = ?1 WHERE session_id = ?2 AND session <> ?1`, session, in.sessionID)
}

// dropCopiedUses takes out the uses of a session's entries, up to lastCopied, which
// have turned out to be copies. Those from before firstNew go only if another row has the call.
func dropCopiedUses(tx *sqlite.Tx, session, lastCopied, firstNew int64) error {
	dailies, err := sqlite.Select[int64](tx, `
		DELETE FROM usage
		WHERE daily IN (SELECT d.pk FROM sessions s CROSS JOIN usage_days d ON d.session_id = s.id AND d.session = s.pk WHERE s.pk = ?1)
		  AND entry <= ?2
		  AND (entry >= ?3 OR EXISTS (
			SELECT 1 FROM usage other CROSS JOIN usage_days d ON d.pk = other.daily
			WHERE other.call = usage.call AND d.session <> ?1))
		RETURNING daily`, session, lastCopied, firstNew)
	if err != nil {
		return err
	}
	slices.Sort(dailies)
	for _, daily := range slices.Compact(dailies) {
		if err := recountUses(tx, daily); err != nil {
			return err
		}
	}
	return nil
}

func recountUses(tx *sqlite.Tx, daily int64) error {
	if err := tx.Exec(`
		UPDATE usage_days SET (uses, unpriced, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost) = (
			SELECT count(*), count(*) FILTER (WHERE cost = 0),`+sumsAsUsed+` FROM usage WHERE daily = ?1)
		WHERE pk = ?1`, daily); err != nil {
		return err
	}
	return tx.Exec(`DELETE FROM usage_days WHERE pk = ? AND uses = 0`, daily)
}
