package store

import (
	"context"
	"encoding/json"
	"math"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// ArchivedFilter says what a list does with archived sessions.
type ArchivedFilter string

// The choices. The zero value excludes them.
const (
	ArchivedExclude ArchivedFilter = "exclude"
	ArchivedInclude ArchivedFilter = "include"
	ArchivedOnly    ArchivedFilter = "only"
)

// ListSessionsParams filters a list. The zero value lists the sessions that
// are neither archived nor children.
type ListSessionsParams struct {
	// Match is part of the id or the title, whatever its case and accents.
	Match string
	CWD   string
	// Agent matches the session's agent, or any that is bound to it.
	Agent    string
	Archived ArchivedFilter
	// Metadata matches top-level keys. A value that is not a string matches its JSON text.
	Metadata map[string]string
	// OwnerID lists the children of this session.
	OwnerID string
	// IncludeChildren lists child sessions among the others.
	IncludeChildren bool
	// NoChannel leaves out sessions that belong, or once belonged, to a channel.
	NoChannel bool

	Limit int
	Page  string // the Next of the page before
}

// SessionPage is part of a list. Next is empty on the last page.
type SessionPage struct {
	Sessions []Session `json:"sessions"`
	Next     string    `json:"next,omitempty"`
}

// tickOf is a session's updated_tick, which must be set with its updated_at.
// Lists are indexed by it, so each page sorts the sessions that share a tick with one of its own.
func tickOf(updatedAt int64) int64 { return updatedAt >> 24 }

type sessionKey struct{ UpdatedAt, PK int64 }

// ListSessions returns sessions, the most recently updated first.
func (s *Store) ListSessions(ctx context.Context, p ListSessionsParams) (SessionPage, error) {
	size, err := pageSize(p.Limit)
	if err != nil {
		return SessionPage{}, err
	}
	after, err := parsePage(p.Page, sessionKey{math.MaxInt64, math.MaxInt64})
	if err != nil {
		return SessionPage{}, err
	}
	return read(ctx, s, func(tx *sqlite.Tx) (SessionPage, error) {
		where, args, err := p.conditions(tx)
		if err != nil {
			return SessionPage{}, err
		}
		args = append(args, tickOf(after.UpdatedAt), after.UpdatedAt, after.PK)
		inGrant := grantedAmongMany(tx, "s.pk", &args)
		rows, next, err := selectPage(tx, size, func(r sessionRow) sessionKey { return sessionKey{r.UpdatedAt.UnixNano(), r.PK} },
			selectSessions+`
			WHERE s.pk IN (
				SELECT s.pk FROM sessions s WHERE `+where+` s.updated_tick <= ? AND (s.updated_at, s.pk) < (?, ?)`+inGrant+`
				ORDER BY s.updated_tick DESC, s.updated_at DESC, s.pk DESC LIMIT ?)
			ORDER BY s.updated_at DESC, s.pk DESC`,
			append(args, size+1)...)
		if err != nil {
			return SessionPage{}, err
		}
		page := SessionPage{Sessions: make([]Session, len(rows)), Next: next}
		for i, row := range rows {
			page.Sessions[i], err = row.session(tx)
			if err != nil {
				return SessionPage{}, err
			}
		}
		return page, nil
	})
}

// LatestSession returns the first session that [Store.ListSessions] would, or [ErrNotFound].
func (s *Store) LatestSession(ctx context.Context, p ListSessionsParams) (Session, error) {
	p.Limit = 1
	page, err := s.ListSessions(ctx, p)
	if err != nil {
		return Session{}, err
	}
	if len(page.Sessions) == 0 {
		return Session{}, fault.NotFoundf("no sessions")
	}
	return page.Sessions[0], nil
}

// conditions returns the filters as SQL, each followed by AND.
func (p *ListSessionsParams) conditions(tx *sqlite.Tx) (where string, args []any, err error) {
	add := func(condition string, values ...any) {
		where, args = where+condition+" AND ", append(args, values...)
	}
	switch p.Archived {
	case "", ArchivedExclude:
		add(`s.archived_at IS NULL`)
	case ArchivedOnly:
		add(`s.archived_at IS NOT NULL`)
	case ArchivedInclude:
	default:
		return "", nil, fault.Invalidf("archived %.64q is not one of exclude, include, only", p.Archived)
	}
	if p.OwnerID != "" {
		owner, err := findSession(tx, p.OwnerID)
		if err != nil {
			return "", nil, err
		}
		add(`s.owner = ?`, owner.PK)
	} else if !p.IncludeChildren {
		ownerInGrant := granted(tx, "s.owner", &args) // a child whose owner is outside the grant seems to have none
		add(`NOT (s.owner IS NOT NULL` + ownerInGrant + `)`)
	}
	if p.Match != "" {
		values, err := nameMatchArgs(tx, p.Match)
		if err != nil {
			return "", nil, err
		}
		add(nameMatches, values...)
	}
	if p.CWD != "" {
		add(`s.cwd = ?`, p.CWD)
	}
	if p.Agent != "" {
		add(`(s.agent = ? OR EXISTS (SELECT 1 FROM bindings WHERE session = s.pk AND agent = ?))`, p.Agent, p.Agent)
	}
	if p.NoChannel {
		add(`NOT EXISTS (SELECT 1 FROM events WHERE session = s.pk AND kept AND kind = 'channel_moved')`)
	}
	if len(p.Metadata) > 0 {
		wanted, err := json.Marshal(p.Metadata)
		if err != nil {
			return "", nil, err
		}
		add(`NOT EXISTS (
			SELECT 1 FROM json_each(?) wanted WHERE NOT EXISTS (
				SELECT 1 FROM json_each(s.metadata) held
				WHERE held.key = wanted.key
				  AND wanted.value = iif(held.type IN ('true', 'false', 'null'), held.type, CAST(held.value AS TEXT))))`,
			json.RawMessage(wanted))
	}
	return where, args, nil
}
