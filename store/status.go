package store

import (
	"context"
	"time"

	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// Status is how a home stands at one moment.
type Status struct {
	DatabaseBytes, WALBytes int64
	// RunningTurns counts those whose leases have not expired.
	RunningTurns int64
	// FireOverdue is how long the longest-due fire has waited to be claimed.
	FireOverdue time.Duration
}

// Status is for monitoring. Its cost does not grow with the store.
func (s *Store) Status(ctx context.Context) (Status, error) {
	return read(ctx, s, func(tx *sqlite.Tx) (Status, error) {
		held, _, err := turnLeases(tx, `true`)
		if err != nil {
			return Status{}, err
		}
		status, err := sqlite.Value[Status](tx, `
			SELECT ?1 - min(?1, coalesce((SELECT min(wake_at) FROM cron_tasks WHERE has_agent = 0), ?1),
			                    coalesce((SELECT min(wake_at) FROM cron_tasks WHERE has_agent = 1), ?1)) AS fire_overdue`, tx.Now)
		status.RunningTurns = int64(len(held))
		status.DatabaseBytes, status.WALBytes = home.FileSize(s.home.Database()), home.FileSize(s.home.Database()+"-wal")
		return status, err
	})
}
