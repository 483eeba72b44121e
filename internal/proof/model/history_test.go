//go:build unix

package model

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/stemma-store/stemma/store"
)

func drawPath(t *rapid.T, s *session) path {
	if len(s.tree) == 0 {
		return nil
	}
	return draw(t, "entry", s.tree...)
}

func (m *machine) append(t *rapid.T) {
	p := store.AppendParams{SessionID: m.drawID(t), Create: !oneIn(t, 10, "must exist")}
	found := m.find(p.SessionID)
	s := cmp.Or(found, &session{})
	parent := s.head
	if oneIn(t, 5, "branch") && len(s.tree) > 0 {
		parent = drawPath(t, s)
		p.ParentID = parent.last().ID
	}
	var keyErr error
	stored := 0
	if oneIn(t, 4, "keyed") {
		e := store.Entry{ID: m.newName(), Type: store.EntryOther, Key: draw(t, "key", "k1", "k2"), Content: draw(t, "content", "key "+secret, "key "+secret, "other")}
		p.Entries = []store.Entry{e}
		if i := slices.IndexFunc(s.head, func(on store.Entry) bool { return on.Key == e.Key }); i >= 0 {
			stored, keyErr = 1, when(strings.ReplaceAll(s.head[i].Content, store.RedactedMark, secret) != e.Content, store.ErrConflict)
		} else {
			keyErr = when(slices.ContainsFunc(s.tree, func(p path) bool { return p.last().Key == e.Key && !p.last().Inherited }), store.ErrConflict)
		}
	} else {
		p.Entries = m.drawEntries(t, parent)
	}
	var headErr error
	p.ExpectHead, headErr = drawExpected(t, s.head.last().ID)
	p.Token = m.drawToken(t, s)

	result, err := m.Append(m.ctx, p)
	want := cmp.Or(when(found == nil && !p.Create, store.ErrNotFound), keyErr, when(stored == 0, cmp.Or(headErr, m.fence(s, p.Token))))
	if !m.expect(t, want, err) {
		return
	}
	require.Equal(t, len(p.Entries)-stored, result.Added)
	if stored > 0 {
		return
	}
	if found == nil {
		s = m.create(p.SessionID, nil)
	}
	s.rewindTo(parent)
	m.add(s, p.Entries...)
	require.Equal(t, outline(s.head[len(parent):]), outline(result.Entries))
}

func (m *machine) drawEntries(t *rapid.T, parent path) (entries []store.Entry) {
	for range rapid.IntRange(1, 4).Draw(t, "entries") {
		e := store.Entry{ID: m.newName(), Usage: store.Usage{OutputTokens: int64(m.names)}}
		e.Type = draw(t, "type", store.EntryUserMessage, store.EntryAgentMessage, store.EntryToolCall, store.EntryCompaction)
		e.Content = draw(t, "content", e.ID, e.ID, e.ID, " ", " ", "key "+secret)
		if before := slices.Concat(parent, entries); e.Type == store.EntryCompaction && len(before) > 0 && oneIn(t, 2, "keeps some") {
			e.FirstKept = draw(t, "first kept", before...).ID
		}
		entries = append(entries, e)
	}
	return entries
}

// appendMany is too large for one commit, to write or to delete.
func (m *machine) appendMany(t *rapid.T) {
	s := m.find(m.drawID(t))
	if s == nil || len(s.tree) > 1000 {
		return
	}
	p := store.AppendParams{SessionID: s.id, Token: m.drawToken(t, s), Entries: make([]store.Entry, 1100)}
	for i := range p.Entries {
		p.Entries[i] = store.Entry{ID: m.newName(), Type: store.EntryOther, Usage: store.Usage{OutputTokens: int64(i % 2)}}
	}
	err := m.stopped(t, func(ctx context.Context) error { return errOf(m.Append(ctx, p)) })
	if m.expect(t, cmp.Or(m.fence(s, p.Token), when(errors.Is(err, context.Canceled), context.Canceled)), err) {
		m.add(s, p.Entries...)
	}
}

func (m *machine) rewind(t *rapid.T) {
	s := m.find(m.drawID(t))
	if s == nil {
		return
	}
	p := store.RewindParams{SessionID: s.id, Token: m.drawToken(t, s)}
	// The entry may be another session's, which this one can see only if it inherited it.
	if !oneIn(t, 6, "to start") {
		p.EntryID = drawPath(t, draw(t, "whose", s, s, draw(t, "other", m.sessions...))).last().ID
	}
	p.ToStart = p.EntryID == ""
	i := slices.IndexFunc(s.tree, func(to path) bool { return to.last().ID == p.EntryID })
	var headErr error
	p.ExpectHead, headErr = drawExpected(t, s.head.last().ID)
	if !m.expect(t, cmp.Or(m.fence(s, p.Token), headErr, when(i < 0 && !p.ToStart, store.ErrNotFound)), errOf(m.Rewind(m.ctx, p))) {
		return
	}
	if i >= 0 {
		s.rewindTo(s.tree[i])
	} else {
		s.rewindTo(nil)
	}
}

