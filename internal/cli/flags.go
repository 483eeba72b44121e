package cli

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
)

// optionalFlag binds a flag for which "" differs from not being given.
func optionalFlag(cmd *cobra.Command, into **string, name, usage string) {
	cmd.Flags().Func(name, usage, func(value string) error {
		*into = &value
		return nil
	})
}

// jsonFlag binds a flag that takes JSON, which the store checks.
func jsonFlag(cmd *cobra.Command, into *json.RawMessage, name, usage string) {
	cmd.Flags().Func(name, usage, func(value string) error {
		*into = json.RawMessage(value)
		return nil
	})
}

// pairsFlag binds a flag that takes KEY=VALUE, any number of times.
func pairsFlag(cmd *cobra.Command, into *map[string]string, name, usage string) {
	cmd.Flags().Func(name, usage, func(pair string) error {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return errors.New("it is not KEY=VALUE")
		}
		if *into == nil {
			*into = map[string]string{}
		}
		(*into)[key] = value
		return nil
	})
}

func scopeFlag(cmd *cobra.Command, into *string) {
	cmd.Flags().StringVar(into, "scope", "", "the bot or account that owns the channel (default \"default\")")
}

func reasonFlag(cmd *cobra.Command, into *string) {
	cmd.Flags().StringVar(into, "reason", "", "why, for the record")
}

func tokenFlag(cmd *cobra.Command, into *string) {
	cmd.Flags().StringVar(into, "token", "", "the running turn's token, from 'stemma turn begin'")
}

func limitFlag(cmd *cobra.Command, into *uint) {
	cmd.Flags().UintVarP(into, "limit", "n", 0, "list at most this many (default all)")
}

func usageFlags(cmd *cobra.Command, u *store.Usage) {
	cmd.Flags().Int64Var(&u.InputTokens, "input-tokens", 0, "tokens that the model read")
	cmd.Flags().Int64Var(&u.OutputTokens, "output-tokens", 0, "tokens that the model wrote")
	cmd.Flags().Float64Var(&u.CostUSD, "cost", 0, "the cost in US dollars")
}

// targetFlags binds --channel and --scope, for a command that takes [ID] in their place.
func targetFlags(cmd *cobra.Command, t *store.Target) { channelFlags(cmd, &t.Scope, &t.Channel) }

// takeTarget takes ID off the front of args, unless --channel stands in its place.
func takeTarget(sessionID *string, channel string, args []string, maxAfter int) ([]string, error) {
	switch {
	case channel != "" && len(args) > maxAfter:
		return nil, fault.Invalidf("give either ID or --channel, and not both")
	case channel != "":
		return args, nil
	case len(args) == 0:
		return nil, fault.Invalidf("give a session's ID, or --channel")
	}
	*sessionID = args[0]
	return args[1:], nil
}

func channelFlags(cmd *cobra.Command, scope, channel *string) {
	cmd.Flags().StringVar(channel, "channel", "", "the session of this channel, in place of ID")
	scopeFlag(cmd, scope)
}

func authorFlag(cmd *cobra.Command, into *string) {
	cmd.Flags().StringVar(into, "author", "", "who wrote the message, where a conversation has several people")
}

func attachFlag(cmd *cobra.Command, into *[]string) {
	cmd.Flags().StringArrayVar(into, "attach", nil, "a `file` to store with the prompt; may be repeated")
}

// openAttachments opens files, which stay open until the command ends.
func openAttachments(paths []string) (files []store.NewAttachment, _ error) {
	for _, path := range paths {
		f, err := os.Open(path)
		if err != nil {
			return nil, fault.Invalidf("--attach: %w", err)
		}
		if info, err := f.Stat(); err == nil && info.IsDir() {
			return nil, errors.Join(fault.Invalidf("--attach: %s is a directory", path), f.Close())
		} else if err == nil && info.Size() > store.MaxFileBytes {
			return nil, errors.Join(fault.TooLargef("--attach: %s is larger than the limit of %s", path, humanize.IBytes(store.MaxFileBytes)), f.Close())
		}
		files = append(files, store.NewAttachment{Name: path, Content: f})
	}
	return files, nil
}

// absoluteCWD returns the value of --cwd, which must be a directory, as an absolute path.
func absoluteCWD(dir string) (string, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", fault.Invalidf("--cwd %q is not a directory", dir)
	}
	return filepath.Abs(dir)
}

// cwdFlag binds --cwd where it may also name a directory that is not on this machine.
func cwdFlag(cmd *cobra.Command, into *string, usage string) {
	cmd.Flags().Func("cwd", usage, func(dir string) error {
		*into = resolveCWD(dir)
		return nil
	})
}

// resolveCWD makes a directory that is here absolute, since a later turn may start from another.
func resolveCWD(dir string) string {
	full, err := absoluteCWD(dir)
	if err != nil || filepath.IsAbs(dir) {
		return dir
	}
	return full
}

// optionalArg returns args[i], or "" if it was not given.
func optionalArg(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}
