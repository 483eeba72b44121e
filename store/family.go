package store

import (
	"context"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// Family is [Store.Lineage] with siblings and cousins: a session's eldest
// ancestor, even if that is gone, and all its descendants, each followed by its
// own. Of one source's forks, the one that inherited most comes first. Depth
// counts generations from the session asked about, so its siblings have 0 too.
func (s *Store) Family(ctx context.Context, sessionID string) ([]Relative, error) {
	return read(ctx, s, func(tx *sqlite.Tx) ([]Relative, error) {
		session, err := findSession(tx, sessionID)
		if err != nil {
			return nil, err
		}
		// ORDER BY inside the second walk makes it depth-first.
		return sqlite.Select[Relative](tx, `
			WITH RECURSIVE
			up (pk, id, depth) AS (
				SELECT ?1, ?2, 0
				UNION ALL
				SELECT f.source, f.source_id, up.depth - 1 FROM up JOIN forks f ON f.session = up.pk WHERE f.source IS NOT NULL),
			down (pk, id, depth, seq) AS (
				SELECT * FROM (SELECT *, 0 FROM up ORDER BY depth LIMIT 1)
				UNION ALL
				SELECT f.session, f.session_id, down.depth + 1, f.seq FROM down JOIN forks f ON f.source = down.pk
				ORDER BY 3 DESC, 4 DESC, 1)
			SELECT family.id, s.title, family.depth, s.pk IS NULL AS gone, f.source_id, f.entry_id, f.seq, f.forked_at, f.reason
			FROM (SELECT *, row_number() OVER () AS rank FROM down) family
			LEFT JOIN sessions s ON s.pk = family.pk
			LEFT JOIN forks f    ON f.session = family.pk
			ORDER BY rank`, session.PK, session.ID)
	})
}
