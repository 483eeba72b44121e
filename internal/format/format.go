// Package format reads and writes the transcripts of agent programs. It owns
// their bytes, and knows nothing of the database.
//
// A format is one [Format] value, in a file of its name, and one line in [All].
// No code outside that file asks which format it has.
//
// Reading turns each record of a file into entries, the last of which has the
// record's id and the record itself as its payload. So a session can go back
// to its own format unchanged, and to any other by way of its entries alone.
package format

import (
	"bufio"
	"cmp"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
)

// All returns every format. A record is of the first that detects it.
func All() []Format {
	return []Format{
		bundleFormat(),
		codexFormat(),
		kimiFormat(),
		kandevFormat(),
		copilotFormat(),
		geminiFormat(),
		openCodeFormat(),
		claudeFormat(),
		piFormat(),
		pigoFormat(),
		channelsFormat(),
		markdownFormat(),
		htmlFormat(),
	}
}

// Name is the name of a format.
type Name string

// Format is all that Stemma knows about one way of writing sessions down.
type Format struct {
	Name    Name
	Aliases []Name
	// Program is the agent that writes the format, as people call it.
	Program string
	// Agent is the preset that takes the next turn of a session in this format.
	Agent string
	// Binds is set if an imported session gets a binding of Agent to the session's id.
	Binds bool
	// InPlace is set if the program changes a message after it has written it.
	InPlace bool
	// Paths returns the files or folders in which the program keeps its sessions. They need not exist.
	Paths func(Env) []string

	// Extensions end the name of an exported file; the first is the usual one.
	// Extensions and MediaType are empty for JSON Lines.
	Extensions []string
	MediaType  string
	// Binary is set if an export is not text.
	Binary bool
	// NeedsUUID is set if the program takes no other id for a session.
	NeedsUUID bool
	// OwnSessionsOnly is set if only a session that came from this format can be written in it.
	OwnSessionsOnly bool

	// claim adds the sessions at a path that is not a lone file of records, such
	// as a session's folder, and reports whether the path is this format's.
	claim func(in *Input, at location) bool
	// companion returns the other file that a file of records is read with, if it has one.
	companion func(name string) string
	// detect reports whether a record is of this format.
	detect func(fields) bool
	// headKey, if set, is a field of the first record that identify needs to see.
	headKey string
	// identify reads what a file's first records say about its session.
	identify func(t *Transcript, head []record) error
	// codec says how a transcript's records become entries.
	codec func(*Transcript) codec
	// keepsOperations is set if records have operation ids of their own.
	keepsOperations bool

	// A format that can be exported has one of these three.
	encoder func(*output) encoder
	page    func(*bufio.Writer) page
	archive func(io.Writer, *store.Bundle) error
}

// Lookup returns the format with the given name or alias, or the zero Format.
func Lookup(name Name) Format {
	for _, f := range All() {
		if f.Name == name || slices.Contains(f.Aliases, name) {
			return f
		}
	}
	return Format{}
}

// Imports reports whether files of this format can be read.
func (f Format) Imports() bool { return f.codec != nil || f.claim != nil }

// Exports reports whether at least some sessions can be written in this format.
func (f Format) Exports() bool { return f.encoder != nil || f.page != nil || f.archive != nil }

// Converts reports whether any history can be written as this agent's transcript.
func (f Format) Converts() bool { return f.encoder != nil && !f.OwnSessionsOnly }

// IsPage reports whether the format is for people to read: see [WritePage].
func (f Format) IsPage() bool { return f.page != nil }

// IsArchive reports whether the format holds all of a session: see [Format.WriteArchive].
func (f Format) IsArchive() bool { return f.archive != nil }

// WriteArchive writes a session, with everything below it.
func (f Format) WriteArchive(w io.Writer, bundle *store.Bundle) error { return f.archive(w, bundle) }

// FileType returns the media type of an export, and the usual end of its name.
func (f Format) FileType() (mediaType, extension string) {
	if len(f.Extensions) == 0 {
		return "application/x-ndjson", ".jsonl"
	}
	return f.MediaType, f.Extensions[0]
}

// Choose returns the format of the given name, if can is true of it.
func Choose(name Name, can func(Format) bool) (Format, error) {
	f := Lookup(name)
	if !can(f) {
		return Format{}, fault.Invalidf("format %.64q is not one of %s", name, Names(can))
	}
	return f, nil
}

// Names lists the formats of which can is true, for help texts and errors.
func Names(can func(Format) bool) string {
	var names []string
	for _, f := range All() {
		if can(f) {
			names = append(names, string(f.Name))
		}
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}

// Programs lists the agents whose transcripts can be read.
func Programs() string {
	var programs []string
	for _, f := range All() {
		if f.Program != "" {
			programs = append(programs, f.Program)
		}
	}
	slices.SortFunc(programs, func(a, b string) int { return cmp.Compare(strings.ToLower(a), strings.ToLower(b)) })
	return strings.Join(programs, ", ")
}

// Env is what an agent reads to find its own files.
type Env struct {
	// Home is the user's home directory.
	Home   string
	Getenv func(string) string
}

// dir returns the directory that a variable names, or else the given one in the user's home.
func (e Env) dir(variable string, fallback ...string) string {
	dir := e.Getenv(variable)
	if dir == "" {
		return filepath.Join(e.Home, filepath.Join(fallback...))
	}
	if dir == "~" || strings.HasPrefix(dir, "~/") {
		return filepath.Join(e.Home, dir[1:])
	}
	return dir
}
