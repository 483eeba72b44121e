package runner_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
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

// A chat bridge hands over each message, and may hand it over again after a restart.
func ExampleRunner_Run() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()

	r := runner.New(s, runner.Options{DefaultAgent: "echo"})
	defer r.Close()

	for _, id := range []string{"m1", "m2", "m2"} {
		result, err := r.Run(ctx, runner.Params{Target: store.Target{Channel: "general"}, MessageID: id, Prompt: "hello " + id})
		if err != nil {
			log.Panic(err)
		}
		fmt.Printf("%s (delivery %s, resume mode %s)\n", result.Text, result.Delivery, result.ResumeMode)
	}
	// Output:
	// hello m1 (delivery new, resume mode new)
	// hello m2 (delivery new, resume mode native)
	// hello m2 (delivery done, resume mode native)
}

// A host shows the reply while the agent is still writing it.
func ExampleRunner_Run_stream() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	r := runner.New(s, runner.Options{DefaultAgent: "echo"})
	defer r.Close()

	check(r.Run(ctx, runner.Params{Prompt: "When do we pick?", OnEvent: func(e runner.Event) {
		if e.Type == runner.EventText {
			fmt.Print(e.Text)
		}
	}}))
	// Output: When do we pick?
}

// In a group, a host says who is asking, and passes on the files that came with the message.
func ExampleRunner_Run_group() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	r := runner.New(s, runner.Options{DefaultAgent: "echo"})
	defer r.Close()

	result := check(r.Run(ctx, runner.Params{
		Target: store.Target{Channel: "general"}, Author: "Ada", Prompt: "Add up this list.",
		Attach: []store.NewAttachment{{Name: "crates.txt", Content: strings.NewReader("12 pears, 30 apples")}},
	}))
	for e, err := range s.History(ctx, store.HistoryParams{SessionID: result.SessionID}) {
		if check(e, err).Type == store.EntryUserMessage {
			fmt.Printf("%s: %s (%d file)\n", e.Author, e.Content, len(e.Attachments))
		}
	}
	// Output: Ada: Add up this list. (1 file)
}

// A host that does not run stemma serve fires the agents' tasks itself, and takes their replies from the feed.
func ExampleRunner_FireCron() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	r := runner.New(s, runner.Options{})
	defer r.Close()
	go r.FireCron(ctx, runner.CronOptions{})

	channel := check(s.OpenChannel(ctx, store.OpenChannelParams{Channel: "general"}))
	check(s.AddCronTask(ctx, store.AddCronTaskParams{
		SessionID: channel.SessionID, Channel: "general", Agent: "echo", In: 10 * time.Millisecond, Prompt: "Sum up the day",
	}))

	p := store.FeedParams{After: store.FeedOldest, Kinds: []store.EventKind{store.EventFireEnded}}
	for _, item := range check(s.ReadFeed(ctx, p, time.Minute)).Items {
		fmt.Printf("post to %s: %s\n", item.Fire.Channel, item.Fire.Reply)
	}
	// Output: post to general: Sum up the day
}

// A webhook must answer at once, so its host queues the message and delivers the reply later.
func ExampleRunner_Detach() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	r := runner.New(s, runner.Options{DefaultAgent: "echo"})
	defer r.Close()
	go r.RunQueue(ctx, runner.QueueOptions{}) // or leave that to stemma serve

	queued := check(r.Detach(ctx, runner.Params{Target: store.Target{Channel: "general"}, MessageID: "m1", Prompt: "When do we pick?"}))

	for e, err := range runner.Watch(ctx, s, queued.TurnID, "") {
		if check(e, err).Type == runner.EventResult {
			fmt.Println("post:", e.Result.Text)
			check(s.AckTurn(ctx, queued.TurnID))
		}
	}
	// Output: post: When do we pick?
}

// A user sends /stop. Any process may cancel a turn, whether it is queued or running.
func ExampleRunner_Detach_cancel() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	r := runner.New(s, runner.Options{DefaultAgent: "echo"})
	defer r.Close()
	queued := check(r.Detach(ctx, runner.Params{Prompt: "Count every pear."}))

	fmt.Println(check(s.CancelTurn(ctx, store.CancelTurnParams{TurnID: queued.TurnID, By: "Ada"})).Outcome)
	// Output: interrupted
}

// A conversation has grown long, so a host has the agent summarise it. Later turns start from the summary.
func ExampleRunner_Compact() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	r := runner.New(s, runner.Options{DefaultAgent: "echo"})
	defer r.Close()
	channel := store.Target{Channel: "general"}
	check(r.Run(ctx, runner.Params{Target: channel, Prompt: "When do we pick?"}))

	result := check(r.Compact(ctx, runner.CompactParams{Target: channel, Focus: "the dates"}))
	for e, err := range s.History(ctx, store.HistoryParams{SessionID: result.SessionID, Effective: true}) {
		fmt.Println(check(e, err).Type)
	}
	// Output: compaction
}
