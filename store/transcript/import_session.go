package transcript

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/internal/schedule"
	"github.com/stemma-store/stemma/store"
)

// arrange puts sub-agents under their owners, and returns the rest with each
// fork after its source.
func arrange(all []*format.Transcript) (ordered []*format.Transcript) {
	byID := map[string]*format.Transcript{}
	for _, t := range slices.Backward(all) {
		byID[t.ID] = t
	}
	owners := map[*format.Transcript]*format.Transcript{}
	top := func(t *format.Transcript) *format.Transcript {
		for owners[t] != nil {
			t = owners[t]
		}
		return t
	}
	for _, t := range all {
		// One that shares its owner's entries has to wait until they are in the store.
		if owner := byID[t.Owner]; owner != nil && byID[t.ID] == t && !t.Shares && top(owner) != t {
			owners[t], owner.Children = owner, append(owner.Children, t)
		}
	}
	placed := map[*format.Transcript]bool{nil: true}
	var place func(*format.Transcript)
	place = func(t *format.Transcript) {
		if t = top(t); !placed[t] {
			placed[t] = true
			place(byID[t.Owner])
			place(byID[t.ForkedFrom])
			ordered = append(ordered, t)
		}
	}
	for _, t := range all {
		place(t)
	}
	return ordered
}

// importTranscript imports a session and its children.
func (im *importer) importTranscript(ctx context.Context, src *source, t *format.Transcript) error {
	if err := im.checkShared(ctx, t); err != nil {
		return err
	}
	var family []*format.Transcript
	done, err := im.store(ctx, im.bundleOf(src, t, &family))
	for i, t := range family {
		if im.DryRun && im.imported[t.ID] {
			t.Add(t.Path, 0, format.Note, "session %q is in an earlier file too; a dry run counts both, and cannot tell whether they conflict", t.ID)
		}
		r := ImportResult{SessionID: t.ID, File: src.name(t.Path), Format: Format(t.Format), ImportCounts: im.addProblems(src, t.Problems)}
		if err == nil {
			im.count(&r, done[i])
			r.Records, im.imported[t.ID] = t.Records, true
		}
		im.add(r, err)
	}
	return fatal(err)
}

// checkShared lets a Codex fork stand alone if the history that it points to is not to be had.
func (im *importer) checkShared(ctx context.Context, t *format.Transcript) error {
	if !t.Shares {
		return nil
	}
	holder := t.ID // one that came alone does not gain that history later
	if _, err := im.st.Session(ctx, t.ID); err != nil {
		if holder = t.ForkedFrom; im.DryRun && im.imported[holder] {
			return nil
		}
	}
	if _, err := im.st.Entry(ctx, holder, t.ForkedAt); err == nil || fatal(err) != nil {
		return err
	}
	t.Shares = false
	t.Add(t.Path, 1, format.Lost, "the history before this fork is in session %.64q, which was not here when the fork came (remove this session, and import the two together)", t.ForkedFrom)
	return nil
}

// bundleOf returns t as the store takes it, and adds it and its children to family.
func (im *importer) bundleOf(src *source, t *format.Transcript, family *[]*format.Transcript) *store.Bundle {
	*family = append(*family, t)
	bundle := &store.Bundle{Session: store.Session{ID: t.ID, SourceID: t.ForkedFrom}}
	for _, child := range t.Children {
		bundle.Children = append(bundle.Children, im.bundleOf(src, child, family))
	}
	entries := t.Entries()
	bundle.Entries = func(yield func(store.Entry, error) bool) {
		for e, err := range entries {
			if err != nil {
				err = inputError(err)
			}
			if !yield(e, err) || err != nil {
				return
			}
		}
		im.describe(bundle, src, t)
		if err := im.refuseDamage(src, t); err != nil {
			yield(store.Entry{}, err)
		}
	}
	return bundle
}

func (im *importer) refuseDamage(src *source, t *format.Transcript) error {
	i := slices.IndexFunc(t.List, func(p format.Problem) bool { return p.Kind != format.Note })
	if !im.Strict || i < 0 {
		return nil
	}
	p := t.List[i]
	return fault.Invalidf("its source is damaged, and the import is strict: %s", ImportProblem{File: src.name(p.File), Line: p.Line, Kind: string(p.Kind), Message: p.Message})
}

// describe fills in what is known once all of t has been read.
func (im *importer) describe(bundle *store.Bundle, src *source, t *format.Transcript) {
	bundle.Session = store.Session{
		ID: t.ID, Title: t.Title, Model: t.Model, Provider: t.Provider, SystemPrompt: t.SystemPrompt, CWD: t.Cwd,
		Metadata: t.Metadata, OwnerID: t.Owner, SourceID: t.ForkedFrom,
		CreatedAt: t.Created, UpdatedAt: t.Updated, Archived: t.Archived, HeadID: t.Head,
	}
	if slices.Contains([]format.Name{format.Claude, format.Codex, format.Pi}, t.Format) {
		bundle.Session.Agent = string(t.Format) // the preset of that name takes its next turn
	}
	bundle.Fork = store.ForkPoint{EntryID: t.ForkedAt, Reason: "imported from " + string(t.Format)}
	bundle.Origin = store.Origin{Format: string(t.Format), HeadID: t.Head, Header: t.Preamble}
	bundle.Files, bundle.CronTasks = nil, nil
	for _, f := range t.Files {
		bundle.Files = append(bundle.Files, store.BundleFile{File: store.File{Path: f.Name}, Open: src.Opener(f.Path)})
	}
	for _, task := range t.Tasks {
		when, err := schedule.Parse(task.Cron, im.Zone)
		if task.ID == "" || strings.TrimSpace(task.Prompt) == "" {
			err = cmp.Or(err, errors.New("it has no id or no prompt"))
		}
		if err != nil {
			t.Add(t.Path, 0, format.Lost, "cron task %.64q: %v", task.ID, err)
			continue
		}
		imported := store.CronTask{
			ID: task.ID, Expr: task.Cron, Zone: im.Zone, Prompt: task.Prompt, Tags: task.Tags, CreatedAt: task.Created.Time,
			Once: task.Recurring != nil && !*task.Recurring, Paused: !im.KeepCronActive,
		}
		if imported.Once && !imported.CreatedAt.IsZero() {
			imported.NextAt = when.Next(imported.CreatedAt)
		}
		bundle.CronTasks = append(bundle.CronTasks, imported)
	}
}
