// Taskboard gives each task a session, and runs Claude Code on it in a container
// whose home holds only a copy of your login.
//
//	taskboard add TASK TITLE
//	taskboard [-image IMAGE] run TASK PROMPT
//	taskboard show TASK
//	taskboard archive TASK    removes the agent's home and keeps the history
//	taskboard delete TASK     removes both
//
// Without -image it starts no container: it prints the docker command, and
// replies with what the agent would have been sent.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
	"github.com/stemma-store/stemma/store/transcript"
)

type board struct {
	store *store.Store
	agent agent.Spec
	image string
}

func main() {
	log.SetFlags(0)
	image := flag.String("image", "", "a container image that has claude in it")
	flag.Parse()
	if err := command(*image, flag.Arg(0), flag.Arg(1), flag.Arg(2)); err != nil {
		log.Fatal(err)
	}
}

func command(image, verb, task, text string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	s, err := store.Open(ctx, "", store.Options{})
	if err != nil {
		return err
	}
	defer s.Close()

	claude, _ := agent.Preset("claude")
	claude.Target = "/agent/.claude" // the container runs as you, who cannot enter its /root
	if image == "" {
		claude.Name = "echo" // so that the real agent is never asked to resume a stand-in's session
	}
	b := board{s, claude, image}

	switch {
	case verb == "add":
		_, err = s.CreateSession(ctx, store.CreateSessionParams{ID: task, Title: text})
	case verb == "run" && text != "":
		err = b.run(ctx, task, text)
	case verb == "show":
		err = b.show(ctx, task)
	case verb == "archive":
		_, err = s.ArchiveSession(ctx, task)
	case verb == "delete":
		err = s.DeleteSession(ctx, store.DeleteSessionParams{SessionID: task})
	default:
		err = errors.New("usage: taskboard [-image IMAGE] add TASK TITLE | run TASK PROMPT | show TASK | archive TASK | delete TASK")
	}
	return err
}

// run takes one turn. Others on the same task wait for it, from any process.
func (b board) run(ctx context.Context, task, prompt string) error {
	if _, err := b.store.UnarchiveSession(ctx, task); err != nil {
		return err
	}
	turn, err := b.store.BeginTurn(ctx, store.BeginTurnParams{Target: store.Target{SessionID: task}, Agent: b.agent.Name, Prompt: prompt})
	if err != nil {
		return err
	}
	ctx, release := b.store.KeepTurn(ctx, turn)
	defer release()

	end, err := b.work(ctx, turn, prompt)
	end.Token = turn.Token
	if err != nil {
		end.Error = err.Error()
	} else {
		fmt.Printf("[%s] %s\n", end.ResumeMode, end.Reply)
	}
	_, endErr := b.store.EndTurn(context.WithoutCancel(ctx), end) // even after Ctrl-C
	return errors.Join(err, endErr)
}

// work has the agent resume its own session if it can, and otherwise tells a new one the story so far.
func (b board) work(ctx context.Context, turn store.BegunTurn, prompt string) (end store.EndTurnParams, err error) {
	home, err := b.store.PrepareInstance(ctx, store.PrepareInstanceParams{Agent: b.agent, SessionID: turn.SessionID})
	if err != nil {
		return end, err
	}
	defer func() {
		// A plain stop keeps the directory, and so the agent's own transcript.
		_, stopErr := b.store.StopInstance(context.WithoutCancel(ctx), store.StopInstanceParams{ID: home.ID, Reason: "container exited"})
		err = errors.Join(err, stopErr)
	}()

	if old := turn.Binding; old != nil && old.Outdated == "" && old.InstanceID == home.ID && !home.Created {
		end.ResumeMode = store.ResumeNative
		end.Reply, err = b.launch(ctx, home.Instance, prompt, "--resume", old.NativeID)
		return end, err
	}

	story, err := transcript.ResumePrompt(ctx, b.store, transcript.ResumePromptParams{SessionID: turn.SessionID, Prompt: prompt, Before: turn.PromptID})
	if err != nil {
		return end, err
	}
	end.ResumeMode = store.ResumeNew
	if story.Messages > 0 {
		end.ResumeMode, end.ResumeReason, end.Omitted = store.ResumeInjected, "the agent has no session to resume", story.Omitted
	}
	native := uuid.NewString() // Claude Code takes no other form of session id
	end.Reply, err = b.launch(ctx, home.Instance, story.Text, "--session-id", native)
	if err != nil {
		return end, err
	}
	_, err = b.store.SetBinding(ctx, store.SetBindingParams{
		Target: store.Target{SessionID: turn.SessionID}, Agent: b.agent.Name, NativeID: native, InstanceID: home.ID, Token: turn.Token,
	})
	return end, err
}

// launch runs the agent in a container, with the prompt on its stdin.
func (b board) launch(ctx context.Context, home store.Instance, prompt string, flags ...string) (reply string, err error) {
	args := slices.Concat(
		[]string{"run", "--rm", "--interactive", "--user", fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid())},
		home.DockerArgs,
		[]string{cmp.Or(b.image, "IMAGE"), "claude", "--print"},
		flags)
	if b.image == "" {
		log.Printf("no -image, so echoing in place of: docker %s", strings.Join(args, " "))
		return prompt, nil
	}
	docker := exec.CommandContext(ctx, "docker", args...)
	docker.Stdin, docker.Stderr = strings.NewReader(prompt), os.Stderr
	docker.Cancel = func() error { return docker.Process.Signal(os.Interrupt) } // a kill would leave the container running
	out, err := docker.Output()
	return strings.TrimSpace(string(out)), err
}

func (b board) show(ctx context.Context, task string) error {
	for e, err := range b.store.History(ctx, store.HistoryParams{SessionID: task}) {
		if err != nil {
			return err
		}
		fmt.Printf("%s: %s\n", e.Role, e.Content)
	}
	return nil
}
