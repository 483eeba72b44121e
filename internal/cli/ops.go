package cli

import (
	"context"
	"github.com/spf13/cobra"
)

func (a *app) opsCommands() []*cobra.Command { return nil }

// maintain runs in the background of serve until ctx ends.
func (svc *service) maintain(context.Context) {}
