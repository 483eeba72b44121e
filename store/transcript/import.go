package transcript

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/internal/schedule"
	"github.com/stemma-store/stemma/store"
)

// ImportOptions adjusts an import. The zero value is right for most.
type ImportOptions struct {
	// Format is detected unless it is given. From a folder, only that format is taken.
	Format Format
	// DryRun reads and checks everything, and writes nothing.
	DryRun bool
	// Strict refuses a session whose source is damaged, in place of recovering what it can.
	Strict bool
	// KeepCronActive lets imported cron tasks fire. They arrive paused
	// otherwise, since the old host may still be firing them.
	KeepCronActive bool
	// Zone is the IANA time zone of cron tasks whose source names none. It defaults to UTC.
	Zone string
	// Agent and Scope say whose a channel map is. Agent is required for one.
	Agent, Scope string
	// KeepRemoved leaves out the sessions that were removed or cleared in this
	// store. Otherwise importing one's file brings it back.
	KeepRemoved bool
	// Only, if not empty, is the agent's id for the one session to take, with its sub-agents.
	Only string
	// Token is that of the running turn, to import into a session that has one.
	Token string
	// Rebuilt is as in [store.ImportParams].
	Rebuilt bool
	// Progress, if set, is told how many bytes of how many have been read. The total may grow.
	Progress func(done, total int64)
}

// Import reads every session in the given files, folders and zip archives, and
// changes none of them. Each session appears whole, with its children, or not at
// all; importing again adds only what is new.
//
// One bad file does not stop the rest. The report is always complete, and the
// error, if any session failed or conflicted, is that of the first.
func Import(ctx context.Context, st *store.Store, paths []string, opts ImportOptions) (ImportReport, error) {
	im, err := newImporter(st, opts, math.MaxInt64)
	if err != nil {
		return im.report, err
	}
	if err := im.importPaths(ctx, paths, nil); err != nil {
		return im.report, err
	}
	return im.finish()
}

// importPaths imports files and folders, and what has changed on account of the files in changed.
func (im *importer) importPaths(ctx context.Context, paths, changed []string) error {
	var volumes []*source
	for i, given := range slices.Concat(paths, changed) {
		abs, err := filepath.Abs(given)
		if err != nil {
			return err
		}
		// A transcript's sub-agents and files are beside or above it, so all of the volume is in reach.
		root := filepath.VolumeName(abs) + string(filepath.Separator)
		at := slices.IndexFunc(volumes, func(src *source) bool { return src.root == root })
		if at < 0 {
			at, volumes = len(volumes), append(volumes, im.newVolume(root))
		}
		src, name := volumes[at], cmp.Or(filepath.ToSlash(strings.TrimPrefix(abs, root)), ".")
		if err := im.skipUnchanged(ctx, src, abs); err != nil {
			return err
		}
		if i < len(paths) {
			im.find(src, name)
		} else {
			src.FindChanged(name)
		}
	}
	for _, src := range volumes {
		if err := im.run(ctx, src); err != nil {
			return err
		}
	}
	return nil
}

func (im *importer) newVolume(root string) *source {
	wd, _ := os.Getwd() // without it, names stay absolute
	src := im.newSource(os.DirFS(root), func(name string) string { return shorten(wd, filepath.Join(root, name)) })
	src.root = root
	return src
}

// skipUnchanged has the next search, of the path abs, report the files that are
// as the last import left them, and not open them.
func (im *importer) skipUnchanged(ctx context.Context, src *source, abs string) error {
	if im.Strict || im.Only != "" {
		return nil
	}
	// A transcript's sub-agents are in a folder that has its name, less the extension.
	known, err := im.st.ImportedSources(ctx, strings.TrimSuffix(abs, filepath.Ext(abs)))
	if err != nil {
		return err
	}
	byPath := map[string][]store.ImportedSource{}
	for _, k := range known {
		byPath[k.Path] = append(byPath[k.Path], k)
	}
	src.Skip = func(name, stamp string) bool {
		sessions := byPath[src.path(name)]
		differs := func(k store.ImportedSource) bool {
			return k.Stamp != stamp || im.Format != "" && im.Format != Format(k.Format)
		}
		if len(sessions) == 0 || slices.ContainsFunc(sessions, differs) {
			return false
		}
		if !src.skipped[name] {
			src.skipped[name] = true
			for _, k := range sessions {
				r := ImportResult{File: src.name(name), Format: Format(k.Format)}
				im.addImported(r, store.Imported{SessionID: k.SessionID, Present: k.Entries, Records: k.Records})
			}
		}
		return true
	}
	return nil
}

// shorten names a file in or below the working directory as a person would.
func shorten(wd, abs string) string {
	if rel, err := filepath.Rel(wd, abs); err == nil && filepath.IsLocal(rel) {
		return rel
	}
	return abs
}

