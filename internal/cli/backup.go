package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/config"
	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

func (a *app) backupCommand() *cobra.Command {
	var p store.BackupParams
	cmd := &cobra.Command{
		Use:   "backup [FILE]",
		Short: "Write a verified copy of the database, while it is in use",
		Long: `Write a verified copy of the database, while it is in use. If FILE is a
directory, or is not given, the copy is named by the time, there or in the home's
backups directory. It holds no login, config.toml or token.`,
		Example: `  stemma backup
  stemma backup /mnt/backups/stemma.db --overwrite`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			p.Path = optionalArg(args, 0)
			if len(args) > 0 && (p.Path == "" || p.Path == "-") {
				return fault.Invalidf("FILE must name a file or a directory")
			}
			b, err := s.Backup(ctx, p)
			return a.print(b, err, "Wrote and verified "+describeBackup(b))
		}),
	}
	cmd.Flags().BoolVar(&p.Overwrite, "overwrite", false, "replace FILE if it exists, once the new copy is verified")
	allowDamageFlag(cmd, &p.AllowDamage)
	return cmd
}

func allowDamageFlag(cmd *cobra.Command, into *bool) {
	cmd.Flags().BoolVar(into, "allow-damage", false, "accept a copy that doctor would call damaged, if SQLite finds it sound")
}

func describeBackup(b store.Backup) string {
	return fmt.Sprintf("%s (%s, %s, %s).", b.Path, textio.Count(b.Sessions, "session", "sessions"), textio.Count(b.Entries, "entry", "entries"), byteSize(b.Bytes))
}

func (a *app) restoreCommand() *cobra.Command {
	var p store.RestoreParams
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Replace the database with a backup",
		Long: `Replace the database with a backup, once that has been verified. The database
that it replaces is kept in the home's backups directory. It exits with 5 while
any process has the home open.`,
		Example: `  stemma restore /mnt/backups/stemma.db`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if a.home == "" {
				a.home, err = store.DefaultHome()
				if err != nil {
					return err
				}
			}
			a.config, err = config.Load(a.home)
			if err != nil {
				return err
			}
			p.Path, p.AllowNetworkFS = args[0], a.config.AllowNetworkFS
			r, err := store.Restore(cmd.Context(), a.home, p)
			text := "Restored " + describeBackup(r.Backup)
			if r.Replaced != "" {
				text += "\nThe database that it replaced is kept as " + r.Replaced
			}
			if r.OutdatedBindings > 0 {
				text += "\n" + textio.Count(r.OutdatedBindings, "native session", "native sessions") + " may be ahead of the backup, and will not be resumed."
			}
			if r.RedactAgain {
				text += "\nThe backup is from before a redaction, so it may hold the secret: run stemma redact again."
			}
			return a.print(r, err, text)
		},
	}
	allowDamageFlag(cmd, &p.AllowDamage)
	return cmd
}
