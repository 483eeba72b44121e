package store

import (
	"context"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// ForkOrigin is where a fork left its source. It is zero for a session that is no fork.
type ForkOrigin struct {
	SourceID string
	// SourceExists is false once the source is deleted, even if another session has taken its id.
	SourceExists bool
	// EntryID, at depth Seq, is the last entry that the fork inherited, or that its imported transcript had copied.
	EntryID string
	Seq     int64
	// SharesTitle says that the source, or another of its first 50 forks, has the same title.
	SharesTitle bool
}

// ForkOrigin says where a session was forked from. Unlike [Store.Lineage], it costs the same in a family of any size.
func (s *Store) ForkOrigin(ctx context.Context, sessionID string) (ForkOrigin, error) {
	return read(ctx, s, func(tx *sqlite.Tx) (ForkOrigin, error) {
		session, err := findSession(tx, sessionID)
		if err != nil {
			return ForkOrigin{}, err
		}
		return sqlite.Value[ForkOrigin](tx, `
			SELECT f.source_id, source.pk IS NOT NULL AS source_exists, f.entry_id, f.seq,
			       source.title IS own.title OR EXISTS (
			           SELECT 1 FROM (SELECT session FROM forks WHERE source = f.source LIMIT 50)
			           CROSS JOIN sessions sibling ON sibling.pk = session
			           WHERE sibling.pk <> own.pk AND sibling.title = own.title) AS shares_title
			FROM forks f
			JOIN sessions own         ON own.pk = f.session
			LEFT JOIN sessions source ON source.pk = f.source
			WHERE f.session = ?`, session.PK)
	})
}

// ForkPoint returns the last entry that a fork of a session would inherit now, given
// neither At nor Turn. It is the zero entry if the fork would inherit none.
func (s *Store) ForkPoint(ctx context.Context, sessionID string) (Entry, error) {
	return read(ctx, s, func(tx *sqlite.Tx) (Entry, error) {
		session, err := findSession(tx, sessionID)
		if err != nil {
			return Entry{}, err
		}
		cut, err := findCut(tx, session, ForkParams{})
		if err != nil || cut.Seq == 0 {
			return Entry{}, err
		}
		return entryAt(tx, session.PK, cut.place)
	})
}

// FormerChannels returns the channels that once pointed at a session and no longer do, as
// they are now, the latest to arrive first. One that has been closed has no SessionID.
func (s *Store) FormerChannels(ctx context.Context, sessionID string) ([]Channel, error) {
	return read(ctx, s, func(tx *sqlite.Tx) ([]Channel, error) {
		session, err := findSession(tx, sessionID)
		if err != nil {
			return nil, err
		}
		return sqlite.Select[Channel](tx, `
			SELECT was.scope, was.channel, c.label, s.id AS session_id, c.created_at, c.updated_at
			FROM (SELECT scope, channel, max(pk) AS arrived FROM events
			      WHERE session = ?1 AND kept AND kind = 'channel_moved' GROUP BY scope, channel) was
			LEFT JOIN channels c ON c.scope = was.scope AND c.channel = was.channel
			LEFT JOIN sessions s ON s.pk = c.session
			WHERE c.session IS NOT ?1
			ORDER BY was.arrived DESC`, session.PK)
	})
}
