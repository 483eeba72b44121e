package store

import (
	"context"
	"errors"

	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/internal/instancedir"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// Sweep finishes what crashed or cancelled calls left: it ends turns whose
// leases have expired, drops abandoned large writes and temporary files, and
// removes what deleted sessions no longer need. It works in short commits and is
// safe at any time. A long-lived program should call it every minute or so, as
// stemma serve does.
func (s *Store) Sweep(ctx context.Context) error {
	err := s.db.Write(ctx, func(tx *sqlite.Tx) error {
		if err := expireTurns(tx); err != nil {
			return err
		}
		if _, err := condemnUnusedInstances(tx); err != nil {
			return err
		}
		if err := expireUploads(tx); err != nil {
			return err
		}
		return expireStages(tx)
	})
	if err == nil {
		err = s.collect(ctx)
	}
	// On a full disk the writes above may fail, and this may be what makes room.
	return errors.Join(err, home.RemoveAll(s.home.Leftovers(s.now())), instancedir.RemoveIdleLocks(s.home))
}

// collect removes what earlier commits have marked for removal.
func (s *Store) collect(ctx context.Context) error {
	return errors.Join(s.settleInstances(ctx, true), s.trimBranches(ctx), s.collectBlobs(ctx), s.forgetChanges(ctx))
}

// cleanUp runs collect after a commit that has already succeeded, so it logs a failure and does not return it.
func (s *Store) cleanUp(ctx context.Context) {
	if err := s.collect(WithoutGrant(ctx)); err != nil {
		s.logLeftover(ctx, err)
	}
}

func (s *Store) logLeftover(ctx context.Context, err error) {
	s.log.WarnContext(ctx, "clean-up is left for the next sweep", "error", err)
}

func expireStages(tx *sqlite.Tx) error {
	stages, err := sqlite.Select[int64](tx, `SELECT pk FROM stages WHERE expires_at <= ?`, tx.Now)
	if err != nil {
		return err
	}
	for _, stage := range stages {
		if err := dropStage(tx, stage); err != nil {
			return err
		}
	}
	return nil
}
