package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/store"
)

func (a *app) sessionCommands() []*cobra.Command {
	return []*cobra.Command{
		a.newCommand(), a.lsCommand(), a.infoCommand(), a.setCommand(),
		a.onSession("archive", "Hide a session from lists and stop its cron tasks", (*store.Store).ArchiveSession),
		a.onSession("unarchive", "Bring back an archived session", (*store.Store).UnarchiveSession),
		a.clearCommand(), a.rmCommand(),
	}
}

func (a *app) newCommand() *cobra.Command {
	var p store.CreateSessionParams
	cmd := &cobra.Command{
		Use:     "new",
		Short:   "Create a session and print its id",
		Example: `  stemma new --id harvest --title "Harvest plan" --metadata '{"team":"orchard"}'`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, _ []string) error {
			session, err := s.CreateSession(ctx, p)
			return a.print(session, err, session.ID)
		}),
	}
	cmd.Flags().StringVar(&p.ID, "id", "", "the session's id (default a ULID)")
	cmd.Flags().StringVar(&p.OwnerID, "owner", "", "make it a child of this session, for a sub-agent")
	cmd.Flags().StringVar(&p.Agent, "agent", "", "the agent that answers in it")
	describeFlags(cmd, &p)
	return cmd
}

// describeFlags binds the description of a session that a command may create.
func describeFlags(cmd *cobra.Command, p *store.CreateSessionParams) {
	cmd.Flags().StringVar(&p.Title, "title", "", "the session's title")
	cmd.Flags().StringVar(&p.Model, "model", "", "its model")
	cmd.Flags().StringVar(&p.Provider, "provider", "", "its model's provider")
	cmd.Flags().StringVar(&p.SystemPrompt, "system-prompt", "", "its system prompt")
	cwdFlag(cmd, &p.CWD, "its working `directory`")
	jsonFlag(cmd, &p.Metadata, "metadata", "its metadata, a `JSON` object")
}

func (a *app) lsCommand() *cobra.Command {
	var (
		p             store.ListSessionsParams
		limit         uint
		archived, all bool
	)
	cmd := &cobra.Command{
		Use:   "ls",
		Short: "List sessions, the most recently updated first",
		Example: `  stemma ls --limit 20
  stemma ls --cwd "$PWD" --meta team=orchard --limit 1 --json`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, _ []string) error {
			if all {
				p.Archived, p.IncludeChildren = store.ArchivedInclude, true
			}
			if archived {
				p.Archived = store.ArchivedOnly
			}
			return table[store.Session]{
				empty:  "no sessions",
				header: []string{"ID", "UPDATED", "MODEL", "TITLE"},
				row: func(s store.Session) []string {
					return []string{s.ID, localTime(s.UpdatedAt), cmp.Or(s.Model, "-"), cell(cmp.Or(s.Name(), "-"))}
				},
			}.print(a, pages(limit, func(page string, size int) ([]store.Session, string, error) {
				p.Page, p.Limit = page, size
				got, err := s.ListSessions(ctx, p)
				return got.Sessions, got.Next, err
			}))
		}),
	}
	limitFlag(cmd, &limit)
	cmd.Flags().StringVar(&p.Match, "match", "", "only those with this `text` in their id or title")
	cwdFlag(cmd, &p.CWD, "only those with this working `directory`")
	cmd.Flags().StringVar(&p.Agent, "agent", "", "only those of this agent")
	pairsFlag(cmd, &p.Metadata, "meta", "only those with this `KEY=VALUE` in their metadata")
	cmd.Flags().StringVar(&p.OwnerID, "owner", "", "only the children of this session")
	cmd.Flags().BoolVar(&p.NoChannel, "no-channel", false, "only those that have never been a channel's")
	cmd.Flags().BoolVar(&archived, "archived", false, "only archived sessions")
	cmd.Flags().BoolVarP(&all, "all", "a", false, "archived and child sessions too")
	return cmd
}

func (a *app) infoCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "info ID",
		Short:   "Describe a session",
		Example: "  stemma info harvest",
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			session, err := s.Session(ctx, args[0])
			return a.print(session, err, describeSession(session))
		}),
	}
}

