package format

import (
	"encoding/json"
	"fmt"
	"io"
)

// Transcript is one session in an Input. Its ID, Owner and Children are known
// from the start; the rest is complete once its Entries have been read.
type Transcript struct {
	Header
	Format Name
	// Path is the transcript's file in the input, and Size that file's length.
	Path string
	Size int64
	// Owner is the session that started this one as a sub-agent.
	Owner    string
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

	// Records counts those that were read.
	Records int
	Problems

	related []string // files of its sub-agents
	passes  int
	in      *Input
	open    func() (io.ReadCloser, error) // nil when there is no file
	version int                           // of pigo's format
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
	if p.Count[kind]++; p.Count[kind] <= maxListed {
		p.List = append(p.List, Problem{file, line, kind, fmt.Sprintf(format, args...)})
	}
}