// rewindTo moves the head. If that leaves the turn in hand, its tool checks are forgotten.
func (s *session) rewindTo(to path) {
	if to.last().ID != s.head.last().ID {
		s.checks = nil
	}
	s.head = to
}

func (m *machine) fork(t *rapid.T) {
	source := m.find(m.drawID(t))
	if source == nil || len(m.sessions) > 12 {
		return
	}
	p := store.ForkParams{
		SourceID: source.id, ID: drawName(t), Key: m.newName(), Channel: draw(t, "channel", "", "", "c1"),
		Cron: draw(t, "cron", store.ForkCronCopy, store.ForkCronPaused, store.ForkCronMove, store.ForkCronNone),
	}
	if oneIn(t, 2, "fresh id") {
		p.ID = m.newName()
	}
	cut, turns := m.defaultCut(source), source.head.last().Turn
	switch draw(t, "cut", "default", "entry", "turn") {
	case "entry":
		if len(source.tree) > 0 {
			cut = drawPath(t, source)
			p.At = cut.last().ID
		}
	case "turn":
		p.Turn = new(rapid.Int64Range(0, turns+1).Draw(t, "turn"))
		cut = slices.DeleteFunc(slices.Clone(source.head), func(e store.Entry) bool { return e.Turn > *p.Turn })
	}
	want := cmp.Or(when(p.Turn != nil && *p.Turn > turns, store.ErrInvalid), when(m.find(p.ID) != nil, store.ErrConflict))
	if !m.expect(t, want, errOf(m.Fork(m.ctx, p))) {
		return
	}
	fork := m.copy(t, source, cut, p.ID, nil, p)
	if p.Channel != "" {
		m.moveChannel(p.Channel, fork, "")
	}
	if oneIn(t, 3, "retry") {
		require.Equal(t, p.ID, must(m.Fork(m.ctx, p))(t).ID)
	}
}

// copy is the model's fork. It asks the store only what ids it gave to the children.
func (m *machine) copy(t *rapid.T, source *session, cut path, id string, owner *session, p store.ForkParams) *session {
	children, fork := m.children(source), m.create(id, owner)
	fork.source, fork.title, fork.files, fork.instance = source, source.title, maps.Clone(source.files), source.instance
	fork.head, fork.logged = slices.Clone(cut), source.logged
	for i := range fork.head {
		fork.head[i].Inherited = true
		fork.tree = append(fork.tree, fork.head[:i+1])
	}
	for name, original := range source.tasks {
		switch {
		case p.Cron == store.ForkCronNone:
		case p.Cron != store.ForkCronMove:
			paused := original.paused || p.Cron == store.ForkCronPaused
			fork.tasks[name] = task{paused || original.channel != "" && p.Channel == "", m.nextHour(), original.channel}
			if paused && original.channel != "" && p.Channel != "" {
				source.tasks[name] = task{true, original.next, original.channel}
			}
		case original.channel == "" || p.Channel != "" || m.channels[original.channel] != source:
			m.takeTask(name, source, fork, store.ResetCronMove)
		}
	}
	forked := must(m.ListSessions(m.ctx, store.ListSessionsParams{OwnerID: id, Archived: store.ArchivedInclude}))(t).Sessions
	for _, child := range children {
		if cut.last().ID != source.head.last().ID && child.created.After(cut.last().Time) {
			continue
		}
		i := slices.IndexFunc(forked, func(s store.Session) bool { return s.SourceID == child.id })
		require.GreaterOrEqual(t, i, 0, "child %s was not forked", child.id)
		m.copy(t, child, m.defaultCut(child), forked[i].ID, fork, store.ForkParams{Cron: p.Cron}).created = child.created
	}
	return fork
}

// reimport must find everything there already.
func (m *machine) reimport(t *rapid.T) {
	if s := m.find(m.drawID(t)); s != nil && s.owner == nil && !slices.ContainsFunc(m.family(s), m.running) {
		m.expect(t, nil, errOf(m.Import(m.ctx, store.ImportParams{Bundle: must(m.Export(m.ctx, s.id))(t)})))
		m.compareSession(t, s)
	}
}
