package store

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// turnWatcher writes down a turn's steps, with its text run together.
type turnWatcher struct {
	seen, position string
}

func (w *turnWatcher) note(step TurnStep) {
	w.position = step.Position
	switch {
	case step.First:
		w.seen += "<first>"
	case step.Last:
		w.seen += "<last>"
	case step.Entry != nil:
		w.seen += "<" + string(step.Entry.Type) + ">"
	case step.Note != nil:
		w.seen += "<" + step.Note.Notice + ">"
	default:
		w.seen += step.Text
	}
}

// catchUp reads all that there is, and returns the watcher as it was after each step.
func (w *turnWatcher) catchUp(t *testing.T, s *Store, id string) (states []turnWatcher) {
	for {
		steps := must(s.ReadTurn(t.Context(), id, w.position, 0))(t).Steps
		if len(steps) == 0 {
			return states
		}
		for _, step := range steps {
			w.note(step)
			states = append(states, *w)
		}
	}
}

func TestAWatcherGoesOnFromAnyPositionWithNoGapAndNothingTwice(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	id := enqueue(t, s, message("1")).TurnID
	var live turnWatcher
	states := append(live.catchUp(t, s, id), turnWatcher{})
	turn := startNext(t, s)
	report := func(p ReportTurnParams) {
		p.Token = turn.Token
		require.NoError(t, s.ReportTurn(ctx, p))
		states = append(states, live.catchUp(t, s, id)...)
	}
	store := func(e Entry) int64 {
		return must(s.Append(ctx, AppendParams{SessionID: turn.SessionID, Token: turn.Token, Entries: []Entry{e}}))(t).Entries[0].Seq
	}
	report(ReportTurnParams{Text: "Let "})
	report(ReportTurnParams{Text: "mé"})
	assert.Equal(t, "<first>Let mé", live.seen)
	store(AgentMessage("Let mé look."))
	report(ReportTurnParams{Text: " lo"}) // late: its entry has overtaken it
	report(ReportTurnParams{Notes: []TurnNote{{AfterSeq: store(ToolCall("1", "ls", "{}")), Notice: "denied"}}})
	report(ReportTurnParams{Message: 1, Text: "\n\nNo"})
	store(AgentMessage("Nothing."))
	finishTurn(t, s, turn.Token, "")
	states = append(states, live.catchUp(t, s, id)...)
	say(t, s, turn.SessionID, "later", "and more")

	for _, w := range states {
		w.catchUp(t, s, id)
		assert.Equal(t, "<first>Let mé look.<agent_message><tool_call><denied>\n\nNothing.<agent_message><last>", w.seen)
	}
	assert.True(t, must(s.ReadTurn(ctx, id, live.position, 0))(t).Over)
	assert.Zero(t, countRows(t, s, "turn_drafts"))
	for _, position := range []string{"x", "1", "1.0.0.-1.0.0", "1.2.end"} {
		assert.ErrorIs(t, errOf(s.ReadTurn(ctx, id, position, 0)), ErrInvalid, position)
	}
}

func TestAWatcherGetsAMessageWholeAfterTextWasWithdrawn(t *testing.T) {
	s := newStore(t)
	turn := must(s.BeginTurn(t.Context(), message("1")))(t)
	require.NoError(t, s.ReportTurn(t.Context(), ReportTurnParams{Token: turn.Token, Text: "On Mon"}))
	var w turnWatcher
	w.catchUp(t, s, turn.ID)
	finishTurn(t, s, turn.Token, "On Friday.")
	w.catchUp(t, s, turn.ID)
	assert.Equal(t, "<first>On Mon\n\nOn Friday.<agent_message><last>", w.seen)
}

func TestAWatcherSeesTheEndOfATurnWhoseProcessDied(t *testing.T) {
	s, clock := newStoreWithClock(t)
	turn := must(s.BeginTurn(t.Context(), message("1")))(t)
	var w turnWatcher
	w.catchUp(t, s, turn.ID)
	clock.advance(2 * DefaultLease)
	progress := must(s.ReadTurn(t.Context(), turn.ID, w.position, maxLease))(t)
	assert.True(t, progress.Over)
	assert.Equal(t, TurnInterrupted, progress.Turn.Outcome)

	finishTurn(t, s, must(s.BeginTurn(t.Context(), message("1")))(t).Token, "one")
	w.catchUp(t, s, turn.ID)
	assert.Equal(t, "<first><first>one<agent_message><last>", w.seen)
}

func TestWhatIsKeptForWatchersIsBounded(t *testing.T) {
	s := newStore(t)
	turn := must(s.BeginTurn(t.Context(), message("1")))(t)
	notes := make([]TurnNote, maxNotices)
	for i := range notes {
		notes[i].Notice = "again"
	}
	for range 3 {
		require.NoError(t, s.ReportTurn(t.Context(), ReportTurnParams{Token: turn.Token, Text: strings.Repeat("x", MaxDraftBytes), Notes: notes}))
	}
	assert.Equal(t, maxNotices, countRows(t, s, "turn_notes"))
	assert.Equal(t, [][]any{{int64(MaxDraftBytes)}}, queryRows(t, s, `SELECT length(text) FROM turn_drafts`))
}
