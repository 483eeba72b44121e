package runner_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

// A chat bridge hands over each message, and may hand it over again after a restart.
func ExampleRunner_Run() {
	ctx := context.Background()
	home, _ := os.MkdirTemp("", "stemma")
	defer os.RemoveAll(home)
	s, err := store.Open(ctx, home, store.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer s.Close()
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
