package store_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/stemma-store/stemma/store"
)

// A host declares its tasks at every start. The name makes the second call an update.
func ExampleStore_AddCronTask() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	check(s.CreateSession(ctx, store.CreateSessionParams{ID: "harvest"}))

	for _, expr := range []string{"0 7 * * *", "0 6 * * mon-fri"} {
		check(s.AddCronTask(ctx, store.AddCronTaskParams{
			SessionID: "harvest", Name: "forecast", Expr: expr, Zone: "Europe/Berlin", Prompt: "Post the forecast",
		}))
	}
	for _, task := range check(s.ListCronTasks(ctx, store.ListCronTasksParams{SessionID: "harvest"})).Tasks {
		fmt.Println(task.Name, task.Expr)
	}
	// Output: forecast 0 6 * * mon-fri
}

// A host fires the tasks that name no agent. It acknowledges a fire after the
// work, so one that a crash cuts short is offered again.
func ExampleStore_ClaimFires() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	check(s.CreateSession(ctx, store.CreateSessionParams{ID: "harvest"}))
	check(s.AddCronTask(ctx, store.AddCronTaskParams{SessionID: "harvest", In: 10 * time.Millisecond, Prompt: "Post the forecast"}))

	for _, fire := range check(s.ClaimFires(ctx, store.ClaimFiresParams{Wait: time.Minute})) {
		fmt.Println(fire.SessionID, "-", fire.Prompt)
		fmt.Println(check(s.AckFire(ctx, store.AckFireParams{Token: fire.Token})).State)
	}
	// Output:
	// harvest - Post the forecast
	// done
}

// A host reacts to what any process commits. To go on after a restart, it saves
// the Position of the last item that it handled, and passes that as After.
func ExampleStore_FollowFeed() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	converse(s, "harvest", "When do we pick?")
	check(s.Fork(ctx, store.ForkParams{SourceID: "harvest", ID: "rainy"}))

	p := store.FeedParams{After: store.FeedOldest, Kinds: []store.EventKind{store.EventSessionForked}}
	for item, err := range s.FollowFeed(ctx, p) {
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(item.Event.Kind, item.Event.Old, item.Event.New)
		break // a host would wait for more
	}
	// Output: session_forked harvest rainy
}
