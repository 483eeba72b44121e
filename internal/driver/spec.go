package driver

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/agenthome"
	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store/agent"
)

// defaultIdleTTL is how long an idle ACP session stays loaded.
const defaultIdleTTL = 48 * time.Hour

// specFlags returns what follows the base command: the model flag, the permission
// settings, then the user's extra flags.
func specFlags(s agent.Spec, model string) []string {
	var flags []string
	if model != "" && len(s.ModelFlag) > 0 {
		for _, arg := range s.ModelFlag {
			flags = append(flags, strings.ReplaceAll(arg, "{model}", model))
		}
		if slices.Equal(flags, s.ModelFlag) {
			flags = append(flags, model)
		}
	}
	if s.Permissions == agent.PolicyAllow {
		return slices.Concat(flags, s.AllowFlags, s.ExtraFlags)
	}
	return slices.Concat(flags, s.DenyFlags, s.ExtraFlags)
}

// checkRunnable reports why a turn cannot be run with s. A spec that only has
// a Layout is still good for preparing instances.
func checkRunnable(s agent.Spec) error {
	err := cmp.Or(
		s.Driver.UnmarshalText([]byte(cmp.Or(s.Driver, agent.DriverCommand))),
		s.Home.UnmarshalText([]byte(agenthome.Of(s))),
		s.Permissions.UnmarshalText([]byte(cmp.Or(s.Permissions, agent.PolicyDeny))),
	)
	switch {
	case err != nil:
		return fault.Invalidf("agent %q: %w", s.Name, err)
	case s.Driver != agent.DriverEcho && (len(s.Command) == 0 || s.Command[0] == ""):
		return fault.Invalidf("agent %q has no command (set command = [\"program\", ...] under [agents.%s] in config.toml)", s.Name, s.Name)
	case len(s.ContinueCommand) > 0 && s.Driver != agent.DriverCommand:
		return fault.Invalidf("agent %q: continue_command is only for the command driver", s.Name)
	}
	return nil
}
