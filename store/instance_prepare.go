package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/instancedir"
	"github.com/stemma-store/stemma/internal/sqlite"
	"github.com/stemma-store/stemma/store/agent"
)

// PrepareInstanceParams says which instance to prepare. Only Agent is required.
type PrepareInstanceParams struct {
	// Agent gives its Name and its Layout, with the defaults of its Driver. Nothing else of it is used or stored.
	Agent agent.Spec
	// ID names the directory: up to 128 ASCII letters, digits, dots, dashes and
	// underscores. It defaults to the session's newest instance of this agent,
	// or else to a ULID.
	ID string
	// SessionID gives the instance to a session: it is then destroyed when that
	// is archived or deleted, and a fork gets one like it.
	SessionID string
	// Shared, in place of ID and SessionID, is the agent's one instance for all sessions.
	Shared bool
}

func (p *PrepareInstanceParams) check() error {
	if p.Shared && (p.ID != "" || p.SessionID != "") {
		return fault.Invalidf("a shared instance takes no id and no session")
	}
	p.Agent = p.Agent.WithDefaults()
	if p.Shared {
		p.ID = sharedInstanceID(p.Agent.Name)
	}
	if p.ID != "" {
		if err := instancedir.CheckID(p.ID); err != nil {
			return err
		}
	}
	return cmp.Or(checkID("agent", p.Agent.Name), instancedir.Check(p.Agent.Layout))
}

func sharedInstanceID(agentName string) string {
	if id := "shared-" + agentName; instancedir.CheckID(id) == nil && id == strings.ToLower(id) {
		return id
	}
	return fmt.Sprintf("shared-%.8x", sha256.Sum256([]byte(agentName)))
}

