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
	// OlderThan is the longest that a session may go unused. Any write to it is a use.
	OlderThan time.Duration
	// Keep is how many of the most recently used sessions stay.
	Keep int
	// MaxBytes is the size that the database must come down to, by losing its
	// oldest sessions. If that is out of reach, none goes for its sake.
	MaxBytes int64
	// Force goes as far as it can toward a MaxBytes that is out of reach.
	Force bool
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
	// Cutoff is the time of last use before which a session was too old, if there was a limit on age.
	Cutoff time.Time `json:"cutoff,omitzero"`
	// OutOfReach is set if deleting all that may go would not meet the limit on size, or too narrowly to be sure.
	OutOfReach *OutOfReach `json:"out_of_reach,omitempty"`
}

// OutOfReach says what keeps a database above its limit on size. The sizes are estimates.
type OutOfReach struct {
	// LeastBytes is the smallest that a prune could make the database.
	LeastBytes int64 `json:"least_bytes"`
	// StoreBytes is the part of that which is no session's: the schema, the feed and uploads in progress.
	StoreBytes int64 `json:"store_bytes"`
	// Holders are the largest of the sessions that are spared.
	Holders []SpaceHolder `json:"holders"`
}

// SpaceHolder is a session that a prune spares, and the room that it takes with its children.
type SpaceHolder struct {
	SessionID string `json:"session_id"`
	Title     string `json:"title,omitempty"`
	Bytes     int64  `json:"bytes"`
	// SparedFor is what keeps it.
	SparedFor string `json:"spared_for" enum:"channel,cron_task,turn,not_archived"`
}

// PrunedSession is a session that a prune deletes.
type PrunedSession struct {
	ID    string `json:"id"`
	Title string `json:"title,omitempty"`
	// UpdatedAt is the time of the latest write to the session or a child.
	UpdatedAt time.Time `json:"updated_at"`
	// Limit is the one that it was past.
	Limit string `json:"limit" enum:"age,count,size"`
}

// Prune deletes the sessions that are past a limit, as [Store.DeleteSession]
// would, and gives their disk space back. It spares a session if that or a child
// has a channel, a cron task, a running turn, or a detached turn that is queued or
// undelivered. Nothing in this package calls it.
// With an error, it returns what it had deleted.
//
// It works in short commits. But if the sessions that went for MaxBytes shared their pages
// with others, it may rewrite the database, which other writes wait for: one of
// up to 64 MiB to spare further sessions, a larger one only if nothing else will do.
func (s *Store) Prune(ctx context.Context, p PruneParams) (Pruned, error) {
	if p.OlderThan < 0 || p.Keep < 0 || p.MaxBytes < 0 {
		return Pruned{}, fault.Invalidf("a limit on age, count or size is negative")
	}
	if p.OlderThan == 0 && p.Keep == 0 && p.MaxBytes == 0 {
		return Pruned{}, fault.Invalidf("give a limit above zero on age, count or size")
	}
	before, err := s.measure(ctx)
	result := Pruned{DryRun: p.DryRun, Sessions: []PrunedSession{}, BytesBefore: before.Total, BytesAfter: before.Total}
	if err != nil {
		return result, err
	}
	began := s.now().UTC()
	if p.OlderThan > 0 {
		result.Cutoff = began.Add(-p.OlderThan)
	}
	// Rows share pages, so a round may free less than it expected, and need another.
	for again := true; again && err == nil; {
		again, err = s.pruneRound(ctx, p, began, &result)
	}
	return result, err
}

