package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

func (a *app) historyCommands() []*cobra.Command {
	return []*cobra.Command{a.appendCommand(), a.historyCommand(), a.treeCommand(), a.rewindCommand(), a.spliceCommand(), a.contextCommand()}
}

func (a *app) historyCommand() *cobra.Command {
	var (
		p      store.HistoryParams
		limit  uint
		follow bool
	)
	cmd := &cobra.Command{
		Use:   "history [ID]",
		Short: "Print a session's history, oldest first",
		Example: `  stemma history harvest --last 20
  stemma history --channel C042
  stemma history harvest --effective --json`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			if _, err := takeTarget(&p.SessionID, p.Channel, args, 0); err != nil {
				return err
			}
			if p.Channel != "" {
				c, err := s.Channel(ctx, p.Scope, p.Channel)
				if err != nil {
					return err
				}
				p.SessionID, p.Channel = c.SessionID, ""
			}
			if follow {
				return a.followHistory(ctx, s, p)
			}
			return a.printHistory(ctx, s, p, limit)
		}),
	}
	channelFlags(cmd, &p.Scope, &p.Channel)
	cmd.Flags().IntVar(&p.Last, "last", 0, "only this many entries from the end")
	cmd.Flags().BoolVar(&p.Effective, "effective", false, "what a model should see: the latest compaction and what it kept")
	cmd.Flags().StringVar(&p.After, "after", "", "start after this `entry`")
	cmd.Flags().StringVar(&p.Before, "before", "", "stop before this `entry`")
	limitFlag(cmd, &limit)
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "then print entries as they are appended")
	cmd.MarkFlagsMutuallyExclusive("follow", "before")
	cmd.MarkFlagsMutuallyExclusive("follow", "limit")
	return cmd
}

// printHistory draws a line where the inherited entries end.
func (a *app) printHistory(ctx context.Context, s *store.Store, p store.HistoryParams, limit uint) error {
	session, err := s.Session(ctx, p.SessionID)
	if err != nil {
		return err
	}
	count := uint(0)
	for e, err := range s.History(ctx, p) {
		if err == nil {
			err = a.printEntry(e)
		}
		if err == nil && !a.json && e.Inherited && e.Seq == session.InheritedEntries {
			err = a.printText("── forked from " + session.SourceID + " ──")
		}
		count++
		if err != nil || count == limit {
			return err
		}
	}
	return nil
}

// printEntry indents the content, so that it cannot pass for another entry's heading.
func (a *app) printEntry(e store.Entry) error {
	if a.json {
		return a.printJSON(e)
	}
	heading := fmt.Sprintf("#%d  %s  %s  %s", e.Seq, localTime(e.Time), e.ID, entryLabel(e.Type, cmp.Or(e.ToolName, e.Author)))
	if e.ToolStatus != "" {
		heading += " (" + e.ToolStatus + ")"
	}
	lines := []string{heading}
	if content := strings.TrimRight(e.Content, "\r\n"); content != "" {
		lines = append(lines, "    "+strings.ReplaceAll(content, "\n", "\n    "))
	}
	for _, attached := range e.Attachments {
		lines = append(lines, "  + "+attached.Path)
	}
	return a.printText(strings.Join(lines, "\n"))
}

func entryLabel(kind store.EntryType, toolOrAuthor string) string {
	return strings.TrimSpace(string(kind) + " " + toolOrAuthor)
}

func (a *app) rewindCommand() *cobra.Command {
	var p store.RewindParams
	cmd := &cobra.Command{
		Use:   "rewind [ID] [ENTRY]",
		Short: "Move a session's head to an entry of its tree; nothing is lost",
		Example: `  stemma rewind harvest 01JC3Z7N4Q8W5R2T6Y9B0D1F3H
  stemma rewind --channel C042 --turns 1`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			args, err := takeTarget(&p.SessionID, p.Channel, args, 1)
			if err != nil {
				return err
			}
			p.EntryID = optionalArg(args, 0)
			if p.EntryID == "" && p.Turns == 0 && !p.ToStart {
				return fault.Invalidf("give ENTRY (see 'stemma tree'), --turns or --to-start")
			}
			session, err := s.Rewind(ctx, p)
			return a.print(session, err, "")
		}),
	}
	channelFlags(cmd, &p.Scope, &p.Channel)
	cmd.Flags().IntVar(&p.Turns, "turns", 0, "take back the last `N` turns")
	cmd.Flags().BoolVar(&p.ToStart, "to-start", false, "go to before the first entry")
	expectHeadFlag(cmd, &p.ExpectHead)
	tokenFlag(cmd, &p.Token)
	reasonFlag(cmd, &p.Reason)
	return cmd
}

func (a *app) contextCommand() *cobra.Command {
	var (
		p            transcript.ResumePromptParams
		templateFile string
	)
	cmd := &cobra.Command{
		Use:     "context ID [PROMPT]",
		Short:   "Put a session's recent conversation before a prompt",
		Example: `  stemma context harvest "And the pears?" | my-agent`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) (err error) {
			p.Prompt, err = a.textArg(args, 1, "PROMPT")
			if err != nil {
				return err
			}
			p.Template, err = readTemplate(templateFile)
			if err != nil {
				return err
			}
			p.SessionID = args[0]
			prompt, err := transcript.ResumePrompt(ctx, s, p)
			if err != nil || a.json {
				return a.print(prompt, err, "")
			}
			return a.printExact(prompt.Text)
		}),
	}
	cmd.Flags().IntVar(&p.MaxMessages, "max-messages", 0, "how many messages to show (default 50)")
	cmd.Flags().IntVar(&p.MaxBytes, "max-bytes", 0, "where to cut each message (default 2000)")
	cmd.Flags().StringVar(&p.Before, "before", "", "leave out this `entry` and all after it")
	cmd.Flags().StringVar(&templateFile, "template", "", "a `file` to frame it with, holding {conversation} and {request}")
	return cmd
}

func readTemplate(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	f, err := os.Open(path)
	if err != nil {
		return "", fault.Invalidf("--template: %w", err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(textio.NewReader(f), store.MaxFieldBytes+1))
	if len(text) > store.MaxFieldBytes {
		return "", fault.TooLargef("--template: %s is over the limit of %d bytes", path, store.MaxFieldBytes)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n"), err
}
