package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

func (a *app) fileCommands() []*cobra.Command {
	return []*cobra.Command{
		group("file", "Keep a session's blobs, plans, task output and media", "  stemma file put harvest plans/next.md next.md",
			a.filePutCommand(), a.fileGetCommand(), a.fileLsCommand(), a.fileRmCommand(), a.fileSnapshotCommand(), a.fileCheckoutCommand()),
	}
}

func (a *app) filePutCommand() *cobra.Command {
	var p store.PutFileParams
	cmd := &cobra.Command{
		Use:   "put ID PATH [FILE]",
		Short: "Store FILE, or stdin, in a session under PATH",
		Example: `  stemma file put harvest plans/next.md next.md
  make test | stemma file put harvest tasks/test.log`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			p.SessionID, p.Path, p.Content = args[0], args[1], a.stdin
			p.Size = stdinSize()
			if len(args) == 2 && a.stdinTTY {
				return fault.Invalidf("give FILE as an argument, or the content on stdin")
			}
			if len(args) > 2 && args[2] != "-" {
				f, info, err := openToPut(args[2])
				if err != nil {
					return err
				}
				defer f.Close()
				p.Content, p.Size = f, info.Size()
				p.Executable = p.Executable || info.Mode()&0o100 != 0
			}
			file, err := s.PutFile(ctx, p)
			return a.print(file, err, "")
		}),
	}
	cmd.Flags().BoolVar(&p.Executable, "executable", false, "check it out as executable (default as FILE is)")
	cmd.Flags().Var(condition{&p.IfMatch}, "if-match", "store it only if the file there now has this `sha256`, or with '*' if there is one")
	cmd.Flags().Var(condition{&p.IfNoneMatch}, "if-none-match", "store it only if the file there now does not have this `sha256`, or with '*' if there is none")
	return cmd
}

// condition is a flag that may not be empty: an unset shell variable would turn the check off.
type condition struct{ hashes *string }

func (c condition) String() string { return *c.hashes }
func (condition) Type() string     { return "string" }

func (c condition) Set(value string) error {
	if value == "" {
		return errors.New("give a SHA-256, or '*'")
	}
	*c.hashes = value
	return nil
}

func openToPut(name string) (*os.File, fs.FileInfo, error) {
	info, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil, fault.NotFoundf("file %s does not exist", name)
	case err == nil && info.IsDir():
		return nil, nil, fault.Invalidf("%s is a directory (use 'stemma file snapshot')", name)
	case err != nil:
		return nil, nil, err
	}
	f, err := os.Open(name)
	return f, info, err
}

func (a *app) fileGetCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "get ID PATH",
		Short:   "Write a file's content to stdout",
		Long:    "Write a file's content to stdout, byte for byte. Only a terminal gets control characters escaped.",
		Example: "  stemma file get harvest media/field.png > field.png",
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			file, err := s.OpenFile(ctx, args[0], args[1])
			if err != nil {
				return err
			}
			if a.stdoutTTY {
				return copyEscaped(a.stdout, file)
			}
			_, err = io.Copy(a.stdout, file)
			return err
		}),
	}
}

func copyEscaped(w io.Writer, r io.Reader) error {
	for lines := bufio.NewReaderSize(r, 1<<20); ; {
		line, err := lines.ReadSlice('\n')
		if _, err := io.WriteString(w, textio.Escape(string(line))); err != nil {
			return err
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

func (a *app) fileLsCommand() *cobra.Command {
	var limit uint
	cmd := &cobra.Command{
		Use:     "ls ID [PREFIX]",
		Short:   "List a session's files, or those whose paths start with PREFIX",
		Example: "  stemma file ls harvest plans/",
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			return table[store.File]{
				empty:  "no files",
				header: []string{"PATH", "BYTES", "UPDATED"},
				row: func(f store.File) []string {
					return []string{f.Path, strconv.FormatInt(f.Size, 10), localTime(f.UpdatedAt)}
				},
			}.print(a, pages(limit, func(page string, size int) ([]store.File, string, error) {
				got, err := s.ListFiles(ctx, store.ListFilesParams{SessionID: args[0], Prefix: optionalArg(args, 1), Page: page, Limit: size})
				return got.Files, got.Next, err
			}))
		}),
	}
	limitFlag(cmd, &limit)
	return cmd
}

func (a *app) fileRmCommand() *cobra.Command {
	var p store.DeleteFilesParams
	cmd := &cobra.Command{
		Use:     "rm ID PATH...",
		Short:   "Remove files from a session, all or none",
		Example: "  stemma file rm harvest plans/old.md",
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			p.SessionID, p.Paths = args[0], args[1:]
			files, err := s.DeleteFiles(ctx, p)
			if !a.json {
				return err
			}
			return table[store.File]{}.print(a, each(files, err))
		}),
	}
	cmd.Flags().BoolVar(&p.MissingOK, "missing-ok", false, "succeed even if a file does not exist")
	cmd.Flags().Var(condition{&p.IfMatch}, "if-match", "remove them only if each has this `sha256`")
	return cmd
}

func (a *app) fileSnapshotCommand() *cobra.Command {
	var p store.SnapshotFilesParams
	cmd := &cobra.Command{
		Use:   "snapshot ID DIR",
		Short: "Record a directory's files in a session, in one commit",
		Long: `Record a directory's files in a session, in one commit. It follows no symlink,
and leaves out the top-level state.json and logs/, and any wire.jsonl.
If DIR is -, it reads a tar archive from stdin.`,
		Example: `  stemma file snapshot harvest ./session-dir
  stemma file snapshot harvest ./session-dir --exclude '*.tmp' --prune`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			p.SessionID, p.Dir = args[0], args[1]
			if p.Dir == "-" {
				p.Dir, p.Tar = "", a.stdin
			}
			got, err := s.SnapshotFiles(ctx, p)
			if !a.json {
				for _, f := range got.Skipped {
					a.notef("skipped %s: %s", textio.EscapeLine(f.Path), f.Reason)
				}
			}
			return a.print(got, err, fmt.Sprintf("%s: %d new or changed, %d removed", filesAndBytes(got.Files, got.Bytes), got.Changed, got.Removed))
		}),
	}
	cmd.Flags().StringArrayVar(&p.Exclude, "exclude", nil, "also leave out this `pattern`: a name anywhere, or with a slash a path from the top")
	cmd.Flags().BoolVar(&p.All, "all", false, "keep state.json, logs/ and wire.jsonl")
	cmd.Flags().BoolVar(&p.Prune, "prune", false, "remove the session's files that DIR lacks, except attachments")
	return cmd
}

func (a *app) fileCheckoutCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "checkout ID DIR",
		Short: "Write a session's files under a directory",
		Long: `Write a session's files under a directory, replacing those with the same paths
and leaving the rest. If DIR is -, it writes a tar archive to stdout.`,
		Example: "  stemma file checkout harvest-b ./session-dir",
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			if args[1] != "-" {
				got, err := s.CheckoutFiles(ctx, store.CheckoutFilesParams{SessionID: args[0], Dir: args[1]})
				return a.print(got, err, filesAndBytes(got.Files, got.Bytes))
			}
			if a.stdoutTTY {
				return fault.Invalidf("an archive is not for a terminal (redirect it, or name a directory)")
			}
			_, err := s.CheckoutFiles(ctx, store.CheckoutFilesParams{SessionID: args[0], Tar: a.stdout})
			return err
		}),
	}
}

func filesAndBytes(files int, bytes int64) string {
	return fmt.Sprintf("%s, %d bytes", textio.Count(files, "file", "files"), bytes)
}
