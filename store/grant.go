package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// Access is how much a grant allows, or how much a request needs.
type Access string

// The levels. Each includes those before it.
const (
	AccessRead  Access = "read"
	AccessWrite Access = "write"
	AccessRun   Access = "run"  // have an agent on the host take a turn
	AccessHome  Access = "home" // SQL, instances, housekeeping, and all else that steers an agent on the host
)

var accessLevels = []Access{AccessRead, AccessWrite, AccessRun, AccessHome}

// Grant is what a caller may see and do. The zero Grant admits nothing.
type Grant struct {
	// SessionID is the one session that it covers, with its children.
	SessionID string
	// Scope, in place of that, covers a scope's channels and their sessions. With neither, it covers the whole store.
	Scope string
	// Access is what it allows there.
	Access Access
	// TokenID is set if it came from [Store.CreateToken].
	TokenID string
	// TurnID is set if it came from [Store.CreateTurnToken].
	TurnID string
	// Agent fires the tasks that are added under it: that turn's, or else the one in [GrantParams].
	Agent string

	session int64  // SessionID's key, which no later session has
	hash    string // of its token
	asks    bool   // it came from [Store.CreateAskingTurnToken]
}

// HomeGrant returns the grant of everything.
func HomeGrant() Grant { return Grant{Access: AccessHome} }

// GrantParams describes a grant. Give one of SessionID, Scope and All.
type GrantParams struct {
	// SessionID is a session, with its children.
	SessionID string
	// Scope is a scope's channels and their sessions.
	Scope string
	// All is every session.
	All bool
	// ReadOnly gives [AccessRead], in place of [AccessWrite].
	ReadOnly bool
	// Agent, with SessionID, lets the holder add tasks that this agent fires, as a turn's token does.
	Agent string
}

// NewGrant returns a grant with no token, for a caller in this process.
func (s *Store) NewGrant(ctx context.Context, p GrantParams) (Grant, error) {
	g := Grant{SessionID: p.SessionID, Scope: p.Scope, Access: AccessWrite, Agent: p.Agent}
	if p.ReadOnly {
		g.Access = AccessRead
	}
	if p.All == g.narrow() || p.SessionID != "" && p.Scope != "" {
		return Grant{}, fault.Invalidf("grant one of a session, a scope and all")
	}
	if p.Agent != "" && p.SessionID == "" { // the limits on an agent's tasks are for each session
		return Grant{}, fault.Invalidf("only the grant of one session can have an agent")
	}
	if err := cmp.Or(grantIn(ctx).require(AccessHome, "making a grant"), checkName("scope", p.Scope), checkName("agent", p.Agent)); err != nil {
		return Grant{}, err
	}
	if p.SessionID == "" {
		return g, nil
	}
	return read(ctx, s, func(tx *sqlite.Tx) (Grant, error) {
		session, err := findSession(tx, p.SessionID)
		g.session = session.PK
		return g, err
	})
}

type grantKey struct{}

// Admit returns an [ErrForbidden] unless the grant has the access that a request
// needs. Otherwise it returns a context that holds the Store's methods to the
// grant, inside their transactions: what is outside it does not exist for them.
//
// Only need keeps a reader from writing, or anyone from the methods that work
// on the whole home, such as Query, Import and Prune. Those need [AccessHome].
func (g Grant) Admit(ctx context.Context, need Access) (context.Context, error) {
	if err := g.require(need, "this"); err != nil {
		return nil, err
	}
	return context.WithValue(ctx, grantKey{}, g), nil
}

// GrantOf returns the grant that admitted ctx, or the zero Grant if none did.
func GrantOf(ctx context.Context) Grant {
	g, _ := ctx.Value(grantKey{}).(Grant)
	return g
}

// WithoutGrant returns a context for the host's own work on a request that has been admitted.
func WithoutGrant(ctx context.Context) context.Context {
	return context.WithValue(ctx, grantKey{}, nil)
}

// grantIn returns what holds a call. One that no grant admitted is the host's own.
func grantIn(ctx context.Context) Grant { return cmp.Or(GrantOf(ctx), HomeGrant()) }

func grantOf(tx *sqlite.Tx) Grant { return grantIn(tx.Caller) }

// narrow reports whether any session is outside the grant.
func (g Grant) narrow() bool { return g.SessionID != "" || g.Scope != "" }

func (g Grant) allows(need Access) bool {
	level := slices.Index(accessLevels, need)
	return level >= 0 && slices.Index(accessLevels, g.Access) >= level
}

// require returns an error, which says what was refused, unless the grant allows need.
func (g Grant) require(need Access, what string) error {
	switch {
	case g.allows(need):
		return nil
	case need == AccessWrite && g.Access == AccessRead:
		return fault.Forbiddenf("%s needs write access, and the grant is read-only", what)
	case need == AccessRun:
		return fault.Forbiddenf("%s needs a token that may run turns (stemma token create --run)", what)
	}
	return fault.Forbiddenf("%s needs the home's token", what)
}
