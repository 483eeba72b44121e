package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// TokenState says whether a token works.
type TokenState string

// The states.
const (
	TokenActive  TokenState = "active"
	TokenExpired TokenState = "expired"
	TokenRevoked TokenState = "revoked"
)

// Token describes a scoped token. The token itself is never stored.
type Token struct {
	ID        string     `json:"id" doc:"What to list and revoke it by. It is no secret."`
	Name      string     `json:"name,omitempty" doc:"A note of who has it."`
	SessionID string     `json:"session_id,omitempty" doc:"The session that it grants, with its children."`
	Scope     string     `json:"scope,omitempty" doc:"The scope whose channels and sessions it grants."`
	Access    Access     `json:"access" enum:"read,write,run" doc:"What it allows there. Each includes those before it."`
	State     TokenState `json:"state" enum:"active,expired,revoked" doc:"Only an active token works."`
	CreatedAt time.Time  `json:"created_at" doc:"When it was made."`
	ExpiresAt time.Time  `json:"expires_at,omitzero" doc:"When it stops working, if it has an expiry."`
	RevokedAt time.Time  `json:"revoked_at,omitzero" doc:"When it was revoked, if it was."`
}

// CreatedToken is the answer to [Store.CreateToken].
type CreatedToken struct {
	Token
	// Secret is what its holder sends. It cannot be had again.
	Secret string `json:"token" doc:"The bearer token. It cannot be had again."`
}

// CreateTokenParams describes a token. Give SessionID or Scope.
type CreateTokenParams struct {
	SessionID string    `json:"session_id,omitempty" doc:"Grant this session, with its children."`
	Scope     string    `json:"scope,omitempty" doc:"In place of session_id, grant this scope's channels and their sessions."`
	Access    Access    `json:"access,omitempty" enum:"read,write,run" doc:"What to allow there; write by default. run also lets an agent on the host take turns."`
	Name      string    `json:"name,omitempty" doc:"A note of who has it."`
	ExpiresAt time.Time `json:"expires_at,omitzero" required:"false" doc:"When it stops working; by default, never."`
}

func (p *CreateTokenParams) check(now time.Time) error {
	p.Access = cmp.Or(p.Access, AccessWrite)
	switch {
	case (p.SessionID == "") == (p.Scope == ""):
		return fault.Invalidf("a token is for either a session or a scope")
	case p.Access != AccessRead && p.Access != AccessWrite && p.Access != AccessRun:
		return fault.Invalidf("access %.64q is not one of read, write, run", p.Access)
	case !p.ExpiresAt.IsZero() && !p.ExpiresAt.After(now):
		return fault.Invalidf("%s has passed, so the token would never work", p.ExpiresAt.Format(time.RFC3339))
	}
	return cmp.Or(checkName("scope", p.Scope), checkName("name", p.Name), checkTime("expires_at", p.ExpiresAt))
}

// secretPrefix lets people and scanners recognise a token.
const secretPrefix = "stemma_"

func newSecret() string { return secretPrefix + rand.Text() }

// hashSecret needs no salt or stretching, as a secret has 128 random bits.
func hashSecret(secret string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(secret))) }

