package format

import (
	"cmp"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"
	"unicode"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
)

// Input is a tree of files to find sessions in. It is only read.
type Input struct {
	FS fs.FS
	// Format, if set, is what a file named to Find is read as, and the only one taken from a folder.
	Format Name
	// Progress, if set, is told of each stretch of a transcript that is read.
	Progress func(bytes int)
	// Live says that the files are being written, so an unfinished last line is no problem: it waits.
	Live bool
	// Skip, if set, is asked about each file of records in a folder before it is opened.
	Skip func(name, stamp string) bool

	// What Find has found. Sub-agents are listed too, and name their Owner.
	Transcripts []*Transcript
	Archives    []string // zip files: bundles, or folders packed
	ChannelMaps []string
	Refused     []Refusal
	Problems    // those that belong to no session

	seen      map[string]bool
	tagged    map[string]*taggedTasks
	spool     spool
	strays    strays
	afterFind []func() // what has to wait until all of a folder has been seen
}

// Refusal is a file that cannot be imported.
type Refusal struct {
	Path string
	Err  error
}

// Find adds the sessions in a file or a folder. In a folder it considers only
// JSON Lines files, bundles and what a format claims by its name, so an agent's
// login and settings are never opened.
func (in *Input) Find(name string) error {
	in.begin()
	info, err := fs.Stat(in.FS, name)
	if err != nil {
		return err
	}
	if info.IsDir() {
		err = in.findFolder(name)
	} else {
		in.visit(location{path: name, named: true})
	}
	for _, do := range in.afterFind {
		do()
	}
	in.afterFind = nil
	return err
}

// FindChanged adds what a search of its folder would find on account of one file.
func (in *Input) FindChanged(name string) {
	in.begin()
	if !strings.HasPrefix(path.Base(name), "._") && in.exists(name) {
		in.visit(location{path: name, changed: true})
	}
}

func (in *Input) begin() {
	if in.seen == nil {
		in.seen, in.tagged = map[string]bool{}, map[string]*taggedTasks{}
	}
}

// location is a file or folder that Find has come to.
type location struct {
	path    string
	isDir   bool
	named   bool // it was asked for, and not only met in a folder
	changed bool // it came alone, so it may be a part of a session that is kept in several files
}

// wants reports whether sessions of a format are to be taken.
func (in *Input) wants(name Name) bool { return in.Format == "" || in.Format == name }

func (in *Input) findFolder(root string) error {
	return fs.WalkDir(in.FS, root, func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil && name == root:
			return err
		case err != nil:
			in.Refused = append(in.Refused, Refusal{name, err})
		case strings.HasPrefix(d.Name(), "._"): // macOS packs one beside each file
		case d.Type() == fs.ModeSymlink && in.isFolder(name):
			in.Add(name, 0, Note, "skipped: a link to a folder (import it by name)")
		case !d.IsDir():
			in.visit(location{path: name})
		case in.seen[name] || in.claim(location{path: name, isDir: true}):
			return fs.SkipDir
		}
		return nil
	})
}

// claim offers a path to each format that looks for more than files of records.
func (in *Input) claim(at location) bool {
	for _, f := range All() {
		if f.claim != nil && f.claim(in, at) {
			return true
		}
	}
	return false
}

// visit adds what a file holds, once.
func (in *Input) visit(at location) {
	switch {
	case in.seen[at.path]:
	case !at.named && hasRecordsExtension(at.path) && in.skips(at.path):
	case !at.named && at.path != uncompressedName(at.path) && in.exists(uncompressedName(at.path)):
		// The agent is half way through compressing or unpacking it.
	case in.claim(at):
		in.seen[at.path] = true
	case at.named || hasRecordsExtension(at.path) || strings.EqualFold(path.Ext(at.path), BundleExtension):
		in.seen[at.path] = true
		in.findFile(at.path, at.named)
	case strings.Contains(path.Base(at.path), ".jsonl."):
		in.Add(at.path, 0, Note, "skipped: a compressed, temporary or backup file")
	}
}

func (in *Input) skips(name string) bool {
	return in.Skip != nil && in.Skip(name, in.recordsStamp(name))
}

// recordsStamp is the Stamp of the transcript in a file of records.
func (in *Input) recordsStamp(name string) string {
	stamps := []string{in.stampOf(name)}
	for _, f := range All() {
		if f.companion != nil && f.companion(name) != "" {
			stamps = append(stamps, in.stampOf(f.companion(name)))
		}
	}
	return strings.Join(stamps, " ")
}

