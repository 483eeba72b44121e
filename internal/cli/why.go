package cli

import (
	"github.com/spf13/cobra"
)

func (a *app) whyCommands() []*cobra.Command { return nil }