// pruneRound makes a plan and carries it out, and reports whether the database is still too large.
func (s *Store) pruneRound(ctx context.Context, p PruneParams, began time.Time, result *Pruned) (again bool, _ error) {
	plan, err := s.planPrune(ctx, p)
	if err != nil {
		return false, err
	}
	result.Spared, result.OutOfReach = plan.spared, plan.outOfReach
	// What was used since the prune began stays, or steady writes could keep it from ending.
	plan.toDelete = slices.DeleteFunc(plan.toDelete, func(f family) bool { return f.UpdatedAt.After(began) })
	if p.DryRun {
		for _, f := range plan.toDelete {
			result.Sessions = append(result.Sessions, f.PrunedSession)
		}
		return false, nil
	}
	before, err := s.measure(ctx)
	if err != nil {
		return false, err
	}
	earlier := len(result.Sessions)
	for batch := range slices.Chunk(plan.toDelete, prunedPerCommit) {
		deleted, err := write(ctx, s, func(tx *sqlite.Tx) ([]PrunedSession, error) { return p.deleteIdle(tx, batch) })
		if err != nil {
			return false, err
		}
		result.Sessions = append(result.Sessions, deleted...)
		sqlite.Pause()
	}
	deletedAny := len(result.Sessions) > earlier
	if err := s.reclaim(ctx, p.MaxBytes); err != nil {
		return false, err
	}
	if deletedAny {
		if err := s.vacuumIfStillOver(ctx, p, plan); err != nil {
			return false, err
		}
	}
	after, err := s.measure(ctx)
	if err != nil {
		return false, err
	}
	result.BytesAfter = after.Total
	progressed := deletedAny || after.used() < before.used()
	return progressed && plan.outOfReach == nil && p.MaxBytes > 0 && after.used() > p.MaxBytes, nil
}

const prunedPerCommit = 32

// deleteIdle leaves any family that has been used since the plan was made.
func (p PruneParams) deleteIdle(tx *sqlite.Tx, families []family) (deleted []PrunedSession, _ error) {
	for _, f := range families {
		now, err := selectFamilies(tx, `pk = ?3`, f.PK)
		if err != nil {
			return nil, err
		}
		if len(now) == 0 || p.whySpared(now[0]) != "" || !now[0].UpdatedAt.Equal(f.UpdatedAt) {
			continue
		}
		if err := deleteFamily(tx, DeleteSessionParams{SessionID: f.ID, Reason: "pruned for " + f.Limit}); err != nil {
			return nil, err
		}
		deleted = append(deleted, f.PrunedSession)
	}
	return deleted, nil
}

// reclaim removes what deleted sessions have left, and shrinks the file.
func (s *Store) reclaim(ctx context.Context, maxBytes int64) error {
	if err := s.collect(ctx); err != nil {
		return err
	}
	// Compacting rewrites the whole index, so it waits until it will free a tenth of it, or the room is needed.
	size, err := s.measure(ctx)
	if err != nil {
		return err
	}
	waste := 0.1
	if maxBytes > 0 && size.used() > maxBytes {
		waste = 0
	}
	if err := s.compactIndex(ctx, waste); err != nil {
		return err
	}
	if err := s.db.ReleaseFreePages(ctx); err != nil {
		return err
	}
	return shrinkFile(ctx, s.db)
}

// quickVacuumBytes is the largest database that is rewritten too quickly for other
// writers to mind. It is a variable so that tests can shrink it.
var quickVacuumBytes int64 = 64 << 20

// vacuumIfStillOver frees the room that a plan counted on, but that lies in pages which other rows keep in use.
func (s *Store) vacuumIfStillOver(ctx context.Context, p PruneParams, done prunePlan) error {
	size, err := s.measure(ctx)
	if err != nil || p.MaxBytes == 0 || size.used() <= p.MaxBytes {
		return err
	}
	if size.used() > quickVacuumBytes {
		next, err := s.planPrune(ctx, p)
		if err != nil || done.outOfReach != nil || next.outOfReach == nil {
			return err
		}
	}
	return s.vacuumIfPossible(ctx)
}

// vacuumIfPossible does nothing on a full disk, or beside a long write. Its callers can go on without it.
func (s *Store) vacuumIfPossible(ctx context.Context) error {
	if err := s.db.Vacuum(ctx); err != nil && !errors.Is(err, ErrFull) && !errors.Is(err, ErrBusy) {
		return err
	}
	return shrinkFile(ctx, s.db)
}

// shrinkFile leaves the work to a later checkpoint if a reader is in the way.
func shrinkFile(ctx context.Context, db *sqlite.DB) error {
	if err := db.EmptyWAL(ctx, 0); !errors.Is(err, ErrBusy) {
		return err
	}
	return nil
}
