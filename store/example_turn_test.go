package store_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/stemma-store/stemma/store"
)

// A host with its own agent loop begins a turn for each message. The message's id makes a second delivery harmless.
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

// A message comes with a file. It is stored among the session's files, and the prompt names it.
func ExampleStore_BeginTurn_attachment() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()

	turn := check(s.BeginTurn(ctx, store.BeginTurnParams{
		Prompt: "Add up this list.",
		Attach: []store.NewAttachment{{Name: "crates.txt", Content: strings.NewReader("12 pears, 30 apples")}},
	}))
	for _, attached := range check(s.Entry(ctx, turn.SessionID, turn.PromptID)).Attachments {
		file := check(s.OpenFile(ctx, turn.SessionID, attached.Path))
		fmt.Printf("%s\n", check(io.ReadAll(file)))
	}
	check(s.EndTurn(ctx, store.EndTurnParams{Token: turn.Token, Reply: "42."}))
	// Output: 12 pears, 30 apples
}

// A host whose work may outlast the lease keeps the turn while it works, and ends it even if the work fails.
func ExampleStore_KeepTurn() {
	s, done := openTemp()
	defer done()
	askModel := func(context.Context, string) (string, error) { return "4,096.", nil }

	answer := func(ctx context.Context, channel, messageID, prompt string) (string, error) {
		turn, err := s.BeginTurn(ctx, store.BeginTurnParams{
			Target: store.Target{Channel: channel}, MessageID: messageID, Prompt: prompt, WaitIfRunning: true,
		})
		if err != nil || turn.Token == "" {
			return turn.Reply, err // with no token, it has been answered before
		}
		ctx, release := s.KeepTurn(ctx, turn) // renews the lease, and ends ctx if that is lost
		defer release()

		end := store.EndTurnParams{Token: turn.Token}
		end.Reply, err = askModel(ctx, prompt)
		if err != nil {
			end.Error = err.Error()
		}
		_, endErr := s.EndTurn(context.WithoutCancel(ctx), end)
		return end.Reply, errors.Join(err, endErr)
	}
	fmt.Println(check(answer(context.Background(), "C042", "1718.2", "Count the pears.")))
	// Output: 4,096.
}

// A host with its own agent loop checks each tool call first, so that a model's duplicate does not run.
func ExampleStore_CheckTool() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	converse(s, "harvest", "Will it rain?")

	call := store.CheckToolParams{SessionID: "harvest", Step: "1", CallID: "c1", Tool: "weather", Arguments: `{"days":7}`}
	fmt.Println("run c1:", check(s.CheckTool(ctx, call)).Run)
	check(s.SetToolResult(ctx, store.SetToolResultParams{SessionID: "harvest", CallID: "c1", Result: "Dry."}))

	call.CallID = "c2"
	again := check(s.CheckTool(ctx, call))
	fmt.Println("run c2:", again.Run, again.Result)
	// Output:
	// run c1: true
	// run c2: false Dry.
}

// A tool call needs a person's consent. The turn asks and waits, and any process may answer.
func ExampleStore_RequestApproval() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	turn := check(s.BeginTurn(ctx, store.BeginTurnParams{Prompt: "Order more crates."}))

	asked := check(s.RequestApproval(ctx, store.RequestApprovalParams{Token: turn.Token, Tool: "order", Arguments: `{"crates":40}`}))

	// Elsewhere, a person presses a button.
	check(s.DecideApproval(ctx, store.DecideApprovalParams{ID: asked.ID, Decision: store.DecisionAllow, By: "Ada"}))

	answer := check(s.AwaitApproval(ctx, asked.ID))
	fmt.Println(answer.State, "by", answer.DecidedBy)
	check(s.EndTurn(ctx, store.EndTurnParams{Token: turn.Token, Reply: "Ordered."}))
	// Output: allowed by Ada
}
