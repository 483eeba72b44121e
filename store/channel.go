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

// SetChannel points a channel at an existing session, making the channel if need be.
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
		if p.SessionID != "" {
			session, err := findSession(tx, p.SessionID)
			if err != nil {
				return Channel{}, err
			}
			if _, err := pointChannel(tx, key, session.sessionRef, p.Reason); err != nil {
				return Channel{}, err
			}
		}
		if p.Label != nil {
			if err := labelChannel(tx, key, *p.Label); err != nil {
				return Channel{}, err
			}
		}
		return findChannel(tx, key)
	})
}

// ResetChannelParams names a channel to start afresh.
type ResetChannelParams struct {
	Scope   string `json:"-"`
	Channel string `json:"-"`
	// ExpectSession is as in [SetChannelParams].
	ExpectSession *string `json:"expect_session,omitempty"`
	Reason        string  `json:"reason,omitempty"`
}

// ResetChannel points a channel at a new, empty session, which has the old
// one's agent, model, system prompt and cwd. The old session stays, with its cron tasks.
func (s *Store) ResetChannel(ctx context.Context, p ResetChannelParams) (Channel, error) {
	key := channelKeyOf(p.Scope, p.Channel)
	if err := checkText("reason", p.Reason); err != nil {
		return Channel{}, err
	}
	return write(ctx, s, func(tx *sqlite.Tx) (Channel, error) {
		old, err := expectChannel(tx, key, p.ExpectSession)
		if err != nil {
			return Channel{}, err
		}
		like, err := sqlite.Value[CreateSessionParams](tx,
			`SELECT agent, model, provider, system_prompt, cwd FROM sessions WHERE id = ?`, old.SessionID)
		if err != nil {
			return Channel{}, err
		}
		c, err := startChannel(tx, key, like, cmp.Or(p.Reason, "the channel was reset"))
		if err != nil {
			return Channel{}, err
		}
		return c, inheritChosenModel(tx, c.SessionID, old.SessionID)
	})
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
		page.Channels, page.Next, err = selectPage(tx, size, func(c Channel) channelKey { return channelKey{c.Scope, c.Channel} }, selectChannels+`
			WHERE (c.scope, c.channel) > (?1, ?2) AND ?3 IN ('', c.scope) AND `+ofSession+`
			ORDER BY c.scope, c.channel LIMIT ?5`, after.Scope, after.Channel, p.Scope, p.SessionID, size+1)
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
	return sqlite.Get[Channel](tx, selectChannels+` WHERE c.scope = ? AND c.channel = ?`, key.Scope, key.Channel)
}

func findChannel(tx *sqlite.Tx, key channelKey) (Channel, error) {
	c, found, err := lookUpChannel(tx, key)
	if err == nil && !found {
		err = fmt.Errorf("%w in scope %q", fault.Missing{Kind: "channel", ID: key.Channel}, key.Scope)
	}
	return c, err
}

// expectChannel returns the channel, or the zero Channel, if it points where expected.
func expectChannel(tx *sqlite.Tx, key channelKey, expected *string) (Channel, error) {
	c, _, err := lookUpChannel(tx, key)
	if err == nil && expected != nil && *expected != c.SessionID {
		err = fault.Conflictf("channel %q points at session %q, not %.600q (read it again)", key.Channel, c.SessionID, *expected)
	}
	return c, err
}

func openChannel(tx *sqlite.Tx, key channelKey, label string, like CreateSessionParams) (Channel, error) {
	c, found, err := lookUpChannel(tx, key)
	if err == nil && !found {
		c, err = startChannel(tx, key, like, "the channel was opened")
	}
	if err != nil || label == "" || label == c.Label {
		return c, err
	}
	c.Label, c.UpdatedAt = label, tx.Now
	return c, labelChannel(tx, key, label)
}

// startChannel points a channel at a new session.
func startChannel(tx *sqlite.Tx, key channelKey, like CreateSessionParams, reason string) (Channel, error) {
	session, err := insertSession(tx, like)
	if err != nil {
		return Channel{}, err
	}
	c, err := pointChannel(tx, key, session.sessionRef, reason)
	c.Created = true
	return c, err
}

func pointChannel(tx *sqlite.Tx, key channelKey, session sessionRef, reason string) (Channel, error) {
	old, _, err := lookUpChannel(tx, key)
	if err != nil || old.SessionID == session.ID {
		return old, err
	}
	if err := tx.Exec(`
		INSERT INTO channels (scope, channel, session, label, created_at, updated_at) VALUES (?1, ?2, ?3, '', ?4, ?4)
		ON CONFLICT DO UPDATE SET session = ?3, updated_at = ?4`,
		key.Scope, key.Channel, session.PK, tx.Now); err != nil {
		return Channel{}, err
	}
	moved := Event{Kind: EventChannelMoved, Scope: key.Scope, Channel: key.Channel, Old: old.SessionID, New: session.ID, Reason: reason}
	if err := record(tx, session, moved); err != nil {
		return Channel{}, err
	}
	return findChannel(tx, key)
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

// closeChannel keeps the latest closing of each channel, beyond the life of any
// session: it is the answer to why the channel forgot everything.
func closeChannel(tx *sqlite.Tx, c Channel, reason string) error {
	if err := tx.Exec(`DELETE FROM channels WHERE scope = ? AND channel = ?`, c.Scope, c.Channel); err != nil {
		return err
	}
	if err := releaseEvents(tx, `channel = ? AND scope = ? AND kind = 'channel_closed'`, c.Channel, c.Scope); err != nil {
		return err
	}
	return record(tx, sessionRef{ID: c.SessionID},
		Event{Kind: EventChannelClosed, Scope: c.Scope, Channel: c.Channel, Old: c.SessionID, New: c.Label, Reason: reason})
}
