package store

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestATokenIsStoredAsAHash(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	turn := must(s.BeginTurn(ctx, BeginTurnParams{Session: CreateSessionParams{ID: "a"}, Prompt: "hi"}))(t)
	made := must(s.CreateToken(ctx, CreateTokenParams{SessionID: "a", Name: "sandbox"}))(t)
	ofTurn := must(s.CreateTurnToken(ctx, turn.Token))(t)

	assert.Equal(t, []Token{made.Token}, must(s.ListTokens(ctx, ListTokensParams{}))(t).Tokens)
	assert.Equal(t, [][]any{{made.ID, "sandbox", "a", nil, "write", "active"}}, queryRows(t, s, `SELECT id, name, session_id, scope, access, state FROM v_tokens`))
	stored := fmt.Sprint(dumpTables(t, s))
	for _, secret := range []string{made.Secret, ofTurn} {
		assert.NotContains(t, stored, secret[len(secretPrefix):])
		require.Contains(t, stored, hashSecret(secret))
		require.ErrorIs(t, errOf(s.Authenticate(ctx, hashSecret(secret))), ErrUnauthorized)
	}
	require.ErrorIs(t, errOf(s.Authenticate(ctx, made.ID)), ErrUnauthorized)

	err := errOf(s.RevokeToken(ctx, ofTurn))
	require.ErrorIs(t, err, ErrNotFound)
	assert.NotContains(t, err.Error(), ofTurn)
}

func TestCreateTokenRefuses(t *testing.T) {
	s, clock := newStoreWithClock(t)
	for _, p := range []CreateTokenParams{
		{}, {SessionID: "a", Scope: "b"}, {Scope: "b", Access: AccessHome}, {Scope: "b", ExpiresAt: clock.Now()}, {Scope: "b\n"},
	} {
		require.ErrorIs(t, errOf(s.CreateToken(t.Context(), p)), ErrInvalid, p)
	}
	require.ErrorIs(t, errOf(s.CreateToken(t.Context(), CreateTokenParams{SessionID: "a"})), ErrNotFound)
	require.ErrorIs(t, errOf(s.CreateToken(holding(t, s, CreateTokenParams{Scope: "b", Access: AccessRun}), CreateTokenParams{Scope: "b"})), ErrForbidden)
}

func TestTokensExpireAndAreRevoked(t *testing.T) {
	s, clock := newStoreWithClock(t)
	ctx := t.Context()
	brief := must(s.CreateToken(ctx, CreateTokenParams{Scope: "bot", ExpiresAt: clock.Now().Add(time.Hour)}))(t)
	lasting := must(s.CreateToken(ctx, CreateTokenParams{Scope: "bot"}))(t)
	clock.advance(time.Hour - 1)
	must(s.Authenticate(ctx, brief.Secret))(t)
	clock.advance(1)
	require.ErrorContains(t, errOf(s.Authenticate(ctx, brief.Secret)), "expired")
	assert.Equal(t, []Token{lasting.Token}, must(s.ListTokens(ctx, ListTokensParams{}))(t).Tokens)

	revoked := must(s.RevokeToken(ctx, lasting.ID))(t)
	clock.advance(time.Hour)
	assert.Equal(t, revoked, must(s.RevokeToken(ctx, lasting.Secret))(t))
	require.ErrorContains(t, errOf(s.Authenticate(ctx, lasting.Secret)), "revoked")
	first := must(s.ListTokens(ctx, ListTokensParams{All: true, Limit: 1}))(t)
	assert.Equal(t, TokenExpired, first.Tokens[0].State)
	assert.Equal(t, []Token{revoked}, must(s.ListTokens(ctx, ListTokensParams{All: true, Page: first.Next}))(t).Tokens)
}

func TestATokenDoesNotPassToASessionsNamesake(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	say(t, s, "a", "old")
	must(s.SetChannel(ctx, SetChannelParams{Scope: "bot", Channel: "c", SessionID: "a"}))(t)
	made := must(s.CreateToken(ctx, CreateTokenParams{SessionID: "a"}))(t)
	ofSession, ofScope := holding(t, s, CreateTokenParams{SessionID: "a"}), holding(t, s, CreateTokenParams{Scope: "bot"})
	must(s.ClearSession(ctx, ClearSessionParams{SessionID: "a"}))(t)
	must(s.Authenticate(ctx, made.Secret))(t)

	require.NoError(t, s.DeleteSession(ctx, DeleteSessionParams{SessionID: "a"}))
	deleted := must(s.ReadFeed(ctx, FeedParams{}, 0))(t).Next
	say(t, s, "a", "new")
	require.ErrorIs(t, errOf(s.Authenticate(ctx, made.Secret)), ErrUnauthorized)
	for _, held := range []context.Context{ofSession, ofScope} { // as a request that was under way
		require.ErrorIs(t, errOf(s.Session(held, "a")), ErrNotFound)
		assert.Empty(t, must(s.ReadFeed(held, FeedParams{After: deleted, SessionID: "a"}, 0))(t).Items)
	}
}

func TestARestoreRevokesEveryToken(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	made := must(s.CreateToken(ctx, CreateTokenParams{Scope: "bot"}))(t)
	backup := must(s.Backup(ctx, BackupParams{}))(t)
	must(s.RevokeToken(ctx, made.ID))(t)
	require.NoError(t, s.Close())
	must(Restore(ctx, s.Home(), RestoreParams{Path: backup.Path}))(t)
	require.ErrorContains(t, errOf(openAt(t, s.Home(), Options{}).Authenticate(ctx, made.Secret)), "revoked")
}

func TestATurnsTokenEndsWithItsAttempt(t *testing.T) {
	s, clock := newStoreWithClock(t)
	ctx := t.Context()
	message := BeginTurnParams{Target: Target{Channel: "c"}, Prompt: "hi", MessageID: "m", Agent: "codex"}
	crashed := must(s.BeginTurn(ctx, message))(t)
	first := must(s.CreateTurnToken(ctx, crashed.Token))(t)
	g := must(s.Authenticate(ctx, first))(t)
	assert.Equal(t, []string{crashed.ID, crashed.SessionID, "codex"}, []string{g.TurnID, g.SessionID, g.Agent})

	clock.advance(DefaultLease)
	require.ErrorIs(t, errOf(s.Authenticate(ctx, first)), ErrUnauthorized)
	require.ErrorIs(t, errOf(s.CreateTurnToken(ctx, crashed.Token)), ErrLeaseLost)
	again := must(s.BeginTurn(ctx, message))(t)
	require.Equal(t, crashed.ID, again.ID)
	require.ErrorIs(t, errOf(s.Authenticate(ctx, first)), ErrUnauthorized)

	second := must(s.CreateTurnToken(ctx, again.Token))(t)
	held := must(must(s.Authenticate(ctx, second))(t).Admit(ctx, AccessWrite))(t)
	task := AddCronTaskParams{SessionID: again.SessionID, Expr: "@daily", Prompt: "x", Agent: "codex", Channel: "c"}
	require.NoError(t, s.DeleteCronTask(held, must(s.AddCronTask(held, task))(t).ID))
	task.Agent = "claude"
	require.ErrorIs(t, errOf(s.AddCronTask(held, task)), ErrForbidden)

	must(s.EndTurn(ctx, EndTurnParams{Token: again.Token}))(t)
	require.ErrorIs(t, errOf(s.Authenticate(ctx, second)), ErrUnauthorized)
	assert.Zero(t, countRows(t, s, "turn_tokens"))
}
