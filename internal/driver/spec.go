package driver

import (
	"slices"
	"strings"
	"time"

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
	switch {
	case s.Permissions == agent.PolicyAllow:
		return slices.Concat(flags, s.AllowFlags, s.ExtraFlags)
	case s.Permissions == agent.PolicyAsk && s.AskFlags != nil:
		return slices.Concat(flags, s.AskFlags, s.ExtraFlags)
	}
	return slices.Concat(flags, s.DenyFlags, s.ExtraFlags)
}

// filesFlags returns the flags with which the program may read the request's FilesDir.
func filesFlags(req Request) (flags []string) {
	if req.FilesDir == "" {
		return nil
	}
	for _, arg := range req.Spec.FilesFlag {
		flags = append(flags, strings.ReplaceAll(arg, "{dir}", req.FilesDir))
	}
	return flags
}
