//go:build unix

package model

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

// model is all that a store should hold. Its lists are in order of creation, so
// that a seed makes the same choices whichever ids the store makes up.
type model struct {
	now        time.Time
	sessions   []*session
	channels   map[string]*session
	turns      map[message]*turn
	cursor     string
	spent      int64                 // output tokens, by every session that there has been
	hadChannel map[string][]*session // each session that a channel has pointed at
}

// path is a history: the entries from a root to the last.
type path []store.Entry

type session struct {
	id, title string
	created   time.Time
	archived  bool
	deleted   bool
	owner     *session
	source    *session

	tree     []path // to each entry that the session can see
	head     path
	spent    int64 // output tokens
	turn     *turn // the latest to take the lease
	bindings map[string]binding
	tasks    map[string]task // by name
	files    map[string]string
	instance bool
	doomed   bool            // its instance goes once no turn is running
	redacted map[string]bool // the paths that it had a secret redacted from
	checks   []toolCheck
	logged   bool // it has a record log
	batches  []transcript.AppendRecordsParams
	splices  []store.SpliceParams
}

type binding struct{ native, seen string }

// task fires on the hour.
type task struct {
	paused  bool
	next    time.Time
	channel string
}

// message is unique to a channel, or else to a session.
type message struct {
	channel string
	session *session
	id      string
}

type turn struct {
	session *session
	token   string
	expires time.Time
	done    bool
	prompt  path // empty once the history has been cleared
	base    path
}

func (m *model) find(id string) *session {
	if i := slices.IndexFunc(m.sessions, func(s *session) bool { return s.id == id }); i >= 0 {
		return m.sessions[i]
	}
	return nil
}

func (m *model) create(id string, owner *session) *session {
	s := &session{id: id, created: m.now, owner: owner, bindings: map[string]binding{}, tasks: map[string]task{}, files: map[string]string{}, redacted: map[string]bool{}}
	m.sessions = append(m.sessions, s)
	return s
}

func (m *model) children(s *session) []*session {
	return slices.DeleteFunc(slices.Clone(m.sessions), func(c *session) bool { return c.owner != s })
}

func (m *model) family(s *session) []*session {
	family := []*session{s}
	for _, child := range m.children(s) {
		family = append(family, m.family(child)...)
	}
	return family
}

func (m *model) remove(s *session) {
	for _, member := range m.family(s) {
		member.deleted = true
	}
	m.sessions = slices.DeleteFunc(m.sessions, func(s *session) bool { return s.deleted })
	maps.DeleteFunc(m.channels, func(_ string, s *session) bool { return s.deleted })
	maps.DeleteFunc(m.turns, func(_ message, t *turn) bool { return t.session.deleted })
}

func (m *model) running(s *session) bool { return s.turn != nil && s.turn.expires.After(m.now) }

// fence is the error for a write with this token.
func (m *model) fence(s *session, token string) error {
	switch running := m.running(s); {
	case running && token == s.turn.token, !running && token == "":
		return nil
	case token == "":
		return store.ErrBusy
	}
	return store.ErrLeaseLost
}

// interruptTurns is what a restore does. Nobody can tell what their agents went on to see.
func (m *model) interruptTurns() {
	for _, s := range m.sessions {
		if !m.running(s) {
			continue
		}
		s.turn.expires = m.now
		for agent, b := range s.bindings {
			s.bindings[agent] = binding{b.native, "unknown"}
		}
	}
}

// dropUnusedInstances follows whatever may have ended a turn.
func (m *model) dropUnusedInstances() {
	for _, s := range m.sessions {
		if s.doomed && !m.running(s) {
			s.instance, s.doomed = false, false
		}
	}
}

// moveChannel takes the channel's tasks along, or pauses them. Only a reset has a mode. A task's name stands for its job.
func (m *model) moveChannel(channel string, to *session, mode store.ResetCron) {
	from := m.channels[channel]
	if from == to {
		return
	}
	holders := slices.Concat([]*session{from}, m.hadChannel[channel])
	if from == nil && mode != "" { // a reset of a channel that is not open
		holders = m.sessions
	}
	for _, s := range holders {
		if s == nil || s == to || s.deleted || mode == store.ResetCronKeep {
			continue
		}
		for name, t := range s.tasks {
			if t.channel == channel && (s == from || !t.paused && !s.archived) {
				m.takeTask(name, s, to, mode)
			}
		}
	}
	m.channels[channel], m.hadChannel[channel] = to, append(m.hadChannel[channel], to)
}

func (m *model) takeTask(name string, from, to *session, mode store.ResetCron) {
	t := from.tasks[name]
	_, hasCopy := to.tasks[name]
	if from.archived {
		t = m.withoutBacklog(t)
	}
	if mode != store.ResetCronPause && !hasCopy {
		to.tasks[name] = t
		delete(from.tasks, name)
		return
	}
	if hasCopy && !t.paused {
		to.tasks[name] = t
	}
	from.tasks[name] = task{true, from.tasks[name].next, t.channel}
}

// defaultCut leaves out the turn that is running.
func (m *model) defaultCut(s *session) path {
	if m.running(s) {
		return s.turn.base
	}
	return s.head
}

func (m *model) nextHour() time.Time { return m.now.Truncate(time.Hour).Add(time.Hour) }

// withoutBacklog is a task that is allowed to fire again.
func (m *model) withoutBacklog(t task) task { return task{t.paused, m.nextHour(), t.channel} }

func (m *model) add(s *session, entries ...store.Entry) {
	s.head = slices.Clip(s.head)
	for _, e := range entries {
		e.Seq, e.Time, e.ParentID, e.Turn = int64(len(s.head)+1), m.now, s.head.last().ID, s.head.last().Turn
		if e.Type == store.EntryUserMessage {
			e.Turn++
		}
		s.spent, m.spent = s.spent+e.Usage.OutputTokens, m.spent+e.Usage.OutputTokens
		s.head = append(s.head, e)
		s.tree = append(s.tree, s.head)
	}
}

func (p path) last() store.Entry {
	if len(p) == 0 {
		return store.Entry{}
	}
	return p[len(p)-1]
}

// spoken is the messages that are not blank.
func (p path) spoken() path {
	return slices.DeleteFunc(slices.Clone(p), func(e store.Entry) bool {
		return e.Type != store.EntryUserMessage && e.Type != store.EntryAgentMessage || strings.TrimSpace(e.Content) == ""
	})
}

func (p path) effective() path {
	isCompaction := func(e store.Entry) bool { return e.Type == store.EntryCompaction }
	for i, e := range slices.Backward(p) {
		if !isCompaction(e) {
			continue
		}
		if e.FirstKept != "" {
			i = slices.IndexFunc(p, func(kept store.Entry) bool { return kept.ID == e.FirstKept })
		}
		return append(path{e}, slices.DeleteFunc(slices.Clone(p[i:]), isCompaction)...)
	}
	return p
}
