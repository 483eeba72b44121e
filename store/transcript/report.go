package transcript

import (
	"errors"
	"strconv"

	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/store"
)

// ImportStatus is what became of something that an import found.
type ImportStatus string

// The statuses.
const (
	ImportCreated   ImportStatus = "created"
	ImportUpdated   ImportStatus = "updated" // it was there, and has grown or changed
	ImportUnchanged ImportStatus = "unchanged"
	ImportConflict  ImportStatus = "conflict" // it is there with other content, and was left alone
	ImportFailed    ImportStatus = "failed"   // nothing of it was imported
)

// ImportReport accounts for everything that an import found.
type ImportReport struct {
	DryRun bool `json:"dry_run,omitempty"`
	// Sessions includes each file that could not be read as a session at all.
	Sessions ImportTally `json:"sessions"`
	// Channels counts the lines of channel maps.
	Channels ImportTally `json:"channels,omitzero"`
	// Removed counts the sessions that were left out, by [ImportOptions.KeepRemoved].
	Removed int `json:"removed,omitempty"`
	ImportCounts
	Results  []ImportResult  `json:"results"`
	Problems []ImportProblem `json:"problems"`
}

// Refused counts the results that are conflicts or failures.
func (r ImportReport) Refused() int {
	return r.Sessions.Conflicts + r.Sessions.Failed + r.Channels.Conflicts + r.Channels.Failed
}

// ImportTally counts things by their Status. Found is the sum of the rest.
type ImportTally struct {
	Found     int `json:"found"`
	Created   int `json:"created"`
	Updated   int `json:"updated"`
	Unchanged int `json:"unchanged"`
	Conflicts int `json:"conflicts"`
	Failed    int `json:"failed"`
}

func (t *ImportTally) add(s ImportStatus) {
	t.Found++
	switch s {
	case ImportCreated:
		t.Created++
	case ImportUpdated:
		t.Updated++
	case ImportUnchanged:
		t.Unchanged++
	case ImportConflict:
		t.Conflicts++
	case ImportFailed:
		t.Failed++
	}
}

// ImportCounts says how much was read and written.
type ImportCounts struct {
	// Records were read from the source. Each makes one entry or more, but for a header.
	Records int `json:"records"`
	// Entries is the sum of EntriesAdded and EntriesPresent.
	Entries        int `json:"entries"`
	EntriesAdded   int `json:"entries_added"`
	EntriesPresent int `json:"entries_present"`
	Files          int `json:"files"`
	CronTasks      int `json:"cron_tasks"`
	// Lost and Repaired count problems, even past the first thousand of a file, which alone are listed.
	Lost     int `json:"lost"`
	Repaired int `json:"repaired"`
}

func (c *ImportCounts) add(o ImportCounts) {
	c.Records += o.Records
	c.Entries += o.Entries
	c.EntriesAdded += o.EntriesAdded
	c.EntriesPresent += o.EntriesPresent
	c.Files += o.Files
	c.CronTasks += o.CronTasks
	c.Lost += o.Lost
	c.Repaired += o.Repaired
}

// ImportResult is what became of one session, or of one line of a channel map.
type ImportResult struct {
	SessionID string       `json:"session_id,omitempty"`
	Channel   string       `json:"channel,omitempty"`
	File      string       `json:"file"`
	Format    Format       `json:"format,omitempty"`
	Status    ImportStatus `json:"status" enum:"created,updated,unchanged,conflict,failed"`
	Error     string       `json:"error,omitempty"`
	// HeadKept says that the new entries are on a branch, as the session was rewound or has gone on here.
	HeadKept bool `json:"head_kept,omitempty"`
	ImportCounts
}

// ImportProblem is something wrong at a place in the source.
type ImportProblem struct {
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
	// Kind is "lost" for what could not be imported, "repaired" for damage that
	// cost nothing, and "note" for a sound source whose result may surprise.
	Kind    string `json:"kind" enum:"lost,repaired,note"`
	Message string `json:"message"`
}

// String returns "file:line: kind: message".
func (p ImportProblem) String() string {
	place := p.File
	if p.Line > 0 {
		place += ":" + strconv.Itoa(p.Line)
	}
	return place + ": " + p.Kind + ": " + p.Message
}

// add records a result, which err, if there is one, explains.
func (im *importer) add(r ImportResult, err error) {
	if err != nil {
		r.Status, r.Error = ImportFailed, err.Error()
		if errors.Is(err, store.ErrConflict) {
			r.Status = ImportConflict
		}
		if im.firstErr == nil {
			im.firstErr, im.firstFailed = err, r.File
		}
	}
	if r.Channel != "" {
		im.report.Channels.add(r.Status)
	} else {
		im.report.Sessions.add(r.Status)
	}
	im.report.add(r.ImportCounts)
	im.report.Results = append(im.report.Results, r)
}

// addProblems lists problems, and returns their counts.
func (im *importer) addProblems(src *source, problems format.Problems) ImportCounts {
	for _, p := range problems.List {
		im.report.Problems = append(im.report.Problems, ImportProblem{src.name(p.File), p.Line, string(p.Kind), p.Message})
	}
	return ImportCounts{Lost: problems.Count[format.Lost], Repaired: problems.Count[format.Repaired]}
}

// addImported records a result, with what the store did.
func (im *importer) addImported(r ImportResult, done store.Imported) {
	if done.Removed {
		im.report.Removed++
		return
	}
	if done.Empty {
		im.report.add(r.ImportCounts)
		return
	}
	r.SessionID, r.Records = done.SessionID, done.Records
	r.Entries, r.EntriesAdded, r.EntriesPresent = done.Added+done.Present, done.Added, done.Present
	r.Files, r.CronTasks = done.Files, done.CronTasks
	switch {
	case done.Created:
		r.Status = ImportCreated
	case done.Changed:
		r.Status = ImportUpdated
	default:
		r.Status = ImportUnchanged
	}
	r.HeadKept = done.HeadKept
	im.add(r, nil)
	note := func(message string) {
		im.report.Problems = append(im.report.Problems, ImportProblem{File: r.File, Kind: string(format.Note), Message: message})
	}
	if done.HeadKept {
		note("session " + r.SessionID + " was rewound or has gone on in this store, so the new entries are on another branch (see stemma tree, and stemma rewind)")
	}
	for _, name := range done.FilesKept {
		note("session " + r.SessionID + " keeps its own " + name + ", which differs from this one")
	}
	for _, name := range done.FilesRedacted {
		note("session " + r.SessionID + " did not take " + name + ", as a secret was redacted from that file here")
	}
}
