// Headless is an agent's command line, with sessions that outlive the process.
//
//	headless PROMPT                          starts a session
//	headless -continue PROMPT                goes on with the latest
//	headless -resume ID PROMPT               goes on with that one
//	headless -resume ID -branch ENTRY PROMPT goes on from an earlier entry
//	headless -resume ID -compact             sums up all but the last turn
//	headless -resume ID                      shows what the model would see
//	headless -list
//
// The agent is the built-in echo, which replies with what it was sent, unless
// -agent names another.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

var (
	agentName = flag.String("agent", "echo", "a built-in agent, such as claude or codex")
	list      = flag.Bool("list", false, "list sessions, the latest first")
	latest    = flag.Bool("continue", false, "use the latest session")
	resume    = flag.String("resume", "", "use the session with this `id`")
	branch    = flag.String("branch", "", "first go back to this `entry`")
	compact   = flag.Bool("compact", false, "first sum up all but the last turn")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(strings.Join(flag.Args(), " ")); err != nil {
		log.Fatal(err)
	}
}

func run(prompt string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	s, err := store.Open(ctx, "", store.Options{})
	if err != nil {
		return err
	}
	defer s.Close()

	if *list {
		return listSessions(ctx, s)
	}
	id := *resume
	if id == "" && *latest {
		session, err := s.LatestSession(ctx, store.ListSessionsParams{NoChannel: true})
		if err != nil {
			return fmt.Errorf("nothing to continue: %w", err)
		}
		id = session.ID
	}
	if id == "" && (prompt == "" || *branch != "" || *compact) {
		return errors.New("give a prompt for a new session, or choose one with -continue or -resume")
	}

	if *branch != "" {
		// The entries after it stay in the tree, and a later -branch can return to them.
		if _, err := s.Rewind(ctx, store.RewindParams{SessionID: id, EntryID: *branch}); err != nil {
			return err
		}
	}
	if *compact {
		if err := compactSession(ctx, s, id); err != nil {
			return err
		}
	}
	if prompt == "" {
		return show(ctx, s, id)
	}
	return ask(ctx, s, id, prompt)
}

// ask streams the agent's reply. With no id, it starts a session.
func ask(ctx context.Context, s *store.Store, id, prompt string) error {
	r := runner.New(s, runner.Options{DefaultAgent: *agentName})
	defer r.Close()
	_, err := r.Run(ctx, runner.Params{
		Target:  store.Target{SessionID: id},
		Session: store.CreateSessionParams{Title: firstLine(prompt)},
		Prompt:  prompt,
		OnEvent: func(e runner.Event) {
			switch e.Type {
			case runner.EventText:
				fmt.Print(e.Text)
			case runner.EventNotice:
				log.Print(e.Text)
			case runner.EventResult:
				fmt.Println()
				log.Printf("session %s (%s)", e.SessionID, e.Result.ResumeMode)
			}
		},
	})
	return err
}

// compactSession puts a summary in place of all but the last turn. It erases nothing.
func compactSession(ctx context.Context, s *store.Store, id string) error {
	session, err := s.Session(ctx, id)
	if err != nil {
		return err
	}
	var asked []string
	var firstKept string
	for e, err := range s.History(ctx, store.HistoryParams{SessionID: id}) {
		if err != nil {
			return err
		}
		if e.Type == store.EntryUserMessage {
			asked, firstKept = append(asked, firstLine(e.Content)), e.ID
		}
	}
	if len(asked) < 2 {
		return nil
	}
	// A real host has a model write this, which takes time: hence ExpectHead.
	summary := "The user asked: " + strings.Join(asked[:len(asked)-1], " / ")
	_, err = s.Append(ctx, store.AppendParams{SessionID: id, ExpectHead: &session.HeadID, Entries: []store.Entry{store.Compaction(summary, firstKept)}})
	return err
}

func show(ctx context.Context, s *store.Store, id string) error {
	for e, err := range s.History(ctx, store.HistoryParams{SessionID: id, Effective: true}) {
		if err != nil {
			return err
		}
		fmt.Printf("%s  %s: %s\n", e.ID, e.Type, firstLine(e.Content))
	}
	return nil
}

func listSessions(ctx context.Context, s *store.Store) error {
	for p := (store.ListSessionsParams{NoChannel: true}); ; {
		page, err := s.ListSessions(ctx, p)
		if err != nil {
			return err
		}
		for _, session := range page.Sessions {
			fmt.Printf("%s\t%s\t%s\n", session.ID, session.UpdatedAt.Local().Format(time.DateTime), session.Title)
		}
		p.Page = page.Next
		if p.Page == "" {
			return nil
		}
	}
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return fmt.Sprintf("%.72s", line)
}
