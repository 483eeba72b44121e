package store

import (
	"context"
	"encoding/json"

	"github.com/stemma-store/stemma/internal/jsonpack"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// UpgradeProgress is how far [Open] has got with the upgrade of a store from an earlier version.
type UpgradeProgress struct {
	// Step says what it is doing, for people.
	Step string
	// Done counts up to Total, in any unit. Both are 0 for a step that cannot tell.
	Done, Total int64
}

// packing is the row of payload_packing.
type packing struct{ Done, Last, Saved int64 }

func pendingPacking(tx *sqlite.Tx) (packing, bool, error) {
	return sqlite.Get[packing](tx, `SELECT done, last, saved FROM payload_packing`)
}

// finishUpgrade packs the payloads that an earlier version stored, and gives the room back.
// The store is whole at each commit, and if this is cut short, the next Open goes on with it.
func (s *Store) finishUpgrade(ctx context.Context, tell func(UpgradeProgress)) error {
	var p packing
	job := s.db.NewJob()
	for pending := true; pending; pending = p.Done < p.Last {
		if err := job.WriteSlices(ctx, func(tx *sqlite.Tx) (_ bool, err error) {
			p, err = packSlice(tx)
			return true, err
		}); err != nil {
			return err
		}
		tell(UpgradeProgress{"storing imported text once", p.Done, p.Last})
	}
	size, err := read(ctx, s, measureDatabase)
	if err != nil {
		return err
	}
	// Rows that have shrunk leave their pages half empty, which only a rewrite repairs.
	if p.Saved+size.Free > max(size.Total/10, minVacuumBytes) {
		tell(UpgradeProgress{Step: "giving the room back"})
		if err := s.vacuumIfPossible(ctx); err != nil {
			return err
		}
	}
	return s.db.Write(ctx, func(tx *sqlite.Tx) error { return tx.Exec(`DELETE FROM payload_packing`) })
}

// minVacuumBytes is the least room that is worth a rewrite.
const minVacuumBytes = 1 << 20

// packSlice returns the zero packing if another process has finished.
func packSlice(tx *sqlite.Tx) (packing, error) {
	p, found, err := pendingPacking(tx)
	if err != nil || !found {
		return p, err
	}
	type stored struct {
		PK      int64
		Content string
		Payload json.RawMessage
	}
	var shrunk []stored
	quota, end := sliceBudget(tx), min(p.Last, p.Done+int64(tx.Share(10*sliceEntries)))
	for e, err := range sqlite.Rows[stored](tx, `
		SELECT pk, content, payload FROM entries WHERE pk > ? AND pk <= ? AND unicode(payload) > 2 ORDER BY pk`, p.Done, end) {
		if err != nil {
			return p, err
		}
		if packed := jsonpack.Pack(e.Payload, e.Content); len(packed) < len(e.Payload) {
			shrunk, p.Saved = append(shrunk, stored{PK: e.PK, Payload: packed}), p.Saved+int64(len(e.Payload)-len(packed))
		}
		quota.spend(int64(len(e.Payload)))
		if !quota.left() {
			end = e.PK
			break
		}
	}
	for _, e := range shrunk {
		if err := tx.Exec(`UPDATE entries SET payload = ? WHERE pk = ?`, e.Payload, e.PK); err != nil {
			return p, err
		}
	}
	p.Done = end
	return p, tx.Exec(`UPDATE payload_packing SET done = ?, saved = ?`, p.Done, p.Saved)
}
