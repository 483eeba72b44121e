// Bridge connects a chat service to an agent. Each channel has a session, and
// the bridge may be killed at any moment: when it starts again, no message is
// lost, and none that was answered goes to the agent twice.
//
// The chat service here is stdin and stdout. A line of input is a message's
// number, its channel and its text:
//
//	printf '1 general hello\n2 ops is it up?\n' | go run ./docs/examples/bridge
//
// The agent is the built-in echo, unless the arguments name a program that
// reads a prompt on stdin.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
	"github.com/stemma-store/stemma/store/runner"
)

// scope keeps this bot's channels and cursor apart from other bots' in the same home.
const scope = "orchard-bot"

type message struct {
	id            int
	channel, text string
}

type bridge struct {
	store  *store.Store
	runner *runner.Runner
}

func main() {
	ctx := context.Background()
	s, err := store.Open(ctx, "", store.Options{})
	if err != nil {
		log.Fatal(err)
	}
	opts := runner.Options{DefaultAgent: "echo"}
	if program := os.Args[1:]; len(program) > 0 {
		opts.LookupAgent = func(string) (agent.Spec, error) { return agent.Spec{Command: program}, nil }
		opts.DefaultAgent = "program"
	}
	b := bridge{s, runner.New(s, opts)}
	if err := b.serve(ctx); err != nil {
		log.Fatal(err)
	}
	b.runner.Close()
	s.Close()
}

// serve answers every message after the cursor: channels side by side, and each in order.
func (b bridge) serve(ctx context.Context) error {
	cursor, err := b.store.Cursor(ctx, scope)
	if err != nil {
		return err
	}
	after, _ := strconv.Atoi(cursor.Value) // it is empty at first

	var last chan struct{}               // closed when the cursor has passed the latest message
	lastIn := map[string]chan struct{}{} // closed when a channel's latest message has its answer
	feed := bufio.NewScanner(os.Stdin)
	for feed.Scan() {
		m, ok := parse(feed.Text())
		if !ok {
			log.Printf("skipping %q: a message is NUMBER CHANNEL TEXT", feed.Text())
			continue
		} else if m.id <= after {
			continue
		}
		previous, previousInChannel := last, lastIn[m.channel]
		passed, answered := make(chan struct{}), make(chan struct{})
		last, lastIn[m.channel] = passed, answered
		go func() {
			wait(previousInChannel)
			orExit(b.answer(ctx, m))
			close(answered)

			// Turns finish out of order, and the cursor must not pass one that has not.
			wait(previous)
			_, err := b.store.SetCursor(ctx, store.SetCursorParams{Scope: scope, Value: strconv.Itoa(m.id)})
			orExit(err)
			close(passed)
		}()
	}
	wait(last)
	return feed.Err()
}

func (b bridge) answer(ctx context.Context, m message) error {
	result, err := b.runner.Run(ctx, runner.Params{
		Target:        store.Target{Scope: scope, Channel: m.channel},
		MessageID:     strconv.Itoa(m.id), // by which a redelivery is known
		Prompt:        m.text,
		WaitIfRunning: true, // after a crash, our own dead attempt holds the lease for a while
	})
	if err != nil {
		if result.TurnID == "" {
			return err // the turn never began, so the message must come again
		}
		result.Text = "Sorry, that failed: " + result.Error
	}
	// A crash can repeat this post, so give a real service the message's id as an idempotency key.
	_, err = fmt.Printf("#%s re %d (%s): %s\n", m.channel, m.id, result.Delivery, result.Text)
	return err
}

func parse(line string) (m message, ok bool) {
	number, rest, _ := strings.Cut(line, " ")
	m.channel, m.text, _ = strings.Cut(rest, " ")
	m.id, _ = strconv.Atoi(number)
	return m, m.id > 0 && m.channel != "" && strings.TrimSpace(m.text) != ""
}

func wait(done chan struct{}) {
	if done != nil {
		<-done
	}
}

// orExit is all the recovery that a bridge needs, given a supervisor to start it again.
func orExit(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
