package transcript_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

// openTemp opens a store in a home that done removes.
func openTemp() (s *store.Store, done func()) {
	home := check(os.MkdirTemp("", "stemma"))
	s = check(store.Open(context.Background(), home, store.Options{}))
	return s, func() {
		if err := errors.Join(s.Close(), os.RemoveAll(home)); err != nil {
			log.Fatal(err)
		}
	}
}

// check stands in for a real program's error handling.
func check[T any](result T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return result
}

// kandevHistory is a short transcript, as an agent's program wrote it.
const kandevHistory = `{"timestamp":"2026-03-01T10:00:00Z","type":"user_message","content":"Count the crates.","session_id":"harvest"}
{"timestamp":"2026-03-01T10:00:05Z","type":"agent_message","content":"There are 42.","session_id":"harvest"}
`

// A host brings in a folder of transcripts, such as one that [transcript.Homes] names. It may do so at every start.
func ExampleImport() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	dir := check(os.MkdirTemp("", "sessions"))
	defer os.RemoveAll(dir)
	if err := os.WriteFile(filepath.Join(dir, "harvest.jsonl"), []byte(kandevHistory), 0o600); err != nil {
		log.Panic(err)
	}

	for range 2 {
		result := check(transcript.Import(ctx, s, []string{dir}, transcript.ImportOptions{})).Results[0]
		fmt.Println(result.SessionID, result.Status, result.EntriesAdded)
	}
	// Output:
	// harvest created 2
	// harvest unchanged 0
}

// A user uploads a transcript. Its format is detected.
func ExampleImportReader() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()

	report := check(transcript.ImportReader(ctx, s, "upload.jsonl", strings.NewReader(kandevHistory), transcript.ImportOptions{}))
	fmt.Println(report.Results[0].Format, report.Results[0].Status)
	// Output: kandev created
}

// A host keeps up with agents that people run outside it.
func ExampleWatch() {
	s, done := openTemp()
	defer done()
	dir := check(os.MkdirTemp("", "sessions"))
	defer os.RemoveAll(dir)
	if err := os.WriteFile(filepath.Join(dir, "harvest.jsonl"), []byte(kandevHistory), 0o600); err != nil {
		log.Panic(err)
	}

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	err := transcript.Watch(ctx, s, []string{dir}, transcript.WatchOptions{OnImport: func(report transcript.ImportReport) {
		fmt.Println(report.EntriesAdded, "new entries")
		stop() // a host would watch until it shuts down
	}})
	if err != nil && !errors.Is(err, context.Canceled) {
		log.Panic(err)
	}
	// Output: 2 new entries
}

// A user wants a conversation as a page to read.
func ExampleExport() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	check(transcript.ImportReader(ctx, s, "harvest.jsonl", strings.NewReader(kandevHistory), transcript.ImportOptions{}))

	if err := transcript.Export(ctx, s, os.Stdout, "harvest", transcript.ExportOptions{Format: transcript.FormatMarkdown}); err != nil {
		log.Panic(err)
	}
	// Output:
	// # harvest
	//
	// - Session: harvest
	// - Started: 2026-03-01 10:00:00 UTC
	//
	// ## User · 2026-03-01 10:00:00 UTC
	//
	// > Count the crates.
	//
	// ## Agent · 2026-03-01 10:00:05 UTC
	//
	// > There are 42.
}

// A session moves to another host as a bundle, which is the default format.
func ExampleExport_bundle() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	check(s.Append(ctx, store.AppendParams{SessionID: "harvest", Create: true, Entries: []store.Entry{store.UserMessage("When do we pick?")}}))
	other, otherDone := openTemp()
	defer otherDone()

	var bundle bytes.Buffer
	if err := transcript.Export(ctx, s, &bundle, "harvest", transcript.ExportOptions{}); err != nil {
		log.Panic(err)
	}
	result := check(transcript.ImportReader(ctx, other, "", &bundle, transcript.ImportOptions{})).Results[0]
	fmt.Println(result.SessionID, result.Status)
	// Output: harvest created
}

// An agent cannot load the session, so the host puts the conversation before the prompt.
func ExampleResumePrompt() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	check(s.Append(ctx, store.AppendParams{SessionID: "harvest", Create: true, Entries: []store.Entry{
		store.UserMessage("When do we pick?"), store.AgentMessage("On Friday."),
	}}))

	prompt := check(transcript.ResumePrompt(ctx, s, transcript.ResumePromptParams{
		SessionID: "harvest", Prompt: "Why then?", Template: "So far:\n{conversation}\nNow: {request}",
	}))
	fmt.Println(prompt.Text)
	// Output:
	// So far:
	// [USER]: When do we pick?
	// [ASSISTANT]: On Friday.
	// Now: Why then?
}
