//go:build unix

package model

import (
	"cmp"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/stemma-store/stemma/store"
)

func (m *machine) channel(t *rapid.T) {
	name := draw(t, "channel", "c1", "c2")
	old := m.channels[name]
	expected, unmet := drawExpected(t, cmp.Or(old, &session{}).id)
	switch draw(t, "verb", "open", "set", "reset", "close") {
	case "open":
		opened, err := m.OpenChannel(m.ctx, store.OpenChannelParams{Channel: name})
		m.expect(t, nil, err)
		if old == nil {
			m.moveChannel(name, m.create(opened.SessionID, nil), "")
		}
		require.Equal(t, old == nil, opened.Created)
	case "set":
		p := store.SetChannelParams{Channel: name, SessionID: m.drawID(t), ExpectSession: expected}
		if s := m.find(p.SessionID); m.expect(t, cmp.Or(unmet, when(s == nil, store.ErrNotFound)), errOf(m.SetChannel(m.ctx, p))) {
			m.moveChannel(name, s, "")
		}
	case "reset":
		mode := draw(t, "cron", store.ResetCronMove, store.ResetCronMove, store.ResetCronKeep, store.ResetCronPause)
		if reset, err := m.ResetChannel(m.ctx, store.ResetChannelParams{Channel: name, ExpectSession: expected, Cron: mode}); m.expect(t, unmet, err) {
			m.moveChannel(name, m.create(reset.SessionID, nil), mode)
		}
	case "close":
		m.expect(t, when(old == nil, store.ErrNotFound), m.CloseChannel(m.ctx, store.CloseChannelParams{Channel: name}))
		delete(m.channels, name)
	}
}

func (m *machine) bind(t *rapid.T) {
	s := m.find(m.drawID(t))
	if s == nil {
		return
	}
	target, agent, token := store.Target{SessionID: s.id}, draw(t, "agent", "a1", "a2"), m.drawToken(t, s)
	expected, unmet := drawExpected(t, s.bindings[agent].native)
	want := cmp.Or(when(token != "", m.fence(s, token)), unmet)
	if oneIn(t, 4, "unbind") {
		err := m.DeleteBinding(m.ctx, store.DeleteBindingParams{Target: target, Agent: agent, ExpectNative: expected, Token: token})
		if m.expect(t, cmp.Or(want, when(s.bindings[agent].native == "", store.ErrNotFound)), err) {
			delete(s.bindings, agent)
		}
		return
	}
	p := store.SetBindingParams{Target: target, Agent: agent, NativeID: m.newName(), ExpectNative: expected, Token: token}
	if m.expect(t, want, errOf(m.SetBinding(m.ctx, p))) {
		s.bindings[agent] = binding{p.NativeID, s.head.spoken().last().ID}
	}
}

func (m *machine) setCursor(t *rapid.T) {
	expected, unmet := drawExpected(t, m.cursor)
	if p := (store.SetCursorParams{Value: m.newName(), Expect: expected}); m.expect(t, unmet, errOf(m.SetCursor(m.ctx, p))) {
		m.cursor = p.Value
	}
}

func (m *machine) beginTurn(t *rapid.T) {
	p := store.BeginTurnParams{MessageID: draw(t, "message", "m1", "m2", "m3", m.newName()), Prompt: m.newName(), NoWait: true}
	key := message{id: p.MessageID}
	if oneIn(t, 2, "by channel") {
		key.channel = draw(t, "channel", "c1", "c2")
		p.Channel = key.channel
	} else {
		key.session = m.find(m.drawID(t))
		if key.session == nil {
			return
		}
		p.SessionID = key.session.id
	}
	begun, err := m.BeginTurn(m.ctx, p)

	taken, want := m.turns[key], store.DeliveryInterrupted
	if taken == nil {
		taken, want = &turn{session: cmp.Or(key.session, m.channels[key.channel])}, store.DeliveryNew
	}
	switch {
	case taken.done:
		want = store.DeliveryDone
	case taken.expires.After(m.now):
		want = store.DeliveryRunning
	case taken.session != nil && m.running(taken.session):
		m.expect(t, store.ErrBusy, err)
		return
	}
	m.step += ", " + string(want)
	m.expect(t, nil, err)
	if taken.session == nil {
		taken.session = m.create(begun.SessionID, nil)
		m.moveChannel(key.channel, taken.session, "")
	}
	if want == store.DeliveryNew && key.channel != "" && taken.session.archived {
		m.setArchived(taken.session, false) // a message brings its channel's session back
	}
	s, leased := taken.session, want == store.DeliveryNew || want == store.DeliveryInterrupted
	require.Equal(t, []any{want, s.id, leased}, []any{begun.Delivery, begun.SessionID, begun.Token != ""})
	if !leased {
		return
	}
	m.turns[key], s.turn, taken.token, taken.expires = taken, taken, begun.Token, m.now.Add(time.Minute)
	if len(taken.prompt) > 0 {
		s.loseToolCalls()
	}
	switch prompt := taken.prompt.last(); {
	case prompt.ID != "" && prompt.ParentID == s.head.last().ID: // rewound to just before it
		taken.base, s.head = s.head, taken.prompt
	case !slices.ContainsFunc(s.head, func(e store.Entry) bool { return e.ID == prompt.ID }):
		taken.base = s.head
		m.add(s, store.Entry{ID: begun.PromptID, Type: store.EntryUserMessage, Content: p.Prompt})
		taken.prompt = s.head
	case prompt.Turn != s.head.last().Turn:
		taken.base = s.head
	}
	require.Equal(t, taken.prompt.last().ID, begun.PromptID)
}

// endTurn ends or renews a turn that has not been ended, though its lease may have run out.
func (m *machine) endTurn(t *rapid.T) {
	var open []*session
	for _, s := range m.sessions {
		if s.turn != nil && !s.turn.expires.IsZero() {
			open = append(open, s)
		}
	}
	if len(open) == 0 {
		return
	}
	s := draw(t, "session", open...)
	want := m.fence(s, s.turn.token)
	if oneIn(t, 4, "renew") {
		m.step = "renew turn"
		if m.expect(t, want, errOf(m.RenewTurn(m.ctx, store.RenewTurnParams{Token: s.turn.token}))) {
			s.turn.expires = m.now.Add(time.Minute)
		}
		return
	}
	p := store.EndTurnParams{Token: s.turn.token, Outcome: draw(t, "outcome", store.TurnDone, store.TurnFailed), Entries: m.drawEntries(t, s.head)}
	if m.expect(t, want, errOf(m.EndTurn(m.ctx, p))) {
		m.add(s, p.Entries...)
		s.turn.done = p.Outcome == store.TurnDone
		require.Equal(t, p.Outcome, must(m.EndTurn(m.ctx, p))(t).Outcome, "ending it again changes nothing")
	}
	s.turn.expires = time.Time{}
}
