package store

import (
	"cmp"
	"context"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

const (
	// MaxDraftBytes is how much of one message watchers get as it is written. They get the rest with its entry.
	MaxDraftBytes = 256 << 10
	// maxNotices is how many of a turn's notices are kept.
	maxNotices = 100
)

// ReportTurnParams is what a running turn has to tell its watchers, beside its entries.
type ReportTurnParams struct {
	// Token is the turn's.
	Token string
	// Text is the next piece of the reply. A blank line comes before each message but the first.
	Text string
	// Message counts the agent messages with any content that the attempt had stored before Text.
	Message int
	// Notes are in order.
	Notes []TurnNote
}

// TurnNote is a step of a turn that is no entry. It has a Notice or an ApprovalID.
type TurnNote struct {
	// AfterSeq is the Seq of the last entry that the turn had stored, or 0.
	AfterSeq int64
	// Notice is something for a person to know.
	Notice string
	// ApprovalID is an approval that has been asked for or decided.
	ApprovalID string
	// Pending says which of the two.
	Pending bool
}

// ReportTurn passes live text and notes to a running turn's watchers, in any
// process. The text is dropped when the turn ends, as its entries then have it.
func (s *Store) ReportTurn(ctx context.Context, p ReportTurnParams) error {
	if err := cmp.Or(checkID("token", p.Token), checkString("text", p.Text, MaxDraftBytes), checkNotes(p.Notes)); err != nil {
		return err
	}
	return s.db.Write(ctx, func(tx *sqlite.Tx) error {
		turn, err := findHeldTurn(tx, p.Token)
		if err != nil || turn.Outcome != TurnRunning {
			return cmp.Or(err, errLeaseLost)
		}
		if err := insertNotes(tx, turn.PK, p.Notes); err != nil || p.Text == "" {
			return err
		}
		return tx.Exec(`
			INSERT INTO turn_drafts (turn, message, text) VALUES (?1, ?2, ?3)
			ON CONFLICT DO UPDATE SET text = iif(message = ?2, text, '') || ?3, message = ?2
			WHERE message <> ?2 OR octet_length(text) < ?4`, turn.PK, p.Message, p.Text, MaxDraftBytes)
	})
}

func checkNotes(notes []TurnNote) error {
	for _, note := range notes {
		if (note.Notice == "") == (note.ApprovalID == "") {
			return fault.Invalidf("a note needs either a notice or an approval's id")
		}
		if err := cmp.Or(checkText("notice", note.Notice), checkName("approval id", note.ApprovalID)); err != nil {
			return err
		}
	}
	return nil
}

func insertNotes(tx *sqlite.Tx, turn int64, notes []TurnNote) error {
	for _, note := range notes {
		if err := tx.Exec(`
			INSERT INTO turn_notes (turn, after_seq, notice, approval_id, pending) SELECT ?1, ?2, ?3, ?4, ?5
			WHERE ?3 IS NULL OR (SELECT count(notice) FROM turn_notes WHERE turn = ?1) < ?6`,
			turn, note.AfterSeq, sqlite.Null(note.Notice), sqlite.Null(note.ApprovalID), note.Pending, maxNotices); err != nil {
			return err
		}
	}
	return nil
}