func hasRecordsExtension(name string) bool {
	ext := strings.ToLower(path.Ext(uncompressedName(name)))
	return ext == ".jsonl" || ext == ".ndjson"
}

// findFile adds a file. One that is not a transcript is an error if it was
// asked for by name, but an agent's home has logs and indexes too.
func (in *Input) findFile(name string, named bool) {
	t, head, err := in.peek(name)
	if err != nil {
		in.Refused = append(in.Refused, Refusal{name, err})
		return
	}
	if named && t.Format == "" && len(head) > 0 && Lookup(in.Format).identify != nil {
		t.Format = in.Format
	}
	switch {
	case in.Live && !named && len(head) == 0:
		return // its first record is still being written
	case t.Format == "" && t.Size == 0:
		err = fault.Invalidf("the file is empty")
	case t.Format == "":
		err = in.notATranscript(name)
	case !in.wants(t.Format):
		err = fault.Invalidf("this is a %s transcript, not %s", t.Format, in.Format)
	}
	if err != nil && !named {
		// JSON of another kind is no loss, but a file with no record at all may have been a session.
		kind := Note
		if len(head) == 0 && t.Size > 0 {
			kind = Lost
		}
		in.Add(name, 0, kind, "skipped: %v", err)
		return
	}
	if err == nil {
		err = Lookup(t.Format).identify(t, head)
	}
	if err != nil {
		in.Refused = append(in.Refused, Refusal{name, err})
		return
	}
	in.Transcripts = append(in.Transcripts, t)
	for _, name := range t.related {
		in.visit(location{path: name})
	}
}

// peek reads the first records of a file, for its format and its first time.
func (in *Input) peek(name string) (*Transcript, []record, error) {
	info, err := fs.Stat(in.FS, name)
	if err != nil {
		return nil, nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, nil, fault.Invalidf("not a regular file (send a stream to stdin)")
	}
	t := &Transcript{Path: name, Size: info.Size(), Stamp: in.recordsStamp(name), in: in}
	t.ID, t.scan = sidecar(path.Base(uncompressedName(name))), func(p pass) error { return in.scanFile(name, p) }
	f, err := in.openText(name, false)
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()

	const maxRecords, maxBytes = 64, 2 * store.MaxEntryBytes
	var head []record
	size := 0
	s := splitter{problem: ignoreProblem, live: in.Live, yield: func(rec record) bool {
		fields := fieldsOf(rec.raw)
		t.Format, t.Created = cmp.Or(t.Format, detect(fields)), cmp.Or(t.Created, timeOf(rec))
		head, size = append(head, rec), size+len(rec.raw)
		found := t.Format != "" && !t.Created.IsZero() && Lookup(t.Format).identifiedBy(fields)
		return !found && len(head) < maxRecords && size < maxWaiting
	}}
	err = s.split(io.LimitReader(f, maxBytes))
	t.Created = cmp.Or(t.Created, info.ModTime())
	return t, head, err
}

// timeOf returns the time of a record of any format, if it has one.
func timeOf(rec record) time.Time {
	var times struct {
		Timestamp, Time, StartTime stamp
		Created                    stamp `json:"created_at"`
	}
	unmarshal(rec.raw, &times)
	return cmp.Or(times.Timestamp.Time, times.Time.Time, times.Created.Time, times.StartTime.Time)
}

// detect returns the format that a record's fields show it to be of, if any.
func detect(record fields) Name {
	for _, f := range All() {
		if f.detect != nil && f.detect(record) {
			return f.Name
		}
	}
	return ""
}

// identifiedBy reports whether the records up to this one are enough to identify a session.
func (f Format) identifiedBy(record fields) bool { return f.headKey == "" || record.has(f.headKey) }

// walkFiles visits the regular files under a session's folder. A link is not
// followed: it could lead to a credential.
func (in *Input) walkFiles(t *Transcript, dir string, visit func(File)) {
	_ = fs.WalkDir(in.FS, dir, func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			t.Add(name, 0, Lost, "%v", err)
		case d.IsDir(), name == dir:
		case !d.Type().IsRegular():
			t.Add(name, 0, Note, "skipped: not a regular file")
		case strings.ContainsFunc(d.Name(), func(r rune) bool { return r == '\\' || unicode.IsControl(r) }):
			t.Add(name, 0, Lost, "the file's name has a backslash or a control character (rename it)")
		default:
			visit(File{Name: strings.TrimPrefix(name, dir+"/"), Path: name})
		}
		return nil
	})
}
