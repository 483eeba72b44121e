package store_test

import (
	"context"
	"fmt"
	"log"

	"github.com/stemma-store/stemma/store"
)

// A chat host finds a channel's session for each message. The first call makes it.
func ExampleStore_OpenChannel() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()

	p := store.OpenChannelParams{Scope: "slack", Channel: "C042", Label: "#support"}
	first, second := check(s.OpenChannel(ctx, p)), check(s.OpenChannel(ctx, p))
	fmt.Println("created:", first.Created, second.Created)
	fmt.Println("same session:", first.SessionID == second.SessionID)
	// Output:
	// created: true false
	// same session: true
}

// A user sends /new. The channel gets an empty session, and the old one stays.
func ExampleStore_ResetChannel() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	before := check(s.OpenChannel(ctx, store.OpenChannelParams{Channel: "C042"}))
	converse(s, before.SessionID, "When do we pick?", "On Friday.")

	after := check(s.ResetChannel(ctx, store.ResetChannelParams{Channel: "C042", Reason: "a user sent /new"}))
	fmt.Println("the old session has history:", check(s.Session(ctx, before.SessionID)).HasHistory())
	fmt.Println("the new session has history:", check(s.Session(ctx, after.SessionID)).HasHistory())
	// Output:
	// the old session has history: true
	// the new session has history: false
}

// A chat host saves its place in the chat service's feed, and reads on from there after a restart.
func ExampleStore_SetCursor() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()

	check(s.SetCursor(ctx, store.SetCursorParams{Scope: "slack", Value: "1718.2"}))
	fmt.Println(check(s.Cursor(ctx, "slack")).Value)
	// Output: 1718.2
}

// A host that starts the agent itself remembers the agent's own id for a channel, to resume it later.
func ExampleStore_SetBinding() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()

	channel := store.Target{Scope: "slack", Channel: "C042"}
	check(s.SetBinding(ctx, store.SetBindingParams{Target: channel, Agent: "claude", NativeID: "7d6e3d91"}))
	fmt.Println(check(s.Binding(ctx, channel, "claude")).NativeID)
	// Output: 7d6e3d91
}

// In a group, a host records who said what, including the messages that the bot is not asked to answer.
func ExampleStore_Append_group() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()

	for _, message := range []store.Entry{
		{Type: store.EntryUserMessage, Author: "Ada", Content: "The pears are ripe.", Key: "1718.1"},
		{Type: store.EntryUserMessage, Author: "Ben", Content: "I am free on Friday.", Key: "1718.2"},
	} {
		check(s.Append(ctx, store.AppendParams{Channel: "C042", Entries: []store.Entry{message}}))
	}
	for e, err := range s.History(ctx, store.HistoryParams{Channel: "C042"}) {
		if err != nil {
			log.Panic(err)
		}
		fmt.Printf("%s: %s\n", e.Author, e.Content)
	}
	// Output:
	// Ada: The pears are ripe.
	// Ben: I am free on Friday.
}
