package format

import (
	"cmp"
	"encoding/json"
	"io"
	"io/fs"
	"path"
	"strings"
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

	// What Find has found. Sub-agents are listed too, and name their Owner.
	Transcripts []*Transcript
	Archives    []string // zip files: bundles, or folders packed
	ChannelMaps []string
	Refused     []Refusal
	Problems    // those that belong to no session

	seen   map[string]bool
	tagged map[string]*taggedTasks
	strays strays
}

// Refusal is a file that cannot be imported.
type Refusal struct {
	Path string
	Err  error
}

// Find adds the sessions in a file or a folder. In a folder it considers only
// JSON Lines files and bundles, so an agent's login and settings are never opened.
func (in *Input) Find(name string) error {
	if in.seen == nil {
		in.seen, in.tagged = map[string]bool{}, map[string]*taggedTasks{}
	}
	info, err := fs.Stat(in.FS, name)
	if err != nil {
		return err
	}
	switch session := path.Join(name, "..", "..", ".."); {
	case info.IsDir():
		return in.findFolder(name)
	case path.Base(name) == kimiState && in.isKimiSession(path.Dir(name)):
		return in.findFolder(path.Dir(name))
	case name == path.Join(session, "agents", "main", kimiLog):
		return in.findFolder(session)
	}
	in.findFile(name, true)
	return nil
}

func (in *Input) findFolder(root string) error {
	var cronDirs []string
	err := fs.WalkDir(in.FS, root, func(name string, d fs.DirEntry, err error) error {
		switch ext := strings.ToLower(path.Ext(name)); {
		case err != nil && name == root:
			return err
		case err != nil:
			in.Refused = append(in.Refused, Refusal{name, err})
		case strings.HasPrefix(d.Name(), "._"): // macOS packs one beside each file
		case d.Type() == fs.ModeSymlink && in.isFolder(name):
			in.Add(name, 0, Note, "skipped: a link to a folder (import it by name)")
		case !d.IsDir():
			if ext == ".jsonl" || ext == ".ndjson" || ext == BundleExtension {
				in.findFile(name, false)
			} else if strings.Contains(d.Name(), ".jsonl.") {
				in.Add(name, 0, Note, "skipped: a compressed, temporary or backup file")
			}
		case in.seen[name]:
			return fs.SkipDir
		case cmp.Or(in.Format, Kimi) != Kimi:
		case in.isKimiSession(name):
			in.seen[name] = true
			in.findKimi(name)
			return fs.SkipDir
		case path.Base(path.Dir(name)) == "cron" && strings.HasPrefix(d.Name(), "wd_"):
			cronDirs = append(cronDirs, name)
		}
		return nil
	})
	for _, dir := range cronDirs {
		in.reportUnclaimed(dir)
	}
	return err
}

// findFile adds a file. One that is not a transcript is an error if it was
// asked for by name, but an agent's home has logs and indexes too.
func (in *Input) findFile(name string, named bool) {
	if in.seen[name] {
		return
	}
	in.seen[name] = true
	if in.isArchive(name) {
		in.Archives = append(in.Archives, name)
		return
	}
	t, head, err := in.peek(name)
	if err != nil {
		in.Refused = append(in.Refused, Refusal{name, err})
		return
	}
	if named && (in.Format == Channels || in.Format == "" && t.Format == "" && in.isChannelMap(name)) {
		in.ChannelMaps = append(in.ChannelMaps, name)
		return
	}
	if named && t.Format == "" && len(head) > 0 && in.Format != Bundle {
		t.Format = in.Format
	}
	switch {
	case t.Format == "" && t.Size == 0:
		err = fault.Invalidf("the file is empty")
	case t.Format == "":
		err = in.notATranscript(name)
	case cmp.Or(in.Format, t.Format) != t.Format:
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
		err = t.identify(head)
	}
	if err != nil {
		in.Refused = append(in.Refused, Refusal{name, err})
		return
	}
	in.Transcripts = append(in.Transcripts, t)
	if t.Format == Claude && t.Owner == "" && sidecar(name) != name && in.exists(sidecar(name)) {
		in.walkFiles(t, sidecar(name), func(f File) {
			if strings.HasPrefix(f.Name, "subagents/") && strings.HasPrefix(path.Base(f.Name), "agent-") && path.Ext(f.Name) == ".jsonl" {
				in.findFile(f.Path, false)
			} else {
				t.Files = append(t.Files, f)
			}
		})
	}
}

// identify reads what the first records say about the session.
func (t *Transcript) identify(head []record) error {
	switch t.Format {
	case Claude:
		t.identifyClaude(head)
	case Codex:
		t.identifyCodex(head)
	case Kandev:
		t.identifyKandev(head)
	case Pi, Pigo:
		return t.identifyPi(head)
	case Kimi:
		if t.ID == sidecar(kimiLog) && len(head) > 0 { // every log has this name
			t.ID = "session_" + UUID(string(head[0].raw))
		}
	}
	return nil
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
	t := &Transcript{Path: name, Size: info.Size(), in: in, open: func() (io.ReadCloser, error) { return in.FS.Open(name) }}
	t.ID = sidecar(path.Base(name))
	f, err := t.open()
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()

	const maxRecords, maxBytes = 64, 2 * store.MaxEntryBytes
	var head []record
	size := 0
	s := splitter{problem: ignoreProblem, yield: func(rec record) bool {
		var fields map[string]json.RawMessage
		_ = json.Unmarshal(rec.raw, &fields) // a record is an object
		var times struct {
			Timestamp, Time stamp
			Created         stamp `json:"created_at"`
		}
		unmarshal(rec.raw, &times)
		t.Format, t.Created = cmp.Or(t.Format, detect(fields)), cmp.Or(t.Created, times.Timestamp.Time, times.Time.Time, times.Created.Time)
		head, size = append(head, rec), size+len(rec.raw)
		found := t.Format != "" && !t.Created.IsZero() && (t.Format != Claude || fields["uuid"] != nil)
		return !found && len(head) < maxRecords && size < maxWaiting
	}}
	err = s.split(io.LimitReader(f, maxBytes))
	t.Created = cmp.Or(t.Created, info.ModTime())
	return t, head, err
}

// detect returns the format that a record's fields show it to be of, if any.
func detect(fields map[string]json.RawMessage) Name {
	has := func(key string) bool { return fields[key] != nil }
	switch kind := rawText(fields["type"]); {
	case has("payload") && (kind == "session_meta" || kind == "response_item" || kind == "event_msg"):
		return Codex
	case has("protocol_version") && kind == "metadata", strings.HasPrefix(kind, "context."):
		return Kimi
	case isKandevType(store.EntryType(kind)) && (has("session_id") || has("timestamp")):
		return Kandev
	case has("parentUuid"), kind != "" && has("sessionId"), has("leafUuid"):
		return Claude
	case kind == "session" && has("id"), kind == "message" && has("parentId"):
		return Pi
	case kind == "" && has("id") && (has("version") && has("createdAt") || has("message") && has("timestamp")):
		return Pigo
	}
	return ""
}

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
