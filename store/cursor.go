package store

import (
	"cmp"
	"context"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// Cursor is a scope's place in its chat feed. Only the host knows what the value means.
type Cursor struct {
	Scope     string    `json:"scope"`
	Value     string    `json:"value"`
	UpdatedAt time.Time `json:"updated_at,omitzero"`
}

// Cursor returns a scope's cursor, whose value is empty until it is first set.
func (s *Store) Cursor(ctx context.Context, scope string) (Cursor, error) {
	return read(ctx, s, func(tx *sqlite.Tx) (Cursor, error) { return loadCursor(tx, scope) })
}

// SetCursorParams is a new place in a scope's feed.
type SetCursorParams struct {
	Scope string `json:"-"`
	Value string `json:"value"`
	// Expect makes it an [ErrConflict] if the cursor has any other value.
	Expect *string `json:"expect,omitempty"`
}

// SetCursor stores a cursor. Turns finish out of order, so move it only past
// messages that have all finished: redelivering the rest is safe.
func (s *Store) SetCursor(ctx context.Context, p SetCursorParams) (Cursor, error) {
	if err := checkText("value", p.Value); err != nil {
		return Cursor{}, err
	}
	return write(ctx, s, func(tx *sqlite.Tx) (Cursor, error) {
		old, err := loadCursor(tx, p.Scope)
		if err != nil {
			return Cursor{}, err
		}
		if p.Expect != nil && *p.Expect != old.Value {
			return Cursor{}, fault.Conflictf("the cursor of scope %q has moved (read it again)", old.Scope)
		}
		return Cursor{old.Scope, p.Value, tx.Now},
			tx.Exec(`REPLACE INTO cursors (scope, value, updated_at) VALUES (?, ?, ?)`, old.Scope, p.Value, tx.Now)
	})
}

func loadCursor(tx *sqlite.Tx, scope string) (Cursor, error) {
	if err := cmp.Or(checkName("scope", scope), grantOf(tx).admitScope(scope)); err != nil {
		return Cursor{}, err
	}
	scope = cmp.Or(scope, DefaultScope)
	c, err := sqlite.Value[Cursor](tx, `SELECT value, updated_at FROM cursors WHERE scope = ?`, scope)
	c.Scope = scope
	return c, err
}
