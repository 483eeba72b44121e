//go:build unix

package model

import (
	"slices"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/stemma-store/stemma/store"
)

// token grants a session, or else the one scope that the model has.
type token struct {
	id, secret string
	session    *session
	revoked    bool
}

func (k token) gone() bool { return k.session != nil && k.session.deleted }

func (m *machine) token(t *rapid.T) {
	if len(m.tokens) > 0 && oneIn(t, 4, "revoke") {
		k := &m.tokens[rapid.IntRange(0, len(m.tokens)-1).Draw(t, "token")]
		k.revoked = m.expect(t, when(k.gone(), store.ErrNotFound), errOf(m.RevokeToken(m.ctx, k.id)))
		return
	}
	p := store.CreateTokenParams{SessionID: m.drawID(t)}
	if oneIn(t, 3, "for the scope") {
		p = store.CreateTokenParams{Scope: store.DefaultScope}
	}
	s := m.find(p.SessionID)
	made, err := m.CreateToken(m.ctx, p)
	if m.expect(t, when(s == nil && p.Scope == "", store.ErrNotFound), err) {
		m.tokens = append(m.tokens, token{id: made.ID, secret: made.Secret, session: s})
	}
}

func (m *machine) revokeTokens() {
	for i := range m.tokens {
		m.tokens[i].revoked = true
	}
}

func (m *machine) covers(k token, s *session) bool {
	if s == nil || s == k.session {
		return s != nil
	}
	for _, had := range m.hadChannel {
		if k.session == nil && slices.Contains(had, s) {
			return true
		}
	}
	return m.covers(k, s.owner)
}

// compareGrant requires one of the tokens to list just the sessions that it covers, and to find no others.
func (m *machine) compareGrant(t *rapid.T) {
	if len(m.tokens) == 0 {
		return
	}
	k := draw(t, "token", m.tokens...)
	grant, err := m.Authenticate(m.ctx, k.secret)
	if k.revoked || k.gone() {
		require.ErrorIs(t, err, store.ErrUnauthorized)
		return
	}
	require.NoError(t, err)
	held := must(grant.Admit(m.ctx, store.AccessRead))(t)
	var want, listed []string
	for _, s := range m.sessions {
		if m.covers(k, s) {
			want = append(want, s.id)
		}
	}
	for _, s := range must(m.ListSessions(held, store.ListSessionsParams{IncludeChildren: true, Archived: store.ArchivedInclude, Limit: store.MaxPageSize}))(t).Sessions {
		listed = append(listed, s.ID)
	}
	require.ElementsMatch(t, want, listed)
	id := m.drawID(t)
	require.ErrorIs(t, errOf(m.Session(held, id)), when(!slices.Contains(want, id), store.ErrNotFound))
}
