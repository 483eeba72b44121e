package store

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// family is a session with no owner, taken together with its children.
type family struct {
	PrunedSession
	PK       int64
	InUse    string // what uses it, if anything does
	Archived bool
}

// selectFamilies returns those whose top sessions match where, the longest unused first.
func selectFamilies(tx *sqlite.Tx, where string, arg any) ([]family, error) {
	held, _, err := turnLeases(tx, `true`)
	if err != nil {
		return nil, err
	}
	running := []int64{}
	for _, lease := range held {
		running = append(running, lease.Session)
	}
	encoded, _ := json.Marshal(running) // it holds only numbers
	return sqlite.Select[family](tx, `
		WITH RECURSIVE member (top, pk, id, used_at) AS (
			SELECT pk, pk, id, max(updated_at, used_at) FROM sessions WHERE `+where+`
			UNION ALL
			SELECT member.top, s.pk, s.id, max(s.updated_at, s.used_at) FROM member JOIN sessions s ON s.owner = member.pk)
		SELECT top.pk, top.id, top.title, top.archived_at IS NOT NULL AS archived, max(m.used_at) AS updated_at,
		       min(CASE WHEN EXISTS (SELECT 1 FROM channels WHERE session = m.pk)     THEN 'channel'
		                WHEN EXISTS (SELECT 1 FROM cron_tags WHERE session_id = m.id) THEN 'cron_task'
		                WHEN m.pk IN (SELECT value FROM json_each(?2))
		                  OR EXISTS (SELECT 1 FROM queued_turns WHERE session = m.pk)
		                  OR m.pk IN (SELECT t.session FROM undelivered_turns u CROSS JOIN turns t ON t.pk = u.turn WHERE t.queued_at IS NOT NULL)
		                  OR EXISTS (SELECT 1 FROM turn_waiters WHERE session = m.pk AND `+liveWaiter+`) THEN 'turn' END) AS in_use
		FROM member m JOIN sessions top ON top.pk = m.top
		GROUP BY m.top
		ORDER BY max(m.used_at), m.top`, tx.Now, json.RawMessage(encoded), arg)
}

// whySpared returns "" for a family that may be deleted.
func (p PruneParams) whySpared(f family) string {
	if f.InUse == "" && p.ArchivedOnly && !f.Archived {
		return "not_archived"
	}
	return f.InUse
}

type prunePlan struct {
	toDelete   []family
	spared     int
	outOfReach *OutOfReach
}

// planPrune chooses what to delete, for a dry run and a real one alike.
func (s *Store) planPrune(ctx context.Context, p PruneParams) (prunePlan, error) {
	index, err := s.measureIndex(ctx, p.MaxBytes > 0)
	if err != nil {
		return prunePlan{}, err
	}
	return read(ctx, s, func(tx *sqlite.Tx) (prunePlan, error) { return p.plan(tx, index) })
}

func (p PruneParams) plan(tx *sqlite.Tx, index indexSize) (plan prunePlan, _ error) {
	families, err := selectFamilies(tx, `owner IS ?3`, nil)
	if err != nil {
		return plan, err
	}
	size, err := p.planSize(tx, index, families)
	if err != nil {
		return plan, err
	}
	plan.outOfReach = size.outOfReach
	for i, f := range families {
		switch {
		case p.OlderThan > 0 && tx.Now.Sub(f.UpdatedAt) > p.OlderThan:
			f.Limit = "age"
		case p.Keep > 0 && len(families)-i > p.Keep:
			f.Limit = "count"
		case size.excess > 0:
			f.Limit = "size"
		default:
			return plan, nil
		}
		switch {
		case f.InUse != "":
			plan.spared++
		case p.whySpared(f) != "":
		case f.Limit == "size" && size.outOfReach != nil && !p.Force:
		default:
			plan.toDelete = append(plan.toDelete, f)
			size.excess -= size.frees[f.PK]
		}
	}
	return plan, nil
}

// sizePlan is how far the database is over its limit, and what deleting would do about it.
type sizePlan struct {
	excess     int64
	frees      map[int64]int64 // by a family's pk, if all that are older go first
	outOfReach *OutOfReach
}

// holdersNamed is how many sessions an [OutOfReach] names.
const holdersNamed = 5

func (p PruneParams) planSize(tx *sqlite.Tx, index indexSize, families []family) (plan sizePlan, _ error) {
	size, err := measureDatabase(tx)
	size = size.plus(index.databaseSize)
	if err != nil || p.MaxBytes == 0 || size.used() <= p.MaxBytes {
		return plan, err
	}
	// The spared go last, so that all they share with the others counts as theirs.
	var deletable, spared []family
	for _, f := range families {
		if p.whySpared(f) == "" {
			deletable = append(deletable, f)
		} else {
			spared = append(spared, f)
		}
	}
	freed, err := estimateFreed(tx, index, slices.Concat(deletable, spared))
	if err != nil {
		return plan, err
	}
	least := size.used() - freed[stepNow]
	plan.excess, plan.frees = least-p.MaxBytes, map[int64]int64{}
	for i, f := range deletable {
		plan.frees[f.PK] = max(0, freed[step(i+1)]-deletionBytes(f.ID))
		least -= plan.frees[f.PK]
	}
	// Allow for the estimate's error, so that no session is deleted for a limit that is then narrowly missed.
	margin := min(least/50, (size.used()-least)/20)
	if least+margin <= p.MaxBytes {
		return plan, nil
	}
	out := &OutOfReach{LeastBytes: least, StoreBytes: least, Holders: []SpaceHolder{}}
	for i, f := range spared {
		bytes := freed[step(len(deletable)+i+1)]
		out.Holders = append(out.Holders, SpaceHolder{SessionID: f.ID, Title: f.Title, Bytes: bytes, SparedFor: p.whySpared(f)})
		out.StoreBytes -= bytes
	}
	slices.SortStableFunc(out.Holders, func(a, b SpaceHolder) int { return cmp.Compare(b.Bytes, a.Bytes) })
	out.Holders, plan.outOfReach = out.Holders[:min(len(spared), holdersNamed)], out
	return plan, nil
}
