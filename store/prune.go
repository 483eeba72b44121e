package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// PruneParams sets limits, of which there must be at least one. A session goes if it is past any.
type PruneParams struct {
	// OlderThan is the longest that a session may go without being updated.
	OlderThan time.Duration
	// Keep is how many of the most recently updated sessions stay.
	Keep int
	// MaxBytes is the size that the database must come down to, by losing its oldest sessions.
	MaxBytes int64
	// ArchivedOnly spares every session that is not archived.
	ArchivedOnly bool
	// DryRun only says what would go. For MaxBytes, that is an estimate.
	DryRun bool
}

// Pruned is the outcome of a prune.
type Pruned struct {
	DryRun bool `json:"dry_run"`
	// Sessions were deleted, each with its children; the oldest is first.
	Sessions []PrunedSession `json:"sessions"`
	// Spared counts the sessions that are past a limit but in use.
	Spared int `json:"spared"`
	// BytesBefore and BytesAfter are the size of the database, without its WAL.
	BytesBefore int64 `json:"bytes_before"`
	BytesAfter  int64 `json:"bytes_after"`
}

// PrunedSession is a session that a prune deletes.
type PrunedSession struct {
	ID    string `json:"id"`
	Title string `json:"title,omitempty"`
	// UpdatedAt is the latest of the session's and its children's.
	UpdatedAt time.Time `json:"updated_at"`
	// Limit is the one that it was past.
	Limit string `json:"limit" enum:"age,count,size"`
}

// Prune deletes the sessions that are past a limit, as [Store.DeleteSession]
// would, and gives their disk space back. It spares a session if that or a child
// has a channel, a cron task or a running turn. It works in short commits, and
// nothing in this package calls it. With an error, it returns what it had deleted.
func (s *Store) Prune(ctx context.Context, p PruneParams) (Pruned, error) {
	if p.OlderThan < 0 || p.Keep < 0 || p.MaxBytes < 0 {
		return Pruned{}, fault.Invalidf("a limit on age, count or size is negative")
	}
	if p.OlderThan == 0 && p.Keep == 0 && p.MaxBytes == 0 {
		return Pruned{}, fault.Invalidf("give a limit above zero on age, count or size")
	}
	before, err := read(ctx, s, measureDatabase)
	result := Pruned{DryRun: p.DryRun, Sessions: []PrunedSession{}, BytesBefore: before.Total, BytesAfter: before.Total}
	if err != nil {
		return result, err
	}
	if p.DryRun {
		plan, err := read(ctx, s, p.plan)
		for _, f := range plan.doomed {
			result.Sessions = append(result.Sessions, f.PrunedSession)
		}
		result.Spared = plan.spared
		return result, err
	}
	if err := s.pruneRounds(ctx, p, &result); err != nil {
		return result, err
	}
	after, err := read(ctx, s, measureDatabase)
	result.BytesAfter = after.Total
	return result, err
}

// pruneRounds goes on until it has nothing to delete, as the room that a
// session takes is known only once it has gone: forks may share it. It leaves
// what was updated after it began, or steady writes could keep it from ending.
func (s *Store) pruneRounds(ctx context.Context, p PruneParams, result *Pruned) error {
	for began := s.now(); ; {
		// First, so that no session goes for room that was there to be had.
		if err := s.reclaim(ctx, p.MaxBytes); err != nil {
			return err
		}
		plan, err := read(ctx, s, p.plan)
		if err != nil {
			return err
		}
		result.Spared = plan.spared
		plan.doomed = slices.DeleteFunc(plan.doomed, func(f family) bool { return f.UpdatedAt.After(began) })
		before := len(result.Sessions)
		for batch := range slices.Chunk(plan.doomed, prunedPerCommit) {
			deleted, err := write(ctx, s, func(tx *sqlite.Tx) ([]PrunedSession, error) { return p.deleteIdle(tx, batch) })
			if result.Sessions = append(result.Sessions, deleted...); err != nil {
				return err
			}
			sqlite.Pause()
		}
		if len(result.Sessions) == before {
			return nil
		}
		if p.MaxBytes == 0 { // age and count take one round
			return s.reclaim(ctx, 0)
		}
	}
}

const prunedPerCommit = 32

// family is a session with no owner, taken together with its children.
type family struct {
	PrunedSession
	PK              int64
	InUse, Archived bool
}

// selectFamilies needs ?1, the time, and a condition on the sessions at the top.
func selectFamilies(where string) string {
	return `
		WITH RECURSIVE member (top, pk, id, updated_at) AS (
			SELECT pk, pk, id, updated_at FROM sessions WHERE ` + where + `
			UNION ALL
			SELECT member.top, s.pk, s.id, s.updated_at FROM member JOIN sessions s ON s.owner = member.pk)
		SELECT top.pk, top.id, top.title, top.archived_at IS NOT NULL AS archived, max(m.updated_at) AS updated_at,
		       max(EXISTS (SELECT 1 FROM channels WHERE session = m.pk)
		        OR EXISTS (SELECT 1 FROM cron_tags WHERE session_id = m.id)
		        OR EXISTS (SELECT 1 FROM turns WHERE session = m.pk AND state = 'running' AND lease_expires_at > ?1)) AS in_use
		FROM member m JOIN sessions top ON top.pk = m.top
		GROUP BY m.top
		ORDER BY max(m.updated_at), m.top`
}

