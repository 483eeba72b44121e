package store

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// Evidence is where an agent's own transcript ended after a turn. The native
// session is resumed only while the file still has the same bytes there.
type Evidence struct {
	// Path is absolute. It is empty if the transcript cannot be read.
	Path string
	// Offset is the end of the last whole line.
	Offset int64
	// Digest is that of the bytes just before Offset.
	Digest string
}

func (e Evidence) check() error {
	if e.Offset < 0 || e.Path != "" && !filepath.IsAbs(e.Path) {
		return fault.Invalidf("evidence needs an absolute path and an offset that is not negative")
	}
	return cmp.Or(checkText("evidence path", e.Path), checkName("evidence digest", e.Digest))
}

// NativeReport is what a runner knows, as a turn ends, of the native session to which the agent is bound.
type NativeReport struct {
	// HasTurn says that it holds this turn. If it does not, Evidence and Instructions are unused.
	HasTurn bool
	// Evidence replaces the binding's.
	Evidence Evidence
	// Instructions identifies the system prompt that it has.
	Instructions string
	// Dropped says that it lacks this turn though the agent has replied, so
	// that SeenID, which may be empty, is again the last message that it has.
	Dropped bool
	SeenID  string
	// Outdated, if not empty, says why it must not be resumed.
	Outdated string
}

func (r *NativeReport) check() error {
	if r == nil {
		return nil
	}
	return cmp.Or(r.Evidence.check(), checkName("instructions", r.Instructions), checkName("seen id", r.SeenID), checkText("outdated", r.Outdated))
}

// settleBinding brings the binding of a turn's agent up to the turn's end. One
// that does not have the turn stays behind, or stays marked as in mid-turn.
func (s *Store) settleBinding(tx *sqlite.Tx, session sessionState, turn turnRow, p EndTurnParams) error {
	report := p.Native
	if report == nil {
		report = &NativeReport{HasTurn: p.Outcome == TurnDone || p.ResumeMode != ""}
	}
	if report.Outdated != "" {
		return tx.Exec(`UPDATE bindings SET outdated = coalesce(outdated, ?), following = NULL WHERE session = ? AND agent = ?`,
			report.Outdated, session.PK, turn.Agent)
	}
	if report.Dropped {
		return moveSeenBack(tx, session, turn, report.SeenID)
	}
	if !report.HasTurn {
		return nil
	}
	seen, err := lastSpoken(tx, session.Head)
	if err != nil {
		return err
	}
	nativeID, err := sqlite.Value[string](tx, `
		UPDATE bindings SET seen = ?, mid_turn = 0, instructions = ? WHERE session = ? AND following = ? RETURNING native_id`,
		sqlite.Null(seen), sqlite.Null(report.Instructions), session.PK, turn.PK)
	if err != nil || nativeID == "" {
		return err
	}
	if p.Native != nil {
		if err := storeEvidence(tx, session, turn.Agent, s.relativeToHome(report.Evidence)); err != nil {
			return err
		}
	}
	return recordNativeID(tx, session.PK, turn.Agent, nativeID)
}

func moveSeenBack(tx *sqlite.Tx, session sessionState, turn turnRow, seenID string) (err error) {
	var seen node
	if seenID != "" {
		seen, err = findEntry(tx, session.sessionRef, seenID)
		if err != nil {
			return err
		}
	}
	return tx.Exec(`UPDATE bindings SET seen = ?, mid_turn = 0 WHERE session = ? AND following = ?`, sqlite.Null(seen.PK), session.PK, turn.PK)
}

// relativeToHome returns evidence as it is stored, so that the home can be moved.
func (s *Store) relativeToHome(e Evidence) Evidence {
	if inHome, err := filepath.Rel(s.Home(), e.Path); err == nil && filepath.IsLocal(inHome) {
		e.Path = inHome
	}
	return e
}

func storeEvidence(tx *sqlite.Tx, session sessionState, agent string, e Evidence) error {
	return tx.Exec(`UPDATE bindings SET transcript = ?, transcript_offset = ?, transcript_digest = ? WHERE session = ? AND agent = ?`,
		sqlite.Null(e.Path), sqlite.Null(e.Offset), sqlite.Null(e.Digest), session.PK, agent)
}

func (s *Store) loadEvidence(tx *sqlite.Tx, session sessionState, agent string) (_ Evidence, instructions string, _ error) {
	row, err := sqlite.Value[struct {
		Evidence
		Instructions string
	}](tx, `
		SELECT transcript AS path, transcript_offset AS "offset", transcript_digest AS digest, instructions
		FROM bindings WHERE session = ? AND agent = ?`, session.PK, agent)
	if filepath.IsLocal(row.Path) {
		row.Path = filepath.Join(s.Home(), row.Path)
	}
	return row.Evidence, row.Instructions, err
}

// RecordNativeID notes that the turn which holds token has begun a native
// session, before the agent is known to have taken the conversation. It binds
// nothing: it keeps an import from taking that transcript for a new conversation.
func (s *Store) RecordNativeID(ctx context.Context, token, nativeID string) error {
	if err := cmp.Or(checkID("token", token), checkID("native_id", nativeID)); err != nil {
		return err
	}
	return s.db.Write(ctx, func(tx *sqlite.Tx) error {
		turn, err := findHeldTurn(tx, token)
		if err != nil {
			return err
		}
		return recordNativeID(tx, turn.Session, turn.Agent, nativeID)
	})
}

func recordNativeID(tx *sqlite.Tx, session int64, agent, nativeID string) error {
	return tx.Exec(`INSERT OR IGNORE INTO native_sessions (native_id, session, agent, started_at) VALUES (?, ?, ?, ?)`, nativeID, session, agent, tx.Now)
}
