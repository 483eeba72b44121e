package transcript

import (
	"context"
	"errors"
	"slices"

	"github.com/stemma-store/stemma/internal/format"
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
		t = top(t)
		if !placed[t] {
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
	r := im.newReading(src, t)
	done, err := im.store(ctx, r.bundle)
	if errors.Is(err, format.ErrReadAgain) {
		for _, r := range r.family() {
			r.bundle.Source.Resume = nil
		}
		done, err = im.store(ctx, r.bundle)
	}
	if im.waits(src.path(t.Path), err) {
		return nil
	}
	for i, t := range r.family() {
		if im.DryRun && im.imported[t.ID] {
			t.Add(t.Path, 0, format.Note, "session %q is in an earlier file too; a dry run counts both, and cannot tell whether they conflict", t.ID)
		}
		result := ImportResult{SessionID: t.ID, File: src.name(t.Path), Format: Format(t.Format), ImportCounts: im.addProblems(src, t.Problems)}
		if err != nil {
			im.add(result, err)
			continue
		}
		im.addImported(result, done[i])
		im.imported[t.ID], im.titles = true, append(im.titles, t.OtherTitles...)
	}
	return fatal(err)
}

// importTitles gives sessions the titles that other sessions' files have for them. The last one given wins.
func (im *importer) importTitles(ctx context.Context) error {
	titles := im.titles
	im.titles, im.hasOtherData = nil, im.hasOtherData || len(titles) > 0
	if im.DryRun {
		return nil
	}
	for _, t := range slices.Backward(titles) {
		if err := fatal(im.st.ImportTitle(ctx, t.LeafID, t.Title)); err != nil {
			return err
		}
	}
	return nil
}

// checkShared lets a Codex fork stand alone if the history that it points to is not to be had.
func (im *importer) checkShared(ctx context.Context, t *format.Transcript) error {
	if !t.Shares {
		return nil
	}
	holder := t.ID // one that came alone does not gain that history later
	if _, err := im.st.Session(ctx, t.ID); err != nil {
		holder = t.ForkedFrom
		if im.DryRun && im.imported[holder] {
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
