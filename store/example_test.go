package store_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/stemma-store/stemma/store"
)

// openTemp opens a store in a home that done removes.
func openTemp() (s *store.Store, done func()) {
	home := check(os.MkdirTemp("", "stemma"))
	s = check(store.Open(context.Background(), home, store.Options{UserHome: filepath.Join(home, "user")})) // which has no logins to copy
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

// converse appends messages to a session, the user's and the agent's by turns.
func converse(s *store.Store, sessionID string, messages ...string) {
	p := store.AppendParams{SessionID: sessionID, Create: true}
	for i, text := range messages {
		entry := store.UserMessage(text)
		if i%2 == 1 {
			entry = store.AgentMessage(text)
		}
		p.Entries = append(p.Entries, entry)
	}
	check(s.Append(context.Background(), p))
}

// printHistory prints the content of each entry that p selects.
func printHistory(s *store.Store, p store.HistoryParams) {
	for e, err := range s.History(context.Background(), p) {
		fmt.Println(check(e, err).Content)
	}
}

// A host records what is said and done, and reads back as much of it as it needs.
func Example() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()

	check(s.Append(ctx, store.AppendParams{SessionID: "harvest", Create: true, Entries: []store.Entry{
		store.UserMessage("When do we pick?"),
		store.ToolCall("c1", "weather", `{"days":7}`),
		store.ToolResult("c1", "weather", "Dry until Sunday."),
		store.AgentMessage("On Friday."),
	}}))
	for e, err := range s.History(ctx, store.HistoryParams{SessionID: "harvest", Last: 2}) {
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(e.Seq, e.Type, e.Content)
	}
	// Output:
	// 3 tool_result Dry until Sunday.
	// 4 agent_message On Friday.
}

// A host opens the store once, at its start, and shares it between goroutines.
func ExampleOpen() {
	ctx := context.Background()
	home := check(os.MkdirTemp("", "stemma"))
	defer os.RemoveAll(home)

	s, err := store.Open(ctx, home, store.Options{}) // "" is $STEMMA_HOME, or ~/.stemma
	if err != nil {
		log.Panic(err)
	}
	defer s.Close()

	result, err := s.Append(ctx, store.AppendParams{
		SessionID: "harvest",
		Create:    true,
		Entries:   []store.Entry{store.UserMessage("When do we pick?"), store.AgentMessage("On Friday.")},
	})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(result.Added, "entries are on disk")
	// Output: 2 entries are on disk
}

// A host that got no answer sends the same batch again. The key keeps it from being stored twice.
func ExampleStore_Append_retry() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()

	p := store.AppendParams{SessionID: "harvest", Create: true, ExpectHead: new(""), Entries: []store.Entry{
		{Type: store.EntryUserMessage, Content: "When do we pick?", Key: "message-1"},
	}}
	fmt.Println(check(s.Append(ctx, p)).Added)
	fmt.Println(check(s.Append(ctx, p)).Added)

	p.Entries[0].Key = "message-2"
	_, err := s.Append(ctx, p)
	fmt.Println("the head has moved:", errors.Is(err, store.ErrConflict))
	// Output:
	// 1
	// 0
	// the head has moved: true
}

// When the context is nearly full, a host stores a summary. The model is then
// sent the effective history, and nothing is erased.
func ExampleCompaction() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	converse(s, "harvest", "When do we pick?", "On Friday.")
	kept := check(s.Append(ctx, store.AppendParams{SessionID: "harvest", Entries: []store.Entry{store.UserMessage("Book the crew.")}}))

	summary := store.Compaction("We pick on Friday.", kept.HeadID)
	check(s.Append(ctx, store.AppendParams{SessionID: "harvest", Entries: []store.Entry{summary}}))
	printHistory(s, store.HistoryParams{SessionID: "harvest", Effective: true})
	// Output:
	// We pick on Friday.
	// Book the crew.
}

// A user takes back the last turn and asks something else. The old turn stays on its own branch.
func ExampleStore_Rewind() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	converse(s, "harvest", "When do we pick?", "On Friday.", "Cancel the crew.", "Cancelled.")

	check(s.Rewind(ctx, store.RewindParams{SessionID: "harvest", Turns: 1, Reason: "a user sent /undo"}))
	converse(s, "harvest", "Book the crew.")

	printHistory(s, store.HistoryParams{SessionID: "harvest"})
	fmt.Println(len(check(s.Tree(ctx, "harvest"))), "entries in the tree")
	// Output:
	// When do we pick?
	// On Friday.
	// Book the crew.
	// 5 entries in the tree
}

// A user wants to try another way from an earlier turn, and keep the first.
func ExampleStore_Fork() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	converse(s, "harvest", "When do we pick?", "On Friday.", "Book the crew.", "Booked.")
	check(s.AddCronTask(ctx, store.AddCronTaskParams{SessionID: "harvest", Expr: "0 7 * * *", Prompt: "Post the forecast"}))

	fork := check(s.Fork(ctx, store.ForkParams{SourceID: "harvest", ID: "rainy", Turn: new(int64(1))}))
	fmt.Println(fork.ID, "inherits", fork.InheritedEntries, "entries from", fork.SourceID)
	for _, task := range check(s.ListCronTasks(ctx, store.ListCronTasksParams{SessionID: "rainy"})).Tasks {
		fmt.Println(task.Prompt, task.Tags)
	}
	// Output:
	// rainy inherits 2 entries from harvest
	// Post the forecast map[sessionId:rainy]
}

// A host shows a list of sessions to resume. It reads one page at a time.
func ExampleStore_ListSessions() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	converse(s, "harvest", "When do we pick?")
	converse(s, "press", "Why does the press leak?")

	p := store.ListSessionsParams{Limit: 1}
	for {
		page := check(s.ListSessions(ctx, p))
		for _, session := range page.Sessions {
			fmt.Println(session.ID, "-", session.Name())
		}
		if page.Next == "" {
			break
		}
		p.Page = page.Next
	}
	// Output:
	// press - Why does the press leak?
	// harvest - When do we pick?
}

// A user remembers some words, but not the session that has them.
func ExampleStore_Search() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	converse(s, "harvest", "When do we pick?", "On Friday.")
	converse(s, "press", "Why does the press leak?", "The valve is worn.")

	for _, hit := range check(s.Search(ctx, store.SearchParams{Query: "worn valve"})).Hits {
		fmt.Println(hit.SessionID, hit.Seq, hit.Snippet)
	}
	// Output: press 2 The valve is worn.
}
