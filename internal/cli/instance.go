package cli

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/store"
)

func (a *app) instanceCommands() []*cobra.Command {
	return []*cobra.Command{
		group("instance", "Give agents private homes that hold only their logins", "  stemma instance prepare --agent codex --session harvest",
			a.instancePrepareCommand(), a.instanceGetCommand(), a.instanceStopCommand(), a.instanceLsCommand()),
	}
}

func (a *app) instancePrepareCommand() *cobra.Command {
	var (
		p                  store.PrepareInstanceParams
		agentName          string
		copyConfig, docker bool
	)
	cmd := &cobra.Command{
		Use:   "prepare",
		Short: "Make an agent's private home, or refresh its auth files",
		Long: `Make an agent's private home, and copy in its auth files without their refresh
tokens. Preparing it again keeps the agent's state and copies the files afresh.`,
		Example: `  stemma instance prepare --agent claude --session harvest
  eval "docker run $(stemma instance prepare --agent codex --id task-7 --docker) my-image"`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, _ []string) (err error) {
			p.Agent, err = a.config.Agent(agentName)
			if err != nil {
				return err
			}
			p.Agent.CopyConfig = p.Agent.CopyConfig || copyConfig
			prepared, err := s.PrepareInstance(ctx, p)
			if err != nil {
				return err
			}
			a.noteLogin(prepared)
			if a.json {
				return a.printJSON(prepared)
			}
			return a.printInstance(prepared.Instance, docker)
		}),
	}
	cmd.Flags().StringVar(&agentName, "agent", "", "the agent, built in or from config.toml (required)")
	cmd.Flags().StringVar(&p.ID, "id", "", "the instance's id (default the session's instance, or a new id)")
	cmd.Flags().StringVar(&p.SessionID, "session", "", "the session that it belongs to, and ends with")
	cmd.Flags().BoolVar(&p.Shared, "shared", false, "the agent's one instance for all sessions")
	cmd.Flags().BoolVar(&copyConfig, "copy-config", false, "also copy your own settings for the agent")
	dockerFlag(cmd, &docker)
	_ = cmd.MarkFlagRequired("agent") // it exists
	return cmd
}

func dockerFlag(cmd *cobra.Command, into *bool) {
	cmd.Flags().BoolVar(into, "docker", false, "print only the arguments for docker run, quoted for a shell")
}

// noteLogin tells the user why the agent may turn out not to be logged in.
func (a *app) noteLogin(p store.PreparedInstance) {
	for _, source := range p.Missing {
		a.notef("warning: %s is missing, so it was not copied", source)
	}
	if !p.ExpiresAt.IsZero() && p.ExpiresAt.Before(time.Now()) {
		a.notef("warning: the access token expired at %s (run %s on this host to renew it, then prepare again)", localTime(p.ExpiresAt), p.Agent)
	} else if !p.ExpiresAt.IsZero() && !a.json {
		a.notef("the access token expires at %s", localTime(p.ExpiresAt))
	}
}

func (a *app) printInstance(i store.Instance, docker bool) error {
	if docker {
		if len(i.Mounts) == 0 {
			a.notef("warning: agent %q has no mount (set session_dir and target for it in config.toml)", i.Agent)
		}
		return a.printExact(shellWords(i.DockerArgs))
	}
	pairs := []string{"id", i.ID, "agent", i.Agent, "session", i.SessionID, "state", instanceStatus(i), "reason", i.Reason, "dir", i.Dir}
	for _, name := range slices.Sorted(maps.Keys(i.Env)) {
		pairs = append(pairs, "env", name+"="+i.Env[name])
	}
	for _, m := range i.Mounts {
		pairs = append(pairs, "mount", m.Source+" -> "+m.Target)
	}
	return a.printText(fields(pairs...))
}

func instanceStatus(i store.Instance) string {
	if i.State == store.InstanceReady && !i.StoppedAt.IsZero() {
		return "ready (stopped)"
	}
	return string(i.State)
}

var plainShellWord = regexp.MustCompile(`^[\w./:=,@+-]+$`)

// shellWords quotes arguments for a POSIX shell.
func shellWords(args []string) string {
	words := slices.Clone(args)
	for i, word := range words {
		if !plainShellWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

func (a *app) instanceGetCommand() *cobra.Command {
	var docker bool
	cmd := &cobra.Command{
		Use:     "get INSTANCE",
		Short:   "Print an instance's directory, environment and mounts",
		Example: "  stemma instance get task-7 --docker",
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			instance, err := s.Instance(ctx, args[0])
			if err != nil || a.json {
				return a.print(instance, err, "")
			}
			return a.printInstance(instance, docker)
		}),
	}
	dockerFlag(cmd, &docker)
	return cmd
}

func (a *app) instanceStopCommand() *cobra.Command {
	var p store.StopInstanceParams
	cmd := &cobra.Command{
		Use:   "stop INSTANCE",
		Short: "Record that an instance has stopped, and perhaps destroy it",
		Long: `Record that an instance has stopped. Its directory stays, so that the agent can
resume, unless --destroy is given or the reason is one of: task archived, task
deleted, session archived, session deleted, cascade archive, cascade delete,
task tree archived, task tree deleted.`,
		Example: `  stemma instance stop task-7
  stemma instance stop task-7 --reason "task deleted"`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			p.ID = args[0]
			instance, err := s.StopInstance(ctx, p)
			if instance.State == store.InstanceCondemned {
				return a.print(instance, err, "removed "+instance.Dir)
			}
			return a.print(instance, err, "kept "+instance.Dir)
		}),
	}
	reasonFlag(cmd, &p.Reason)
	cmd.Flags().BoolVar(&p.Destroy, "destroy", false, "remove its directory, and the agent's state with it")
	return cmd
}

func (a *app) instanceLsCommand() *cobra.Command {
	var (
		p     store.ListInstancesParams
		limit uint
	)
	cmd := &cobra.Command{
		Use:     "ls",
		Short:   "List instances, the newest first",
		Example: "  stemma instance ls --session harvest",
		RunE: a.withStore(func(ctx context.Context, s *store.Store, _ []string) error {
			return table[store.Instance]{
				empty:  "no instances",
				header: []string{"ID", "AGENT", "SESSION", "STATE", "PREPARED"},
				row: func(i store.Instance) []string {
					return []string{i.ID, i.Agent, i.SessionID, instanceStatus(i), localTime(i.PreparedAt)}
				},
			}.print(a, pages(limit, func(page string, size int) ([]store.Instance, string, error) {
				p.Page, p.Limit = page, size
				got, err := s.ListInstances(ctx, p)
				return got.Instances, got.Next, err
			}))
		}),
	}
	cmd.Flags().StringVar(&p.SessionID, "session", "", "only those of this session")
	cmd.Flags().StringVar(&p.Agent, "agent", "", "only those of this agent")
	limitFlag(cmd, &limit)
	return cmd
}
