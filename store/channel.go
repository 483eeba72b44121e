package store

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// DefaultScope is the scope that an empty one stands for.
const DefaultScope = "default"

// Channel maps a chat channel to the session that it talks to.
type Channel struct {
	// Scope is the bot or account that owns the channel.
	Scope   string `json:"scope"`
	Channel string `json:"channel"`
	// Label is a name for people, such as "#support".
	Label     string    `json:"label,omitempty"`
	SessionID string    `json:"session_id"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
	// Created reports that this call made the channel's session.
	Created bool `json:"created,omitempty"`
	// TasksMoved counts the cron tasks that this call moved with the channel.
	TasksMoved int `json:"tasks_moved,omitempty"`
	// TasksPaused counts those that it paused in a session which no longer has the channel.
	TasksPaused int `json:"tasks_paused,omitempty"`
}

// OpenChannelParams names a channel, and describes its session in case it needs one.
type OpenChannelParams struct {
	Scope   string `json:"-"`
	Channel string `json:"-"`
	// Label, if not empty, becomes the channel's.
	Label   string              `json:"label,omitempty"`
	Session CreateSessionParams `json:"session,omitzero"`
}

// OpenChannel returns a channel, first making it and a session for it if it
// does not exist. Callers that race all get the same session.
func (s *Store) OpenChannel(ctx context.Context, p OpenChannelParams) (Channel, error) {
	key := channelKeyOf(p.Scope, p.Channel)
	if err := cmp.Or(key.check(), checkName("label", p.Label), p.Session.check()); err != nil {
		return Channel{}, err
	}
	return write(ctx, s, func(tx *sqlite.Tx) (Channel, error) { return openChannel(tx, key, p.Label, p.Session) })
}

// Channel returns a channel that is open.
func (s *Store) Channel(ctx context.Context, scope, channel string) (Channel, error) {
	return read(ctx, s, func(tx *sqlite.Tx) (Channel, error) { return findChannel(tx, channelKeyOf(scope, channel)) })
}

// SetChannelParams says where to point a channel, or what to call it.
type SetChannelParams struct {
	Scope   string `json:"-"`
	Channel string `json:"-"`
	// SessionID, if not empty, is where it now points.
	SessionID string  `json:"session_id,omitempty"`
	Label     *string `json:"label,omitempty"`
	// ExpectSession makes it an [ErrConflict] if the channel points anywhere else. "" expects no channel.
	ExpectSession *string `json:"expect_session,omitempty"`
	Reason        string  `json:"reason,omitempty"`
}

// SetChannel points a channel at an existing session, making the channel if need
// be. The cron tasks that deliver to it go along in the same commit.
func (s *Store) SetChannel(ctx context.Context, p SetChannelParams) (Channel, error) {
	key := channelKeyOf(p.Scope, p.Channel)
	if p.SessionID == "" && p.Label == nil {
		return Channel{}, fault.Invalidf("give a session_id or a label")
	}
	if err := cmp.Or(checkName("label", deref(p.Label)), checkText("reason", p.Reason)); err != nil {
		return Channel{}, err
	}
	return write(ctx, s, func(tx *sqlite.Tx) (Channel, error) {
		if _, err := expectChannel(tx, key, p.ExpectSession); err != nil {
			return Channel{}, err
		}
		var tasks taskChanges
		if p.SessionID != "" {
			session, err := findSession(tx, p.SessionID)
			if err != nil {
				return Channel{}, err
			}
			if err := moveChannel(tx, key, session.sessionRef, p.Reason, &tasks); err != nil {
				return Channel{}, err
			}
		}
		if p.Label != nil {
			if err := labelChannel(tx, key, *p.Label); err != nil {
				return Channel{}, err
			}
		}
		return changedChannel(tx, key, tasks)
	})
}

// ResetChannelParams names a channel to start afresh.
type ResetChannelParams struct {
	Scope   string `json:"-"`
	Channel string `json:"-"`
	// ExpectSession is as in [SetChannelParams].
	ExpectSession *string `json:"expect_session,omitempty"`
	Reason        string  `json:"reason,omitempty"`
	// Cron is for the tasks that deliver to the channel.
	Cron ResetCron `json:"cron,omitempty" enum:"move,keep,pause"`
}

// ResetChannel points a channel at a new, empty session, which has the old
// one's agent, model, system prompt and cwd. The cron tasks that deliver to the
// channel go along in the same commit. The old session stays, with its other tasks.
func (s *Store) ResetChannel(ctx context.Context, p ResetChannelParams) (Channel, error) {
	if err := cmp.Or(checkText("reason", p.Reason), p.Cron.check()); err != nil {
		return Channel{}, err
	}
	return write(ctx, s, func(tx *sqlite.Tx) (Channel, error) { return resetChannel(tx, channelKeyOf(p.Scope, p.Channel), p) })
}

func resetChannel(tx *sqlite.Tx, key channelKey, p ResetChannelParams) (Channel, error) {
	old, err := expectChannel(tx, key, p.ExpectSession)
	if err != nil {
		return Channel{}, err
	}
	session, err := insertSessionLike(tx, old.SessionID)
	if err != nil {
		return Channel{}, err
	}
	tasks, err := resetCronTasks(tx, key, old.SessionID, session, p.Cron)
	if err != nil {
		return Channel{}, err
	}
	if err := pointChannel(tx, key, old.SessionID, session, cmp.Or(p.Reason, "the channel was reset")); err != nil {
		return Channel{}, err
	}
	c, err := changedChannel(tx, key, tasks)
	c.Created = true
	return c, err
}

// insertSessionLike makes an empty session with another's settings, if there is another.
func insertSessionLike(tx *sqlite.Tx, otherID string) (sessionRef, error) {
	like, err := sqlite.Value[CreateSessionParams](tx, `SELECT agent, model, provider, system_prompt, cwd FROM sessions WHERE id = ?`, otherID)
	if err != nil {
		return sessionRef{}, err
	}
	session, err := insertSession(tx, like)
	if err != nil || otherID == "" {
		return session.sessionRef, err
	}
	return session.sessionRef, inheritChosenModel(tx, session.ID, otherID)
}

// CloseChannelParams names a channel to remove.
type CloseChannelParams struct {
	Scope   string
	Channel string
	// ExpectSession is as in [SetChannelParams].
	ExpectSession *string
	Reason        string
}

// CloseChannel removes a channel and leaves its session.
func (s *Store) CloseChannel(ctx context.Context, p CloseChannelParams) error {
	if err := checkText("reason", p.Reason); err != nil {
		return err
	}
	key := channelKeyOf(p.Scope, p.Channel)
	return s.db.Write(ctx, func(tx *sqlite.Tx) error {
		c, err := findChannel(tx, key)
		if err != nil {
			return err
		}
		if _, err := expectChannel(tx, key, p.ExpectSession); err != nil {
			return err
		}
		return closeChannel(tx, c, cmp.Or(p.Reason, "the channel was closed"))
	})
}

// ListChannelsParams filters a list. The zero value lists the channels of every scope.
type ListChannelsParams struct {
	Scope     string
	SessionID string
	Limit     int
	Page      string // the Next of the page before
}

// ChannelPage is part of a list. Next is empty on the last page.
type ChannelPage struct {
	Channels []Channel `json:"channels"`
	Next     string    `json:"next,omitempty"`
}

// ListChannels returns channels in order of scope and name.
func (s *Store) ListChannels(ctx context.Context, p ListChannelsParams) (ChannelPage, error) {
	size, err := pageSize(p.Limit)
	if err != nil {
		return ChannelPage{}, err
	}
	after, err := parsePage(p.Page, channelKey{Scope: p.Scope})
	if err != nil {
		return ChannelPage{}, err
	}
	ofSession := `?4 = ''`
	if p.SessionID != "" {
		ofSession = `s.id = ?4`
	}
	return read(ctx, s, func(tx *sqlite.Tx) (page ChannelPage, err error) {
		args := []any{after.Scope, after.Channel, p.Scope, p.SessionID}
		inGrant := grantedChannels(tx, &args)
		page.Channels, page.Next, err = selectPage(tx, size, func(c Channel) channelKey { return channelKey{c.Scope, c.Channel} }, selectChannels+`
			WHERE (c.scope, c.channel) > (?1, ?2) AND ?3 IN ('', c.scope) AND `+ofSession+inGrant+`
			ORDER BY c.scope, c.channel LIMIT ?`, append(args, size+1)...)
		return page, err
	})
}

type channelKey struct{ Scope, Channel string }

func channelKeyOf(scope, channel string) channelKey {
	return channelKey{cmp.Or(scope, DefaultScope), channel}
}

func (k channelKey) check() error {
	return cmp.Or(checkID("scope", k.Scope), checkID("channel", k.Channel))
}

const selectChannels = `
	SELECT c.scope, c.channel, c.label, s.id AS session_id, c.created_at, c.updated_at
	FROM channels c JOIN sessions s ON s.pk = c.session`

func lookUpChannel(tx *sqlite.Tx, key channelKey) (Channel, bool, error) {
	if err := key.check(); err != nil {
		return Channel{}, false, err
	}
	args := []any{key.Scope, key.Channel}
	inGrant := grantedChannels(tx, &args)
	return sqlite.Get[Channel](tx, selectChannels+` WHERE c.scope = ? AND c.channel = ?`+inGrant, args...)
}

func findChannel(tx *sqlite.Tx, key channelKey) (Channel, error) {
	c, found, err := lookUpChannel(tx, key)
	if err == nil && !found {
		err = fmt.Errorf("%w in scope %q", fault.Missing{Kind: "channel", ID: key.Channel}, key.Scope)
	}
	return c, err
}

// expectChannel returns the channel, or the zero Channel, if the caller may change it and it points where expected.
func expectChannel(tx *sqlite.Tx, key channelKey, expected *string) (Channel, error) {
	if err := grantOf(tx).admitScope(key.Scope); err != nil {
		return Channel{}, err
	}
	c, _, err := lookUpChannel(tx, key)
	if err == nil && expected != nil && *expected != c.SessionID {
		err = fault.Conflictf("channel %q points at session %q, not %.600q (read it again)", key.Channel, c.SessionID, *expected)
	}
	return c, err
}

func openChannel(tx *sqlite.Tx, key channelKey, label string, like CreateSessionParams) (Channel, error) {
	grant := grantOf(tx)
	if err := cmp.Or(grant.admitScope(key.Scope), grant.admitSettings(like)); err != nil {
		return Channel{}, err
	}
	c, found, err := lookUpChannel(tx, key)
	if err == nil && !found {
		c, err = startChannel(tx, key, like)
	}
	if err != nil || label == "" || label == c.Label {
		return c, err
	}
	c.Label, c.UpdatedAt = label, tx.Now
	return c, labelChannel(tx, key, label)
}

// startChannel makes a channel, and a session for it.
func startChannel(tx *sqlite.Tx, key channelKey, like CreateSessionParams) (Channel, error) {
	session, err := insertSession(tx, like)
	if err != nil {
		return Channel{}, err
	}
	var tasks taskChanges
	if err := moveChannel(tx, key, session.sessionRef, "the channel was opened", &tasks); err != nil {
		return Channel{}, err
	}
	c, err := changedChannel(tx, key, tasks)
	c.Created = true
	return c, err
}

func changedChannel(tx *sqlite.Tx, key channelKey, tasks taskChanges) (Channel, error) {
	c, err := findChannel(tx, key)
	c.TasksMoved, c.TasksPaused = tasks.moved, tasks.paused
	return c, err
}

// moveChannel points a channel at a session, and takes its cron tasks along.
func moveChannel(tx *sqlite.Tx, key channelKey, to sessionRef, reason string, changes *taskChanges) error {
	old, _, err := lookUpChannel(tx, key)
	if err != nil || old.SessionID == to.ID {
		return err
	}
	tasks, err := channelTasks(tx, key, old.SessionID)
	if err != nil {
		return err
	}
	if err := changes.follow(tx, tasks, to); err != nil {
		return err
	}
	return pointChannel(tx, key, old.SessionID, to, reason)
}

func pointChannel(tx *sqlite.Tx, key channelKey, fromID string, to sessionRef, reason string) error {
	if err := grantOf(tx).admitScope(key.Scope); err != nil {
		return err
	}
	if err := tx.Exec(`
		INSERT INTO channels (scope, channel, session, label, created_at, updated_at) VALUES (?1, ?2, ?3, '', ?4, ?4)
		ON CONFLICT DO UPDATE SET session = ?3, updated_at = ?4`,
		key.Scope, key.Channel, to.PK, tx.Now); err != nil {
		return err
	}
	if err := cmp.Or(joinScope(tx, to.PK, key.Scope), leaveScopes(tx, to.ID), leaveScopes(tx, fromID)); err != nil {
		return err
	}
	return record(tx, to, Event{Kind: EventChannelMoved, Scope: key.Scope, Channel: key.Channel, Old: fromID, New: to.ID, Reason: reason})
}

func labelChannel(tx *sqlite.Tx, key channelKey, label string) error {
	return tx.Exec(`UPDATE channels SET label = ?, updated_at = ? WHERE scope = ? AND channel = ?`, label, tx.Now, key.Scope, key.Channel)
}

// closeChannels removes the channels of a session that is being deleted.
func closeChannels(tx *sqlite.Tx, session sessionRef, reason string) error {
	channels, err := sqlite.Select[Channel](tx, selectChannels+` WHERE c.session = ?`, session.PK)
	if err != nil {
		return err
	}
	why := "its session was deleted"
	if reason != "" {
		why += ": " + reason
	}
	for _, c := range channels {
		if err := closeChannel(tx, c, why); err != nil {
			return err
		}
	}
	return nil
}

// closeChannel records the closing for no session, so that it outlives them:
// it is the answer to why the channel forgot everything.
func closeChannel(tx *sqlite.Tx, c Channel, reason string) error {
	if err := tx.Exec(`DELETE FROM channels WHERE scope = ? AND channel = ?`, c.Scope, c.Channel); err != nil {
		return err
	}
	if err := leaveScopes(tx, c.SessionID); err != nil {
		return err
	}
	return record(tx, sessionRef{ID: c.SessionID},
		Event{Kind: EventChannelClosed, Scope: c.Scope, Channel: c.Channel, Old: c.SessionID, New: c.Label, Reason: reason})
}
