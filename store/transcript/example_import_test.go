package transcript_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

func ExampleImportReader() {
	ctx := context.Background()
	home, err := os.MkdirTemp("", "stemma")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(home)
	st, err := store.Open(ctx, home, store.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer st.Close()

	const kandev = `{"timestamp":"2026-03-01T10:00:00Z","type":"user_message","content":"Count the crates.","session_id":"harvest"}`
	report, err := transcript.ImportReader(ctx, st, "harvest.jsonl", strings.NewReader(kandev), transcript.ImportOptions{})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(report.Results[0].Format, report.Results[0].Status)

	if err := transcript.Export(ctx, st, os.Stdout, "harvest", transcript.ExportOptions{Format: transcript.FormatMarkdown}); err != nil {
		log.Panic(err)
	}
	// Output:
	// kandev created
	// # harvest
	//
	// - Session: harvest
	// - Started: 2026-03-01 10:00:00 UTC
	//
	// ## User · 2026-03-01 10:00:00 UTC
	//
	// > Count the crates.
}