func describeSession(s store.Session) string {
	entries, archived := strconv.FormatInt(s.Entries, 10), ""
	if s.InheritedEntries > 0 {
		entries += fmt.Sprintf(" (%d inherited)", s.InheritedEntries)
	}
	if s.Archived {
		archived = "yes"
	}
	if s.ChosenModel == s.Model {
		s.ChosenModel = ""
	}
	spent := describeUsage(s.Spent)
	switch {
	case s.Unpriced > 0 && s.Spent.CostUSD > 0:
		spent += " + unknown"
	case s.Spent == s.Usage:
		spent = ""
	}
	return fields(
		"id", s.ID, "title", s.Title, "first prompt", s.FirstPrompt,
		"agent", s.Agent, "model", s.Model, "chosen model", s.ChosenModel, "provider", s.Provider, "cwd", s.CWD,
		"owner", s.OwnerID, "forked from", s.SourceID, "archived", archived,
		"created", localTime(s.CreatedAt), "updated", localTime(s.UpdatedAt),
		"head", s.HeadID, "entries", entries, "turns", strconv.FormatInt(s.Turns, 10),
		"spent", spent, "usage", describeUsage(s.Usage), "inherited usage", describeUsage(s.InheritedUsage),
		"metadata", cell(string(s.Metadata)), "system prompt", cell(s.SystemPrompt))
}

func (a *app) setCommand() *cobra.Command {
	var (
		p     store.UpdateSessionParams
		meta  map[string]string
		unset []string
	)
	cmd := &cobra.Command{
		Use:     "set ID",
		Short:   "Change a session's description",
		Example: `  stemma set harvest --title "Late harvest" --meta stage=picking`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) (err error) {
			patch := map[string]*string{}
			for key, value := range meta {
				patch[key] = &value
			}
			for _, key := range unset {
				patch[key] = nil
			}
			if len(patch) > 0 {
				p.MergeMetadata, err = json.Marshal(patch)
				if err != nil {
					return err
				}
			}
			if p.CWD != nil {
				p.CWD = new(resolveCWD(*p.CWD))
			}
			p.SessionID = args[0]
			session, err := s.UpdateSession(ctx, p)
			return a.print(session, err, "")
		}),
	}
	optionalFlag(cmd, &p.Title, "title", "the session's `title`")
	optionalFlag(cmd, &p.Agent, "agent", "the `agent` that answers in it")
	optionalFlag(cmd, &p.Model, "model", "its `model`")
	optionalFlag(cmd, &p.Provider, "provider", "its model's `provider`")
	optionalFlag(cmd, &p.SystemPrompt, "system-prompt", "its system `prompt`")
	optionalFlag(cmd, &p.CWD, "cwd", "its working `directory`")
	jsonFlag(cmd, &p.Metadata, "metadata", "replace its metadata with this `JSON` object")
	pairsFlag(cmd, &meta, "meta", "set one `KEY=VALUE` in its metadata")
	cmd.Flags().StringArrayVar(&unset, "unset-meta", nil, "remove one `KEY` from its metadata")
	cmd.MarkFlagsOneRequired("title", "agent", "model", "provider", "system-prompt", "cwd", "metadata", "meta", "unset-meta")
	return cmd
}

// onSession makes a command of a method that needs only a session's id.
func (a *app) onSession(name, short string, method func(*store.Store, context.Context, string) (store.Session, error)) *cobra.Command {
	return &cobra.Command{
		Use:     name + " ID",
		Short:   short,
		Example: "  stemma " + name + " harvest",
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			session, err := method(s, ctx, args[0])
			return a.print(session, err, "")
		}),
	}
}

func (a *app) clearCommand() *cobra.Command {
	var reason string
	cmd := a.onSession("clear", "Drop a session's history, and keep its channels and cron tasks",
		func(s *store.Store, ctx context.Context, id string) (store.Session, error) {
			return s.ClearSession(ctx, store.ClearSessionParams{SessionID: id, Reason: reason})
		})
	reasonFlag(cmd, &reason)
	return cmd
}

func (a *app) rmCommand() *cobra.Command {
	var p store.DeleteSessionParams
	cmd := &cobra.Command{
		Use:     "rm ID",
		Short:   "Delete a session, with its children, channels and cron tasks; its forks stay whole",
		Example: "  stemma rm harvest --missing-ok",
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			p.SessionID = args[0]
			return a.print(removed{ID: p.SessionID}, s.DeleteSession(ctx, p), "")
		}),
	}
	cmd.Flags().BoolVar(&p.MissingOK, "missing-ok", false, "succeed if there is no such session")
	tokenFlag(cmd, &p.Token)
	reasonFlag(cmd, &p.Reason)
	return cmd
}

// removed is what --json prints for a removal, whose HTTP route has no body.
type removed struct {
	ID string `json:"id"`
}
