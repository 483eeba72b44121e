package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/sqlite"
)

func (s storyStore) reset(reason string) string {
	s.clock.advance(time.Minute)
	return must(s.ResetChannel(s.t.Context(), ResetChannelParams{Scope: "slack", Channel: "C1", Reason: reason}))(s.t).SessionID
}

func (s storyStore) set(session string) {
	s.clock.advance(time.Minute)
	must(s.SetChannel(s.t.Context(), SetChannelParams{Scope: "slack", Channel: "C1", SessionID: session}))(s.t)
}

func (s storyStore) fork(source, id string) {
	s.clock.advance(time.Minute)
	must(s.Fork(s.t.Context(), ForkParams{SourceID: source, ID: id, Scope: "slack", Channel: "C1"}))(s.t)
}

func (s storyStore) remove(session string) {
	require.NoError(s.t, s.DeleteSession(s.t.Context(), DeleteSessionParams{SessionID: session}))
}

// forgetChanges leaves the events as a release before these columns wrote them.
func (s storyStore) forgetChanges() {
	require.NoError(s.t, s.db.Write(s.t.Context(), func(tx *sqlite.Tx) error {
		return tx.Exec(`UPDATE events SET lost = NULL, regained = NULL, shared_seq = NULL, left_branch = NULL, left_seq = NULL`)
	}))
}

// marks returns ! for each loss in the channel's story, and + for each return.
func (s storyStore) marks() (marks string) {
	for _, step := range s.why(WhyParams{Channel: "C1"}).Steps {
		if step.Forgot {
			marks += "!"
		}
		if step.Recovered {
			marks += "+"
		}
	}
	return marks
}

func TestWhySaysWhenTheConversationCameBack(t *testing.T) {
	for name, bringBack := range map[string]func(storyStore){
		"fork": func(s storyStore) { s.fork("a", "b") },
		"set":  func(s storyStore) { s.set("a") },
	} {
		for _, released := range []bool{false, true} {
			t.Run(fmt.Sprint(name, released), func(t *testing.T) {
				s := newStoryStore(t)
				s.turn("n1", EndTurnParams{ResumeMode: ResumeNew})
				first := s.reset("/new from dana")
				second := s.reset("nothing was said")
				bringBack(s)
				s.turn("", EndTurnParams{})
				if released {
					s.forgetChanges()
				}
				assert.Equal(t, "!+", s.marks())

				s.remove(first)
				s.remove(second)
				must(s.CreateSession(t.Context(), CreateSessionParams{ID: first}))(t) // a namesake
				assert.Equal(t, "!+", s.marks())
				story := s.why(WhyParams{Channel: "C1"})
				loss := story.Steps[slices.IndexFunc(story.Steps, func(step StoryStep) bool { return step.Forgot })]
				assert.Contains(t, loss.Text, fmt.Sprintf(`from session "a" to %q (since deleted): /new from dana.`, first))
				assert.True(t, loss.Deleted)
				assert.Equal(t, LeftOut{Messages: 2}, loss.LeftOut)
				assert.Contains(t, strings.Join(told(story), "\n"), "2 messages that had been left behind came back.")
				assert.Contains(t, strings.Join(told(s.why(WhyParams{SessionID: "a"})), "\n"), "/new from dana")
				assert.Len(t, s.why(WhyParams{SessionID: first}).Steps, 1)
			})
		}
	}
}

func TestWhyMarksNoLossWhereThereWasNone(t *testing.T) {
	s, ctx := newStoryStore(t), t.Context()
	must(s.ClearSession(ctx, ClearSessionParams{SessionID: "a"}))(t)
	require.NoError(t, s.CloseChannel(ctx, CloseChannelParams{Scope: "slack", Channel: "C1"}))
	s.set("a")
	s.turn("", EndTurnParams{})
	must(s.SetChannel(ctx, SetChannelParams{Scope: "slack", Channel: "other", SessionID: "a"}))(t)
	must(s.ResetChannel(ctx, ResetChannelParams{Scope: "slack", Channel: "other"}))(t)
	assert.Empty(t, s.marks())
}

func TestWhyTellsACompactionOnce(t *testing.T) {
	s := newStoryStore(t)
	s.turn("", EndTurnParams{})
	add(t, s.Store, "a", Compaction("They said hello.", ""))
	s.reset("")
	s.fork("a", "b")
	assert.Equal(t, 1, strings.Count(strings.Join(told(s.why(WhyParams{Channel: "C1"})), "\n"), "compacted"))
	assert.Equal(t, "!!+", s.marks())
}

