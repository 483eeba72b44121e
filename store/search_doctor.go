package store

import (
	"context"
	"errors"

	"github.com/stemma-store/stemma/internal/sqlite"
)

func brokenIndex(problem string) Finding {
	return Finding{Check: checkIndex, Severity: SeverityDamage, Problem: problem, fix: (*Store).RebuildSearchIndex,
		Advice: adviseFix + ", which rebuilds it; no history is lost"}
}

// examineIndex finds nothing wrong with an index that is missing or behind, as the next search sees to that.
func (s *Store) examineIndex(ctx context.Context, c *Checkup) error {
	c.begin(checkIndex)
	if !s.index.Exists() {
		return nil
	}
	err := s.index.Use(ctx, func(db *sqlite.DB) error {
		if err := db.Inspect(ctx, c.examineIndexFile); err != nil || c.has(checkIndex) {
			return err
		}
		return checkIndexWritable(ctx, db)
	})
	switch {
	case errors.Is(err, ErrCorrupt):
		c.addAbout(brokenIndex("the search index is malformed"), []string{err.Error()})
	case sqlite.IsUnusable(err) && !errors.Is(err, ErrFull):
		c.addAbout(brokenIndex("the search index cannot be used"), []string{errors.Unwrap(err).Error()})
	default:
		return err
	}
	return nil
}

// checkIndexWritable changes nothing. SQLite opens a read-only file without complaint, and only a write shows it.
func checkIndexWritable(ctx context.Context, db *sqlite.DB) error {
	job := db.NewJob()
	job.LockTimeout = searchLockTimeout
	err := job.WriteSlices(ctx, func(index *sqlite.Tx) (bool, error) {
		return true, index.Exec(`DELETE FROM index_states WHERE false`)
	})
	if errors.Is(err, ErrBusy) || errors.Is(err, ErrFull) { // neither is the file's fault
		return nil
	}
	return err
}

func (c *Checkup) examineIndexFile(index *sqlite.Tx) error {
	faults, err := integrityFaults(index)
	if err != nil || len(faults) > 0 {
		c.addAbout(brokenIndex("the search index is malformed"), faults)
		return err
	}
	for _, x := range searchIndexes() {
		state, exists, err := x.state(index)
		if err != nil {
			return err
		}
		source, err := x.sourceState(index, state.Indexed)
		if err != nil {
			return err
		}
		if !exists || !state.follows(source) {
			continue
		}
		strays, err := sqlite.Select[string](index, x.sql(selectOutOfStep), state.Waiting, state.Indexed, state.Changes)
		if err != nil {
			return err
		}
		c.addAbout(brokenIndex(x.sql("the search index is out of step with {source}, by pk")), strays)
	}
	return nil
}

const selectOutOfStep = `
	WITH due AS NOT MATERIALIZED (SELECT pk FROM {source} WHERE pk > ?1 AND pk <= ?2)
	SELECT CAST(pk AS TEXT) FROM due WHERE pk NOT IN (SELECT id FROM {index}_docsize)
	UNION ALL
	SELECT CAST(id AS TEXT) FROM {index}_docsize
	WHERE NOT EXISTS (SELECT 1 FROM due WHERE pk = {index}_docsize.id)
	  AND id NOT IN (SELECT row FROM search_changes WHERE pk > ?3 AND source = '{source}')`
