package store

import (
	"cmp"
	"context"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// ListUndeliveredParams chooses a page of the results that wait. The zero value is all of them.
type ListUndeliveredParams struct {
	// Target, with a session, a scope or a channel, keeps only the turns of that.
	Target
	// Limit is the size of the page.
	Limit int
	// Page is the Next of the page before.
	Page string
	// Wait is how long to wait if there are none.
	Wait time.Duration
}

// ListUndelivered returns the turns whose results the host has yet to deliver,
// in the order that they ended: detached turns, whatever their outcome, and the
// turns of cron tasks that name an agent and a channel. Scope and Channel say
// where each is to go. A turn is listed until [Store.AckTurn], so delivery is
// at least once, with the turn's id as its key.
func (s *Store) ListUndelivered(ctx context.Context, p ListUndeliveredParams) (TurnPage, error) {
	size, err := pageSize(p.Limit)
	if err != nil {
		return TurnPage{}, err
	}
	after, err := parsePage(p.Page, int64(0))
	if err := cmp.Or(err, checkWait(p.Wait)); err != nil {
		return TurnPage{}, err
	}
	var page TurnPage
	err = s.awaitFor(ctx, p.Wait, func() (found bool, err error) {
		page, err = read(ctx, s, func(tx *sqlite.Tx) (TurnPage, error) { return p.page(tx, after, size) })
		return len(page.Turns) > 0, err
	})
	return page, err
}

func (p *ListUndeliveredParams) page(tx *sqlite.Tx, after int64, size int) (TurnPage, error) {
	if err := p.checkFilter(tx); err != nil {
		return TurnPage{}, err
	}
	args := []any{after, p.SessionID, p.scopeFilter(), p.Channel}
	inGrant := granted(tx, "s.pk", &args)
	rows, next, err := selectPage(tx, size, func(t turnRow) int64 { return t.Position }, `
		SELECT u.pk AS position, u.scope, u.channel,`+turnColumns+`
		FROM undelivered_turns u CROSS JOIN turns t ON t.pk = u.turn JOIN sessions s ON s.pk = t.session
		WHERE u.pk > ? AND t.state <> 'running' AND ? IN ('', s.id) AND ? IN ('', u.scope) AND ? IN ('', u.channel)`+inGrant+`
		ORDER BY u.pk LIMIT ?`, append(args, size+1)...)
	return turnPage(rows, next), err
}

// AckTurn records that the host has delivered a turn's result. Saying so again
// changes nothing. Before the turn has ended, it is an [ErrConflict].
func (s *Store) AckTurn(ctx context.Context, id string) (Turn, error) {
	return write(ctx, s, func(tx *sqlite.Tx) (Turn, error) {
		turn, err := findTurn(tx, id)
		switch {
		case err != nil || !turn.AckedAt.IsZero():
			return turn.Turn, err
		case !turn.Outcome.ended():
			return Turn{}, fault.Conflictf("turn %s is %s, so it has no result to deliver yet", id, turn.Outcome)
		}
		turn.AckedAt = tx.Now
		if err := tx.Exec(`UPDATE turns SET acked_at = ? WHERE pk = ?`, tx.Now, turn.PK); err != nil {
			return Turn{}, err
		}
		if err := withdrawResult(tx, turn.PK); err != nil {
			return Turn{}, err
		}
		return turn.Turn, recordTurn(tx, turn, EventTurnAcked, turn.Outcome, "")
	})
}

// awaitDelivery lists a turn's result as undelivered, unless the host has acknowledged it already.
func awaitDelivery(tx *sqlite.Tx, turnID string, to channelKey) error {
	return tx.Exec(`
		INSERT INTO undelivered_turns (turn, scope, channel)
		SELECT pk, ?, ? FROM turns WHERE id = ? AND acked_at IS NULL
		ON CONFLICT DO NOTHING`, sqlite.Null(to.Scope), sqlite.Null(to.Channel), turnID)
}

// awaitDelivery lists the result of a fire that has ended, if Stemma ran it for a channel.
// That waits for the fire, and not its turn, as an attempt that fails may be made again.
func (f *fireRow) awaitDelivery(tx *sqlite.Tx) error {
	if f.Agent == "" || f.Channel == "" {
		return nil
	}
	return awaitDelivery(tx, f.TurnID, channelKeyOf(f.Scope, f.Channel))
}

func withdrawResult(tx *sqlite.Tx, turn int64) error {
	return tx.Exec(`DELETE FROM undelivered_turns WHERE turn = ?`, turn)
}

// clearTurns drops what a session's turns hold of its history. Queued turns stay, as they are not yet part of it.
func clearTurns(tx *sqlite.Tx, session int64) error {
	for _, query := range []string{
		`UPDATE turns SET prompt = NULL, base = NULL, reply = NULL, end_branch = NULL, end_seq = NULL WHERE session = ?`,
		`DELETE FROM undelivered_turns WHERE turn IN (SELECT pk FROM turns WHERE session = ?)`,
		`DELETE FROM turn_notes WHERE turn IN (SELECT pk FROM turns WHERE session = ?)`,
	} {
		if err := tx.Exec(query, session); err != nil {
			return err
		}
	}
	return nil
}
