package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/schedule"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// ImportParams is a session to import.
type ImportParams struct {
	Bundle *Bundle
	// DryRun reports what would happen, and writes nothing.
	DryRun bool
	// KeepRemoved leaves out a session that was removed or cleared in this
	// store, and the sub-agents of one. Otherwise the import brings it back.
	KeepRemoved bool
	// Live says that the transcript is being followed as its agent writes it. If
	// it was rewritten or replaced, that makes a branch and no conflict. If it is
	// new and has no message yet, it is an [ErrBusy] while any turn is running.
	Live bool
	// Token is that of the turn that is running in the session, if there is one.
	Token string
	// Rebuilt says that the transcript has just been written from the history of
	// the session that it belongs in. Nothing is added; what a later import finds
	// after its end follows the head as it is now.
	Rebuilt bool
}

// Imported is what an import did to one session.
type Imported struct {
	// SessionID is the bundle's, unless its source is the transcript of turns
	// that were run in another session of this store. It then goes into that one.
	SessionID string
	Created   bool
	// Changed is set if the session is new, or differs in any way from before.
	Changed bool
	// Removed is set if the session was left out, by [ImportParams.KeepRemoved].
	Removed bool
	// Empty is set if no session was made, by [Source.OmitIfEmpty].
	Empty bool
	// Added counts the entries that are new, and Present those that were there already.
	Added, Present int
	// Records counts those of the [Source], with any that an earlier import had read.
	Records int
	// Files and CronTasks count those that were written.
	Files, CronTasks int
	// HeadKept is set if the session was rewound or has gone on since it was last
	// imported, so that the new entries are on a branch beside its history.
	HeadKept bool
	// FilesKept names files that differ from the bundle's, and were left alone.
	FilesKept []string
	// FilesRedacted names files that were not taken, as a secret was redacted from them here.
	FilesRedacted []string
}

// Import adds a bundle to the store, and returns a result for the session and
// for each below it. They appear in one commit or not at all, however large;
// until then entries are written out of sight, in commits that keep other
// writers waiting only briefly.
//
// A session that exists gains only what is new to it. It is an [ErrConflict] if
// it has an entry with the same id and other content, or if the bundle does
// not continue it. The first entry's parent may be in the tree of the session's
// source, which then shares its entries as with any fork.
//
// Until a bundle's Entries have ended, Import uses only its Source and its
// Session's ID, OwnerID and SourceID, so a reader may fill in the rest as it goes.
func (s *Store) Import(ctx context.Context, p ImportParams) (_ []Imported, err error) {
	if p.Bundle == nil {
		return nil, fault.Invalidf("there is no bundle to import")
	}
	im := &importer{Store: s, ImportParams: p, dryRun: p.DryRun, ids: map[string]bool{}, room: budget{sliceEntries, sliceBytes}}
	defer func() {
		if err != nil {
			im.abandon(ctx)
		}
		if im.upload != nil {
			im.upload.end(ctx)
		}
	}()
	if err := im.prepare(ctx, p.Bundle, nil); err != nil {
		return nil, err
	}
	if !p.DryRun && slices.ContainsFunc(im.sessions, (*sessionImport).writes) {
		if err := s.db.Write(ctx, im.publish); err != nil {
			return nil, err
		}
	}
	results := make([]Imported, len(im.sessions))
	for i, si := range im.sessions {
		results[i] = si.Imported
	}
	return results, nil
}

// importer is one call of Import.
type importer struct {
	*Store
	ImportParams
	dryRun   bool
	sessions []*sessionImport // each after its owner
	ids      map[string]bool
	room     budget // for entries that skip the stage, and are written in the last commit
	stages   []int64
	renewed  time.Time
	upload   *upload // nil until there is a file
}

// sessionImport is the part of an import that concerns one session.
type sessionImport struct {
	bundle *Bundle
	Imported
	params *ImportParams
	owner  *sessionImport
	// The bundle's ids, copied before its reader can write to them.
	id, ownerID, sourceID string

	// The session as it was at the start. It has no PK if it is new.
	state  sessionState
	shape  treeShape
	head   node
	last   importRow
	source sourceRow // with no PK if this source is new to the session

	resumed     bool // only the end of the source is read
	hasMessages bool // in what was read
	matcher     entryMatcher
	held        []sourceEntry // new entries, so few that they need no stage
	staged      stagedTree

	// What else is to be written.
	lastEnd  string // the entry at which the source ended before this import
	newHead  string // an entry's id, or "" if the source does not move the head
	newTitle *string
	files    []stagedFile
	tasks    []CronTask
}

