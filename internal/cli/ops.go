package cli

import (
	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
)

func (a *app) opsCommands() []*cobra.Command {
	return []*cobra.Command{a.searchCommand(), a.usageCommand(), a.doctorCommand(), a.backupCommand(), a.restoreCommand(), a.pruneCommand(), a.redactCommand(), a.tokenCommand()}
}

// byteSize is a size for people.
func byteSize(n int64) string { return humanize.Bytes(uint64(n)) }
