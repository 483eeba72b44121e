package store

import (
	"cmp"
	"fmt"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// This file says what a grant covers. The store's look-ups and lists ask here,
// and treat the rest as absent. grant_change.go has what it may change there.

// granted returns a condition, which starts with AND, that the session whose key
// is in column is in the caller's grant. It is empty if all are. Its argument is
// added to args, so it must come after every bare ? that they fill.
func granted(tx *sqlite.Tx, column string, args *[]any) string {
	g := grantOf(tx)
	if !g.narrow() {
		return ""
	}
	*args = append(*args, g.root())
	isRoot := `owners.pk = ?%[2]d`
	if g.SessionID == "" {
		isRoot = `EXISTS (SELECT 1 FROM session_scopes WHERE session = owners.pk AND scope = ?%[2]d)`
	}
	return fmt.Sprintf(` AND EXISTS (
		WITH RECURSIVE owners (pk) AS (
			SELECT %[1]s
			UNION ALL
			SELECT owned.owner FROM owners JOIN sessions owned ON owned.pk = owners.pk WHERE owned.owner IS NOT NULL)
		SELECT 1 FROM owners WHERE `+isRoot+`)`, column, len(*args))
}

// grantedAmongMany is granted for a list that could be as long as the store has
// sessions. It starts from the grant, so its cost follows the grant's size.
func grantedAmongMany(tx *sqlite.Tx, column string, args *[]any) string {
	g := grantOf(tx)
	if !g.narrow() {
		return ""
	}
	*args = append(*args, g.root())
	roots := `SELECT ?%[2]d`
	if g.SessionID == "" {
		roots = `SELECT session FROM session_scopes WHERE scope = ?%[2]d`
	}
	return fmt.Sprintf(` AND %[1]s IN (
		WITH RECURSIVE covered (pk) AS (
			`+roots+`
			UNION
			SELECT child.pk FROM covered JOIN sessions child ON child.owner = covered.pk)
		SELECT pk FROM covered)`, column, len(*args))
}

// root is the argument by which SQL finds the sessions that a narrow grant starts from.
func (g Grant) root() any {
	if g.SessionID == "" {
		return g.Scope
	}
	return g.session
}

// covers reports whether a session is in the caller's grant.
func covers(tx *sqlite.Tx, session int64) (bool, error) {
	args := []any{session}
	inGrant := granted(tx, "?1", &args)
	if inGrant == "" {
		return true, nil
	}
	return sqlite.Value[bool](tx, `SELECT 1 WHERE ?1 <> 0`+inGrant, args...)
}

// taskSession is the column for a query of cron tasks with their owner tags.
const taskSession = `(SELECT pk FROM sessions WHERE id = owner.value)`

// getCovered is sqlite.Get for a query that ends in a condition. It finds nothing
// if the session whose key is in column is outside the caller's grant.
func getCovered[T any](tx *sqlite.Tx, column, query string, args ...any) (T, bool, error) {
	inGrant := granted(tx, column, &args)
	return sqlite.Get[T](tx, query+inGrant, args...)
}

// keepCovered returns the items whose sessions are in the caller's grant.
func keepCovered[T any](tx *sqlite.Tx, items []T, session func(T) int64) ([]T, error) {
	kept := items[:0]
	for _, item := range items {
		covered, err := covers(tx, session(item))
		if err != nil {
			return nil, err
		}
		if covered {
			kept = append(kept, item)
		}
	}
	return kept, nil
}

// grantedSessions returns the keys of the sessions in the caller's grant, in order, or nil if all are.
func grantedSessions(tx *sqlite.Tx) ([]int64, error) {
	var args []any
	inGrant := grantedAmongMany(tx, "s.pk", &args)
	if inGrant == "" {
		return nil, nil
	}
	sessions, err := sqlite.Select[int64](tx, `SELECT s.pk FROM sessions s WHERE true`+inGrant+` ORDER BY s.pk`, args...)
	return append([]int64{}, sessions...), err
}

// grantedChannels is granted for channels c. A session's grant can read those that point at it.
func grantedChannels(tx *sqlite.Tx, args *[]any) string {
	g := grantOf(tx)
	if g.Scope == "" {
		return grantedAmongMany(tx, "c.session", args)
	}
	*args = append(*args, g.Scope)
	return fmt.Sprintf(` AND c.scope = ?%d`, len(*args))
}

// hideOutside empties each session id that is outside the caller's grant.
func hideOutside(tx *sqlite.Tx, ids ...*string) error {
	if !grantOf(tx).narrow() {
		return nil
	}
	for _, id := range ids {
		if *id == "" {
			continue
		}
		_, found, err := getCovered[int64](tx, "s.pk", `SELECT s.pk FROM sessions s WHERE s.id = ?`, *id)
		if err != nil {
			return err
		}
		if !found {
			*id = ""
		}
	}
	return nil
}

// showEvent reports whether an event is in the caller's grant, and takes from it what is not.
func showEvent(tx *sqlite.Tx, e *eventRow) (bool, error) {
	g := grantOf(tx)
	if !g.narrow() || e.Kind == EventChannelClosed && e.Scope == g.Scope {
		return true, nil
	}
	if e.Kind == EventChannelMoved && g.Scope != "" && e.Scope != g.Scope {
		return false, nil
	}
	if covered, err := covers(tx, e.Session); err != nil || !covered {
		return false, err
	}
	if e.Kind == EventSessionForked || e.Kind == EventChannelMoved || e.Kind == EventTaskMoved {
		return true, hideOutside(tx, &e.Old)
	}
	return true, nil
}

// showFire leaves out what a task's fire came to while the task was outside the caller's grant.
func showFire(tx *sqlite.Tx, f fireRow) (Fire, error) {
	if !grantOf(tx).narrow() {
		return f.Fire, nil
	}
	turnCovered, err := covers(tx, f.TurnSession)
	if err := cmp.Or(err, hideOutside(tx, &f.SessionID)); err != nil {
		return Fire{}, err
	}
	if f.SessionID == "" || f.TurnID != "" && !turnCovered {
		f.TurnID, f.Reply, f.Error = "", "", ""
	}
	return f.Fire, nil
}

// joinScope puts a session in a scope's grant.
func joinScope(tx *sqlite.Tx, session int64, scope string) error {
	return tx.Exec(`INSERT INTO session_scopes (session, scope) VALUES (?, ?) ON CONFLICT DO NOTHING`, session, scope)
}

// leaveScopes follows a change to a session's channels. If it has any, it leaves the scopes that have none of them.
func leaveScopes(tx *sqlite.Tx, sessionID string) error {
	return tx.Exec(`
		DELETE FROM session_scopes AS had
		WHERE session = (SELECT pk FROM sessions WHERE id = ?)
		  AND EXISTS (SELECT 1 FROM channels WHERE session = had.session)
		  AND NOT EXISTS (SELECT 1 FROM channels INDEXED BY channels_by_session WHERE session = had.session AND scope = had.scope)`, sessionID)
}