// hosted reports whether the bundle is the transcript of turns of another session.
func (si *sessionImport) hosted() bool { return si.SessionID != si.id }

// writes reports whether there is anything to commit. How far a source was read
// is not worth waiting for another caller's turn.
func (si *sessionImport) writes() bool {
	if si.Removed || si.Empty {
		return false
	}
	free := si.state.Running == 0 || si.owner == nil && si.params.Token != ""
	return si.Changed || free && si.hasNewsOfSource()
}

// importRow is a row of imports.
type importRow struct {
	Origin
	TaskIDs json.RawMessage
}

func lastImport(tx *sqlite.Tx, session int64) (importRow, error) {
	return sqlite.Value[importRow](tx, `
		SELECT format, head_id, header, task_ids,
		       (SELECT id FROM entries WHERE pk = (SELECT max(last_copied) FROM branches WHERE session = ?1)) AS last_copied_id
		FROM imports WHERE session = ?1`, session)
}

// prepare stages a session, and then its children.
func (im *importer) prepare(ctx context.Context, bundle *Bundle, owner *sessionImport) error {
	s := bundle.Session
	si := &sessionImport{bundle: bundle, params: &im.ImportParams, owner: owner, id: s.ID, ownerID: s.OwnerID, sourceID: s.SourceID}
	if im.ids[si.id] {
		return fault.Conflictf("session %q is there twice", si.id)
	}
	im.ids[si.id], im.sessions = true, append(im.sessions, si)
	if err := im.prepareSession(ctx, si); err != nil {
		return fmt.Errorf("session %.600q: %w", si.id, err)
	}
	for _, child := range bundle.Children {
		if err := im.prepare(ctx, child, si); err != nil {
			return err
		}
	}
	return nil
}

func (im *importer) prepareSession(ctx context.Context, si *sessionImport) error {
	if err := im.db.Read(ctx, si.load); err != nil || si.Removed {
		return err
	}
	if err := im.readSource(ctx, si); err != nil {
		return err
	}
	if source := si.bundle.Source; source != nil && source.OmitIfEmpty && si.Created && si.Added+len(si.bundle.Children) == 0 {
		si.Created, si.Empty = false, true
		return nil
	}
	if err := cmp.Or(si.bundle.check(), si.checkContinues()); err != nil {
		return err
	}
	files, err := read(ctx, im.Store, si.filesToCompare)
	if err != nil {
		return err
	}
	for _, f := range files {
		if err := im.stageFile(ctx, si, f); err != nil {
			return fmt.Errorf("file %.600q: %w", f.Path, err)
		}
	}
	return im.db.Read(ctx, si.plan)
}

func (si *sessionImport) load(tx *sqlite.Tx) (err error) {
	si.SessionID = si.id
	si.Removed, err = si.staysRemoved(tx)
	if err != nil || si.Removed {
		return err
	}
	if si.bundle.Source != nil {
		si.SessionID, err = sessionOfNative(tx, si.id)
		if err != nil {
			return err
		}
	}
	var exists bool
	si.state, exists, err = lookUpSession(tx, si.SessionID)
	if err != nil || !exists {
		si.Created = true
		return err
	}
	si.shape, err = shapeOf(tx, si.SessionID)
	if err != nil {
		return err
	}
	si.last, err = lastImport(tx, si.state.PK)
	if err != nil {
		return err
	}
	si.head, err = nodeAt(tx, si.state.Head)
	if err != nil {
		return err
	}
	return si.loadSource(tx)
}

// filesToCompare leaves out the files of a transcript that have the size and time that they were imported with.
func (si *sessionImport) filesToCompare(tx *sqlite.Tx) (files []BundleFile, _ error) {
	if si.bundle.Source == nil || si.Created {
		return si.bundle.Files, nil
	}
	for _, f := range si.bundle.Files {
		stored, err := sqlite.Value[File](tx, selectFiles+` AND f.path = ?`, si.state.PK, f.Path)
		if err != nil {
			return nil, err
		}
		if f.UpdatedAt.IsZero() || !stored.UpdatedAt.Equal(f.UpdatedAt) || stored.Size != f.Size {
			files = append(files, f)
		}
	}
	return files, nil
}

