package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

func (a *app) searchCommand() *cobra.Command {
	var (
		p     store.SearchParams
		limit uint
	)
	cmd := &cobra.Command{
		Use:   "search WORDS...",
		Short: "Find messages and tool output by their words",
		Long: `Find the entries that have all of the words, the best match first. Case and
accents do not matter. Words in double quotes must be side by side, and a word
that ends in * matches any that begins with it.`,
		Example: `  stemma search main.go panic
  stemma search '"connection refused"' --channel '#support'
  stemma search 'migrat*' --session harvest --type tool_result`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			p.Query = strings.Join(args, " ")
			found, behind := false, false
			for hit, err := range pages(limit, func(page string, size int) ([]store.SearchHit, string, error) {
				p.Page, p.Limit = page, size
				result, err := s.Search(ctx, p)
				if result.Behind && !behind {
					behind = true
					a.notef("warning: the search index may be behind, as the database cannot be written just now; the newest entries may be missing")
				}
				return result.Hits, result.Next, err
			}) {
				if err == nil {
					err = a.printHit(hit)
				}
				if err != nil {
					return err
				}
				found = true
			}
			if found || a.json {
				return nil
			}
			return a.printText("No matches.")
		}),
	}
	cmd.Flags().StringVar(&p.SessionID, "session", "", "only this session's history, with what it inherited")
	cmd.Flags().StringVar(&p.Channel, "channel", "", "only the sessions that this channel, by name or label, has had")
	cmd.Flags().StringVar(&p.Scope, "scope", "", "only this scope's channels")
	cmd.Flags().StringVar((*string)(&p.Type), "type", "", "only entries of this type, such as user_message or tool_result")
	cmd.Flags().UintVarP(&limit, "limit", "n", 20, "list at most this many; 0 lists all")
	return cmd
}

func (a *app) printHit(hit store.SearchHit) error {
	if a.json {
		return a.printJSON(hit)
	}
	where := fmt.Sprintf("%s #%d  %s  %s", hit.SessionID, hit.Seq, entryLabel(hit.Type, cmp.Or(hit.ToolName, hit.Author)), localTime(hit.Time))
	if hit.Inherited {
		where += "  (inherited)"
	}
	if hit.Rewound {
		where += "  (rewound; entry " + hit.EntryID + ")"
	}
	if name := cmp.Or(hit.SessionTitle, hit.SessionFirstPrompt); name != "" {
		where += "  " + cell(name)
	}
	var line strings.Builder
	from := 0
	if a.stdoutTTY {
		for _, h := range hit.Highlights {
			fmt.Fprintf(&line, "%s\x1b[1m%s\x1b[0m", textio.EscapeLine(hit.Snippet[from:h.Start]), textio.EscapeLine(hit.Snippet[h.Start:h.End]))
			from = h.End
		}
	}
	_, err := fmt.Fprintf(a.stdout, "%s\n    %s%s\n", textio.EscapeLine(where), &line, textio.EscapeLine(hit.Snippet[from:]))
	return err
}
