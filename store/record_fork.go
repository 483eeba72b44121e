package store

import (
	"cmp"
	"slices"

	"github.com/google/uuid"

	"github.com/stemma-store/stemma/internal/claudedir"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// forkID returns the id for a fork that was given none: a UUID if the source has
// a main log, as an SDK resumes no other id, and else empty. A grant can choose no id.
func forkID(tx *sqlite.Tx, source int64) (string, error) {
	key, err := keyOfLog(tx, source)
	if err != nil || key.Project == "" || key.Subpath != "" || grantOf(tx).narrow() {
		return "", err
	}
	return uuid.NewString(), nil
}

// forkLog gives a fork a log of its own, which begins with the history that it inherits.
func forkLog(tx *sqlite.Tx, source, target sessionRef, cwd string) error {
	key, err := keyOfLog(tx, source.PK)
	if err != nil || key.Project == "" {
		return err
	}
	if key.Subpath == "" {
		key, err = keyForFork(tx, key.Project, source, target, cwd)
	} else {
		key, err = keyUnderOwner(tx, target.PK, key.Subpath)
	}
	if err != nil || key.Project == "" {
		return err
	}
	if err := keepHostTitle(tx, source, target); err != nil {
		return err
	}
	return tx.Exec(`
		INSERT INTO record_logs (session, project, native_id, subpath, modified_at, copying, decoder)
		SELECT ?, ?, ?, ?, iif(modified_at IS NULL, NULL, ?), 0, decoder FROM record_logs WHERE session = ?`,
		target.PK, key.Project, key.NativeID, key.Subpath, tx.Now, source.PK)
}

// keepHostTitle marks a title that the host gave to a fork or to its source, since the SDK sends its own again at each turn.
func keepHostTitle(tx *sqlite.Tx, source, target sessionRef) error {
	return tx.Exec(`
		UPDATE sessions AS fork SET title_from = ?3 FROM sessions source
		WHERE fork.pk = ?1 AND source.pk = ?2 AND (fork.title <> source.title OR source.title_from = ?3)`,
		target.PK, source.PK, titleFromUpdate)
}

func keyForFork(tx *sqlite.Tx, project string, source, target sessionRef, cwd string) (RecordKey, error) {
	key := RecordKey{Project: project, NativeID: target.ID}
	oldCWD, err := sqlite.Value[string](tx, `SELECT cwd FROM sessions WHERE pk = ?`, source.PK)
	if err != nil {
		return key, err
	}
	if cwd != "" && cwd != oldCWD {
		key.Project = claudedir.Project(cwd) // where the SDK will look
	}
	taken, err := logExists(tx, key)
	if parsed, _ := uuid.Parse(target.ID); taken || parsed.String() != target.ID {
		key.NativeID = uuid.NewString()
	}
	return key, err
}

func logExists(tx *sqlite.Tx, key RecordKey) (bool, error) {
	return sqlite.Value[bool](tx, `SELECT 1 FROM record_logs WHERE project = ? AND native_id = ? AND subpath = ?`, key.Project, key.NativeID, key.Subpath)
}

// keyUnderOwner returns the key for a child's log. It has no project if the child has no owner with a main log.
func keyUnderOwner(tx *sqlite.Tx, child int64, subpath string) (RecordKey, error) {
	key, err := sqlite.Value[RecordKey](tx, `
		SELECT project, native_id FROM sessions s JOIN record_logs l ON l.session = s.owner AND l.subpath = '' WHERE s.pk = ?`, child)
	key.Subpath = subpath
	return key, err
}

// logOrigin is the session whose records a batch repeats. An SDK forks by sending them again under a new id.
type logOrigin struct {
	source  sessionRef // with no ID if there is none, and no PK if it is not in this store
	entryID string     // the last of the copies
}

// findOrigin returns the oldest session that has the last of the copies, or else the one that they name.
func (b *logBatch) findOrigin(tx *sqlite.Tx) (logOrigin, error) {
	d, before := &b.decoded, cmp.Or(b.log.PK, 1<<62) // a source is older, so that forks make no cycle
	if d.ForkedFrom == "" && len(d.Named) == 0 {
		return logOrigin{}, nil
	}
	entries := make(map[string]*Entry, len(d.Entries))
	for i := range d.Entries {
		entries[d.Entries[i].ID] = &d.Entries[i]
	}
	for _, id := range slices.Backward(d.Named) {
		source, found, err := sqlite.Get[sessionRef](tx, `
			SELECT s.pk, s.id FROM entries e INDEXED BY entries_by_id
			CROSS JOIN branches b ON b.pk = e.branch
			CROSS JOIN sessions s ON s.pk = b.session AND s.owner IS NULL AND s.pk < ?
			WHERE e.id = ? AND e.content = ? AND EXISTS (SELECT 1 FROM imports WHERE session = s.pk)
			ORDER BY s.pk LIMIT 1`, before, id, entries[id].Content)
		if err != nil || found {
			return logOrigin{source, id}, err
		}
	}
	if d.ForkedFrom == "" {
		return logOrigin{}, nil
	}
	source, err := sqlite.Value[sessionRef](tx, `
		SELECT pk, id FROM sessions WHERE pk < ?1 AND pk = coalesce(
			(SELECT session FROM record_logs WHERE project = ?2 AND native_id = ?3 AND subpath = ''),
			(SELECT pk FROM sessions WHERE id = ?3))`, before, b.Project, d.ForkedFrom)
	source.ID = cmp.Or(source.ID, d.ForkedFrom)
	return logOrigin{source, d.ForkedAt}, err
}

// recordOrigin gives the session its provenance, or moves its cut on if the copies have come in several batches.
func (b *logBatch) recordOrigin(tx *sqlite.Tx) error {
	named, origin := b.decoded.Named, b.origin
	if !b.log.Copying || len(named) == 0 {
		return nil
	}
	stillCopying := origin.entryID != "" && slices.IndexFunc(b.entries, func(e sourceEntry) bool { return e.ID == origin.entryID }) >=
		slices.IndexFunc(b.entries, func(e sourceEntry) bool { return e.ID == named[len(named)-1] })
	if err := tx.Exec(`UPDATE record_logs SET copying = ? WHERE session = ?`, stillCopying, b.log.PK); err != nil || origin.source.ID == "" {
		return err
	}
	cut, err := findEntry(tx, b.log.sessionRef, origin.entryID)
	if err != nil {
		return err
	}
	moved, err := tx.Change(`UPDATE forks SET source = ?, source_id = ?, entry_id = ?, seq = ? WHERE session = ?`,
		sqlite.Null(origin.source.PK), origin.source.ID, cut.ID, cut.Seq, b.log.PK)
	if err != nil || moved > 0 {
		return err
	}
	return insertProvenance(tx, b.log.sessionRef, provenance{Source: origin.source, EntryID: cut.ID, Seq: cut.Seq, At: tx.Now, Reason: "forked by its SDK"})
}
