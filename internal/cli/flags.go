package cli

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/spf13/cobra"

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
func targetFlags(cmd *cobra.Command, t *store.Target) {
	cmd.Flags().StringVar(&t.Channel, "channel", "", "the session of this channel, in place of ID")
	scopeFlag(cmd, &t.Scope)
}

// optionalArg returns args[i], or "" if it was not given.
func optionalArg(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}
