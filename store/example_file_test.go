package store_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
)

// A host keeps a plan or a task's output with its session, so that a fork and a backup have it too.
func ExampleStore_PutFile() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	converse(s, "harvest", "Write a plan.")

	check(s.PutFile(ctx, store.PutFileParams{SessionID: "harvest", Path: "plans/next.md", Content: strings.NewReader("Pick on Friday.")}))
	check(s.Fork(ctx, store.ForkParams{SourceID: "harvest", ID: "rainy"}))

	file := check(s.OpenFile(ctx, "rainy", "plans/next.md"))
	fmt.Printf("%s\n", check(io.ReadAll(file)))
	// Output: Pick on Friday.
}

// An agent works in a directory. The host records it after a turn, and writes it out where the next turn runs.
func ExampleStore_SnapshotFiles() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	converse(s, "harvest", "Write a plan.")
	first, second := check(os.MkdirTemp("", "work")), check(os.MkdirTemp("", "work"))
	defer os.RemoveAll(first)
	defer os.RemoveAll(second)
	if err := os.WriteFile(filepath.Join(first, "plan.md"), []byte("Pick on Friday."), 0o600); err != nil {
		log.Panic(err)
	}

	check(s.SnapshotFiles(ctx, store.SnapshotFilesParams{SessionID: "harvest", Dir: first}))
	check(s.CheckoutFiles(ctx, store.CheckoutFilesParams{SessionID: "harvest", Dir: second}))
	fmt.Printf("%s\n", check(os.ReadFile(filepath.Join(second, "plan.md"))))
	// Output: Pick on Friday.
}

// A host that runs an agent in a container gives it a private home, and mounts that in place of the user's own.
func ExampleStore_PrepareInstance() {
	ctx := context.Background()
	s, done := openTemp()
	defer done()
	converse(s, "harvest", "Fix the press.")

	codex, _ := agent.Preset("codex")
	instance := check(s.PrepareInstance(ctx, store.PrepareInstanceParams{Agent: codex, ID: "task-7", SessionID: "harvest"}))
	for _, mount := range instance.Mounts {
		fmt.Println("mount at", mount.Target)
	}

	// When the container stops, the directory stays, so that the agent can resume. Destroy would remove it.
	stopped := check(s.StopInstance(ctx, store.StopInstanceParams{ID: "task-7", Reason: "the task is paused"}))
	fmt.Println("the directory is kept:", check(os.Stat(stopped.Dir)).IsDir())
	// Output:
	// mount at /root/.codex
	// the directory is kept: true
}