// PreparedInstance is an instance, and what became of its auth files.
type PreparedInstance struct {
	Instance
	// Created is false if the directory was there already.
	Created bool         `json:"created"`
	Copied  []CopiedFile `json:"copied"`
	// Missing lists the auth files that the user does not have.
	Missing []string `json:"missing"`
	// ExpiresAt is when the first of the copied access tokens expires, if that is known.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// CopiedFile is a file that was copied into an instance.
type CopiedFile struct {
	Path                string `json:"path"` // under the instance's directory
	Source              string `json:"source"`
	RefreshTokenBlanked bool   `json:"refresh_token_blanked"`
}

// PrepareInstance makes a private directory for an agent and copies in its auth
// files, without their refresh tokens unless its Layout says otherwise. For an
// instance that exists, it copies them again and keeps the agent's state. A
// source that is missing is reported; one that cannot be read is an error, and
// nothing changes. An ID that is another agent's or session's is an [ErrConflict].
func (s *Store) PrepareInstance(ctx context.Context, p PrepareInstanceParams) (PreparedInstance, error) {
	if err := p.check(); err != nil {
		return PreparedInstance{}, err
	}
	seed, err := instancedir.LoadSeed(p.Agent.Layout, s.userHome)
	if err != nil {
		return PreparedInstance{}, fmt.Errorf("prepare an instance of %q: %w", p.Agent.Name, err)
	}
	for {
		prepared, err := s.tryPrepare(ctx, p, seed)
		if !errors.Is(err, errInstanceTaken) {
			return prepared, err
		}
	}
}

// errInstanceTaken means that another call has just given the session an instance, which this one should share.
var errInstanceTaken = errors.New("the session has an instance now")

func (s *Store) tryPrepare(ctx context.Context, p PrepareInstanceParams, seed instancedir.Seed) (none PreparedInstance, err error) {
	id := p.ID
	if id == "" {
		id, err = read(ctx, s, func(tx *sqlite.Tx) (string, error) { return sessionInstanceID(tx, p) })
		if err != nil {
			return none, err
		}
	}
	dir, err := instancedir.Lock(ctx, s.home, orNewID(id))
	if err != nil {
		return none, err
	}
	defer s.releaseInstance(ctx, dir)
	if err := s.removeUnlessReady(ctx, dir); err != nil {
		return none, err
	}
	existed, err := dir.Exists()
	if err != nil {
		return none, err
	}
	if err := s.db.Write(ctx, func(tx *sqlite.Tx) error { return reserveInstance(tx, dir.ID, p, existed) }); err != nil {
		return none, err
	}
	if err := dir.Seed(seed); err != nil {
		return none, err
	}
	row, err := write(ctx, s, func(tx *sqlite.Tx) (instanceRow, error) {
		session, err := optionalSession(tx, p.SessionID)
		if err != nil {
			return instanceRow{}, err
		}
		return readyInstance(tx, dir.ID, session, seed.Layout)
	})
	if err != nil {
		return none, err
	}
	return preparedInstance(s.describeInstance(row), seed, !existed), nil
}

// sessionInstanceID returns the session's newest instance of the agent, if it has one.
func sessionInstanceID(tx *sqlite.Tx, p PrepareInstanceParams) (string, error) {
	session, err := optionalSession(tx, p.SessionID)
	if err != nil {
		return "", err
	}
	return sqlite.Value[string](tx, `
		SELECT id FROM instances WHERE session = ? AND agent = ? AND state <> 'condemned'
		ORDER BY pk DESC LIMIT 1`, session.PK, p.Agent.Name)
}

// reserveInstance makes sure that id has a row, and that it is p's to prepare.
func reserveInstance(tx *sqlite.Tx, id string, p PrepareInstanceParams, dirExists bool) error {
	session, err := optionalSession(tx, p.SessionID)
	if err != nil {
		return err
	}
	row, found, err := sqlite.Get[instanceRow](tx, selectInstances+` WHERE lower(i.id) = lower(?)`, id)
	switch {
	case err != nil:
		return err
	case !found:
	case row.ID != id:
		return instancedir.CaseConflict(id, row.ID)
	case row.Agent != p.Agent.Name:
		return fault.Conflictf("instance %q belongs to agent %q (pick another id)", id, row.Agent)
	case session.PK != 0 && row.Session.PK != 0 && row.Session != session:
		return fault.Conflictf("instance %q belongs to session %q (pick another id)", id, row.Session.ID)
	default:
		return nil
	}
	if p.ID == "" {
		if other, err := sessionInstanceID(tx, p); err != nil || other != "" {
			return cmp.Or(err, errInstanceTaken)
		}
	}
	// A directory that outlived its row, as after a restore, is taken back as
	// ready: were this call to fail, one that is preparing would be removed.
	state := InstancePreparing
	if dirExists {
		state = InstanceReady
	}
	return tx.Exec(`INSERT INTO instances (id, agent, session, state, created_at, layout) VALUES (?, ?, ?, ?, ?, ?)`,
		id, p.Agent.Name, sqlite.Null(session.PK), state, tx.Now, encodeLayout(p.Agent.Layout))
}

// readyInstance records that a directory has been seeded, for a session if one is given.
func readyInstance(tx *sqlite.Tx, id string, session sessionRef, layout agent.Layout) (instanceRow, error) {
	row, err := findInstance(tx, id)
	if err != nil {
		return row, err
	}
	if row.State == InstanceCondemned {
		return row, fault.Conflictf("instance %q was destroyed while it was being prepared", id)
	}
	session = cmp.Or(session, row.Session)
	if err := tx.Exec(`
		UPDATE instances SET state = 'ready', session = ?, prepared_at = ?, stopped_at = NULL, reason = NULL, layout = ?
		WHERE pk = ?`, sqlite.Null(session.PK), tx.Now, encodeLayout(layout), row.PK); err != nil {
		return row, err
	}
	if err := markUsed(tx, session.ID); err != nil {
		return row, err
	}
	if row.PreparedAt.IsZero() {
		if err := record(tx, session, Event{Kind: EventInstanceCreated, Agent: row.Agent, SubjectID: id}); err != nil {
			return row, err
		}
	}
	return findInstance(tx, id)
}

func preparedInstance(instance Instance, seed instancedir.Seed, created bool) PreparedInstance {
	p := PreparedInstance{Instance: instance, Created: created, Copied: []CopiedFile{}, Missing: []string{}}
	for _, f := range seed.Auth {
		if f.Missing {
			p.Missing = append(p.Missing, f.Source)
		}
	}
	for _, f := range slices.Concat(seed.Auth, seed.Partial, seed.Config) {
		if !f.Missing {
			p.Copied = append(p.Copied, CopiedFile{Path: f.Name, Source: f.Source, RefreshTokenBlanked: f.Blanked})
		}
		if !f.ExpiresAt.IsZero() && (p.ExpiresAt.IsZero() || f.ExpiresAt.Before(p.ExpiresAt)) {
			p.ExpiresAt = f.ExpiresAt
		}
	}
	return p
}