// maxUnpacked bounds an archive that comes as a stream, perhaps from a stranger.
const maxUnpacked = 4 << 30

// ImportReader is [Import] for the bytes of one file, which may be a zip archive
// of a folder. It reads no other file. The name is optional, but is the session's
// id where an agent would take that from the file's name.
func ImportReader(ctx context.Context, st *store.Store, name string, r io.Reader, opts ImportOptions) (ImportReport, error) {
	im, err := newImporter(st, opts, maxUnpacked)
	if err != nil {
		return im.report, err
	}
	name = path.Base(cmp.Or(strings.ReplaceAll(name, `\`, "/"), "input"))
	if name == "." || !filepath.IsLocal(name) || len(name) > 255 || strings.ContainsRune(name, 0) {
		return im.report, fault.Invalidf("name %.64q is not the name of a file", name)
	}
	r, err = refuseDatabase(r)
	if err != nil {
		return im.report, err
	}
	dir, err := home.Dir(st.Home()).MakeImportDir()
	if err != nil {
		return im.report, err
	}
	defer os.RemoveAll(dir)
	if err := spool(filepath.Join(dir, name), r); err != nil {
		return im.report, fault.OfDisk(err)
	}
	src := im.newSource(os.DirFS(dir), func(name string) string { return name })
	im.find(src, name)
	if err := im.run(ctx, src); err != nil {
		return im.report, err
	}
	return im.finish()
}

// refuseDatabase returns a reader of all of r, unless r is a SQLite file. OpenCode's
// holds logins, and its latest rows are in another file.
func refuseDatabase(r io.Reader) (io.Reader, error) {
	const magic = "SQLite format 3\x00"
	head, err := io.ReadAll(io.LimitReader(r, int64(len(magic))))
	if string(head) == magic {
		return nil, fault.Invalidf("a database is not read from a stream, since it may hold logins and would have to be copied (give stemma import its path, or send what opencode export prints)")
	}
	return io.MultiReader(bytes.NewReader(head), r), err
}

func spool(name string, r io.Reader) error {
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, r)
	return cmp.Or(err, f.Close())
}

// importer is one call of Import.
type importer struct {
	ImportOptions
	st           *store.Store
	maxUnpacked  int64
	report       ImportReport
	firstErr     error
	firstFailed  string
	done, total  int64
	hasOtherData bool            // an empty channel map or a summary was read, which gives no result
	imported     map[string]bool // session ids, which a dry run will not find in the store
	titles       []format.LeafTitle
	live         bool     // the files are being written
	busy         []string // files of a live import that a running turn or another writer has held up
}

// source is a tree of files, and the way to name them to a person.
type source struct {
	*format.Input
	name    func(string) string
	root    string // of the volume; empty for an archive or a stream, which will not be here again
	skipped map[string]bool
}

// path returns the absolute path of a file, if it has one.
func (src *source) path(name string) string {
	if src.root == "" {
		return ""
	}
	return filepath.Join(src.root, name)
}

func newImporter(st *store.Store, opts ImportOptions, maxUnpacked int64) (im *importer, err error) {
	im = &importer{
		ImportOptions: opts, st: st, maxUnpacked: maxUnpacked, imported: map[string]bool{},
		report: ImportReport{DryRun: opts.DryRun, Results: []ImportResult{}, Problems: []ImportProblem{}},
	}
	im.Format, err = opts.Format.oneOf(format.Format.Imports)
	if err != nil {
		return im, err
	}
	im.Zone = cmp.Or(opts.Zone, "UTC")
	_, err = schedule.Zone(im.Zone)
	return im, err
}

func (im *importer) newSource(fsys fs.FS, name func(string) string) *source {
	in := &format.Input{FS: fsys, Format: format.Name(im.Format), Live: im.live, Progress: im.progress}
	return &source{Input: in, name: name, skipped: map[string]bool{}}
}

func (im *importer) progress(bytes int) {
	im.done += int64(bytes)
	if im.Progress != nil {
		im.Progress(min(im.done, im.total), im.total)
	}
}

func (im *importer) find(src *source, name string) {
	if err := src.Find(name); err != nil {
		src.Refused = append(src.Refused, format.Refusal{Path: name, Err: err})
	}
}

// run imports all that was found in a source. It stops only for an error that
// would strike every other session too.
func (im *importer) run(ctx context.Context, src *source) error {
	defer src.Close()
	if im.Only != "" {
		return im.runOnly(ctx, src)
	}
	for _, r := range src.Refused {
		im.add(ImportResult{File: src.name(r.Path)}, inputError(r.Err))
	}
	counts := im.addProblems(src, src.Problems)
	im.report.add(counts)
	if im.Strict && counts.Lost > 0 && im.firstErr == nil {
		i := slices.IndexFunc(src.List, func(p format.Problem) bool { return p.Kind == format.Lost })
		im.firstErr, im.firstFailed = fault.Invalidf("%s", src.List[i].Message), src.name(src.List[i].File)
	}
	for _, t := range src.Transcripts {
		im.total += t.Size
	}
	for found := src.Transcripts; len(found) > 0; found = src.Strays() {
		for _, t := range arrange(found) {
			if err := im.importTranscript(ctx, src, t); err != nil {
				return err
			}
		}
	}
	if err := im.importTitles(ctx); err != nil {
		return err
	}
	for _, name := range src.Archives {
		if err := im.importArchive(ctx, src, name); err != nil {
			return err
		}
	}
	for _, name := range src.ChannelMaps {
		if err := im.importChannels(ctx, src, name); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// runOnly imports the one session that was asked for, whatever is wrong with the rest of the source.
func (im *importer) runOnly(ctx context.Context, src *source) error {
	all := arrange(src.Transcripts)
	at := slices.IndexFunc(all, func(t *format.Transcript) bool { return t.ID == im.Only })
	if at < 0 {
		return nil
	}
	return im.importTranscript(ctx, src, all[at])
}

func (im *importer) finish() (ImportReport, error) {
	r := im.report
	bad := r.Refused()
	switch {
	case bad > 1:
		return r, fmt.Errorf("%d of %d were not imported; the first: %s: %w", bad, len(r.Results), im.firstFailed, im.firstErr)
	case im.firstErr != nil:
		return r, fmt.Errorf("%s: %w", im.firstFailed, im.firstErr)
	case len(r.Results)+r.Removed == 0 && !im.hasOtherData:
		return r, fault.Invalidf("found no session to import (give a transcript, a bundle, or an agent's home such as ~/.claude)")
	}
	return r, nil
}

// inputError blames the input for an error in reading it.
func inputError(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err // the caller names the file
	}
	if errors.Is(err, store.ErrInvalid) {
		return err
	}
	return fault.Invalidf("%w", err)
}

// fatal returns err unless it is the fault of one session or its source.
func fatal(err error) error {
	for _, class := range []error{store.ErrInvalid, store.ErrConflict, store.ErrNotFound, store.ErrBusy} {
		if errors.Is(err, class) {
			return nil
		}
	}
	return err
}

func (im *importer) importArchive(ctx context.Context, outer *source, name string) error {
	file := outer.name(name)
	fsys, closer, err := outer.OpenArchive(name, im.maxUnpacked)
	if err != nil {
		im.add(ImportResult{File: file}, inputError(err))
		return nil
	}
	defer closer.Close()
	src := im.newSource(fsys, func(name string) string { return path.Join(file, name) })
	if !src.IsBundle() {
		im.find(src, ".")
		return im.run(ctx, src)
	}
	bundle, size, err := src.Bundle()
	if err != nil {
		im.add(ImportResult{File: file, Format: FormatBundle}, err)
		return nil
	}
	im.total += size
	var results []ImportResult
	walk(bundle, func(s *store.Bundle) {
		for i := range s.CronTasks {
			t := &s.CronTasks[i]
			t.Paused = t.Paused || !im.KeepCronActive
			t.Ended = t.Ended || t.Once && t.NextAt.IsZero() // its fire is with the old host
		}
		results = append(results, ImportResult{SessionID: s.Session.ID, File: file, Format: FormatBundle})
	})
	done, err := im.store(ctx, bundle)
	if im.waits(outer.path(name), err) {
		return nil
	}
	for i, r := range results {
		if err != nil {
			im.add(r, err)
			continue
		}
		done[i].Records = done[i].Added + done[i].Present
		im.addImported(r, done[i])
	}
	return fatal(err)
}

// walk visits a bundle and those below it, in the order of the store's results.
func walk(bundle *store.Bundle, visit func(*store.Bundle)) {
	visit(bundle)
	for _, child := range bundle.Children {
		walk(child, visit)
	}
}

// store tries again if another writer got in the way, such as the same import in another process.
func (im *importer) store(ctx context.Context, bundle *store.Bundle) (done []store.Imported, err error) {
	p := store.ImportParams{Bundle: bundle, DryRun: im.DryRun, KeepRemoved: im.KeepRemoved, Live: im.live, Token: im.Token, Rebuilt: im.Rebuilt}
	for range 3 {
		done, err = im.st.Import(ctx, p)
		if !errors.Is(err, store.ErrBusy) {
			break
		}
	}
	return done, err
}

// waits reports whether a live import is to try a file again later, and not call it a failure.
func (im *importer) waits(path string, err error) bool {
	if !im.live || path == "" || !errors.Is(err, store.ErrBusy) {
		return false
	}
	im.busy = append(im.busy, path)
	return true
}
