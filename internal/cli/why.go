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
	var p store.WhyParams
	cmd := &cobra.Command{
		Use:   "why [ID]",
		Short: "Tell a session's or channel's story, and what its next turn will do",
		Long: `Tell a session's or channel's story: channel moves, binding changes, how turns
resumed, forks and fires. It ends with what the next turn will do.

A step marked ! is one at which the agent lost some or all of the conversation,
and one marked x failed. An ID that names no session is tried as a channel.`,
		Example: `  stemma why --channel '#support'
  stemma why harvest`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			p.SessionID, p.LookupAgent, p.DefaultAgent = optionalArg(args, 0), a.config.Agent, a.config.DefaultAgent
			stories, err := s.Why(ctx, p)
			if p.SessionID != "" && errors.Is(err, store.ErrNotFound) {
				p.SessionID, p.Channel = "", p.SessionID
				if found, channelErr := s.Why(ctx, p); channelErr == nil {
					stories, err = found, nil
				}
			}
			for i, story := range stories {
				text := storyText(story)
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
	cmd.Flags().StringVar(&p.Agent, "agent", "", "foretell a turn of this agent (default the one that run would choose)")
	return []*cobra.Command{cmd}
}

func storyText(story store.Story) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n\n", textio.EscapeLine(story.Summary))
	if story.Abridged {
		b.WriteString("(Some older steps are left out: see v_turns and v_events.)\n")
	}
	for _, step := range story.Steps {
		mark := " "
		if step.Forgot {
			mark = "!"
		} else if step.Failed {
			mark = "x"
		}
		fmt.Fprintf(&b, "%s %s %s\n", localTime(step.Time), mark, textio.EscapeLine(step.Text))
	}
	return b.String() + "\n" + textio.EscapeLine(story.Next)
}
