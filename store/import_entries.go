package store

import (
	"cmp"
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/stemma-store/stemma/internal/jsonpack"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// sourceEntry is an entry on its way in.
type sourceEntry struct {
	Entry
	call  ModelCall
	ahead packedPayload // by the reader, to spare the writer
}

// stageEntries reads one slice of entries while it writes the one before.
func (im *importer) stageEntries(ctx context.Context, si *sessionImport) error {
	if si.bundle.Entries == nil {
		return nil
	}
	slices := make(chan []sourceEntry, 1) // so that the reader goes on while a commit waits for the disk
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		job := im.db.NewJob()
		for slice := range slices {
			if err := im.stageSlice(ctx, job, si, slice); err != nil {
				return err
			}
		}
		return nil
	})
	err := si.readSlices(func(slice []sourceEntry) error {
		select {
		case slices <- slice:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	close(slices)
	return cmp.Or(group.Wait(), err)
}

// importSliceEntries is larger than sliceEntries because imported ids are often
// random, so that a small commit would rewrite an index page for each one.
const importSliceEntries = 4 * sliceEntries

// readSlices keeps the entries of one record in one slice.
func (si *sessionImport) readSlices(send func([]sourceEntry) error) error {
	source := si.bundle.Source
	var slice []sourceEntry
	size := 0
	for e, err := range si.bundle.Entries {
		if err != nil {
			return err
		}
		if err := cmp.Or(checkID("id", e.ID), e.Validate()); err != nil {
			return fmt.Errorf("entry %.600q: %w", e.ID, err)
		}
		si.hasMessages = si.hasMessages || e.isMessage()
		next := sourceEntry{Entry: e}
		if si.Created {
			next.ahead = packedPayload{e.Content, e.Payload, jsonpack.Pack(e.Payload, e.Content)}
		}
		if source != nil && source.Call != nil && e.Usage != (Usage{}) {
			next.call = source.Call()
		}
		slice, size = append(slice, next), size+e.size()
		full := len(slice) >= importSliceEntries || size >= sliceBytes
		if full && (source == nil || !isPart(e.ID)) {
			if err := send(slice); err != nil {
				return err
			}
			slice, size = make([]sourceEntry, 0, len(slice)), 0
		}
	}
	return send(slice)
}

func (im *importer) stageSlice(ctx context.Context, job *sqlite.Job, si *sessionImport, slice []sourceEntry) (err error) {
	fresh, copiesBefore := slice, len(si.matcher.copies)
	if !si.Created {
		fresh, err = read(ctx, im.Store, func(tx *sqlite.Tx) ([]sourceEntry, error) { return si.matcher.unknown(tx, slice) })
		if err != nil {
			return err
		}
	}
	copies := len(si.matcher.copies) - copiesBefore // of entries that are present
	si.Added, si.Present = si.Added+len(fresh), si.Present+len(slice)-len(fresh)+copies
	if len(fresh) == 0 || im.dryRun {
		return nil
	}
	if err := im.db.Read(ctx, func(tx *sqlite.Tx) error { return keepEntriesRedacted(tx, fresh) }); err != nil {
		return err
	}
	if si.staged.own == 0 {
		si.held = append(si.held, fresh...)
		inherits := si.Created && si.held[0].Inherited
		if !inherits && im.hasRoomFor(fresh) {
			return nil
		}
		if err := im.beginStages(ctx, si, inherits); err != nil {
			return err
		}
		fresh, si.held = si.held, nil
	}
	return job.WriteSlices(ctx, func(tx *sqlite.Tx) (bool, error) {
		if err := im.renew(tx, &si.staged); err != nil {
			return false, err
		}
		now := fresh[:min(len(fresh), tx.Share(len(slice)))]
		fresh = fresh[len(now):]
		return len(fresh) == 0, si.staged.insert(tx, si.sourceID, now)
	})
}

// hasRoomFor takes room for entries in the last commit, if there is enough. A
// small update so costs one commit, and extends the branch that it continues.
func (im *importer) hasRoomFor(entries []sourceEntry) bool {
	room := im.room
	for i := range entries {
		room.spend(int64(entries[i].size()))
	}
	if room.left() {
		im.room = room
	}
	return room.left()
}

// beginStages has a commit to itself, so that a stage's key is kept only once it exists.
func (im *importer) beginStages(ctx context.Context, si *sessionImport, inherits bool) error {
	t, err := write(ctx, im.Store, func(tx *sqlite.Tx) (t stagedTree, err error) {
		t = newStagedTree(si.state.PK, si.newUses())
		t.own, err = insertStage(tx)
		t.uses.payer.Stage = t.own
		if err == nil && inherits {
			t.inherited, err = insertStage(tx)
		}
		return t, err
	})
	si.staged, im.stages = t, append(im.stages, t.stages()...)
	return err
}

// renew keeps alive the stages being written and, now and then, those that are finished.
func (im *importer) renew(tx *sqlite.Tx, current *stagedTree) error {
	stages := current.stages()
	if tx.Now.Sub(im.renewed) > stageLife/5 {
		stages, im.renewed = im.stages, tx.Now
	}
	for _, stage := range stages {
		if err := renewStage(tx, stage); err != nil {
			return err
		}
	}
	return nil
}
