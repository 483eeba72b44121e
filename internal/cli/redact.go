package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

func (a *app) redactCommand() *cobra.Command {
	var p store.RedactParams
	cmd := &cobra.Command{
		Use:   "redact",
		Short: "Remove a secret, read from stdin, from all history",
		Long: `Replace a secret with ` + store.RedactedMark + ` in all history, text and files, remove the
agents' transcripts that hold it, and purge it from the search index, free pages
and the WAL. It cannot be undone, and other writes wait while the database is
rewritten. Backups are named, not changed.

The secret is read from stdin, without the space around it, so that it stays out
of the shell's history. It exits with 1 if the secret remains in the home.`,
		Example: `  stemma redact --dry-run < leaked-key.txt
  stemma redact`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 { // it is not quoted back, as it may be the secret
				return errors.New("redact reads the secret from stdin, and takes no argument (clear this one from your shell's history)")
			}
			return nil
		},
		RunE: a.withStore(func(ctx context.Context, s *store.Store, _ []string) (err error) {
			p.Secret, err = a.readSecret(ctx)
			if err != nil {
				return err
			}
			r, err := s.Redact(ctx, p)
			if err := a.print(r, err, describeRedaction(r)); err != nil || r.DryRun || len(r.Remaining) == 0 {
				return err
			}
			return errors.Join(a.stdout.Flush(), errors.New("the secret may remain in the home"))
		}),
	}
	cmd.Flags().BoolVar(&p.DryRun, "dry-run", false, "only say where it is")
	return cmd
}

func (a *app) readSecret(ctx context.Context) (string, error) {
	if !a.stdinTTY {
		// Past twice the limit, no amount of space around it would bring it within.
		text, err := io.ReadAll(io.LimitReader(textio.NewReader(a.stdin), 2*store.MaxSecretBytes))
		return strings.TrimSpace(string(text)), err
	}
	// In raw mode nothing is echoed, and Ctrl-C ends the line with the terminal put right.
	fd := int(os.Stdin.Fd())
	state, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	text, err := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{a.stdin, a.stderr}, "").ReadPassword("Secret (one line; not shown): ")
	if errors.Is(err, io.EOF) || ctx.Err() != nil {
		err = context.Canceled
	}
	return strings.TrimSpace(text), errors.Join(err, term.Restore(fd, state))
}

func describeRedaction(r store.Redaction) string {
	var (
		text             strings.Builder
		replaced, native []string
	)
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintln(&text, title)
		}
		for _, line := range lines {
			fmt.Fprintln(&text, " ", textio.EscapeLine(line))
		}
	}
	for _, column := range slices.Sorted(maps.Keys(r.Replaced)) {
		replaced = append(replaced, fmt.Sprintf("%s: %d", column, r.Replaced[column]))
	}
	if r.Files > 0 {
		replaced = append(replaced, fmt.Sprintf("files: %d", r.Files))
	}
	for _, n := range r.NativeSessions {
		native = append(native, n.Agent+" "+n.NativeID)
	}
	if len(replaced)+len(r.Removed)+len(r.Remaining) == 0 {
		fmt.Fprintln(&text, "The secret is not in the store.")
	}
	if r.DryRun {
		section("Would replace it in:", replaced)
		section("Would remove:", r.Removed)
	} else {
		section("Replaced it in:", replaced)
		section("Removed:", r.Removed)
		fmt.Fprintln(&text, "Purged the search index and the database's free pages.")
	}
	section("It remains in:", r.Remaining)
	section("These native sessions have seen it, and are outside the home. Remove them yourself:", native)
	section("These backups were not changed, and may hold it:", r.Backups)
	if len(replaced) > 0 {
		section("The same entries, files and tasks cannot bring it back. These can:", r.NotKeptOut)
	}
	return text.String()
}
