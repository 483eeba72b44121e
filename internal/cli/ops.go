package cli

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"
)

func (a *app) opsCommands() []*cobra.Command {
	return []*cobra.Command{a.searchCommand(), a.doctorCommand(), a.backupCommand(), a.restoreCommand(), a.pruneCommand(), a.redactCommand()}
}

const (
	indexEvery = 5 * time.Second
	pruneEvery = time.Hour
)

// maintain runs in the background of serve until ctx ends.
func (svc *service) maintain(ctx context.Context) {
	var jobs sync.WaitGroup
	defer jobs.Wait()
	jobs.Go(func() { svc.every(ctx, indexEvery, "indexing", svc.store.UpdateSearchIndex) })
	if svc.config.Prune.HasLimit() {
		jobs.Go(func() { svc.every(ctx, pruneEvery, "pruning", svc.prune) })
	}
}

// byteSize is a size for people.
func byteSize(n int64) string {
	switch size := float64(n); {
	case size >= 1e9:
		return fmt.Sprintf("%.2f GB", size/1e9)
	case size >= 1e6:
		return fmt.Sprintf("%.1f MB", size/1e6)
	default:
		return fmt.Sprintf("%.0f kB", size/1e3)
	}
}