// CreateToken makes a scoped token, and stores its hash. A session's token goes
// when the session does, and no fork or bundle has it. A scope need not have a channel yet.
func (s *Store) CreateToken(ctx context.Context, p CreateTokenParams) (CreatedToken, error) {
	if err := cmp.Or(grantIn(ctx).require(AccessHome, "making a token"), p.check(s.now())); err != nil {
		return CreatedToken{}, err
	}
	id, secret := newID(), newSecret()
	return write(ctx, s, func(tx *sqlite.Tx) (_ CreatedToken, err error) {
		var session sessionState
		if p.SessionID != "" {
			session, err = findSession(tx, p.SessionID)
			if err != nil {
				return CreatedToken{}, err
			}
			if err := markUsed(tx, session.ID); err != nil {
				return CreatedToken{}, err
			}
		}
		if err := tx.Exec(`INSERT INTO tokens (id, hash, name, session, scope, access, created_at, expires_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
			id, hashSecret(secret), p.Name, sqlite.Null(session.PK), sqlite.Null(p.Scope), p.Access, tx.Now, p.ExpiresAt); err != nil {
			return CreatedToken{}, err
		}
		token, err := findToken(tx, id)
		return CreatedToken{token.Token, secret}, err
	})
}

// ListTokensParams filters a list. The zero value lists the tokens that work.
type ListTokensParams struct {
	// SessionID and Scope, if set, must be the token's.
	SessionID, Scope string
	// All adds those that have expired or been revoked.
	All bool
	// Limit is the most in a page, and Page the Next of the page before.
	Limit int
	Page  string
}

// TokenPage is part of a list.
type TokenPage struct {
	Tokens []Token `json:"tokens" doc:"The oldest first."`
	Next   string  `json:"next,omitempty" doc:"The page to ask for next; absent on the last."`
}

// ListTokens returns scoped tokens, oldest first.
func (s *Store) ListTokens(ctx context.Context, p ListTokensParams) (TokenPage, error) {
	size, sizeErr := pageSize(p.Limit)
	after, pageErr := parsePage(p.Page, int64(0))
	if err := cmp.Or(grantIn(ctx).require(AccessHome, "listing tokens"), sizeErr, pageErr); err != nil {
		return TokenPage{}, err
	}
	return read(ctx, s, func(tx *sqlite.Tx) (TokenPage, error) {
		if err := (Target{SessionID: p.SessionID, Scope: p.Scope}).checkFilter(tx); err != nil {
			return TokenPage{}, err
		}
		rows, next, err := selectPage(tx, size, func(t tokenRow) int64 { return t.PK }, selectTokens+`
			WHERE t.pk > ?2 AND ?3 IN ('', s.id) AND ?4 IN ('', t.scope) AND (?5 OR state = 'active')
			ORDER BY t.pk LIMIT ?6`, tx.Now, after, p.SessionID, p.Scope, p.All, size+1)
		page := TokenPage{Tokens: make([]Token, len(rows)), Next: next}
		for i, row := range rows {
			page.Tokens[i] = row.Token
		}
		return page, err
	})
}

// RevokeToken ends a token in every process, within a second. It takes the
// token's id, or the token itself. Revoking it again changes nothing.
func (s *Store) RevokeToken(ctx context.Context, id string) (Token, error) {
	if err := grantIn(ctx).require(AccessHome, "revoking a token"); err != nil {
		return Token{}, err
	}
	return write(ctx, s, func(tx *sqlite.Tx) (Token, error) {
		token, err := findToken(tx, id)
		if err != nil || token.State == TokenRevoked {
			return token.Token, err
		}
		token.State, token.RevokedAt = TokenRevoked, tx.Now
		return token.Token, tx.Exec(`UPDATE tokens SET revoked_at = ? WHERE pk = ?`, tx.Now, token.PK)
	})
}

// revokeTokens is for a restored backup, any of whose tokens may have been revoked after it was taken.
func revokeTokens(tx *sqlite.Tx) error {
	return tx.Exec(`UPDATE tokens SET revoked_at = ? WHERE revoked_at IS NULL`, tx.Now)
}

type tokenRow struct {
	Token
	PK, Session int64
}

// selectTokens takes the time as ?1.
const selectTokens = `
	SELECT t.pk, t.id, t.name, t.session, s.id AS session_id, t.scope, t.access, t.created_at, t.expires_at, t.revoked_at,
	       CASE WHEN t.revoked_at IS NOT NULL THEN 'revoked' WHEN t.expires_at <= ?1 THEN 'expired' ELSE 'active' END AS state
	FROM tokens t LEFT JOIN sessions s ON s.pk = t.session`

func findToken(tx *sqlite.Tx, idOrSecret string) (tokenRow, error) {
	token, found, err := sqlite.Get[tokenRow](tx, selectTokens+` WHERE t.id = ?2 OR t.hash = ?3`, tx.Now, idOrSecret, hashSecret(idOrSecret))
	switch {
	case err != nil || found:
		return token, err
	case len(idOrSecret) > len(newID()) || strings.Contains(idOrSecret, secretPrefix):
		return token, fault.NotFoundf("that token does not exist") // it may be a secret, so it is not repeated
	}
	return token, fault.Missing{Kind: "token", ID: idOrSecret}
}
