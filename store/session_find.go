package store

import (
	"context"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// FindSessions returns up to limit sessions whose id or title contains text, in
// any ASCII case: the one with that very id, then the most recently updated.
// Archived sessions and children are among them. It reads every session's row.
func (s *Store) FindSessions(ctx context.Context, text string, limit int) ([]Session, error) {
	size, err := pageSize(limit)
	if err != nil {
		return nil, err
	}
	return read(ctx, s, func(tx *sqlite.Tx) ([]Session, error) {
		rows, err := sqlite.Select[sessionRow](tx, selectSessions+`
			WHERE s.pk IN (
				SELECT pk FROM sessions WHERE instr(lower(id), lower(?1)) OR instr(lower(title), lower(?1))
				ORDER BY id = ?1 DESC, updated_at DESC LIMIT ?2)
			ORDER BY s.id = ?1 DESC, s.updated_at DESC`, text, size)
		sessions := make([]Session, len(rows))
		for i, row := range rows {
			sessions[i] = row.session()
		}
		return sessions, err
	})
}
