package format

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"time"

	"github.com/stemma-store/stemma/store"
)

// Transcript is one session in an Input. Its ID and Owner are known from the
// start; the rest is complete once its Entries have been read.
type Transcript struct {
	Header
	Format Name
	// Path is the transcript's file in the input, and Size that file's length.
	Path string
	Size int64
	// Stamp differs whenever anything that the transcript is read from does.
	// It is known from the start, and is empty if there is no telling.
	Stamp string
	// Owner is the session that started this one as a sub-agent.
	Owner string
	// Children gains, while Entries are read, the sub-agents that are in the same file.
	Children []*Transcript

	Archived bool
	Metadata json.RawMessage
	// Preamble is the header record, in formats where that is not an entry.
	Preamble json.RawMessage
	// ForkedAt is the last entry that came from ForkedFrom, if the format says.
	ForkedAt string
	// Shares is set when the file lacks the history up to ForkedAt.
	Shares bool
	// Head is the entry that the agent would continue from.
	Head  string
	Files []File
	Tasks []Task

	// PastTitles are all that the file has had or named, another session's included.
	PastTitles []string
	// OtherTitles are those that the file has for sessions other than its own.
	OtherTitles []LeafTitle

	// Use describes the usage of the entry that Entries has just yielded.
	Use Use
	// Next is where a later reading can go on, once Entries has ended: see
	// [Transcript.Resume]. It is nil if the file has to be read from its start.
	Next json.RawMessage

	// Records counts those that were read.
	Records int
	Problems

	in *Input
	// scan passes over the records, of which there are none if it is nil.
	scan func(pass) error
	// related are the files of its sub-agents.
	related []string
	// copiedBefore is the time of a fork that starts with a copy of its source's records.
	copiedBefore time.Time
	// undoneFrom is the first of the records that have been taken back, where the header names it.
	undoneFrom string
	// resumed is where Entries starts; nil for the start of the file.
	resumed *resumption
	// passes counts the calls of Entries.
	passes  int
	version int // of the format
}

// pass is one reading of a transcript's records.
type pass struct {
	splitter
	// counted says that what is read counts as progress.
	counted bool
}

// Use identifies one call to a model, of which forks and resumed sessions hold copies.
type Use struct {
	// Key is the same in every copy, and for each entry of one reply. It is empty if there is none.
	Key string
	// Copied is set if the file says that another session made the call.
	Copied bool
	// Model is the one that was called, if the file has said by then.
	Model string
	// ExportedFrom is the entry that had the usage, if Stemma wrote the file.
	ExportedFrom store.ExportedEntry
}

// exportedEntry reads a [store.ExportedEntry], whose time another program may have spelt anew.
type exportedEntry struct {
	ID   string `json:"id"`
	Time stamp  `json:"time"`
}

func (e exportedEntry) entry() store.ExportedEntry {
	return store.ExportedEntry{ID: e.ID, Time: e.Time.Time}
}

func useKey(format Name, id string) string { return string(format) + ":" + id }

// LeafTitle is the title of whichever session has the entry LeafID.
type LeafTitle struct{ LeafID, Title string }

// FileStamp is the Stamp of a transcript that is one file.
func FileStamp(info fs.FileInfo) string {
	return fmt.Sprintf("%d@%d", info.Size(), info.ModTime().UnixNano())
}

// File is a file that belongs to a session.
type File struct {
	Name string // within the session
	Path string // within the input
}

// Task is a cron task, as kimi-code stores it.
type Task struct {
	ID        string            `json:"id"`
	Cron      string            `json:"cron"`
	Prompt    string            `json:"prompt"`
	Recurring *bool             `json:"recurring"`
	Tags      map[string]string `json:"tags"`
	Created   stamp             `json:"createdAt"`
}

// Kind says how bad a problem is.
type Kind string

// The kinds of problem.
const (
	Lost     Kind = "lost"     // something in the source could not be imported
	Repaired Kind = "repaired" // the source is damaged, but all of it was imported
	Note     Kind = "note"     // the source is sound, but the result may surprise
)

// Problem is something wrong at a place in the input.
type Problem struct {
	File    string
	Line    int // 0 for the file as a whole
	Kind    Kind
	Message string
}

// Problems counts every problem, and lists the first of each kind.
type Problems struct {
	List  []Problem
	Count map[Kind]int
}

// maxListed keeps a file of garbage from filling memory with its problems.
const maxListed = 1000

// Add records a problem.
func (p *Problems) Add(file string, line int, kind Kind, format string, args ...any) {
	if p.Count == nil {
		p.Count = map[Kind]int{}
	}
	p.Count[kind]++
	if p.Count[kind] <= maxListed {
		p.List = append(p.List, Problem{file, line, kind, fmt.Sprintf(format, args...)})
	}
}