func TestWhySaysThatAForksSourceIsGone(t *testing.T) {
	s := newStoryStore(t)
	s.turn("", EndTurnParams{})
	s.fork("a", "b")
	s.remove("a")
	must(s.CreateSession(t.Context(), CreateSessionParams{ID: "a"}))(t)
	assert.Contains(t, told(s.why(WhyParams{SessionID: "b"})), `Session "b" was forked from "a" (since deleted), and inherited 2 entries.`)
	assert.Empty(t, s.marks())
}

func TestWhyCountsWhatTurnsLeftOutUntilItIsBack(t *testing.T) {
	s := newStoryStore(t)
	lacking := LeftOut{Messages: 30, Shortened: 1}
	s.turn("n1", EndTurnParams{ResumeMode: ResumeInjected, Omitted: 30, LeftOut: lacking})
	s.turn("", EndTurnParams{ResumeMode: ResumeNative, LeftOut: lacking})
	s.turn("n2", EndTurnParams{ResumeMode: ResumeRebuilt})
	assert.Equal(t, "!+", s.marks())
	assert.Contains(t, told(s.why(WhyParams{Channel: "C1"})),
		"! A turn had the history injected into claude's prompt, leaving out 30 earlier messages. The agent was not given 1 long message's full text.")
}

func TestWhyKeepsALongErrorWhole(t *testing.T) {
	s := newStoryStore(t)
	traceback := "Traceback:\n" + strings.Repeat("  File \"bot.py\", line 12, in <module>\n", 20) + "KeyError: 'plan'"
	s.turn("", EndTurnParams{Error: traceback})
	steps := s.why(WhyParams{Channel: "C1"}).Steps
	last := steps[len(steps)-1]
	assert.Regexp(t, `^A turn failed: Traceback: .* … .*KeyError: 'plan'\.$`, last.Text)
	assert.Equal(t, traceback, last.Detail)
	assert.Equal(t, traceback, must(s.Turn(t.Context(), last.TurnID))(t).Error)
}

func TestAChannelKeepsOnlySoManyEventsOfDeletedSessions(t *testing.T) {
	s := newStoryStore(t)
	old := "a"
	for range 2 * storyRows {
		next := s.reset("")
		s.remove(old)
		old = next
	}
	assert.Equal(t, storyRows+1, countRows(t, s.Store, `events WHERE kept`))
	assert.True(t, s.why(WhyParams{Channel: "C1"}).Abridged)
}

// TestTheStoryMarksWhatTheChannelLostAndRegained moves a channel at random, and compares
// each move's marks, then and at the end, with the messages that it had before and after.
func TestTheStoryMarksWhatTheChannelLostAndRegained(t *testing.T) {
	for seed := range uint64(4) {
		s, r, ctx := newStoryStore(t), rand.New(rand.NewPCG(seed, 0)), t.Context()
		sessions, current := []string{"a"}, "a"
		var left []string // the messages that moves have left behind
		want := []string{"0 false"}
		for step := range storyRows - 1 {
			for n := range r.IntN(3) {
				say(t, s.Store, current, fmt.Sprint(step, " ", n))
			}
			before, from, other := historyTexts(t, s.Store, current), current, sessions[r.IntN(len(sessions))]
			switch kept := readHistory(t, s.Store, HistoryParams{SessionID: other}); {
			case r.IntN(4) == 0:
				current = s.reset("")
			case r.IntN(2) == 0 && len(kept) > 0:
				fork := ForkParams{SourceID: other, At: kept[r.IntN(len(kept))].ID, Scope: "slack", Channel: "C1"}
				current = must(s.Fork(ctx, fork))(t).ID
			case other == current:
				continue
			default:
				s.set(other)
				current = other
			}
			after := historyTexts(t, s.Store, current)
			lost := slices.DeleteFunc(slices.Clone(before), func(m string) bool { return slices.Contains(after, m) })
			back := slices.ContainsFunc(after, func(m string) bool { return slices.Contains(left, m) && !slices.Contains(before, m) })
			want, left = append(want, fmt.Sprint(len(lost), back)), append(left, lost...)
			if !slices.Contains(sessions, current) {
				sessions = append(sessions, current)
			}
			if r.IntN(4) == 0 {
				s.remove(from)
				sessions = slices.DeleteFunc(sessions, func(id string) bool { return id == from })
			}

			var got []string
			for _, step := range s.why(WhyParams{Channel: "C1"}).Steps {
				if step.Topic == topicChannel {
					require.Equal(t, step.LeftOut.Messages > 0, step.Forgot)
					got = append(got, fmt.Sprint(step.LeftOut.Messages, step.Recovered))
				}
			}
			require.Equal(t, want, got, "seed %d", seed)
		}
	}
}
