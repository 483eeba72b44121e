package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
)

// group returns a command that only holds others.
func group(name, short, example string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Example: example}
	cmd.AddCommand(commands...)
	return cmd
}

// finish gives a command, and those under it, what follows from its Use line.
// There, NAME is a required argument, [NAME] an optional one, NAME... any
// number more, and ID a session's id.
func (a *app) finish(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		a.finish(sub)
	}
	if cmd.RunE == nil {
		cmd.RunE = needSubcommand
		return
	}
	names := strings.Fields(cmd.Use)[1:]
	if cmd.Args == nil {
		cmd.Args = argsNamed(names)
	}
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) < len(names) && strings.Trim(names[len(args)], "[]") == "ID" {
				return a.completeSession(cmd, args, typed)
			}
			return nil, cobra.ShellCompDirectiveDefault
		}
	}
	for _, name := range []string{"session", "resume", "owner"} {
		_ = cmd.RegisterFlagCompletionFunc(name, a.completeSession) // it fails for a flag that cmd lacks
	}
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := refuseEmptyIDs(cmd); err != nil {
			return err
		}
		a.started = true
		return run(cmd, args)
	}
}

func needSubcommand(cmd *cobra.Command, args []string) error {
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	if len(args) > 0 {
		return fmt.Errorf("%s has no command %q; it has %s", cmd.Name(), args[0], strings.Join(names, ", "))
	}
	return fmt.Errorf("%s needs one of: %s", cmd.Name(), strings.Join(names, ", "))
}

func argsNamed(names []string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
			return fmt.Errorf("%s needs %s", cmd.Name(), strings.TrimSuffix(names[len(args)], "..."))
		}
		if len(args) > len(names) && !strings.Contains(cmd.Use, "...") {
			return fmt.Errorf("unexpected argument %.64q (put quotes around text that has spaces)", args[len(names)])
		}
		return nil
	}
}

// explainFlagError gives the way out for text, such as a Markdown list, that was taken for a flag.
func explainFlagError(_ *cobra.Command, err error) error {
	if errors.As(err, new(*pflag.NotExistError)) || errors.As(err, new(*pflag.InvalidSyntaxError)) {
		return fmt.Errorf("%w (if that is text, put -- before it)", err)
	}
	return err
}

// listers gives the command that lists each kind of thing.
var listers = map[string]string{"session": "ls --all", "channel": "channel ls", "cron task": "cron ls", "instance": "instance ls", "token": "token ls --all"}

// wayOut returns a line to follow err if an id named nothing, or else "".
func wayOut(cmd *cobra.Command, err error) string {
	missing, ok := errors.AsType[fault.Missing](err)
	if !ok {
		return ""
	}
	advice := fmt.Sprintf("\nRun 'stemma %s' to see those that do", listers[missing.Kind])
	if cmd.Flags().Lookup("create") != nil {
		advice += ", or add --create"
	}
	return advice + "."
}

// idFlags name things. Given as "", which is what an unset shell variable
// becomes, one would quietly mean "none" and do something else.
var idFlags = []string{"home", "id", "at", "parent", "key", "channel", "scope", "session", "resume", "owner", "message-id", "token"}

func refuseEmptyIDs(cmd *cobra.Command) error {
	for _, name := range idFlags {
		if f := cmd.Flags().Lookup(name); f != nil && f.Changed && f.Value.String() == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	return nil
}

// completeSession offers the most recent sessions whose ids start with what was typed.
func (a *app) completeSession(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	s, err := a.open(cmd.Context(), store.Options{})
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	defer s.Close()
	page, err := s.ListSessions(cmd.Context(), store.ListSessionsParams{Archived: store.ArchivedInclude, Limit: store.MaxPageSize})
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	var offers []string
	for _, session := range slices.DeleteFunc(page.Sessions, func(s store.Session) bool { return !strings.HasPrefix(s.ID, typed) }) {
		offers = append(offers, cobra.CompletionWithDesc(session.ID, cell(session.Title)))
	}
	return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}