func (p PruneParams) spares(f family) bool { return f.InUse || p.ArchivedOnly && !f.Archived }

type prunePlan struct {
	doomed []family
	spared int
}

func (p PruneParams) plan(tx *sqlite.Tx) (plan prunePlan, _ error) {
	families, err := sqlite.Select[family](tx, selectFamilies(`owner IS NULL`), tx.Now)
	if err != nil {
		return plan, err
	}
	excess, shares, err := excessBytes(tx, p.MaxBytes)
	if err != nil {
		return plan, err
	}
	for i, f := range families {
		switch {
		case p.OlderThan > 0 && tx.Now.Sub(f.UpdatedAt) > p.OlderThan:
			f.Limit = "age"
		case p.Keep > 0 && len(families)-i > p.Keep:
			f.Limit = "count"
		case excess > 0:
			f.Limit = "size"
		default:
			return plan, nil
		}
		if f.InUse {
			plan.spared++
		} else if !p.spares(f) {
			plan.doomed, excess = append(plan.doomed, f), excess-shares[f.PK]
		}
	}
	return plan, nil
}

// deleteIdle leaves any family that has been used since the plan was made.
func (p PruneParams) deleteIdle(tx *sqlite.Tx, families []family) (deleted []PrunedSession, _ error) {
	for _, f := range families {
		now, found, err := sqlite.Get[family](tx, selectFamilies(`pk = ?2`), tx.Now, f.PK)
		if err != nil {
			return nil, err
		}
		if !found || p.spares(now) || !now.UpdatedAt.Equal(f.UpdatedAt) {
			continue
		}
		if err := deleteFamily(tx, DeleteSessionParams{SessionID: f.ID, Reason: "pruned for " + f.Limit}); err != nil {
			return nil, err
		}
		deleted = append(deleted, f.PrunedSession)
	}
	return deleted, nil
}

// databaseSize is in bytes. Fixed is what an empty database takes: a page for each table and index.
type databaseSize struct{ Total, Free, Fixed int64 }

func measureDatabase(tx *sqlite.Tx) (databaseSize, error) {
	return sqlite.Value[databaseSize](tx, `
		SELECT page_count * page_size AS total, freelist_count * page_size AS free,
		       (SELECT count(*) FROM sqlite_schema WHERE rootpage > 0) * page_size AS fixed
		FROM pragma_page_count, pragma_freelist_count, pragma_page_size`)
}

// excessBytes returns how far the database is over a limit, and if it is, about
// how much of it each family takes, by the pk of its top session.
func excessBytes(tx *sqlite.Tx, limit int64) (excess int64, shares map[int64]int64, _ error) {
	size, err := measureDatabase(tx)
	if excess = size.Total - size.Free - limit; err != nil || limit == 0 || excess <= 0 {
		return 0, nil, err
	}
	// A row weighs its text and a little more. Sharing the whole file out by
	// weight overrates each family, so that a round deletes too few and not too many.
	weights, err := sqlite.Select[struct{ Top, Weight int64 }](tx, `
		WITH RECURSIVE member (top, pk) AS (
			SELECT pk, pk FROM sessions WHERE owner IS NULL
			UNION ALL
			SELECT member.top, s.pk FROM member JOIN sessions s ON s.owner = member.pk)
		SELECT top, sum(256
			+ (SELECT coalesce(sum(256 + octet_length(content) + coalesce(octet_length(payload), 0)), 0)
			   FROM branches b JOIN entries e ON e.branch = b.pk WHERE b.session = member.pk)
			+ (SELECT coalesce(sum(b.size), 0) FROM files f JOIN blobs b ON b.pk = f.blob WHERE f.session = member.pk)) AS weight
		FROM member GROUP BY top`)
	var total float64
	for _, w := range weights {
		total += float64(w.Weight)
	}
	shares = make(map[int64]int64, len(weights))
	for _, w := range weights {
		shares[w.Top] = int64(float64(w.Weight) / total * float64(size.Total-size.Free-size.Fixed))
	}
	return excess, shares, err
}

// reclaim removes what deleted sessions have left, and shrinks the file.
func (s *Store) reclaim(ctx context.Context, maxBytes int64) error {
	if err := s.collect(ctx); err != nil {
		return err
	}
	// Compacting rewrites the whole index, so it waits until it will free a tenth of it, or the room is needed.
	compact, err := read(ctx, s, func(tx *sqlite.Tx) (bool, error) {
		size, err := measureDatabase(tx)
		if err != nil {
			return false, err
		}
		return sqlite.Value[bool](tx, `SELECT removed > 0 AND (? OR removed * 10 > (SELECT count(*) FROM search_index_docsize)) FROM search_state`,
			maxBytes > 0 && size.Total-size.Free > maxBytes)
	})
	if err == nil && compact {
		err = s.compactIndex(ctx)
	}
	if err != nil {
		return err
	}
	if err := s.db.ReleaseFreePages(ctx); err != nil {
		return err
	}
	// With a reader in the way, the file shrinks at a later checkpoint.
	if err := s.db.EmptyWAL(ctx, 0); !errors.Is(err, ErrBusy) {
		return err
	}
	return nil
}
