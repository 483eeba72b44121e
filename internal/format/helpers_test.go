package format

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

// reading is a transcript with all that it has yielded.
type reading struct {
	*Transcript
	entries []store.Entry
	uses    []Use // of the entries that have usage
	err     error
}

func readAll(tr *Transcript) reading {
	r := reading{Transcript: tr}
	for e, err := range tr.Entries() {
		if err != nil {
			r.err = err
			break
		}
		r.entries = append(r.entries, e)
		if e.Usage != (store.Usage{}) {
			r.uses = append(r.uses, tr.Use)
		}
	}
	return r
}

// files returns a tree of the given names and texts.
func files(namesAndTexts ...string) fstest.MapFS {
	tree := fstest.MapFS{}
	for pair := range slices.Chunk(namesAndTexts, 2) {
		tree[pair[0]] = &fstest.MapFile{Data: []byte(pair[1])}
	}
	return tree
}

func find(t testing.TB, tree fs.FS, name string) *Input {
	t.Helper()
	in := &Input{FS: tree}
	t.Cleanup(in.Close)
	require.NoError(t, in.Find(name))
	return in
}

// readOne reads the one transcript at name.
func readOne(t testing.TB, tree fs.FS, name string) reading {
	t.Helper()
	in := find(t, tree, name)
	require.Empty(t, in.Refused)
	require.Len(t, in.Transcripts, 1)
	r := readAll(in.Transcripts[0])
	require.NoError(t, r.err)
	return r
}

func readLines(t testing.TB, records ...string) reading {
	t.Helper()
	return readOne(t, files("s.jsonl", lines(records...)), "s.jsonl")
}

// path returns the entries that lead to the head.
func (r reading) path() (entries []store.Entry) {
	id := r.Head
	for _, e := range slices.Backward(r.entries) {
		if e.ID == id {
			entries, id = append(entries, e), e.ParentID
		}
	}
	slices.Reverse(entries)
	return entries
}

// outline spells the history, with a mark before each entry for its type, and without those of type other.
func (r reading) outline() string {
	marks := map[store.EntryType]string{
		store.EntryUserMessage: ">", store.EntryAgentMessage: "", store.EntryThinking: "~",
		store.EntryToolCall: "call:", store.EntryToolResult: "=", store.EntryCompaction: "summary:",
	}
	var words []string
	for _, e := range r.path() {
		if mark, ok := marks[e.Type]; ok {
			if e.ToolStatus == store.ToolError {
				mark = "!"
			}
			words = append(words, mark+e.Content)
		}
	}
	return strings.Join(words, " | ")
}

func (r reading) usage() (total store.Usage) {
	for _, e := range r.path() {
		total = addUsage(total, e.Usage)
	}
	return total
}

func (r reading) problems() string { return strings.Join(problems(r.Transcript), ", ") }

// records returns the file that the payloads make.
func (r reading) records() string {
	var text strings.Builder
	if r.Preamble != nil {
		fmt.Fprintf(&text, "%s\n", r.Preamble)
	}
	for _, e := range r.entries {
		if e.Payload != nil {
			fmt.Fprintf(&text, "%s\n", e.Payload)
		}
	}
	return text.String()
}

// content returns that of the entry with the given id.
func (r reading) content(id string) string {
	i := slices.IndexFunc(r.entries, func(e store.Entry) bool { return e.ID == id })
	if i < 0 {
		return "(no such entry)"
	}
	return r.entries[i].Content
}
