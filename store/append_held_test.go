package store

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func overheard(key, text string) AppendParams {
	return AppendParams{Channel: "room", Entries: []Entry{{Type: EntryUserMessage, Author: "Mei", Key: key, Content: text}}}
}

func TestWhatIsSaidDuringATurnFollowsIt(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	assert.False(t, must(s.Append(ctx, overheard("0", "before")))(t).Held)
	turn := must(s.BeginTurn(ctx, message("1")))(t)
	first := must(s.Append(ctx, overheard("a", "meanwhile")))(t)
	assert.Equal(t, []any{true, 1, turn.SessionID}, []any{first.Held, first.Added, first.SessionID})
	must(s.Append(ctx, overheard("", "and also")))(t)

	retried := must(s.Append(ctx, overheard("a", "meanwhile")))(t)
	assert.Equal(t, []any{0, first.Entries}, []any{retried.Added, retried.Entries})
	assert.ErrorIs(t, errOf(s.Append(ctx, overheard("a", "something else"))), ErrConflict)
	assert.ErrorIs(t, errOf(s.Append(ctx, AppendParams{Channel: "room", Entries: []Entry{UserMessage("nobody's")}})), ErrBusy)
	must(s.Fork(ctx, ForkParams{SourceID: turn.SessionID, ID: "fork"}))(t)
	assert.Equal(t, 2, countRows(t, s, `v_held_messages WHERE author = 'Mei'`))

	must(s.EndTurn(ctx, EndTurnParams{Token: turn.Token, Reply: "reply 1"}))(t)
	history := readHistory(t, s, HistoryParams{Channel: "room"})
	assert.Equal(t, []string{"before", "prompt 1", "reply 1", "meanwhile", "and also"}, contents(history))
	assert.Equal(t, []string{first.Entries[0].ID, "Mei"}, []string{history[3].ID, history[3].Author})
	assert.Zero(t, must(s.Append(ctx, overheard("a", "meanwhile")))(t).Added)
	assert.Equal(t, []string{"before"}, historyTexts(t, s, "fork"))
	requireHealthy(t, s)
}

func TestHeldMessagesOutliveATurnThatLostItsLease(t *testing.T) {
	for name, notice := range map[string]func(*Store) error{
		"sweep":  func(s *Store) error { return s.Sweep(t.Context()) },
		"append": func(s *Store) error { return errOf(s.Append(t.Context(), overheard("", "later"))) },
		"turn":   func(s *Store) error { return errOf(s.BeginTurn(t.Context(), message("2"))) },
	} {
		s, clock := newStoreWithClock(t)
		turn := must(s.BeginTurn(t.Context(), message("1")))(t)
		must(s.Append(t.Context(), overheard("a", "meanwhile")))(t)
		clock.advance(DefaultLease)
		require.NoError(t, notice(s))
		assert.Equal(t, []string{"prompt 1", "meanwhile"}, historyTexts(t, s, turn.SessionID)[:2], name)
	}
}

func TestAHeldMessageIsKeptThoughItsKeyWasTaken(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	turn := must(s.BeginTurn(ctx, message("1")))(t)
	must(s.Append(ctx, overheard("k", "meanwhile "+leaked)))(t)
	redact(t, s)
	assert.Zero(t, must(s.Append(ctx, overheard("k", "meanwhile "+leaked)))(t).Added)
	must(s.EndTurn(ctx, EndTurnParams{Token: turn.Token, Entries: []Entry{{Type: EntryAgentMessage, Key: "k", Content: "reply"}}}))(t)
	assert.Equal(t, []string{"prompt 1", "reply", "meanwhile [redacted]"}, historyTexts(t, s, turn.SessionID))
}

func TestAMessageBringsAnArchivedChannelBack(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	id := must(s.Append(ctx, overheard("", "hello")))(t).SessionID
	for _, send := range []func() error{
		func() error { return errOf(s.Append(ctx, overheard("", "again"))) },
		func() error { return errOf(s.BeginTurn(ctx, message("1"))) },
	} {
		must(s.ArchiveSession(ctx, id))(t)
		require.NoError(t, send())
		assert.False(t, must(s.Session(ctx, id))(t).Archived)
	}
}