func (bundle *Bundle) description() CreateSessionParams {
	s := bundle.Session
	return CreateSessionParams{
		ID: s.ID, Title: s.Title, Agent: s.Agent, Model: s.Model, Provider: s.Provider,
		SystemPrompt: s.SystemPrompt, CWD: s.CWD, Metadata: s.Metadata, OwnerID: s.OwnerID,
	}
}

func (bundle *Bundle) check() error {
	described := bundle.description()
	for _, t := range bundle.CronTasks {
		if err := checkImportedTask(t); err != nil {
			return fmt.Errorf("cron task %.600q: %w", t.ID, err)
		}
	}
	return cmp.Or(described.check(), bundle.Log.validate(), checkName("source_id", bundle.Session.SourceID), checkName("chosen_model", bundle.Session.ChosenModel),
		checkTime("created_at", bundle.Session.CreatedAt), checkTime("updated_at", bundle.Session.UpdatedAt),
		checkName("fork entry_id", bundle.Fork.EntryID), checkTime("fork time", bundle.Fork.Time), checkText("fork reason", bundle.Fork.Reason),
		checkName("origin format", bundle.Origin.Format), checkName("origin head_id", bundle.Origin.HeadID), checkJSON("origin header", bundle.Origin.Header))
}

func checkImportedTask(t CronTask) error {
	p := AddCronTaskParams{
		SessionID: t.Tags[SessionTag], Name: t.Name, Expr: t.Expr, Zone: t.Zone, Prompt: t.Prompt,
		Agent: t.Agent, Scope: t.Scope, Channel: t.Channel, Tags: t.Tags, FirePolicy: t.FirePolicy,
	}
	_, err := schedule.Parse(t.Expr, cmp.Or(t.Zone, "UTC"))
	return cmp.Or(err, checkID("id", t.ID), checkName("cloned_from", t.ClonedFrom), checkTime("created_at", t.CreatedAt), checkTime("next_at", t.NextAt), p.check())
}

const importAgain = "(to replace it, remove the session and import again)"

// checkContinues refuses a bundle that has only the id in common with the
// session, or has lost the end of what was imported before.
func (si *sessionImport) checkContinues() error {
	m := &si.matcher
	if si.Added == 0 || m.log != nil || m.branches && si.source.HeadID != "" {
		return nil
	}
	unrelated := m.stored && si.Present == 0 && !si.hosted()
	if unrelated || m.awaited != "" {
		return fault.Conflictf("it exists, with a history that this one does not continue %s", importAgain)
	}
	return nil
}

// plan decides what is to change besides entries and files.
func (si *sessionImport) plan(tx *sqlite.Tx) error {
	for _, step := range []func(*sqlite.Tx) error{si.planHead, si.planTitle, si.planTasks} {
		if err := step(tx); err != nil {
			return err
		}
	}
	si.Changed = si.Created || si.Added+si.Files+si.CronTasks > 0 || si.newHead != "" || si.newTitle != nil
	return nil
}

// planTasks decides which tasks are new.
func (si *sessionImport) planTasks(tx *sqlite.Tx) error {
	var before []string
	if si.last.TaskIDs != nil {
		if err := json.Unmarshal(si.last.TaskIDs, &before); err != nil {
			return err
		}
	}
	own, err := sessionCronTasks(tx, si.SessionID)
	if err != nil {
		return err
	}
	for _, t := range si.bundle.CronTasks {
		same := func(o CronTask) bool { return o.ID == t.ID || o.Name != "" && o.Name == t.Name }
		if !slices.Contains(before, t.ID) && !slices.ContainsFunc(own, same) {
			si.tasks, own = append(si.tasks, t), append(own, t)
		}
	}
	si.CronTasks = len(si.tasks)
	return nil
}

// abandon removes what was staged, or leaves that to a sweep.
func (im *importer) abandon(ctx context.Context) {
	for _, stage := range im.stages {
		im.abandonStage(context.WithoutCancel(ctx), stage)
	}
}
