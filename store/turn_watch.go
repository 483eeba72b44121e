package store

import (
	"context"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// TurnStep is something that a turn's watcher is told. One field beside Position is set.
type TurnStep struct {
	// Position is where to go on from once this step has been dealt with.
	Position string
	// First opens each attempt, even one that is still queued.
	First bool
	// Text is the next piece of the reply. Together, the pieces are the turn's agent messages with a blank line between them.
	Text string
	// Entry has been stored. An agent message comes after all of its Text.
	Entry *Entry
	// Note is a notice or an approval.
	Note *TurnNote
	// Last says that the turn has ended.
	Last bool
}

// TurnProgress is a stretch of a turn.
type TurnProgress struct {
	// Turn is as it stood when the steps were read.
	Turn Turn
	// Steps are in order.
	Steps []TurnStep
	// Over says that no step follows these.
	Over bool
}

// ReadTurn returns the steps of a turn after a position, or from its start if
// that is empty, waiting for up to wait if there are none. Any number of
// watchers in any process get each step once, and none can delay the turn.
// Positions stay good after the turn has ended.
func (s *Store) ReadTurn(ctx context.Context, id, after string, wait time.Duration) (TurnProgress, error) {
	at, err := parseWatchPlace(after)
	if err != nil {
		return TurnProgress{}, err
	}
	if err := checkWait(wait); err != nil {
		return TurnProgress{}, err
	}
	var r turnReader
	err = s.awaitFor(ctx, wait, func() (bool, error) {
		r = turnReader{at: at}
		if err := s.db.Read(ctx, func(tx *sqlite.Tx) error { return r.read(tx, id) }); err != nil {
			return false, err
		}
		if r.abandoned && len(r.Steps) == 0 {
			return false, s.db.Write(WithoutGrant(ctx), expireTurns) // nobody else may be there to end it
		}
		return len(r.Steps) > 0 || r.Over, nil
	})
	if err != nil {
		return TurnProgress{}, err
	}
	return r.TurnProgress, nil
}

// watchPlace is a position: how much of one attempt a watcher has had.
type watchPlace struct {
	Attempt  int
	Seq      int64  // of the last entry, or 0
	Messages int    // the agent messages with any content among those entries
	Bytes    int    // of the next such message's text
	Sum      uint32 // of those bytes
	Notes    int
	Ended    bool
}

const watchPlaceFormat = "%d.%d.%d.%d.%d.%d"

func (p watchPlace) String() string {
	if p.Ended {
		return fmt.Sprintf("%d.end", p.Attempt)
	}
	return fmt.Sprintf(watchPlaceFormat, p.Attempt, p.Seq, p.Messages, p.Bytes, p.Sum, p.Notes)
}

func parseWatchPlace(position string) (p watchPlace, _ error) {
	if position == "" {
		return p, nil
	}
	p.Ended = strings.HasSuffix(position, ".end")
	_, _ = fmt.Sscanf(position, watchPlaceFormat, &p.Attempt, &p.Seq, &p.Messages, &p.Bytes, &p.Sum, &p.Notes) // checked by writing it back
	if p.String() != position || strings.Contains(position, "-") {
		return p, fault.Invalidf("position %.64q is not one from a turn's events", position)
	}
	return p, nil
}

// turnReader makes one short read of a turn.
type turnReader struct {
	TurnProgress
	at        watchPlace
	notes     []TurnNote // those that are yet to be told
	abandoned bool       // the turn's lease has expired
}

func (r *turnReader) add(step TurnStep) {
	step.Position = r.at.String()
	r.Steps = append(r.Steps, step)
}

func (r *turnReader) read(tx *sqlite.Tx, id string) error {
	turn, err := findTurn(tx, id)
	if err != nil {
		return err
	}
	r.Turn, r.abandoned = turn.Turn, turn.expired(tx.Now)
	attempt := max(turn.Attempts, 1)
	if turn.Outcome == TurnQueued {
		attempt = turn.Attempts + 1
	}
	if r.at.Attempt < attempt {
		r.at = watchPlace{Attempt: attempt}
		r.add(TurnStep{First: true})
	}
	r.Over = r.at.Ended
	if r.Over || turn.Outcome == TurnQueued {
		return nil
	}
	if r.at.Attempt == turn.Attempts { // otherwise it was ended in the queue
		if more, err := r.readWork(tx, turn); err != nil || more {
			return err
		}
	}
	if turn.Outcome.ended() {
		r.at.Ended, r.Over = true, true
		r.add(TurnStep{Last: true})
	}
	return nil
}

// readWork adds the attempt's entries, notes and text, and reports whether it has more entries than one read takes.
func (r *turnReader) readWork(tx *sqlite.Tx, turn turnRow) (more bool, _ error) {
	entries, more, err := turnEntries(tx, turn, r.at.Seq)
	if err != nil {
		return false, err
	}
	r.notes, err = sqlite.Select[TurnNote](tx, `SELECT after_seq, notice, approval_id, pending FROM turn_notes WHERE turn = ? ORDER BY pk LIMIT -1 OFFSET ?`, turn.PK, r.at.Notes)
	if err != nil {
		return false, err
	}
	for i := range entries {
		r.addNotes()
		r.addEntry(&entries[i])
	}
	r.addNotes()
	if more {
		return true, nil
	}
	for len(r.notes) > 0 { // they follow an entry that the turn has since rewound
		r.addNote()
	}
	draft, err := sqlite.Value[string](tx, `SELECT text FROM turn_drafts WHERE turn = ? AND message = ?`, turn.PK, r.at.Messages)
	if turn.Outcome.ended() && r.at.Messages == 0 {
		draft = turn.Reply // of a turn that ended before its entries were marked
	}
	r.addText(draft)
	return false, err
}

// endWatchedWork marks where a running turn's entries end, and drops its live text.
func endWatchedWork(tx *sqlite.Tx, turn turnRow) error {
	if err := tx.Exec(`DELETE FROM turn_drafts WHERE turn = ?`, turn.PK); err != nil {
		return err
	}
	return tx.Exec(`UPDATE turns SET (end_branch, end_seq) = (SELECT head_branch, head_seq FROM sessions WHERE pk = ?) WHERE pk = ?`, turn.Session, turn.PK)
}

// turnEntries returns the next of the entries that a turn's latest attempt has stored.
func turnEntries(tx *sqlite.Tx, turn turnRow, afterSeq int64) (_ []Entry, more bool, _ error) {
	end, err := sqlite.Value[place](tx, `
		SELECT iif(t.state = 'running', s.head_branch, t.end_branch) AS branch, iif(t.state = 'running', s.head_seq, t.end_seq) AS seq
		FROM turns t JOIN sessions s ON s.pk = t.session WHERE t.pk = ?`, turn.PK)
	if err != nil {
		return nil, false, err
	}
	spans, err := pathTo(tx, end, max(turn.StartSeq, afterSeq)+1)
	if err != nil {
		return nil, false, err
	}
	entries, left, err := readSpans(tx, turn.Session, spans, nil)
	return entries, len(left) > 0, err
}

func (r *turnReader) addEntry(e *Entry) {
	if e.Type == EntryAgentMessage && e.Content != "" {
		if r.at.Messages == 0 {
			r.addText(e.Content)
		} else {
			r.addText("\n\n" + e.Content)
		}
		r.at.Messages, r.at.Bytes, r.at.Sum = r.at.Messages+1, 0, 0
	}
	r.at.Seq = e.Seq
	r.add(TurnStep{Entry: e})
}

// addText adds as much of the current message as the watcher has not had. If what it
// has had was withdrawn or redacted since, the message starts again after a blank line.
func (r *turnReader) addText(message string) {
	if message == "" {
		return
	}
	rest := "\n\n" + strings.TrimPrefix(message, "\n\n")
	if r.at.Bytes <= len(message) && crc32.ChecksumIEEE([]byte(message[:r.at.Bytes])) == r.at.Sum {
		rest = message[r.at.Bytes:]
	}
	r.at.Bytes, r.at.Sum = len(message), crc32.ChecksumIEEE([]byte(message))
	if rest != "" {
		r.add(TurnStep{Text: rest})
	}
}

// addNotes adds the notes that follow the entries so far.
func (r *turnReader) addNotes() {
	for len(r.notes) > 0 && r.notes[0].AfterSeq <= r.at.Seq {
		r.addNote()
	}
}

func (r *turnReader) addNote() {
	r.at.Notes++
	r.add(TurnStep{Note: &r.notes[0]})
	r.notes = r.notes[1:]
}
