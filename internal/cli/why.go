package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

func (a *app) whyCommands() []*cobra.Command {
	var (
		p    store.WhyParams
		full bool
	)
	cmd := &cobra.Command{
		Use:   "why [ID]",
		Short: "Tell a session's or channel's story, and what its next turn will do",
		Long: `Tell a session's or channel's story: channel moves, binding changes, how turns
resumed, forks and fires. It ends with what the next turn will do.

A step marked ! is one at which the agent lost some or all of the conversation,
one marked + brought it back, and one marked x failed. An ID that names no
session is tried as a channel.`,
		Example: `  stemma why --channel '#support'
  stemma why harvest`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			p.SessionID = optionalArg(args, 0)
			r := newRunner(s, a.config)
			defer r.Close()
			stories, err := r.Why(ctx, p)
			if p.SessionID != "" && errors.Is(err, store.ErrNotFound) {
				p.SessionID, p.Channel = "", p.SessionID
				if found, channelErr := r.Why(ctx, p); channelErr == nil {
					stories, err = found, nil
				}
			}
			for i, story := range stories {
				text := storyText(story, full)
				if i > 0 {
					text = "\n---\n\n" + text
				}
				if err := a.print(story, nil, text); err != nil {
					return err
				}
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&p.Channel, "channel", "", "a channel's id or label, in place of ID")
	cmd.Flags().StringVar(&p.Scope, "scope", "", "look for the channel in this scope alone (default all)")
	cmd.Flags().StringVar(&p.Agent, "agent", "", "predict a turn of this agent (default the one that run would choose)")
	cmd.Flags().BoolVar(&full, "full", false, "print each long reason and error whole, below its step")
	return []*cobra.Command{cmd}
}

func storyText(story store.Story, full bool) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n\n", textio.EscapeLine(story.Summary))
	if story.Abridged {
		b.WriteString("(Some older steps are left out: see v_turns and v_events.)\n")
	}
	shortened := false
	for _, step := range story.Steps {
		detail := ""
		if full {
			detail = indented(step.Detail)
		}
		shortened = shortened || step.Detail != ""
		fmt.Fprintf(&b, "%s %s %s%s\n", localTime(step.Time), stepMark(step), textio.EscapeLine(step.Text), detail)
	}
	if shortened && !full {
		b.WriteString("(Add --full to read long reasons and errors whole.)\n")
	}
	return b.String() + "\n" + textio.EscapeLine(story.Next)
}

func stepMark(step store.StoryStep) string {
	switch {
	case step.Forgot:
		return "!"
	case step.Recovered:
		return "+"
	case step.Failed:
		return "x"
	}
	return " "
}
