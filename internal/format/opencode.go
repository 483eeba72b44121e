package format

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/opencodedb"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

// OpenCode is the format of OpenCode: its database, or what "opencode export" prints.
// A record is a message with its parts, as in the latter.
const OpenCode Name = "opencode"

func openCodeFormat() Format {
	return Format{
		Name: OpenCode, Program: "OpenCode", Agent: "opencode", Binds: true, InPlace: true,
		Paths: func(env Env) []string {
			file := cmp.Or(env.Getenv("OPENCODE_DB"), "opencode.db")
			if !filepath.IsAbs(file) {
				file = filepath.Join(env.dir("XDG_DATA_HOME", ".local", "share"), "opencode", file)
			}
			return []string{file}
		},
		claim: claimOpenCode,
		codec: func(*Transcript) codec { return codec{decoder: openCodeDecoder} },
	}
}

func claimOpenCode(in *Input, at location) bool {
	name := at.path
	if at.changed {
		name = strings.TrimSuffix(name, "-wal")
	}
	usualName, _ := path.Match("opencode*.db", path.Base(name))
	switch {
	case at.isDir || !in.wants(OpenCode) || !usualName && !at.named:
		return false
	case in.seen[name]:
	case in.magic(name) == "SQLi":
		in.seen[name] = true
		if err := in.findOpenCodeDatabase(name); err != nil {
			in.Refused = append(in.Refused, Refusal{name, err})
		}
	default:
		return at.named && in.claimDocument(at, documentKind{OpenCode, []string{"info", "projectID"}, isOpenCodeExport, identifyOpenCodeExport})
	}
	return true
}

// openCodeSession is a session's description, as an export has it.
type openCodeSession struct {
	ID        string `json:"id"`
	ParentID  string `json:"parentID"`
	Directory string `json:"directory"`
	Title     string `json:"title"`
	Time      struct {
		Created  stamp `json:"created"`
		Updated  stamp `json:"updated"`
		Archived stamp `json:"archived"`
	} `json:"time"`
	Revert struct {
		MessageID string `json:"messageID"`
	} `json:"revert"`
}

func (s *openCodeSession) describe(t *Transcript) {
	t.Header = Header{ID: s.ID, Cwd: s.Directory, Created: s.Time.Created.Time, Updated: s.Time.Updated.Time}
	t.Owner, t.Archived, t.undoneFrom = s.ParentID, !s.Time.Archived.IsZero(), s.Revert.MessageID
	if !hasAnyPrefix(s.Title, "New session - ", "Child session - ") { // these stand in until it has a title
		t.Title = s.Title
	}
	// A fork does not name its source, but the messages that it copies keep their times.
	t.copiedBefore = t.Created
	if bad := cmp.Or(s.Time.Created.unreadable, s.Time.Updated.unreadable); bad != "" {
		t.Add(t.Path, 0, Repaired, "time %.64q is not RFC 3339 or a Unix time, and is ignored", bad)
	}
}

func isOpenCodeExport(header fields) bool {
	info := fieldsOf(header["info"])
	return info.has("id") && info.has("directory")
}

func identifyOpenCodeExport(t *Transcript, header fields) {
	var s openCodeSession
	unmarshal(header["info"], &s)
	s.describe(t)
}

func (in *Input) findOpenCodeDatabase(name string) error {
	file, err := in.diskPath(name)
	if err != nil {
		return err
	}
	rows, err := opencodedb.Sessions(context.Background(), file, in.Live)
	if err != nil {
		return err
	}
	// Any write changes the files. That is too coarse only for a watch, which sees every write.
	filesStamp := in.stampOf(name) + " " + in.stampOf(name+"-wal")
	for _, row := range rows {
		s := openCodeSession{ID: row.ID, ParentID: row.ParentID, Directory: row.Directory, Title: row.Title}
		s.Time.Created, s.Time.Updated = stampOfText(row.Created), stampOfText(row.Updated)
		unmarshal([]byte(row.Revert), &s.Revert)
		t := &Transcript{Format: OpenCode, Path: name, Stamp: filesStamp, in: in, scan: func(p pass) error { return scanOpenCode(file, row.ID, p) }}
		s.describe(t)
		t.Archived = row.Archived
		if in.Live {
			t.Stamp = string(marshal([]any{row.Updated, row.Revision, len(row.Title), len(row.Revert), row.Archived}))
		}
		in.Transcripts = append(in.Transcripts, t)
	}
	return nil
}

