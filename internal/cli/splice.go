package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
)

func (a *app) spliceCommand() *cobra.Command {
	var (
		p     store.SpliceParams
		entry store.Entry
		jsonl bool
	)
	cmd := &cobra.Command{
		Use:   "splice ID [TEXT]",
		Short: "Replace the end of a session's history, and print the new head; nothing is lost",
		Long: `Drop the last entries of a history and add others, in one commit. What is dropped
stays in the tree, as after a rewind. It adds an entry whose content is TEXT, or
with --jsonl a batch from stdin, as 'append' does; with neither, it only drops.`,
		Example: `  stemma splice harvest --drop 1 --type agent_message --key fix-1 "On Saturday."
  echo '{"type":"compaction","content":"We pick on Saturday."}' | stemma splice harvest --drop-all --jsonl`,
		Args: cobra.RangeArgs(1, 2),
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) (err error) {
			p.SessionID = args[0]
			switch {
			case jsonl && len(args) > 1:
				return fault.Invalidf("--jsonl reads stdin, and takes no TEXT")
			case jsonl:
				p.Entries, err = a.readEntries()
			case len(args) > 1:
				entry.Content, err = a.textArg(args, 1, "TEXT")
				p.Entries = []store.Entry{entry}
			case p.Drop == 0 && !p.DropAll:
				return fault.Invalidf("give --drop, --drop-all, TEXT or --jsonl")
			}
			if err != nil {
				return err
			}
			result, err := s.Splice(ctx, p)
			return a.print(result, err, result.HeadID)
		}),
	}
	cmd.Flags().IntVar(&p.Drop, "drop", 0, "take the last `N` entries out of the history")
	cmd.Flags().BoolVar(&p.DropAll, "drop-all", false, "take every entry out of the history")
	cmd.Flags().StringVar((*string)(&entry.Type), "type", string(store.EntryUserMessage), "the type of TEXT's entry, as for 'append'")
	cmd.Flags().BoolVar(&jsonl, "jsonl", false, "read the entries to add from stdin")
	cmd.MarkFlagsMutuallyExclusive("jsonl", "type")
	cmd.Flags().StringVar(&p.Key, "key", "", "an idempotency key, which makes a retry change nothing")
	cmd.Flags().BoolVar(&p.Create, "create", false, "create the session if it does not exist")
	expectHeadFlag(cmd, &p.ExpectHead)
	tokenFlag(cmd, &p.Token)
	reasonFlag(cmd, &p.Reason)
	return cmd
}
