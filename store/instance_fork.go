package store

import (
	"context"
	"fmt"

	"github.com/stemma-store/stemma/internal/instancedir"
	"github.com/stemma-store/stemma/internal/sqlite"
	"github.com/stemma-store/stemma/store/agent"
)

// forkInstances are seeded ahead of a fork, and locked until its commit has
// claimed them. Any that it does not claim are removed on release, or by a sweep.
type forkInstances []forkInstance

type forkInstance struct {
	like instanceRow // the source's
	dir  *instancedir.Dir
}

// seedFork prepares an instance like each that the source and its children
// have. The caller must release the result, even with an error.
func (s *Store) seedFork(ctx context.Context, p ForkParams) (seeded forkInstances, _ error) {
	originals, err := read(ctx, s, func(tx *sqlite.Tx) ([]instanceRow, error) {
		if id, err := earlierFork(tx, p); err != nil || id != "" {
			return nil, err
		}
		return sqlite.Select[instanceRow](tx, `
			WITH RECURSIVE family (pk) AS (
				SELECT pk FROM sessions WHERE id = ?
				UNION ALL
				SELECT s.pk FROM family JOIN sessions s ON s.owner = family.pk)`+
			selectInstances+` WHERE i.session IN family AND i.state = 'ready' ORDER BY i.pk`, p.SourceID)
	})
	if err != nil {
		return nil, err
	}
	for _, like := range originals {
		dir, err := instancedir.Lock(ctx, s.home, newID())
		if err != nil {
			return seeded, err
		}
		seeded = append(seeded, forkInstance{like, dir})
		if err := s.seedLike(ctx, dir, like); err != nil {
			return seeded, fmt.Errorf("prepare an instance of %q: %w", like.Agent, err)
		}
	}
	return seeded, nil
}

func (s *Store) seedLike(ctx context.Context, dir *instancedir.Dir, like instanceRow) error {
	p := PrepareInstanceParams{ID: dir.ID, Agent: agent.Spec{Name: like.Agent, Layout: agent.Layout(like.Layout)}}
	if err := p.check(); err != nil {
		return err
	}
	seed, err := instancedir.LoadSeed(p.Agent.Layout, s.userHome)
	if err != nil {
		return err
	}
	if err := s.db.Write(ctx, func(tx *sqlite.Tx) error { return reserveInstance(tx, dir.ID, p, false) }); err != nil {
		return err
	}
	return dir.Seed(seed)
}

// claim gives target the instances that were seeded for a fork of source.
func (f forkInstances) claim(tx *sqlite.Tx, source, target sessionRef) error {
	for _, each := range f {
		if each.like.Session != source {
			continue
		}
		if _, err := readyInstance(tx, each.dir.ID, target, agent.Layout(each.like.Layout)); err != nil {
			return err
		}
	}
	return nil
}

func (f forkInstances) release(ctx context.Context, s *Store) {
	for _, each := range f {
		s.releaseInstance(ctx, each.dir)
	}
}