func TestARewindByTurnsCountsOnlyWhatWasAnswered(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	for _, id := range []string{"1", "2", "3"} {
		must(s.Append(ctx, overheard("", "aside "+id)))(t)
		p := message(id)
		p.Author = "Ana"
		end := EndTurnParams{Token: must(s.BeginTurn(ctx, p))(t).Token, Reply: "reply " + id}
		if id == "3" {
			end.Reply, end.Error = "", "the model is down"
		}
		must(s.EndTurn(ctx, end))(t)
	}
	must(s.Append(ctx, overheard("", "aside 4")))(t)
	assert.ErrorContains(t, errOf(s.Rewind(ctx, RewindParams{Channel: "room", Turns: 4})), "has 3 turns")
	session := must(s.Rewind(ctx, RewindParams{Channel: "room", Turns: 2}))(t)
	assert.Equal(t, []string{"aside 1", "prompt 1", "reply 1", "aside 2"}, historyTexts(t, s, session.ID))
	assert.ErrorIs(t, errOf(s.Rewind(ctx, RewindParams{Channel: "room", Turns: 1, ToStart: true})), ErrInvalid)
}

func TestTheFeedTellsOfAHeldMessageOnce(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	must(s.BeginTurn(ctx, message("1")))(t)
	held := must(s.Append(ctx, overheard("a", "meanwhile")))(t)
	must(s.Append(ctx, overheard("a", "meanwhile")))(t)

	items := must(s.ReadFeed(ctx, FeedParams{After: FeedOldest, Kinds: []EventKind{"message_held"}}, 0))(t).Items
	require.Len(t, items, 1)
	assert.Equal(t, []string{held.SessionID, held.Entries[0].ID}, []string{items[0].Event.SessionID, items[0].Event.SubjectID})
}

// strand leaves a message held behind a turn whose lease has expired, and returns the session's id.
func strand(t *testing.T) (*Store, string) {
	s, clock := newStoreWithClock(t)
	turn := must(s.BeginTurn(t.Context(), message("1")))(t)
	must(s.Append(t.Context(), overheard("a", "meanwhile")))(t)
	clock.advance(DefaultLease)
	return s, turn.SessionID
}

func TestAForkHasWhatADeadTurnHeld(t *testing.T) {
	s, id := strand(t)
	must(s.Fork(t.Context(), ForkParams{SourceID: id, ID: "fork"}))(t)
	assert.Equal(t, []string{"prompt 1", "meanwhile"}, historyTexts(t, s, "fork"))
}

func TestABundleHasWhatADeadTurnHeld(t *testing.T) {
	s, id := strand(t)
	elsewhere := newStore(t)
	must(elsewhere.Import(t.Context(), ImportParams{Bundle: must(s.Export(t.Context(), id))(t)}))(t)
	assert.Equal(t, []string{"prompt 1", "meanwhile"}, historyTexts(t, elsewhere, id))
}

func TestARewindTakesBackWhatADeadTurnHeld(t *testing.T) {
	s, id := strand(t)
	must(s.Rewind(t.Context(), RewindParams{SessionID: id, Turns: 1}))(t)
	require.NoError(t, s.Sweep(t.Context()))
	assert.Empty(t, historyTexts(t, s, id))
}

func TestDoctorReleasesAMessageThatNoTurnHolds(t *testing.T) {
	s, id := strand(t)
	// With a head to expect, a rewind moves nothing that its caller has not seen.
	must(s.Rewind(t.Context(), RewindParams{SessionID: id, ToStart: true, ExpectHead: new(must(s.Session(t.Context(), id))(t).HeadID)}))(t)
	must(s.Doctor(t.Context(), DoctorParams{Fix: true}))(t)
	assert.Equal(t, []string{"meanwhile"}, historyTexts(t, s, id))
}
