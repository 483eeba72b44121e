package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// ForkCron says what a fork does with its source's cron tasks.
type ForkCron string

// The choices. The zero value copies.
const (
	ForkCronCopy   ForkCron = "copy"   // clone each task, with a fresh id
	ForkCronPaused ForkCron = "paused" // the same, but pause the clones
	ForkCronMove   ForkCron = "move"   // give the tasks themselves to the fork
	ForkCronNone   ForkCron = "none"   // leave them, but for those that go with the fork's channel
)

// ForkParams describes a fork. Only SourceID is required.
type ForkParams struct {
	SourceID string `json:"-"`
	// ID is the fork's; it defaults to a ULID, or to a UUID if the source has a record log.
	ID string `json:"id,omitempty"`
	// At, an entry id, is the last entry that the fork inherits. Turn instead
	// keeps that many turns. With neither, the cut is at the head, or at the head
	// before the turn that is running.
	At   string `json:"at,omitempty"`
	Turn *int64 `json:"turn,omitempty"`
	// Title and Metadata default to the source's.
	Title    string          `json:"title,omitempty"`
	Metadata json.RawMessage `json:"metadata,omitempty"`
	// CWD is the fork's working directory. It defaults to the source's too.
	CWD  string   `json:"cwd,omitempty"`
	Cron ForkCron `json:"cron,omitempty" enum:"copy,paused,move,none"`
	// Channel, if set, is pointed at the fork.
	Scope   string `json:"scope,omitempty"`
	Channel string `json:"channel,omitempty"`
	// ExpectSession makes it an [ErrConflict] if Channel points anywhere else. "" expects no channel.
	ExpectSession *string `json:"-"`
	Reason        string  `json:"reason,omitempty"`
	// Key makes the call safe to retry: with the same key and arguments it
	// returns the fork that it made before.
	Key string `json:"key,omitempty"`
}

func (p *ForkParams) check() error {
	p.Cron = cmp.Or(p.Cron, ForkCronCopy)
	switch p.Cron {
	case ForkCronCopy, ForkCronPaused, ForkCronMove, ForkCronNone:
	default:
		return fault.Invalidf("cron %.64q is not one of copy, paused, move, none", p.Cron)
	}
	if p.At != "" && p.Turn != nil {
		return fault.Invalidf("give at or turn, not both")
	}
	if p.Turn != nil && *p.Turn < 0 {
		return fault.Invalidf("turn %d is negative", *p.Turn)
	}
	return cmp.Or(
		checkName("id", p.ID), checkText("title", p.Title), checkText("cwd", p.CWD), checkMetadata(p.Metadata),
		checkName("scope", p.Scope), checkName("channel", p.Channel), checkText("reason", p.Reason), checkName("key", p.Key))
}

// Fork makes a session that shares its source's history up to a cut, and copies
// no entry. One commit holds the session, its provenance, its children, its cron
// tasks, its files and the channel's move. Bindings and leases are never
// inherited. An ID that is taken is an [ErrConflict], and changes nothing.
// For each instance of the source, a fresh one is seeded first and claimed in
// that commit; if seeding fails there is no fork.
//
// No channel gets one job twice. The clone of a task that delivers to a channel
// delivers to the fork's own, or else the copy whose session lacks the channel
// is paused. The result's Notices say which.
func (s *Store) Fork(ctx context.Context, p ForkParams) (Session, error) {
	if err := cmp.Or(checkID("session id", p.SourceID), p.check()); err != nil {
		return Session{}, err
	}
	if err := s.admitFork(ctx, &p); err != nil {
		return Session{}, fmt.Errorf("fork %q: %w", p.SourceID, err)
	}
	var forked Session
	seeded, err := s.seedFork(ctx, p)
	defer seeded.release(ctx, s)
	if err == nil {
		forked, err = write(ctx, s, func(tx *sqlite.Tx) (Session, error) { return (&forkCommit{instances: seeded}).fork(tx, p) })
	}
	if err != nil {
		return Session{}, fmt.Errorf("fork %q: %w", p.SourceID, err)
	}
	return forked, nil
}

// forkCommit is one commit that forks a session and its children.
type forkCommit struct {
	instances  forkInstances
	tasks      taskChanges
	delivering []CronTask // the live clones that deliver to a channel
}

func (f *forkCommit) fork(tx *sqlite.Tx, p ForkParams) (Session, error) {
	if id, err := earlierFork(tx, p); err != nil {
		return Session{}, err
	} else if id != "" {
		return loadSession(tx, id)
	}
	target, err := f.forkSession(tx, p, "")
	if err != nil {
		return Session{}, err
	}
	if p.Channel != "" {
		if _, err := expectChannel(tx, channelKeyOf(p.Scope, p.Channel), p.ExpectSession); err != nil {
			return Session{}, err
		}
		if err := moveChannel(tx, channelKeyOf(p.Scope, p.Channel), target, cmp.Or(p.Reason, "the session was forked"), &f.tasks); err != nil {
			return Session{}, err
		}
	}
	forked, err := loadSession(tx, target.ID)
	forked.Notices = f.tasks.notices
	return forked, err
}

