package store_test

import (
	"context"
	"fmt"
	"os"

	"github.com/stemma-store/stemma/store"
)

// A user asks why the bot has forgotten something. The story marks the steps at which it did.
func ExampleStore_Why() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	converse(s, "monday", "Our plan is Enterprise.", "Noted.")
	check(s.CreateSession(ctx, store.CreateSessionParams{ID: "tuesday"}))
	check(s.SetChannel(ctx, store.SetChannelParams{Channel: "C042", SessionID: "monday"}))
	check(s.SetChannel(ctx, store.SetChannelParams{Channel: "C042", SessionID: "tuesday", Reason: "a new day"}))

	for _, story := range check(s.Why(ctx, store.WhyParams{Channel: "C042"})) {
		for _, step := range story.Steps {
			if step.Forgot {
				fmt.Println(step.Text)
			}
		}
	}
	// Output: Channel "C042" moved from session "monday" to "tuesday": a new day. The conversation until then stayed in the old session.
}

// A host asks a question for which there is no method. The v_ views are stable, and a query cannot write.
func ExampleStore_Query() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	check(s.CreateSession(ctx, store.CreateSessionParams{ID: "harvest", Model: "small"}))

	result := check(s.Query(ctx, store.QueryParams{SQL: "SELECT id, model, entries FROM v_sessions"}))
	fmt.Println(result.Columns, result.Rows)
	// Output: [id model entries] [[harvest small 0]]
}

// A host backs up while it runs. A restore needs a home that no process has open.
func ExampleStore_Backup() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	converse(s, "harvest", "When do we pick?", "On Friday.")

	backup := check(s.Backup(ctx, store.BackupParams{})) // into the home's backups/

	otherHome := check(os.MkdirTemp("", "stemma"))
	defer os.RemoveAll(otherHome)
	restored := check(store.Restore(ctx, otherHome, store.RestoreParams{Path: backup.Path}))
	fmt.Println(restored.Sessions, "session,", restored.Entries, "entries")
	// Output: 1 session, 2 entries
}

// A long-lived host bounds the store from time to time. A session that has a channel or a cron task is spared.
func ExampleStore_Prune() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	for _, id := range []string{"monday", "tuesday", "wednesday"} {
		converse(s, id, "Good morning.")
	}
	check(s.SetChannel(ctx, store.SetChannelParams{Channel: "C042", SessionID: "wednesday"}))

	for _, session := range check(s.Prune(ctx, store.PruneParams{Keep: 2})).Sessions {
		fmt.Println("deleted", session.ID)
	}
	// Output: deleted monday
}

// A user has pasted a secret into the chat. One call takes it out of every session, forks included.
func ExampleStore_Redact() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	converse(s, "harvest", "Try the key sk-made-up-12345")
	check(s.Fork(ctx, store.ForkParams{SourceID: "harvest", ID: "rainy"}))

	check(s.Redact(ctx, store.RedactParams{Secret: "sk-made-up-12345"}))
	printHistory(s, store.HistoryParams{SessionID: "rainy"})
	// Output: Try the key [redacted]
}

// A host checks the store on a schedule, because damage is noticed only when it is read.
func ExampleStore_Doctor() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	converse(s, "harvest", "When do we pick?")

	checkup := check(s.Doctor(ctx, store.DoctorParams{}))
	fmt.Println("damaged:", checkup.Damaged)
	// Output: damaged: false
}
