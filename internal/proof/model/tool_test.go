//go:build unix

package model

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/stemma-store/stemma/store"
)

// toolCheck is a call that has been checked. A session has those of one turn.
type toolCheck struct {
	turn                           int64
	step, id, arguments, duplicate string
	streak                         int
	finished                       bool
}

func (m *machine) checkTool(t *rapid.T) {
	s := m.find(m.drawID(t))
	if s == nil {
		return
	}
	token := m.drawToken(t, s)
	if len(s.checks) > 0 && oneIn(t, 3, "result") {
		m.setToolResult(t, s, token)
		return
	}
	call := toolCheck{turn: s.head.last().Turn, step: draw(t, "step", "1", "2"), id: m.newName(), arguments: draw(t, "arguments", "{}", "{}", "[]"), streak: 1}
	got, err := m.CheckTool(m.ctx, store.CheckToolParams{SessionID: s.id, Step: call.step, CallID: call.id, Tool: "ls", Arguments: call.arguments, Token: token})
	if !m.expect(t, m.fence(s, token), err) {
		return
	}
	s.checks = slices.DeleteFunc(s.checks, func(c toolCheck) bool { return c.turn != call.turn })
	if n := len(s.checks); n > 0 && s.checks[n-1].arguments == call.arguments {
		call.streak += s.checks[n-1].streak
	}
	var ran toolCheck
	if i := slices.IndexFunc(s.checks, func(c toolCheck) bool { return c.step == call.step && c.arguments == call.arguments }); i >= 0 {
		ran = s.checks[i]
	}
	call.duplicate = ran.id
	s.checks = append(s.checks, call)
	require.Equal(t, fmt.Sprint(ran.id == "", ran.id, call.streak, ran.finished), fmt.Sprint(got.Run, got.DuplicateOf, got.Streak, got.Finished))
}

func (m *machine) setToolResult(t *rapid.T, s *session, token string) {
	m.step = "tool result"
	call := draw(t, "call", s.checks...)
	got, err := m.SetToolResult(m.ctx, store.SetToolResultParams{SessionID: s.id, CallID: call.id, Result: "done", Token: token})
	if !m.expect(t, m.fence(s, token), err) {
		return
	}
	ran := &s.checks[slices.IndexFunc(s.checks, func(c toolCheck) bool { return c.id == cmp.Or(call.duplicate, call.id) })]
	ran.finished = ran.finished || call.duplicate == ""
	require.Equal(t, ran.finished, got.Finished)
}

// loseToolCalls is what taking a turn again does to the calls that were in flight.
func (s *session) loseToolCalls() {
	for i := range s.checks {
		s.checks[i].finished = true
	}
}

// forgetSignatures is what a redaction does: no later call matches an earlier one, but in a running turn.
func (s *session) forgetSignatures(running bool) {
	for i := range s.checks {
		if !running {
			s.checks[i].arguments = "forgotten"
		}
	}
}
