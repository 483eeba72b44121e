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
	// Agent is who will take the next turn, if not the session's own.
	Agent string
	// LookupAgent and DefaultAgent are as in the runner's options, and have the
	// same defaults. Next is right only if they are the same as the runner's.
	LookupAgent  func(name string) (agent.Spec, error)
	DefaultAgent string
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
	// NextMode is the rung that it will try first.
	NextMode ResumeMode `json:"next_mode" enum:"new,native,rebuilt,injected"`
	// NextLeftOut is what the agent will lack on that rung.
	NextLeftOut LeftOut `json:"next_left_out,omitzero"`
	// NextRefused reports that the turn will not reach the agent. Next says why.
	NextRefused bool `json:"next_refused,omitempty"`
}

// StoryStep is one thing that happened, or a run of turns that went alike.
type StoryStep struct {
	Time      time.Time `json:"time"`
	Topic     string    `json:"topic" enum:"session,channel,binding,turn,fork,fire"`
	SessionID string    `json:"session_id,omitempty"`
	Text      string    `json:"text"`
	// Forgot marks a step at which the agent lost some or all of the conversation.
	Forgot bool `json:"forgot,omitempty"`
	// Recovered marks a step at which some or all of what an earlier one lost came back.
	Recovered bool `json:"recovered,omitempty"`
	// LeftOut counts what it lost, where that is known. For a run of turns, each count is the highest.
	LeftOut LeftOut `json:"left_out,omitzero"`
	// Detail is the whole of a reason or an error that Text shortens or puts on one line.
	Detail string `json:"detail,omitempty"`
	// Deleted reports that the session is gone. Another may have its id now.
	Deleted bool `json:"deleted,omitempty"`
	// TurnID is that of a turn, or of the last in a run of them.
	TurnID string `json:"turn_id,omitempty"`
	// Failed marks a turn or fire that did not finish.
	Failed bool `json:"failed,omitempty"`
	// Failure is the class of a turn that failed.
	Failure Failure `json:"failure,omitempty" enum:"auth_expired,rate_limited,agent_unavailable,context_full,agent_failed"`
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
// what the next turn will do. The runner's Why adds what only it can tell: what a
// turn that puts the conversation back will leave out, and whether the agent can start.
func (s *Store) Why(ctx context.Context, p WhyParams) ([]Story, error) {
	if err := (Target{SessionID: p.SessionID, Scope: p.Scope, Channel: p.Channel}).check(); err != nil {
		return nil, err
	}
	return read(ctx, s, func(tx *sqlite.Tx) ([]Story, error) {
		if p.SessionID != "" {
			story, err := s.sessionStory(tx, p)
			return []Story{story}, err
		}
		keys, err := channelsCalled(tx, p.Scope, p.Channel)
		if err != nil {
			return nil, err
		}
		stories := make([]Story, len(keys))
		for i, key := range keys {
			stories[i], err = s.channelStory(tx, p, key)
			if err != nil {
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

// storyBuilder gathers the steps of one story.
type storyBuilder struct {
	tx        *sqlite.Tx
	steps     []rawStep
	ofChannel bool // the story is a channel's, not a session's
	abridged  bool
}

// rawStep is a step before it is put in order and folded.
type rawStep struct {
	StoryStep
	order int64      // among those of one instant
	turn  *storyTurn // if it is a turn, which gets its text once it is known what it folds with
	// compaction is the pk of its entry, if it is one.
	compaction int64
}

func (b *storyBuilder) add(order int64, step StoryStep) {
	b.steps = append(b.steps, rawStep{StoryStep: step, order: order})
}

// newest runs a query that takes a limit last, and notes whether that cut it short.
func newest[T any](b *storyBuilder, limit int, query string, args ...any) ([]T, error) {
	rows, err := sqlite.Select[T](b.tx, query+` LIMIT ?`, append(args, limit+1)...)
	if len(rows) > limit {
		rows, b.abridged = rows[:limit], true
	}
	return rows, err
}

func (b *storyBuilder) finish(story Story) Story {
	slices.SortStableFunc(b.steps, func(a, b rawStep) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.order, b.order)) })
	told := map[int64]bool{} // a fork inherits its source's compaction
	steps := slices.DeleteFunc(b.steps, func(m rawStep) bool {
		again := told[m.compaction]
		told[m.compaction] = m.compaction != 0
		return again
	})
	story.Steps, story.Abridged = foldTurns(steps), b.abridged
	return story
}

func (s *Store) sessionStory(tx *sqlite.Tx, p WhyParams) (Story, error) {
	session, err := loadSession(tx, p.SessionID)
	if err != nil {
		return Story{}, err
	}
	b, story := &storyBuilder{tx: tx}, Story{SessionID: session.ID, Summary: fmt.Sprintf("Session %s has %s.", nameSession(session), sizeOf(session))}
	if err := b.addSession(session); err != nil {
		return Story{}, err
	}
	err = s.predictTurn(tx, p, session, &story)
	return b.finish(story), err
}

func (s *Store) channelStory(tx *sqlite.Tx, p WhyParams, key channelKey) (Story, error) {
	b := &storyBuilder{tx: tx, ofChannel: true}
	events, err := newest[storyEvent](b, storyRows, selectChannelEvents+` ORDER BY pk DESC`, key.Channel, key.Scope)
	if err != nil {
		return Story{}, err
	}
	channel, open, err := lookUpChannel(tx, key)
	if err != nil {
		return Story{}, err
	}
	if err := b.addEarlierSessions(channel.SessionID, events); err != nil {
		return Story{}, err
	}
	if err := b.addEvents(events); err != nil {
		return Story{}, err
	}
	story := Story{SessionID: channel.SessionID, Scope: key.Scope, Channel: key.Channel, Label: channel.Label}
	if !open {
		if len(events) > 0 && events[0].Kind == EventChannelClosed {
			story.Label = events[0].New
		}
		story.Summary = fmt.Sprintf("Channel %s has no session.", nameChannel(key, story.Label))
		story.NextMode, story.Next = ResumeNew, "The next turn will open the channel on a new, empty session, so the agent will remember nothing."
		if spec, err := p.lookUp(""); err != nil {
			story.refuseUnknownAgent(spec.Name, err)
		}
		return b.finish(story), nil
	}
	session, err := loadSession(tx, channel.SessionID)
	if err != nil {
		return Story{}, err
	}
	if err := b.addSession(session); err != nil {
		return Story{}, err
	}
	story.Summary = fmt.Sprintf("Channel %s talks to session %s, which has %s.", nameChannel(key, story.Label), nameSession(session), sizeOf(session))
	err = s.predictTurn(tx, p, session, &story)
	return b.finish(story), err
}

// addEarlierSessions adds the sessions that a channel has left, each up to
// the time that it did. It must come before any other step.
func (b *storyBuilder) addEarlierSessions(current string, events []storyEvent) error {
	seen := map[string]bool{current: true}
	for i := 1; i < len(events); i++ {
		arrival, left := events[i], events[i-1].Time
		exists, err := sqlite.Value[bool](b.tx, `SELECT 1 FROM sessions WHERE pk = ?`, arrival.Session)
		if err != nil {
			return err
		}
		if !exists || seen[arrival.SessionID] {
			continue
		}
		seen[arrival.SessionID] = true
		if len(seen) > storySessions {
			b.abridged = true
			break
		}
		session, err := loadSession(b.tx, arrival.SessionID)
		if err != nil {
			return err
		}
		earlier := &storyBuilder{tx: b.tx, ofChannel: true}
		if err := earlier.addSession(session); err != nil {
			return err
		}
		b.abridged = b.abridged || earlier.abridged
		for _, m := range earlier.steps {
			// The start of a fork that the channel went on to is added elsewhere.
			if m.SessionID == session.ID && !m.Time.After(left) {
				b.steps = append(b.steps, m)
			}
		}
	}
	return nil
}
