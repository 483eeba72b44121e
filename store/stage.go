package store

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// The most that one commit writes or removes, so that other writers never wait long.
const (
	sliceEntries = 1000
	sliceBytes   = 4 << 20
)

// stageLife is how long a stage outlasts its last slice before a sweep takes it for abandoned.
const stageLife = 5 * time.Minute

func insertStage(tx *sqlite.Tx) (int64, error) {
	return tx.Insert(`INSERT INTO stages (expires_at) VALUES (?)`, tx.Now.Add(stageLife))
}

// renewStage must begin each write to a stage's branches.
func renewStage(tx *sqlite.Tx, stage int64) error {
	changed, err := tx.Change(`UPDATE stages SET expires_at = ? WHERE pk = ?`, tx.Now.Add(stageLife), stage)
	if err == nil && changed == 0 {
		err = fault.Busyf("the write stalled for over %v and was given up (try again)", stageLife)
	}
	return err
}

// publishStage gives a stage's branches to a session.
func publishStage(tx *sqlite.Tx, stage, session int64) error {
	if err := renewStage(tx, stage); err != nil {
		return err
	}
	return endStage(tx, stage, session)
}

// dropStage queues a stage's branches to be trimmed away.
func dropStage(tx *sqlite.Tx, stage int64) error {
	if err := tx.Exec(`INSERT OR IGNORE INTO branch_trims SELECT pk FROM branches WHERE stage = ?`, stage); err != nil {
		return err
	}
	return endStage(tx, stage, 0)
}

func endStage(tx *sqlite.Tx, stage, session int64) error {
	if err := tx.Exec(`UPDATE branches SET session = ?, stage = NULL WHERE stage = ?`, sqlite.Null(session), stage); err != nil {
		return err
	}
	return tx.Exec(`DELETE FROM stages WHERE pk = ?`, stage)
}

// abandonStage removes what a failed write had staged, or leaves that to a sweep.
func (s *Store) abandonStage(ctx context.Context, stage int64) {
	err := s.db.Write(context.WithoutCancel(ctx), func(tx *sqlite.Tx) error { return dropStage(tx, stage) })
	if err == nil {
		s.cleanUp(ctx)
	}
}

// needsStage reports whether a batch is too large for one commit.
func needsStage(entries []Entry) bool {
	size := 0
	for i := range entries {
		size += entries[i].size()
	}
	return len(entries) > sliceEntries || len(entries) > 1 && size > sliceBytes
}

var errOvertaken = fault.Busyf("other writes kept changing the session while this large batch was being written (try again, or send smaller batches)")

// appendStaged starts over if the session changes, as depths and totals are part of every entry.
func (s *Store) appendStaged(ctx context.Context, p AppendParams) (result AppendResult, err error) {
	for range 3 {
		result, err = s.tryStaged(ctx, p)
		if !errors.Is(err, errOvertaken) {
			break
		}
	}
	return result, err
}

func (s *Store) tryStaged(ctx context.Context, p AppendParams) (_ AppendResult, err error) {
	var a stagedAppend
	err = s.db.Read(ctx, func(tx *sqlite.Tx) (err error) {
		a.appendPlan, err = lookUpAndPlan(tx, p)
		if err != nil {
			return err
		}
		a.shape, err = shapeOf(tx, p.SessionID)
		return err
	})
	if err != nil {
		return AppendResult{}, err
	}
	if len(a.fresh) == 0 {
		return a.result(), nil
	}
	if err := s.db.Write(ctx, a.begin); err != nil {
		return AppendResult{}, err
	}
	err = s.db.WriteSlices(ctx, a.slice)
	if err == nil {
		err = s.db.Write(ctx, a.publish)
	}
	if err != nil {
		s.abandonStage(ctx, a.stage)
		return AppendResult{}, err
	}
	return a.result(), nil
}

// stagedAppend is an append in many commits, of which only the last can be seen.
type stagedAppend struct {
	appendPlan
	shape         treeShape // when the plan was made
	stage, branch int64
	written       int
}

func (a *stagedAppend) begin(tx *sqlite.Tx) (err error) {
	if err := a.checkUnchanged(tx); err != nil {
		return err
	}
	a.stage, err = insertStage(tx)
	if err != nil {
		return err
	}
	a.payer.Stage = a.stage
	a.branch, err = insertBranch(tx, a.session.PK, a.stage, a.parent)
	return err
}

func (a *stagedAppend) slice(tx *sqlite.Tx) (done bool, err error) {
	if err := renewStage(tx, a.stage); err != nil {
		return false, err
	}
	first := a.written
	for quota := sliceBudget(tx); a.written < len(a.fresh) && quota.left(); a.written++ {
		quota.spend(int64(a.Entries[a.fresh[a.written]].size()))
	}
	return a.written == len(a.fresh), a.insert(tx, a.branch, a.fresh[first:a.written])
}

func (a *stagedAppend) publish(tx *sqlite.Tx) error {
	if err := a.checkUnchanged(tx); err != nil {
		return err
	}
	if err := a.claim(tx); err != nil {
		return err
	}
	if err := publishStage(tx, a.stage, a.session.PK); err != nil {
		return err
	}
	if err := publishUses(tx, a.stage, a.session.PK, a.Channel); err != nil {
		return err
	}
	return a.finish(tx)
}

// checkUnchanged stands in for checking the head and every key and id again:
// none of them can differ unless the tree does.
func (a *stagedAppend) checkUnchanged(tx *sqlite.Tx) error {
	shape, err := shapeOf(tx, a.SessionID)
	if err != nil || shape != a.shape {
		return cmp.Or(err, errOvertaken)
	}
	if a.session.PK == 0 {
		return nil
	}
	a.session, err = findUnlocked(tx, a.SessionID, a.Token)
	return err
}

// treeShape differs after any append, rewind, clear, deletion or creation of a session.
type treeShape struct{ Session, HeadBranch, HeadSeq, LastBranch, Tips int64 }

func shapeOf(tx *sqlite.Tx, sessionID string) (treeShape, error) {
	return sqlite.Value[treeShape](tx, `
		SELECT s.pk AS session, s.head_branch, s.head_seq, max(b.pk) AS last_branch,
		       sum((SELECT max(seq) FROM entries WHERE branch = b.pk)) AS tips
		FROM sessions s LEFT JOIN branches b ON b.session = s.pk
		WHERE s.id = ?`, sessionID)
}
