package store

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// storyStore is a store in which each step of a test takes a minute.
type storyStore struct {
	*Store
	t     *testing.T
	clock *clock
}

func newStoryStore(t *testing.T) storyStore {
	s, c := newStoreWithClock(t)
	must(s.OpenChannel(t.Context(), OpenChannelParams{Scope: "slack", Channel: "C1", Label: "#support", Session: CreateSessionParams{ID: "a"}}))(t)
	return storyStore{s, t, c}
}

func (s storyStore) turn(native string, end EndTurnParams) {
	s.clock.advance(time.Minute)
	target := Target{Scope: "slack", Channel: "C1"}
	begun := must(s.BeginTurn(s.t.Context(), BeginTurnParams{Target: target, Prompt: "Hello?", Agent: "claude"}))(s.t)
	if native != "" {
		must(s.SetBinding(s.t.Context(), SetBindingParams{Target: target, Agent: "claude", NativeID: native, Token: begun.Token, Reason: end.ResumeReason}))(s.t)
	}
	end.Token, end.Reply = begun.Token, "Hello."
	must(s.EndTurn(s.t.Context(), end))(s.t)
	s.clock.advance(time.Minute)
}

func (s storyStore) why(p WhyParams) Story {
	s.t.Helper()
	stories := must(s.Why(s.t.Context(), p))(s.t)
	require.Len(s.t, stories, 1)
	return stories[0]
}

// told returns a story's steps, with "! " before those at which the agent forgot.
func told(story Story) (lines []string) {
	for _, step := range story.Steps {
		if step.Forgot {
			step.Text = "! " + step.Text
		}
		lines = append(lines, step.Text)
	}
	return lines
}

func TestWhyTellsAChannelAcrossItsSessions(t *testing.T) {
	s, ctx := newStoryStore(t), t.Context()
	s.turn("n1", EndTurnParams{ResumeMode: ResumeNew})
	for range 3 {
		s.turn("", EndTurnParams{ResumeMode: ResumeNative})
	}
	s.turn("n2", EndTurnParams{ResumeMode: ResumeInjected, ResumeReason: "the agent lost n1", Omitted: 6})
	s.turn("", EndTurnParams{ResumeMode: ResumeNative, Error: "rate\nlimited"})
	must(s.Fork(ctx, ForkParams{SourceID: "a", ID: "b", Scope: "slack", Channel: "C1"}))(t)
	s.turn("n3", EndTurnParams{ResumeMode: ResumeRebuilt, ResumeReason: "it is a new fork"})
	must(s.CreateSession(ctx, CreateSessionParams{ID: "c"}))(t)
	must(s.SetChannel(ctx, SetChannelParams{Scope: "slack", Channel: "C1", SessionID: "c", Reason: "/new from dana"}))(t)
	s.clock.advance(time.Minute)
	must(s.ArchiveSession(ctx, "a"))(t) // after the channel left, so not its story

	story := s.why(WhyParams{Channel: "#support"})
	assert.Equal(t, []string{
		`Session "a" was created.`,
		`Channel "#support" began talking to session "a": the channel was opened.`,
		`Agent claude was bound to native session "n1".`,
		`A turn started a new conversation with claude.`,
		`3 turns resumed claude's native session.`,
		`Agent claude went from native session "n1" to "n2": the agent lost n1.`,
		`! A turn had the history injected into claude's prompt, leaving out 6 earlier messages: the agent lost n1.`,
		`A turn resumed claude's native session. It failed: rate limited.`,
		`Session "b" was forked from "a", and inherited 12 entries.`,
		`Channel "#support" moved from session "a" to "b": the session was forked.`,
		`Agent claude was bound to native session "n3": it is a new fork.`,
		`A turn resumed from a transcript rebuilt for claude: it is a new fork. What earlier turns left out came back.`,
		`Session "c" was created.`,
		`! Channel "#support" moved from session "b" to "c": /new from dana. The conversation until then stayed in the old session.`,
	}, told(story))
	assert.Equal(t, `Channel "#support" (C1 in scope slack) talks to session "c", which has no messages.`, story.Summary)
	assert.Contains(t, story.Next, "start a new conversation")
	assert.False(t, story.Abridged)

	left := told(s.why(WhyParams{SessionID: "a"}))
	assert.Equal(t, []string{story.Steps[8].Text, story.Steps[9].Text, "The session was archived."}, left[len(left)-3:])
}

func TestWhyMarksAMoveToAForkOfAnEarlierPoint(t *testing.T) {
	for turns, want := range map[int64]string{
		1: `! Channel "#support" moved from session "a" to "b": the session was forked. What followed entry 2 stayed in the old session.`,
		2: `Channel "#support" moved from session "a" to "b": the session was forked.`,
	} {
		s := newStoryStore(t)
		s.turn("", EndTurnParams{})
		s.turn("", EndTurnParams{})
		must(s.Fork(t.Context(), ForkParams{SourceID: "a", ID: "b", Turn: new(turns), Scope: "slack", Channel: "C1"}))(t)
		s.clock.advance(time.Minute)
		say(t, s.Store, "a", "after the channel left")
		assert.Contains(t, told(s.why(WhyParams{Channel: "C1"})), want)
	}
}

