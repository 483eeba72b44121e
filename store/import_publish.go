package store

import (
	"cmp"
	"encoding/json"
	"fmt"
	"sort"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// publish is the commit in which an import appears.
func (im *importer) publish(tx *sqlite.Tx) error {
	if im.upload != nil {
		if err := im.upload.finish(tx); err != nil {
			return err
		}
	}
	for _, si := range im.sessions {
		if !si.writes() {
			continue
		}
		steps := []func(*sqlite.Tx) error{
			si.keepFieldsRedacted, si.claim, si.publishEntries, si.publishHead, si.bind, si.countCalls, si.recordFork, si.publishFiles,
			si.describe, si.publishTitle, si.addTasks, si.recordImport, si.recordSource, si.publishLog,
		}
		for _, step := range steps {
			if err := step(tx); err != nil {
				return fmt.Errorf("session %q: %w", si.SessionID, err)
			}
		}
	}
	return nil
}

var errImportOvertaken = fault.Busyf("it changed while it was being imported (import it again)")

// claim creates the session, or checks that it is as the import found it.
func (si *sessionImport) claim(tx *sqlite.Tx) error {
	shape, err := shapeOf(tx, si.SessionID)
	if err != nil || shape != si.shape {
		return cmp.Or(err, errImportOvertaken)
	}
	if removed, err := si.staysRemoved(tx); err != nil || removed {
		return cmp.Or(err, errImportOvertaken)
	}
	if err := tx.Exec(`DELETE FROM removed_sources WHERE id = ?`, si.id); err != nil {
		return err
	}
	if si.Created {
		return si.create(tx)
	}
	token := ""
	if si.owner == nil {
		token = si.params.Token
	}
	si.state, err = findUnlocked(tx, si.SessionID, token)
	return err
}

func (si *sessionImport) create(tx *sqlite.Tx) (err error) {
	if err := si.checkNotOwn(tx); err != nil {
		return err
	}
	p := si.bundle.description()
	p.OwnerID, err = si.findOwner(tx, p.OwnerID)
	if err != nil {
		return err
	}
	si.state, err = insertSession(tx, p)
	if err != nil {
		return err
	}
	s := si.bundle.Session
	return tx.Exec(`UPDATE sessions SET created_at = coalesce(?, created_at), chosen_model = ?, title_from = ? WHERE pk = ?`,
		s.CreatedAt, s.ChosenModel, si.titleFrom(), si.state.PK)
}

// findOwner returns "" for a sub-agent that comes without its owner, and so stands alone.
func (si *sessionImport) findOwner(tx *sqlite.Tx, id string) (string, error) {
	if si.owner != nil {
		return si.owner.SessionID, nil
	}
	id, err := sessionOfNative(tx, id)
	if err != nil {
		return "", err
	}
	return sqlite.Value[string](tx, `SELECT id FROM sessions WHERE id = ?`, id)
}

func (si *sessionImport) publishEntries(tx *sqlite.Tx) (err error) {
	t, session := &si.staged, si.state.PK
	if t.own == 0 {
		*t = newStagedTree(si.state.PK, si.newUses())
		t.uses.payer, err = findPayer(tx, session, "")
		if err != nil {
			return err
		}
		return t.insert(tx, si.sourceID, si.held)
	}
	if t.inherited != 0 {
		// As in a fork, an empty branch keeps all that was inherited.
		if _, err := insertBranch(tx, session, 0, t.lastInherited); err != nil {
			return err
		}
		if err := publishStage(tx, t.inherited, 0); err != nil {
			return err
		}
	}
	if err := publishUses(tx, t.own, session, ""); err != nil {
		return err
	}
	return publishStage(tx, t.own, session)
}

// recordFork links a new session to its source, and to its forks that were imported before it.
func (si *sessionImport) recordFork(tx *sqlite.Tx) (err error) {
	if !si.Created {
		return nil
	}
	if id := si.bundle.Session.SourceID; id != "" && id != si.SessionID {
		id, err := sessionOfNative(tx, id)
		if err != nil {
			return err
		}
		source, _, err := lookUpSession(tx, id)
		if err != nil {
			return err
		}
		cut, err := si.forkPoint(tx, source.PK)
		if err != nil {
			return err
		}
		if err := insertProvenance(tx, si.state.sessionRef, provenance{
			Source: sessionRef{source.PK, id}, EntryID: cut.ID, Seq: cut.Seq,
			At: cmp.Or(si.bundle.Fork.Time, si.bundle.Session.CreatedAt, tx.Now), Reason: si.bundle.Fork.Reason,
		}); err != nil {
			return err
		}
	}
	// Leaving out its own ancestors keeps two files that name each other from making a cycle.
	return tx.Exec(`
		WITH RECURSIVE up (pk) AS (SELECT ?1 UNION SELECT f.source FROM up JOIN forks f ON f.session = up.pk WHERE f.source IS NOT NULL)
		UPDATE forks SET source = ?1 WHERE source IS NULL AND source_id = ?2 AND session NOT IN up`, si.state.PK, si.SessionID)
}

// forkPoint returns the entry that the bundle names, or else the last one
// that the source has too: most agents fork by copying.
func (si *sessionImport) forkPoint(tx *sqlite.Tx, source int64) (node, error) {
	if si.bundle.Fork.EntryID != "" {
		at, _, err := lookUpEntry(tx, si.state.PK, si.bundle.Fork.EntryID)
		return node{ID: si.bundle.Fork.EntryID, place: at}, err
	}
	p, err := pathTo(tx, si.state.Head, 1)
	shared := sort.Search(int(si.state.Head.Seq), func(above int) bool {
		copied, failed := hasCopy(tx, source, p.at(int64(above)+1))
		err = cmp.Or(err, failed)
		return !copied
	})
	if err != nil {
		return node{}, err
	}
	return nodeAt(tx, p.at(int64(shared)))
}

// hasCopy reports whether a session has an entry like the one at a place.
func hasCopy(tx *sqlite.Tx, session int64, at place) (bool, error) {
	e, err := entryAt(tx, session, at)
	if err != nil {
		return false, err
	}
	at, found, err := lookUpEntry(tx, session, e.ID)
	if !found {
		return false, err
	}
	other, err := entryAt(tx, session, at)
	return sameImport(&other, &e), err
}

// addTasks keeps a task's id unless another session's task has it, as after a
// fork in kimi-code. A recurring task is next due after now, so it brings no
// backlog. A one-shot keeps its time, and a task that has ended stays so.
func (si *sessionImport) addTasks(tx *sqlite.Tx) error {
	for _, t := range si.tasks {
		taken, err := sqlite.Value[bool](tx, `SELECT 1 FROM cron_tasks WHERE id = ?`, t.ID)
		if err != nil {
			return err
		}
		var due time.Time
		if t.Once && !t.NextAt.IsZero() {
			due = t.NextAt.Add(-t.delay())
		}
		t.SessionID, t.Zone = si.SessionID, cmp.Or(t.Zone, "UTC")
		if err := keepImportedTaskRedacted(tx, &t); err != nil {
			return err
		}
		if taken {
			t.ID, t.ClonedFrom = newID(), t.ID
		}
		if err := putCronTask(tx, t); err != nil {
			return fmt.Errorf("cron task %q: %w", t.ID, err)
		}
		if err := tx.Exec(`UPDATE cron_tasks SET created_at = coalesce(?, created_at), next_at = iif(?, NULL, coalesce(?, next_at)) WHERE id = ?`,
			t.CreatedAt, t.Ended, due, t.ID); err != nil {
			return err
		}
		if err := new(taskChanges).pauseIfDoubled(tx, t); err != nil {
			return err
		}
	}
	return nil
}

// describe gives the session its source's time. One that has grown also takes the source's model.
func (si *sessionImport) describe(tx *sqlite.Tx) error {
	s := si.bundle.Session
	if si.Created {
		if err := markArchived(tx, si.state.sessionRef, s.Archived); err != nil {
			return err
		}
		return setUpdated(tx, si.state.PK, cmp.Or(s.UpdatedAt, s.CreatedAt))
	}
	if si.Added == 0 || si.HeadKept {
		return nil
	}
	if si.hosted() {
		s.UpdatedAt = tx.Now // its other entries are dated by this store's clock
	}
	err := tx.Exec(`UPDATE sessions SET cwd = iif(cwd = '', ?, cwd) WHERE pk = ?`, s.CWD, si.state.PK)
	return cmp.Or(err, setUpdated(tx, si.state.PK, s.UpdatedAt), setModel(tx, si.state.PK, s.Model, s.Provider))
}

// setUpdated does nothing if the source gives no time.
func setUpdated(tx *sqlite.Tx, session int64, at time.Time) error {
	if at.IsZero() {
		return nil
	}
	return tx.Exec(`UPDATE sessions SET updated_at = ?, updated_tick = ? WHERE pk = ?`, at, tickOf(at.UnixNano()), session)
}

// recordImport keeps what an export needs. A session stays the work of this
// store, whatever it gains from the transcripts of its own turns.
func (si *sessionImport) recordImport(tx *sqlite.Tx) error {
	if si.hosted() {
		return nil
	}
	origin := si.last.Origin
	if si.bundle.Origin.Format != "" && (si.Created || si.Added > 0) {
		origin = si.bundle.Origin
	}
	switch {
	case si.matcher.log != nil && si.state.Head == si.head.place:
		origin = si.last.Origin
	case si.matcher.log != nil:
		origin.Format, origin.HeadID = si.last.Format, si.newHead
	case si.matcher.own.lastTurn != 0: // from an own turn on, the source's records are not all here
		origin.HeadID = si.last.HeadID
	case si.bundle.Source != nil && si.newHead != "":
		origin.HeadID = si.newHead
	}
	if isRedacted(string(si.last.Header)) {
		origin.Header = si.last.Header
	}
	ids := []string{}
	for _, t := range si.tasks {
		ids = append(ids, t.ID)
	}
	added, err := json.Marshal(ids)
	if err != nil {
		return err
	}
	return tx.Exec(`
		REPLACE INTO imports (session, format, head_id, header, task_ids)
		SELECT ?, ?, ?, ?, json_group_array(value) FROM (SELECT value FROM json_each(?) UNION SELECT value FROM json_each(?))`,
		si.state.PK, origin.Format, origin.HeadID, origin.Header, si.last.TaskIDs, json.RawMessage(added))
}
