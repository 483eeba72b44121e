package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

// noteUnserved says so if a turn is queued and nothing will start it.
func (a *app) noteUnserved(s *store.Store, outcome store.TurnOutcome) {
	if outcome == store.TurnQueued && !s.QueueIsServed() {
		a.notef("stemma: the turn is waiting, because no stemma serve is running for this home (it starts once one is)")
	}
}

func byWhom(name string) string {
	if name == "" {
		return ""
	}
	return " by " + name
}

func (a *app) turnInfoCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "info TURN",
		Short:   "Show how far a turn has come, and its reply",
		Example: `  stemma turn info "$turn" --json | jq -r .outcome`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			t, err := s.Turn(ctx, args[0])
			a.noteUnserved(s, t.Outcome)
			started := localTime(t.StartedAt)
			if t.Outcome == store.TurnQueued || t.Attempts == 0 {
				started = ""
			}
			return a.print(t, err, fields(
				"turn", t.ID, "outcome", string(t.Outcome), "session", t.SessionID, "scope", t.Scope, "channel", t.Channel,
				"message", t.MessageID, "fire", t.FireKey, "agent", t.Agent, "resumed", string(t.ResumeMode),
				"queued", localTime(t.QueuedAt), "started", started, "ended", localTime(t.EndedAt),
				"cancelled", localTime(t.CancelledAt)+byWhom(t.CancelledBy), "delivered", localTime(t.AckedAt),
				"failure", string(t.Failure), "error", t.Error, "reply", t.Reply))
		}),
	}
}

func (a *app) turnWatchCommand() *cobra.Command {
	var format, after string
	cmd := &cobra.Command{
		Use:   "watch TURN",
		Short: "Print a turn's reply as it comes, from its start to its end",
		Long: `Print a turn's reply as it comes, whichever process runs it and however long
ago. Stopping this command does nothing to the turn. The exit code is 1 if the
turn failed or was interrupted.

With --json, each event is a line, and has a position to give to --after.`,
		Example: `  stemma turn watch "$(stemma run --detach "When do we pick?")"`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			if a.json {
				format = cmp.Or(format, "stream-json")
			}
			show, err := a.turnPrinter(format)
			if err != nil {
				return err
			}
			t, err := s.Turn(ctx, args[0])
			if err != nil {
				return err
			}
			a.noteUnserved(s, t.Outcome)
			for e, err := range runner.Watch(ctx, s, t.ID, after) {
				if err != nil {
					return err
				}
				show(e)
				if r := e.Result; r != nil && r.Outcome != store.TurnDone {
					return errors.New(cmp.Or(r.Error, "the turn was interrupted"))
				}
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&format, "output-format", "", "text, json or stream-json (default text, or stream-json with --json)")
	cmd.Flags().StringVar(&after, "after", "", "go on after the event with this `position` (default from the start)")
	return cmd
}

func (a *app) turnCancelCommand() *cobra.Command {
	var p store.CancelTurnsParams
	cmd := &cobra.Command{
		Use:   "cancel [TURN]",
		Short: "Stop a queued or running turn, and keep what it has said",
		Long: `Stop a queued or running turn, whichever process has it, and print its outcome.
With --channel or --session, stop every one that the conversation has.

What was said so far is kept. The message is not answered again if it is
redelivered. A turn that has already ended is left as it is.`,
		Example: `  stemma turn cancel "$turn"
  stemma turn cancel --channel C042 --by ana`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			if (len(args) == 0) == (p.SessionID == "" && p.Channel == "") {
				return fault.Invalidf("give one of TURN, --channel and --session")
			}
			p.By = cmp.Or(p.By, os.Getenv("USER"))
			if len(args) > 0 {
				t, err := s.CancelTurn(ctx, store.CancelTurnParams{TurnID: args[0], By: p.By, Wait: p.Wait})
				return a.print(t, err, cancelOutcome(t))
			}
			return table[store.Turn]{
				empty:  "no turn was queued or running",
				header: []string{"ID", "OUTCOME"},
				row:    func(t store.Turn) []string { return []string{t.ID, cancelOutcome(t)} },
			}.print(a, each(s.CancelTurns(ctx, p)))
		}),
	}
	cmd.Flags().StringVar(&p.SessionID, "session", "", "in place of TURN, every turn of the session with this `ID`")
	cmd.Flags().StringVar(&p.Channel, "channel", "", "in place of TURN, every turn of this channel")
	scopeFlag(cmd, &p.Scope)
	cmd.Flags().StringVar(&p.By, "by", "", "who asked, for the record (default $USER)")
	cmd.Flags().DurationVar(&p.Wait, "wait", 5*time.Second, "the longest to wait for a running turn to stop")
	return cmd
}

func cancelOutcome(t store.Turn) string {
	switch {
	case t.CancelledAt.IsZero():
		return string(t.Outcome) + " (it had already ended)"
	case t.Outcome == store.TurnRunning:
		return "running (it has been told to stop)"
	}
	return string(t.Outcome)
}

func (a *app) turnAckCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "ack TURN...",
		Short:   "Say that a turn's result has been delivered",
		Example: `  stemma turn ack "$turn"`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			for _, id := range args {
				t, err := s.AckTurn(ctx, id)
				if err := a.print(t, err, ""); err != nil {
					return err
				}
			}
			return nil
		}),
	}
}
