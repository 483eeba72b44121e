package cli

import (
	"cmp"
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/store"
)

func (a *app) cronClaimCommand() *cobra.Command {
	var p store.ClaimFiresParams
	cmd := &cobra.Command{
		Use:   "claim",
		Short: "Lease due fires, and print each with its token",
		Long: `Lease due fires, and print each with its token.

Delivery is at least once: a fire that is not acknowledged is offered again,
with the same key. With --json, nothing is printed if none is due.`,
		Example: `  fire=$(stemma cron claim --wait 1h --json)
  stemma cron ack "$(echo "$fire" | jq -r .token)"`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, _ []string) error {
			return table[store.ClaimedFire]{
				empty:  "no fires are due",
				header: []string{"TOKEN", "KEY", "SESSION", "MISSED", "ATTEMPT", "PROMPT"},
				row: func(f store.ClaimedFire) []string {
					return []string{f.Token, f.Key, f.SessionID, strconv.FormatInt(f.Missed, 10), strconv.Itoa(f.Attempts), cell(f.Prompt)}
				},
			}.print(a, each(s.ClaimFires(ctx, p)))
		}),
	}
	cmd.Flags().IntVarP(&p.Limit, "limit", "n", 1, "claim at most this many")
	cmd.Flags().DurationVar(&p.Lease, "lease", store.DefaultLease, "how long the claim holds without a renewal")
	cmd.Flags().DurationVar(&p.Wait, "wait", 0, "how long to wait if none is due")
	cmd.Flags().StringVar(&p.SessionID, "session", "", "only this session's tasks")
	cmd.Flags().StringVar(&p.Scope, "scope", "", "only tasks of this bot or account")
	cmd.Flags().BoolVar(&p.WithAgent, "with-agent", false, "take the tasks that name an agent, as serve does, in place of the others")
	return cmd
}

func (a *app) cronRenewCommand() *cobra.Command {
	var p store.RenewFireParams
	cmd := &cobra.Command{
		Use:     "renew TOKEN",
		Short:   "Extend a claim's lease",
		Example: `  stemma cron renew "$token" --lease 10m`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			p.Token = args[0]
			fire, err := s.RenewFire(ctx, p)
			return a.print(fire, err, "")
		}),
	}
	cmd.Flags().DurationVar(&p.Lease, "lease", store.DefaultLease, "how long from now")
	return cmd
}

func (a *app) cronAckCommand() *cobra.Command {
	var p store.AckFireParams
	cmd := &cobra.Command{
		Use:   "ack TOKEN",
		Short: "Acknowledge a claimed fire",
		Example: `  stemma cron ack "$token"
  stemma cron ack "$token" --error "the chat server is down"`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			p.Token = args[0]
			fire, err := s.AckFire(ctx, p)
			return a.print(fire, err, "")
		}),
	}
	cmd.Flags().StringVar(&p.Error, "error", "", "the attempt failed for this reason; the fire is offered again if it has attempts left")
	cmd.Flags().BoolVar(&p.Release, "release", false, "give the fire back without using up an attempt")
	return cmd
}

func (a *app) cronLogCommand() *cobra.Command {
	var limit uint
	cmd := &cobra.Command{
		Use:     "log TASK",
		Short:   "List a task's fires and their outcomes, newest first",
		Example: `  stemma cron log "$task" --limit 10`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			return table[store.Fire]{
				empty:  "no fires",
				header: []string{"SCHEDULED", "SESSION", "STATE", "MISSED", "ATTEMPTS", "REPLY OR ERROR"},
				row: func(f store.Fire) []string {
					return []string{
						localTime(f.ScheduledAt), f.SessionID, string(f.State),
						strconv.FormatInt(f.Missed, 10), strconv.Itoa(f.Attempts), cell(cmp.Or(f.Error, f.Reply)),
					}
				},
			}.print(a, pages(limit, func(page string, size int) ([]store.Fire, string, error) {
				got, err := s.ListFires(ctx, store.ListFiresParams{TaskID: args[0], Page: page, Limit: size})
				return got.Fires, got.Next, err
			}))
		}),
	}
	limitFlag(cmd, &limit)
	return cmd
}
