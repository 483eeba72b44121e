package store_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/stemma-store/stemma/store"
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

func ExampleStore_Fork() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	check(s.Append(ctx, store.AppendParams{SessionID: "harvest", Create: true, Entries: []store.Entry{
		store.UserMessage("When do we pick?"), store.AgentMessage("On Friday."),
		store.UserMessage("Book the crew."), store.AgentMessage("Booked."),
	}}))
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

func ExampleStore_BeginTurn() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()

	message := store.BeginTurnParams{Target: store.Target{Channel: "C042"}, MessageID: "1718.2", Prompt: "When do we pick?"}
	for range 2 { // the chat service delivers it twice
		begun := check(s.BeginTurn(ctx, message))
		turn := begun.Turn
		if begun.Token != "" {
			turn = check(s.EndTurn(ctx, store.EndTurnParams{Token: begun.Token, Reply: "On Friday."}))
		}
		fmt.Println(begun.Delivery, turn.Reply)
	}
	// Output:
	// new On Friday.
	// done On Friday.
}

func ExampleStore_KeepTurn() {
	s, done := openTemp()
	defer done()

	ctx := context.Background()
	turn := check(s.BeginTurn(ctx, store.BeginTurnParams{Prompt: "Count the pears."}))
	ctx, release := s.KeepTurn(ctx, turn)
	defer release()

	// However long the work takes, the session is ours until ctx ends.
	check(s.Append(ctx, store.AppendParams{SessionID: turn.SessionID, Token: turn.Token, Entries: []store.Entry{store.AgentMessage("4,096.")}}))

	fmt.Println(check(s.EndTurn(context.WithoutCancel(ctx), store.EndTurnParams{Token: turn.Token})).Reply)
	// Output: 4,096.
}

func ExampleStore_SetBinding() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()

	channel := store.Target{Scope: "slack", Channel: "C042"}
	check(s.SetBinding(ctx, store.SetBindingParams{Target: channel, Agent: "claude", NativeID: "7d6e3d91"}))
	fmt.Println(check(s.Binding(ctx, channel, "claude")).NativeID)
	// Output: 7d6e3d91
}

func ExampleStore_Query() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	check(s.CreateSession(ctx, store.CreateSessionParams{ID: "harvest", Model: "small"}))

	result := check(s.Query(ctx, store.QueryParams{SQL: "SELECT id, model, entries FROM v_sessions"}))
	fmt.Println(result.Columns, result.Rows)
	// Output: [id model entries] [[harvest small 0]]
}