func TestWhyOutlivesADeletedSession(t *testing.T) {
	s := newStoryStore(t)
	s.turn("n1", EndTurnParams{ResumeMode: ResumeNew})
	require.NoError(t, s.DeleteSession(t.Context(), DeleteSessionParams{SessionID: "a", Reason: "clean-up"}))
	const began = `Channel "#support" began talking to session "a" (since deleted): the channel was opened.`
	const lost = `! Channel "#support" lost session "a": its session was deleted: clean-up.`
	for _, name := range []string{"C1", "#support", "support"} {
		story := s.why(WhyParams{Channel: name})
		assert.Equal(t, []string{began, lost}, told(story))
		assert.Contains(t, story.Next, "will remember nothing")
	}
	s.turn("n2", EndTurnParams{ResumeMode: ResumeNew}) // opens it again, with no label
	story := s.why(WhyParams{Channel: "#support"})
	assert.Equal(t, lost, told(story)[1])
	assert.Contains(t, story.Next, `resume claude's native session "n2"`)
}

func TestWhyLooksInEveryScope(t *testing.T) {
	s, ctx := newStoryStore(t), t.Context()
	must(s.OpenChannel(ctx, OpenChannelParams{Scope: "discord", Channel: "77", Label: "#support"}))(t)
	assert.Len(t, must(s.Why(ctx, WhyParams{Channel: "#support"}))(t), 2)
	assert.Equal(t, "77", s.why(WhyParams{Scope: "discord", Channel: "#support"}).Channel)
	assert.ErrorIs(t, errOf(s.Why(ctx, WhyParams{Scope: "discord", Channel: "C1"})), ErrNotFound)
	assert.ErrorIs(t, errOf(s.Why(ctx, WhyParams{SessionID: "nobody"})), ErrNotFound)
	assert.ErrorIs(t, errOf(s.Why(ctx, WhyParams{})), ErrInvalid)
}

func TestWhyTellsWhatHappenedToTheHistory(t *testing.T) {
	s, ctx, a := newStoryStore(t), t.Context(), WhyParams{SessionID: "a"}
	last := func() string { lines := told(s.why(a)); s.clock.advance(time.Minute); return lines[len(lines)-1] }
	s.turn("n1", EndTurnParams{ResumeMode: ResumeNew})
	s.turn("", EndTurnParams{ResumeMode: ResumeNative})
	history := readHistory(t, s.Store, HistoryParams{SessionID: "a"})

	must(s.Rewind(ctx, RewindParams{SessionID: "a", EntryID: history[1].ID, Reason: "undo"}))(t)
	assert.Equal(t, "! The history was rewound from entry 4 to entry 2: undo.", last())
	assert.Contains(t, s.why(a).Next, `claude cannot resume native session "n1" (the history was rewound)`)
	add(t, s.Store, "a", Compaction("They said hello.", history[1].ID))
	assert.Equal(t, "! The history was compacted: a summary stands in for the first 1 entry.", last())
	must(s.ClearSession(ctx, ClearSessionParams{SessionID: "a"}))(t)
	assert.Contains(t, told(s.why(a)), "! The history was cleared.")

	must(s.BeginTurn(ctx, BeginTurnParams{Target: Target{SessionID: "a"}, Prompt: "Still there?"}))(t)
	assert.Contains(t, s.why(a).Next, "A turn is running")
	s.clock.advance(time.Hour)
	assert.Contains(t, s.why(a).Next, "its lease expired")
}

func TestWhyTellsOfFires(t *testing.T) {
	s, ctx := newStoryStore(t), t.Context()
	must(s.AddCronTask(ctx, AddCronTaskParams{SessionID: "a", Name: "digest", Expr: "0 * * * *", Prompt: "Sum up.", FirePolicy: FirePolicy{MaxAttempts: 1}}))(t)
	for _, failure := range []string{"", "no route to chat", "", ""} {
		s.clock.advance(time.Hour)
		fires := must(s.ClaimFires(ctx, ClaimFiresParams{}))(t)
		must(s.AckFire(ctx, AckFireParams{Token: fires[0].Token, Error: failure}))(t)
	}
	assert.Equal(t, []string{
		`Fire 2 of cron task "digest" failed after 1 attempt: no route to chat.`,
		`Fire 4 of cron task "digest" was delivered.`,
	}, told(s.why(WhyParams{SessionID: "a"}))[2:])
}

func TestWhyFindsAnEventfulTurnBehindManyOrdinaryOnes(t *testing.T) {
	s := newStoryStore(t)
	s.turn("n1", EndTurnParams{ResumeMode: ResumeInjected, Omitted: 9})
	for range storyTurns + 10 {
		s.turn("", EndTurnParams{ResumeMode: ResumeNative})
	}
	story := s.why(WhyParams{Channel: "C1"})
	assert.True(t, story.Abridged)
	assert.Len(t, story.Steps, 5)
	assert.Contains(t, strings.Join(told(story), "\n"), "leaving out 9 earlier messages.\n200 turns resumed")
}
