package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
	"github.com/stemma-store/stemma/store/agent"
)

// WhyParams names a session, or else a channel.
type WhyParams struct {
	SessionID string
	// Channel is an id or a label, which may lack its leading #. It may have been
	// closed. Without a Scope it is looked for in all of them.
	Scope, Channel string
	// LookupAgent finds an agent by name. With it, Next can tell whether a
	// conversation will be rebuilt or injected.
	LookupAgent func(name string) (agent.Spec, error)
}

// Story explains how a session or channel came to be as it is. Its sentences
// are for people, and their wording may change.
type Story struct {
	// SessionID is empty for a channel that has been closed.
	SessionID string `json:"session_id,omitempty"`
	Scope     string `json:"scope,omitempty"`
	Channel   string `json:"channel,omitempty"`
	Label     string `json:"label,omitempty"`
	// Summary is how things stand.
	Summary string `json:"summary"`
	// Steps are what happened, oldest first. Abridged reports that older ones are left out.
	Steps    []StoryStep `json:"steps"`
	Abridged bool        `json:"abridged,omitempty"`
	// Next is what the next turn will do.
	Next string `json:"next"`
}

// StoryStep is one thing that happened, or a run of turns that went alike.
type StoryStep struct {
	Time      time.Time `json:"time"`
	Topic     string    `json:"topic" enum:"session,channel,binding,turn,fork,fire"`
	SessionID string    `json:"session_id,omitempty"`
	Text      string    `json:"text"`
	// Forgot marks a step at which the agent lost some or all of the conversation.
	Forgot bool `json:"forgot,omitempty"`
	// Failed marks a turn or fire that did not finish.
	Failed bool `json:"failed,omitempty"`
}

// A story reads only the newest rows of each kind, so its cost does not grow with its length.
const (
	storyChannels = 20  // that one name can stand for
	storySessions = 4   // that a channel has talked to
	storyRows     = 40  // events, eventful turns, forks, tasks
	storyTurns    = 200 // of any sort
)

// Why tells a session's story, or that of each channel that has the name: its
// channel's moves, its bindings, how its turns resumed, its forks and fires, and
// what the next turn will do.
func (s *Store) Why(ctx context.Context, p WhyParams) ([]Story, error) {
	if err := (Target{SessionID: p.SessionID, Scope: p.Scope, Channel: p.Channel}).check(); err != nil {
		return nil, err
	}
	return read(ctx, s, func(tx *sqlite.Tx) ([]Story, error) {
		if p.SessionID != "" {
			story, err := sessionStory(tx, p)
			return []Story{story}, err
		}
		keys, err := channelsCalled(tx, p.Scope, p.Channel)
		if err != nil {
			return nil, err
		}
		stories := make([]Story, len(keys))
		for i, key := range keys {
			if stories[i], err = channelStory(tx, p, key); err != nil {
				return nil, err
			}
		}
		return stories, nil
	})
}

func channelsCalled(tx *sqlite.Tx, scope, name string) ([]channelKey, error) {
	for _, label := range []string{name, "#" + name} {
		keys, err := sqlite.Select[channelKey](tx, `
			WITH RECURSIVE
			-- Steps from scope to scope, without reading all of each one's events.
			known (scope) AS (
				SELECT min(scope) FROM events WHERE kept AND channel = ?2
				UNION ALL
				SELECT (SELECT min(scope) FROM events WHERE kept AND channel = ?2 AND scope > known.scope)
				FROM known WHERE scope IS NOT NULL)
			SELECT scope, channel FROM (
				SELECT scope, channel FROM channels WHERE channel = ?2
				UNION SELECT scope, channel FROM channels WHERE label = ?3 AND label <> ''
				UNION SELECT scope, ?2 FROM known WHERE scope IS NOT NULL
				UNION SELECT scope, channel FROM events WHERE kept AND kind = 'channel_closed' AND new = ?3)
			WHERE ?1 IN ('', scope) ORDER BY scope, channel LIMIT ?4`, scope, name, label, storyChannels)
		if err != nil || len(keys) > 0 {
			return keys, err
		}
	}
	if scope != "" {
		return nil, fault.NotFoundf("no channel in scope %q has the id or label %q", scope, name)
	}
	return nil, fault.NotFoundf("no channel has the id or label %q", name)
}

// teller gathers the steps of one story.
type teller struct {
	tx       *sqlite.Tx
	moments  []moment
	told     map[int64]bool // events, by position
	abridged bool
}

// moment is a step before it is put in order and folded.
type moment struct {
	StoryStep
	order int64      // among those of one instant
	turn  *storyTurn // if it is a turn, which gets its text once it is known what it folds with
}

func newTeller(tx *sqlite.Tx) *teller { return &teller{tx: tx, told: map[int64]bool{}} }

func (t *teller) add(order int64, step StoryStep) {
	t.moments = append(t.moments, moment{StoryStep: step, order: order})
}

// newest runs a query that takes a limit last, and notes whether that cut it short.
func newest[T any](t *teller, limit int, query string, args ...any) ([]T, error) {
	rows, err := sqlite.Select[T](t.tx, query+` LIMIT ?`, append(args, limit+1)...)
	if len(rows) > limit {
		rows, t.abridged = rows[:limit], true
	}
	return rows, err
}

func (t *teller) finish(story Story) Story {
	slices.SortStableFunc(t.moments, func(a, b moment) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.order, b.order)) })
	story.Steps, story.Abridged = foldTurns(t.moments), t.abridged
	return story
}

