package cli

import (
	"context"
	"github.com/spf13/cobra"
)

func (a *app) cronCommands() []*cobra.Command { return nil }

// fireCron runs in the background of serve until ctx ends.
func (svc *service) fireCron(context.Context) {}
