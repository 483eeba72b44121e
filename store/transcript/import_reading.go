package transcript

import (
	"cmp"
	"errors"
	"io/fs"
	"iter"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/internal/schedule"
	"github.com/stemma-store/stemma/store"
)

// reading presents a transcript to the store as a bundle. The store may read it more than once.
type reading struct {
	*format.Transcript
	im       *importer
	src      *source
	bundle   *store.Bundle
	children []*reading

	found format.Transcript // as it was before any reading
	whole iter.Seq2[store.Entry, error]
	rest  iter.Seq2[store.Entry, error] // if set, the next pass reads only this
}

func (im *importer) newReading(src *source, t *format.Transcript) *reading {
	f := format.Lookup(t.Format)
	r := &reading{Transcript: t, im: im, src: src, found: *t, whole: t.Entries()}
	r.bundle = &store.Bundle{
		Session: store.Session{ID: t.ID, OwnerID: t.Owner, SourceID: t.ForkedFrom},
		Entries: r.entries,
		Source: &store.Source{
			Format: string(t.Format), Path: src.path(t.Path), InPlace: f.InPlace, Bind: f.Binds && t.Owner == "",
			Call: func() store.ModelCall { return store.ModelCall(t.Use) },
		},
	}
	if !im.Strict {
		r.bundle.Source.Resume = r.resume
	}
	r.addChildren()
	return r
}

// addChildren keeps up with the transcript's, of which reading it may find more.
func (r *reading) addChildren() {
	r.children, r.bundle.Children = r.children[:min(len(r.children), len(r.found.Children))], nil
	for _, child := range r.Children[len(r.children):] {
		r.children = append(r.children, r.im.newReading(r.src, child))
	}
	for _, child := range r.children {
		r.bundle.Children = append(r.bundle.Children, child.bundle)
	}
}

// family returns r and all below it, in the order of the store's results.
func (r *reading) family() []*reading {
	family := []*reading{r}
	for _, child := range r.children {
		family = append(family, child.family()...)
	}
	return family
}

// resume arranges to read only what has been written since the last import.
func (r *reading) resume(last store.SourcePosition, stored func(entryID string) bool) bool {
	*r.Transcript = r.found
	switch {
	case r.Stamp != "" && r.Stamp == last.Stamp:
		// What only the records tell stays as the store has it.
		r.Next, r.rest = last.Cursor, func(func(store.Entry, error) bool) {}
	// A file that has changed and not grown was edited.
	case last.Cursor != nil && r.Size > last.Size && r.Resume(last.Cursor, stored):
		r.rest = r.Entries()
	}
	return r.rest != nil
}

func (r *reading) entries(yield func(store.Entry, error) bool) {
	entries := r.whole
	if r.rest != nil {
		entries, r.rest = r.rest, nil
	}
	for e, err := range entries {
		if err != nil {
			yield(e, inputError(err))
			return
		}
		if !yield(e, nil) {
			return
		}
	}
	r.describe()
	if err := r.refuseDamage(); err != nil {
		yield(store.Entry{}, err)
	}
}

func (r *reading) refuseDamage() error {
	i := slices.IndexFunc(r.List, func(p format.Problem) bool { return p.Kind != format.Note })
	if !r.im.Strict || i < 0 {
		return nil
	}
	p := r.List[i]
	return fault.Invalidf("its source is damaged, and the import is strict: %s", ImportProblem{File: r.src.name(p.File), Line: p.Line, Kind: string(p.Kind), Message: p.Message})
}

// describe fills in what is known once the transcript has been read.
func (r *reading) describe() {
	bundle := r.bundle
	bundle.Session = store.Session{
		ID: r.ID, Title: r.Title, Agent: format.Lookup(r.Format).Agent, Model: r.Model, Provider: r.Provider,
		SystemPrompt: r.SystemPrompt, CWD: r.Cwd, Metadata: r.Metadata, OwnerID: r.Owner, SourceID: r.ForkedFrom,
		CreatedAt: r.Created, UpdatedAt: r.Updated, Archived: r.Archived, HeadID: r.Head,
	}
	bundle.Fork = store.ForkPoint{EntryID: r.ForkedAt, Reason: "imported from " + string(r.Format)}
	bundle.Origin = store.Origin{Format: string(r.Format), HeadID: r.Head, Header: r.Preamble}
	bundle.Files, bundle.CronTasks = r.files(), r.cronTasks()
	r.addChildren()

	source := bundle.Source
	source.Records, source.PastTitles = r.Records, r.PastTitles
	// It has only other sessions' titles, or no message that is settled.
	source.OmitIfEmpty = len(r.OtherTitles) > 0 || source.InPlace
	source.End = store.SourcePosition{Stamp: r.Stamp, Size: r.Size, Cursor: r.Next}
	if r.Stamp == "" || r.Count[format.Lost] > 0 && !r.im.live {
		source.End = store.SourcePosition{} // the next import reads it all, and so reports a loss again
	}
}

func (r *reading) files() (files []store.BundleFile) {
	for _, f := range r.Files {
		file := store.BundleFile{File: store.File{Path: f.Name}, Open: r.src.Opener(f.Path)}
		// By these the next import knows a file without reading it. Opening it reports any error.
		if info, err := fs.Stat(r.src.FS, f.Path); err == nil && r.src.root != "" {
			file.Size, file.UpdatedAt = info.Size(), info.ModTime()
		}
		files = append(files, file)
	}
	return files
}

func (r *reading) cronTasks() (tasks []store.CronTask) {
	for _, task := range r.Tasks {
		when, err := schedule.Parse(task.Cron, r.im.Zone)
		if task.ID == "" || strings.TrimSpace(task.Prompt) == "" {
			err = cmp.Or(err, errors.New("it has no id or no prompt"))
		}
		if err != nil {
			r.Add(r.Path, 0, format.Lost, "cron task %.64q: %v", task.ID, err)
			continue
		}
		imported := store.CronTask{
			ID: task.ID, Expr: task.Cron, Zone: r.im.Zone, Prompt: task.Prompt, Tags: task.Tags, CreatedAt: task.Created.Time,
			Once: task.Recurring != nil && !*task.Recurring, Paused: !r.im.KeepCronActive,
		}
		if imported.Once && !imported.CreatedAt.IsZero() {
			imported.NextAt = when.Next(imported.CreatedAt)
		}
		tasks = append(tasks, imported)
	}
	return tasks
}
