package cli

import (
	"context"
	"github.com/spf13/cobra"
	"github.com/stemma-store/stemma/store"
)

func (a *app) feedCommands() []*cobra.Command { return nil }

func (a *app) followHistory(ctx context.Context, s *store.Store, p store.HistoryParams) error {
	return a.printHistory(ctx, s, p, 0)
}
