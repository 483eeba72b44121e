package cli

import (
	"github.com/spf13/cobra"
)

func (a *app) instanceCommands() []*cobra.Command { return nil }