// diskPath returns the name by which SQLite can open a file of the input.
func (in *Input) diskPath(name string) (string, error) {
	f, err := in.openRegular(name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	onDisk, ok := f.(*os.File)
	if !ok {
		return "", fault.Invalidf("a database inside an archive is not read, since it holds logins and would have to be copied (unpack it, and import that)")
	}
	return filepath.Abs(onDisk.Name())
}

func scanOpenCode(file, sessionID string, p pass) error {
	// withID returns a row's data with its id in it, or nil if that is not an object.
	withID := func(row opencodedb.Row) fields {
		var f fields
		if json.Unmarshal(row.Data, &f) != nil || f == nil {
			p.problem(0, Lost, "row %.64q is not a JSON object of at most %d bytes", row.ID, store.MaxEntryBytes)
			return nil
		}
		f["id"] = marshal(row.ID)
		return f
	}
	for m, err := range opencodedb.Messages(context.Background(), file, sessionID, store.MaxEntryBytes) {
		if err != nil {
			return err
		}
		rec := struct {
			Info  fields   `json:"info"`
			Parts []fields `json:"parts"`
		}{withID(m.Row), []fields{}}
		for _, row := range m.Parts {
			if part := withID(row); part != nil {
				rec.Parts = append(rec.Parts, part)
			}
		}
		if rec.Info != nil && !p.give(record{raw: marshal(rec)}) {
			break
		}
	}
	return nil
}

type openCodeRecord struct {
	Info struct {
		ID       string          `json:"id"`
		Role     string          `json:"role"`
		Model    string          `json:"modelID"`
		Provider string          `json:"providerID"`
		Finish   string          `json:"finish"`
		Summary  json.RawMessage `json:"summary"` // true on a reply that is one
		Cost     float64         `json:"cost"`
		Time     struct {
			Created   stamp `json:"created"`
			Completed stamp `json:"completed"`
		} `json:"time"`
		Error struct {
			Name string `json:"name"`
			Data struct {
				Message string `json:"message"`
			} `json:"data"`
		} `json:"error"`
		Tokens struct {
			Input     int64 `json:"input"`
			Output    int64 `json:"output"` // without the reasoning
			Reasoning int64 `json:"reasoning"`
			Cache     struct {
				Read  int64 `json:"read"`
				Write int64 `json:"write"`
			} `json:"cache"`
		} `json:"tokens"`
	} `json:"info"`
	Parts []openCodePart `json:"parts"`
}

type openCodePart struct {
	Type      string `json:"type"`
	Text      string `json:"text"`
	Synthetic bool   `json:"synthetic"`
	Mime      string `json:"mime"`
	Prompt    string `json:"prompt"`
	FirstKept string `json:"tail_start_id"`
	Tool      string `json:"tool"`
	CallID    string `json:"callID"`
	State     struct {
		Status string          `json:"status"`
		Input  json.RawMessage `json:"input"`
		Output blocks          `json:"output"`
		Error  blocks          `json:"error"`
	} `json:"state"`
}

func (p openCodePart) isRunning() bool {
	return p.Type == "tool" && p.State.Status != "completed" && p.State.Status != "error"
}

// isSettled reports whether OpenCode has finished writing a message.
func (l *openCodeRecord) isSettled() bool {
	if l.Info.Role != "assistant" {
		return len(l.Parts) > 0
	}
	ended := l.Info.Time.Completed != stamp{} || l.Info.Finish != "" || l.Info.Error.Name != ""
	return ended && !slices.ContainsFunc(l.Parts, openCodePart.isRunning)
}

type openCodeReader struct {
	*reader
	// waiting starts with a message that is not settled. A later reply shows that it never will be.
	waiting   []record
	firstKept string
	// undone is set once the messages that were taken back have begun, and undoneHead precedes them.
	undone     bool
	undoneHead string
}

func openCodeDecoder(r *reader) decoder {
	o := &openCodeReader{reader: r}
	return decoder{decode: o.decode, finish: o.finish}
}

func (o *openCodeReader) decode(rec record) {
	var l openCodeRecord
	unmarshal(rec.raw, &l)
	if l.Info.Role == "assistant" {
		for _, abandoned := range o.waiting {
			o.take(abandoned)
		}
		o.waiting = nil
	}
	if len(o.waiting) > 0 || !l.isSettled() {
		o.waiting = append(o.waiting, rec)
		return
	}
	o.take(rec)
}

func (o *openCodeReader) finish() {
	o.Records -= len(o.waiting)
	if len(o.waiting) > 0 && !o.in.Live {
		o.problem(o.waiting[0].line, Note, "session %.64q ends with %s that OpenCode has not finished; import it again once it has",
			o.ID, textio.Count(len(o.waiting), "message", "messages"))
	}
	if o.undone {
		o.Head = o.undoneHead
	}
}

func (o *openCodeReader) take(rec record) {
	var l openCodeRecord
	d := decoded{flaws: unmarshal(rec.raw, &l), id: l.Info.ID, time: l.Info.Time.Created, parent: o.tip}
	if d.id != "" && d.id == o.undoneFrom {
		o.undone, o.undoneHead = true, o.tip
	}
	switch info := &l.Info; info.Role {
	case "user":
		d.entries = []store.Entry{o.prompt(l.Parts)}
	case "assistant":
		o.Model, o.Provider = cmp.Or(info.Model, o.Model), cmp.Or(info.Provider, o.Provider)
		d.entries, d.hasUsage = o.reply(&l), true
		d.usage = store.Usage{
			InputTokens: info.Tokens.Input, OutputTokens: info.Tokens.Output + info.Tokens.Reasoning,
			CacheReadTokens: info.Tokens.Cache.Read, CacheWriteTokens: info.Tokens.Cache.Write, CostUSD: info.Cost,
		}
	default:
		o.unknown(rec, "role", info.Role)
	}
	o.emit(rec, d)
}

// prompt leaves out the parts that OpenCode adds, such as the text of a file that was named.
func (o *openCodeReader) prompt(parts []openCodePart) store.Entry {
	var typed, added blocks
	for _, p := range parts {
		switch {
		case p.Type == "compaction":
			o.firstKept = o.firstEntry(p.FirstKept)
			return other("user", "")
		case p.Synthetic:
			added = append(added, block{Text: p.Text})
		default:
			typed = append(typed, block{Type: p.Mime, Text: cmp.Or(p.Text, p.Prompt)})
		}
	}
	if len(typed) == 0 {
		return other("user", added.text())
	}
	return store.UserMessage(typed.text())
}

func (o *openCodeReader) reply(l *openCodeRecord) (entries []store.Entry) {
	var results []store.Entry
	var text blocks
	for _, p := range l.Parts {
		switch {
		case p.Type == "text" && p.Text != "":
			entries, text = append(entries, store.AgentMessage(p.Text)), append(text, block{Text: p.Text})
		case p.Type == "reasoning":
			entries = append(entries, store.Entry{Type: store.EntryThinking, Content: p.Text})
		case p.Type == "tool":
			entries = append(entries, store.ToolCall(p.CallID, p.Tool, arguments(p.State.Input)))
			if !p.isRunning() {
				results = append(results, toolResult(p.CallID, p.Tool, cmp.Or(p.State.Output.text(), p.State.Error.text()), p.State.Status == "error"))
			}
		}
	}
	failure := l.Info.Error
	if failure.Name != "" {
		results = append(results, other("assistant", cmp.Or(failure.Data.Message, failure.Name)))
	} else if string(l.Info.Summary) == "true" && len(text) > 0 && l.isSettled() {
		return []store.Entry{store.Compaction(text.text(), o.firstKept)}
	}
	return append(entries, results...)
}