func sessionStory(tx *sqlite.Tx, p WhyParams) (Story, error) {
	session, err := loadSession(tx, p.SessionID)
	if err != nil {
		return Story{}, err
	}
	t, story := newTeller(tx), Story{SessionID: session.ID, Summary: fmt.Sprintf("Session %s has %s.", nameSession(session), sizeOf(session))}
	if err := t.tellSession(session); err != nil {
		return Story{}, err
	}
	story.Next, err = nextTurn(tx, p, session)
	return t.finish(story), err
}

func channelStory(tx *sqlite.Tx, p WhyParams, key channelKey) (Story, error) {
	t := newTeller(tx)
	events, err := newest[storyEvent](t, storyRows, selectStoryEvents+` AND channel = ? AND scope = ? ORDER BY pk DESC`, key.Channel, key.Scope)
	if err != nil {
		return Story{}, err
	}
	channel, open, err := lookUpChannel(tx, key)
	if err != nil {
		return Story{}, err
	}
	if err := t.tellEarlierSessions(channel.SessionID, events); err != nil {
		return Story{}, err
	}
	if err := t.tellEvents(events); err != nil {
		return Story{}, err
	}
	story := Story{SessionID: channel.SessionID, Scope: key.Scope, Channel: key.Channel, Label: channel.Label}
	if !open {
		if len(events) > 0 && events[0].Kind == EventChannelClosed {
			story.Label = events[0].New
		}
		story.Summary = fmt.Sprintf("Channel %s has no session.", nameChannel(key, story.Label))
		story.Next = "The next turn will open the channel on a new, empty session, so the agent will remember nothing."
		return t.finish(story), nil
	}
	session, err := loadSession(tx, channel.SessionID)
	if err != nil {
		return Story{}, err
	}
	if err := t.tellSession(session); err != nil {
		return Story{}, err
	}
	story.Summary = fmt.Sprintf("Channel %s talks to session %s, which has %s.", nameChannel(key, story.Label), nameSession(session), sizeOf(session))
	story.Next, err = nextTurn(tx, p, session)
	return t.finish(story), err
}

// tellEarlierSessions tells of the sessions that a channel has left, each up to
// the time that it did. It must come before any other step.
func (t *teller) tellEarlierSessions(current string, events []storyEvent) error {
	seen := map[string]bool{current: true}
	for i := 1; i < len(events); i++ {
		arrival, left := events[i], events[i-1].Time
		if arrival.Kind != EventChannelMoved || seen[arrival.SessionID] {
			continue
		}
		if seen[arrival.SessionID] = true; len(seen) > storySessions {
			t.abridged = true
			break
		}
		session, err := loadSession(t.tx, arrival.SessionID)
		if err != nil {
			return err
		}
		earlier := newTeller(t.tx)
		if err := earlier.tellSession(session); err != nil {
			return err
		}
		t.abridged = t.abridged || earlier.abridged
		for _, m := range earlier.moments {
			// The channel tells its own moves, and a fork that it went on to tells its own start.
			if m.Topic != topicChannel && m.SessionID == session.ID && !m.Time.After(left) {
				t.moments = append(t.moments, m)
			}
		}
	}
	return nil
}

// nextTurn says what the resume ladder will find.
func nextTurn(tx *sqlite.Tx, p WhyParams, session Session) (string, error) {
	state, err := findSession(tx, session.ID)
	if err != nil {
		return "", err
	}
	running, err := turnByPK(tx, state.Running)
	if err != nil {
		return "", err
	}
	bindings, err := loadBindings(tx, state)
	if err != nil {
		return "", err
	}
	will := "The next turn will "
	switch until := running.LeaseExpiresAt.Format(time.RFC3339); {
	case running.PK != 0 && running.expired(tx.Now):
		will = fmt.Sprintf("A turn was left unfinished: its lease expired at %s. The next turn will take over, and ", until)
	case running.PK != 0:
		will = fmt.Sprintf("A turn is running, with a lease until %s. The next turn will wait for it, and as things stand ", until)
	}
	var binding Binding
	for _, b := range bindings {
		if b.Agent == session.Agent || session.Agent == "" && b.UpdatedAt.After(binding.UpdatedAt) {
			binding = b
		}
	}
	who := cmp.Or(binding.Agent, session.Agent, "the agent")
	why := who + " has no native session for this conversation"
	switch {
	case binding.NativeID != "" && binding.Outdated == "":
		return will + fmt.Sprintf("resume %s's native session %q, which has missed nothing.", who, binding.NativeID), nil
	case session.Messages == 0:
		return will + "start a new conversation: there is no history to give the agent.", nil
	case binding.NativeID != "":
		why = fmt.Sprintf("%s cannot resume native session %q (%s)", who, binding.NativeID, binding.Outdated)
	}
	return will + fmt.Sprintf("put the conversation back, because %s. %s", why, p.putBack(cmp.Or(binding.Agent, session.Agent))), nil
}

// putBack says how an agent gets a conversation that it lacks.
func (p WhyParams) putBack(name string) string {
	if p.LookupAgent != nil && name != "" {
		switch spec, err := p.LookupAgent(name); {
		case err == nil && spec.Rebuilds():
			return "It will be rebuilt as the agent's own transcript; only if that is refused will the latest messages be injected."
		case err == nil:
			return "The latest messages will be injected before the prompt."
		}
	}
	return "Claude Code or Codex in an instance gets it rebuilt as its own transcript; for any other agent, the latest messages are injected."
}