// forkSession forks one session, for an owner if it is a child, and then its children.
func (f *forkCommit) forkSession(tx *sqlite.Tx, p ForkParams, ownerID string) (none sessionRef, _ error) {
	source, err := findSession(tx, p.SourceID)
	if err != nil {
		return none, err
	}
	source, err = releaseAfterDeadTurn(tx, source)
	if err != nil {
		return none, err
	}
	cut, err := findCut(tx, source, p)
	if err != nil {
		return none, err
	}
	target, err := insertFork(tx, p, source.PK, ownerID, cut)
	if err != nil {
		return none, err
	}
	origin := provenance{Source: source.sessionRef, EntryID: cut.ID, Seq: cut.Seq, At: tx.Now, Reason: p.Reason, Key: p.Key, Hash: p.hash()}
	if err := insertProvenance(tx, target, origin); err != nil {
		return none, err
	}
	if err := f.forkCronTasks(tx, source.sessionRef, target, p); err != nil {
		return none, err
	}
	if err := forkFiles(tx, source.sessionRef, target); err != nil {
		return none, err
	}
	if err := forkLog(tx, source.sessionRef, target, p.CWD); err != nil {
		return none, err
	}
	if err := f.instances.claim(tx, source.sessionRef, target); err != nil {
		return none, err
	}
	return target, f.forkChildren(tx, source, cut, target, p)
}

func findCut(tx *sqlite.Tx, source sessionState, p ForkParams) (node, error) {
	switch {
	case p.At != "":
		return findEntry(tx, source.sessionRef, p.At)
	case p.Turn != nil:
		cut, err := endOfTurn(tx, source.Head, *p.Turn)
		if err == nil && cut.Turn < *p.Turn {
			err = fault.Invalidf("turn %d is past the end: the session has %d", *p.Turn, cut.Turn)
		}
		return cut, err
	}
	if base, running, err := runningTurnBase(tx, source); err != nil || running {
		return base, err
	}
	return nodeAt(tx, source.Head)
}

// insertFork makes a session like the source, whose head is the cut.
func insertFork(tx *sqlite.Tx, p ForkParams, source int64, ownerID string, cut node) (sessionRef, error) {
	like, err := sqlite.Value[CreateSessionParams](tx,
		`SELECT title, agent, model, provider, system_prompt, cwd, metadata FROM sessions WHERE id = ?`, p.SourceID)
	if err != nil {
		return sessionRef{}, err
	}
	like.ID, like.OwnerID, like.Title, like.CWD = p.ID, ownerID, cmp.Or(p.Title, like.Title), cmp.Or(p.CWD, like.CWD)
	if len(p.Metadata) > 0 {
		like.Metadata = p.Metadata
	}
	if like.ID == "" {
		like.ID, err = forkID(tx, source)
		if err != nil {
			return sessionRef{}, err
		}
	}
	target, err := insertSession(tx, like)
	if err != nil {
		return sessionRef{}, err
	}
	if err := inheritChosenModel(tx, target.ID, p.SourceID); err != nil || cut.Seq == 0 {
		return target.sessionRef, err
	}
	// The empty branch is what keeps the inherited entries if the source goes.
	if _, err := insertBranch(tx, target.PK, 0, cut); err != nil {
		return sessionRef{}, err
	}
	return target.sessionRef, moveHead(tx, &target, cut.place)
}

// forkChildren forks the sub-agents that had started by the time of the cut.
func (f *forkCommit) forkChildren(tx *sqlite.Tx, source sessionState, cut node, target sessionRef, p ForkParams) error {
	type child struct {
		ID        string
		CreatedAt time.Time
	}
	children, err := sqlite.Select[child](tx, `
		SELECT id, created_at FROM sessions
		WHERE owner = ? AND (? OR created_at <= (SELECT time FROM entries WHERE pk = ?))
		ORDER BY pk`, source.PK, cut.place == source.Head, cut.PK)
	if err != nil {
		return err
	}
	for _, c := range children {
		forked, err := f.forkSession(tx, ForkParams{SourceID: c.ID, Cron: p.Cron, Reason: p.Reason}, target.ID)
		if err != nil {
			return err
		}
		// It keeps its start, by which a fork of the fork will place it in turn.
		if err := tx.Exec(`UPDATE sessions SET created_at = ? WHERE pk = ?`, c.CreatedAt, forked.PK); err != nil {
			return err
		}
	}
	return nil
}

// earlierFork returns the id of the fork that this request has made already, if any.
func earlierFork(tx *sqlite.Tx, p ForkParams) (string, error) {
	if p.Key == "" {
		return "", nil
	}
	earlier, found, err := sqlite.Get[struct{ SessionID, RequestHash string }](tx,
		`SELECT session_id, request_hash FROM forks WHERE request_key = ?`, p.Key)
	if found && earlier.RequestHash != p.hash() && earlier.RequestHash != "" { // a redaction may have dropped the hash
		return "", fault.Conflictf("key %q was already used for a different fork, %q", p.Key, earlier.SessionID)
	}
	return earlier.SessionID, err
}

// hash identifies the arguments of a request that has a key.
func (p *ForkParams) hash() string {
	if p.Key == "" {
		return ""
	}
	encoded, _ := json.Marshal(p) // its metadata has been checked
	return fmt.Sprintf("%x", sha256.Sum256(append(encoded, p.SourceID...)))
}
