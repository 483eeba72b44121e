package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// grantPoll is how often a request that goes on looks whether its token still works.
const grantPoll = 250 * time.Millisecond

// askingPrefix marks the token of a turn that asks. The hash covers it, so the holder cannot take it off.
const askingPrefix = secretPrefix + "ask_"

var errUnknownToken = fault.Errorf(ErrUnauthorized, "the token is not known: it is wrong, its session was deleted, or its turn is over")

// Authenticate returns what a scoped token or a turn's token grants, or an [ErrUnauthorized].
func (s *Store) Authenticate(ctx context.Context, secret string) (Grant, error) {
	if !strings.HasPrefix(secret, secretPrefix) {
		return Grant{}, errUnknownToken
	}
	grant, err := s.authenticate(ctx, hashSecret(secret))
	grant.asks = grant.TurnID != "" && strings.HasPrefix(secret, askingPrefix)
	return grant, err
}

func (s *Store) authenticate(ctx context.Context, hash string) (Grant, error) {
	return read(WithoutGrant(ctx), s, func(tx *sqlite.Tx) (Grant, error) {
		t, found, err := sqlite.Get[tokenRow](tx, selectTokens+` WHERE t.hash = ?2`, tx.Now, hash)
		switch {
		case err != nil:
			return Grant{}, err
		case !found:
			return turnGrant(tx, hash)
		case t.State == TokenRevoked:
			return Grant{}, fault.Errorf(ErrUnauthorized, "the token was revoked")
		case t.State == TokenExpired:
			return Grant{}, fault.Errorf(ErrUnauthorized, "the token expired at %s", t.ExpiresAt.Format(time.RFC3339))
		}
		return Grant{SessionID: t.SessionID, Scope: t.Scope, Access: t.Access, TokenID: t.ID, session: t.Session, hash: hash}, nil
	})
}

// KeepGrant returns a context for a request that may go on, such as a stream. It
// ends with ctx, or within a second of the grant's token, with an [ErrUnauthorized]
// as its [context.Cause]. Call release when the request is over.
func (s *Store) KeepGrant(ctx context.Context, g Grant) (_ context.Context, release func()) {
	if g.hash == "" {
		return ctx, func() {}
	}
	ctx, end := context.WithCancelCause(ctx)
	go func() {
		// Its reads are not the request's, and so wait for nothing that the request waits for.
		watching, stop := context.WithCancel(context.Background())
		defer context.AfterFunc(ctx, stop)()
		for {
			select {
			case <-ctx.Done():
				stop()
				return
			case <-time.After(grantPoll):
			}
			_, err := s.authenticate(watching, g.hash)
			if err != nil && !errors.Is(err, ErrClosed) {
				end(err) // even if the store cannot say, as the token may have been revoked
			}
		}
	}()
	return ctx, func() { end(nil) }
}

// CreateTurnToken returns a token for the tools of the agent that takes a turn.
// lease is the turn's [BegunTurn.Token]. The token grants write access to the
// turn's session until that attempt ends or its lease does, so it needs no revoking.
func (s *Store) CreateTurnToken(ctx context.Context, lease string) (secret string, _ error) {
	return s.createTurnToken(ctx, lease, newSecret())
}

// CreateAskingTurnToken is [Store.CreateTurnToken] for a turn whose tool calls wait
// for a person's approval. The tasks that its holder adds get [PermissionsTag].
func (s *Store) CreateAskingTurnToken(ctx context.Context, lease string) (secret string, _ error) {
	return s.createTurnToken(ctx, lease, askingPrefix+rand.Text())
}

func (s *Store) createTurnToken(ctx context.Context, lease, secret string) (string, error) {
	if err := cmp.Or(grantIn(ctx).require(AccessHome, "making a token"), checkID("token", lease)); err != nil {
		return "", err
	}
	return write(ctx, s, func(tx *sqlite.Tx) (string, error) {
		turn, err := findHeldTurn(tx, lease)
		if err != nil || turn.Outcome != TurnRunning {
			return "", cmp.Or(err, errLeaseLost)
		}
		return secret, tx.Exec(`INSERT INTO turn_tokens (hash, turn) VALUES (?, ?)`, hashSecret(secret), turn.PK)
	})
}

func turnGrant(tx *sqlite.Tx, hash string) (Grant, error) {
	turn, found, err := sqlite.Get[turnRow](tx, selectTurns+` WHERE t.pk = (SELECT turn FROM turn_tokens WHERE hash = ?)`, hash)
	if err != nil || !found || turn.Outcome != TurnRunning || turn.expired(tx.Now) {
		return Grant{}, cmp.Or(err, errUnknownToken)
	}
	return Grant{SessionID: turn.SessionID, Access: AccessWrite, TurnID: turn.ID, Agent: turn.Agent, session: turn.Session, hash: hash}, nil
}

func dropTurnTokens(tx *sqlite.Tx, turn int64) error {
	return tx.Exec(`DELETE FROM turn_tokens WHERE turn = ?`, turn)
}
