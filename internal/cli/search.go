package cli

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

func (a *app) searchCommand() *cobra.Command {
	var (
		p            store.SearchParams
		since, until string
		limit        uint
		wait         bool
	)
	cmd := &cobra.Command{
		Use:   "search WORDS...",
		Short: "Find messages, tool output and files by their words",
		Long: `Find the entries that have all of the words, the best match first. Case and
accents do not matter. Words in double quotes must be side by side, and a word
that ends in * matches any that begins with it.

A tool's call or result is also found by the tool's name. --files adds the
sessions' text files, which is where agents put long tool output. Of an entry or
file over 2 MiB, the first and the last MiB are searched.`,
		Example: `  stemma search main.go panic
  stemma search '"connection refused"' --channel '#support'
  stemma search 'migrat*' --session harvest --type tool_result
  stemma search timeout --files --cwd . --since 7d`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) (err error) {
			p.Query = strings.Join(args, " ")
			p.Since, p.Until, err = parsePeriod(since, until, hostZone())
			if err == nil && p.CWD != "" {
				p.CWD, err = filepath.Abs(p.CWD)
			}
			if err != nil {
				return err
			}
			if wait {
				if err := s.UpdateSearchIndex(ctx); err != nil {
					return err
				}
			}
			var found, more bool
			for hit, err := range pages(limit, func(page string, size int) ([]store.SearchHit, string, error) {
				p.Page, p.Limit = page, size
				result, err := s.Search(ctx, p)
				if page == "" {
					a.warnOfMissingHits(result)
				}
				more = result.Next != ""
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
			if more && !a.json {
				a.notef("note: there may be more matches (raise --limit)")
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
	cmd.Flags().BoolVar(&p.Rewound, "rewound", false, "with --session, --channel or --scope, also the branches that a rewind has left")
	cmd.Flags().StringVar(&p.Agent, "agent", "", "only the sessions of this agent, or bound to it")
	cmd.Flags().StringVar(&p.CWD, "cwd", "", "only the sessions in this `directory`, or under it")
	cmd.Flags().StringVar(&p.Author, "author", "", "only what this author wrote")
	cmd.Flags().StringVar(&since, "since", "", "only from this `time` on: a date, RFC 3339, or an age such as 7d")
	cmd.Flags().StringVar(&until, "until", "", "only from before this `time`")
	cmd.Flags().StringVar((*string)(&p.Type), "type", "", "only entries of this type, such as user_message or tool_result; or file, for files alone")
	cmd.Flags().BoolVar(&p.Files, "files", false, "search the sessions' text files too")
	cmd.Flags().BoolVar(&wait, "wait", false, "if the index is being rebuilt, finish that first")
	cmd.Flags().UintVarP(&limit, "limit", "n", 20, "list at most this many; 0 lists all")
	return cmd
}

func (a *app) warnOfMissingHits(page store.SearchPage) {
	switch {
	case page.Rebuilding:
		a.notef("warning: the search index is being rebuilt, and has the newest %d%%; older matches may be missing (serve finishes it, or add --wait)", page.IndexedPercent)
	case page.Behind:
		a.notef("warning: the search index may be behind, as it cannot be written just now; the newest entries may be missing")
	}
	if page.Capped {
		a.notef("note: only the newest 10,000 matches are ranked (add a word, or --until)")
	}
}

func (a *app) printHit(hit store.SearchHit) error {
	if a.json {
		return a.printJSON(hit)
	}
	where := fmt.Sprintf("%s #%d  %s  %s", hit.SessionID, hit.Seq, entryLabel(hit.Type, cmp.Or(hit.ToolName, hit.Author)), localTime(hit.Time))
	if hit.Path != "" {
		where = fmt.Sprintf("%s %s  file  %s", hit.SessionID, strings.TrimSuffix(fmt.Sprintf("%s:%d", hit.Path, hit.Line), ":0"), localTime(hit.Time))
	}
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
