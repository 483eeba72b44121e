package cli

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

func (a *app) exportCommands() []*cobra.Command {
	var (
		opts transcript.ExportOptions
		out  string
	)
	cmd := &cobra.Command{
		Use:   "export ID",
		Short: "Export a session as a bundle, an agent's transcript, Markdown or HTML",
		Long: `A bundle, the default, holds all of a session: its branches, children, files and
cron tasks. In the format that a session came from, its records come back as
they were. In another agent's, it is converted so that the agent can resume it.

Without --format, the name given to --out decides: .md, .html, or .jsonl for
the format that the session came from.`,
		Example: `  stemma export harvest --out harvest.stemma
  stemma export harvest --out harvest.html
  stemma export harvest --format pi --cwd "$PWD" > harvest.jsonl`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) (err error) {
			if opts.Format == "" {
				opts.Format, err = formatFor(ctx, s, args[0], out)
				if err != nil {
					return err
				}
			}
			write := func(w io.Writer) error { return transcript.Export(ctx, s, w, args[0], opts) }
			switch {
			case out != "" && out != "-":
				result := struct {
					SessionID string            `json:"session_id"`
					Format    transcript.Format `json:"format"`
					Path      string            `json:"path"`
				}{args[0], opts.Format, out}
				return a.print(result, exportToFile(s, out, write), "")
			case !a.stdoutTTY:
				return write(a.stdout)
			case format.Lookup(format.Name(opts.Format)).Binary:
				return fault.Invalidf("a %s is not text (give --out FILE, or another --format)", opts.Format)
			}
			return write(&lineEscaper{w: a.stdout})
		}),
	}
	cmd.Flags().StringVar((*string)(&opts.Format), "format", "", "one of "+format.Names(format.Format.Exports))
	cmd.Flags().StringVarP(&out, "out", "o", "", "the `file` to write, whole or not at all (default stdout)")
	cmd.Flags().BoolVar(&opts.Effective, "effective", false, "only what a model would be sent: the latest summary and what follows it")
	cmd.Flags().StringVar(&opts.ID, "id", "", "the session's id in an agent's transcript")
	cmd.Flags().StringVar(&opts.CWD, "cwd", "", "the session's `directory` in an agent's transcript")
	return []*cobra.Command{cmd}
}

// formatFor returns the format that a file's name asks for.
func formatFor(ctx context.Context, s *store.Store, sessionID, name string) (transcript.Format, error) {
	ext := strings.ToLower(filepath.Ext(name))
	for _, f := range format.All() {
		if slices.Contains(f.Extensions, ext) {
			return transcript.Format(f.Name), nil
		}
	}
	if ext != ".jsonl" {
		return transcript.FormatBundle, nil
	}
	bundle, err := s.Export(ctx, sessionID)
	if err != nil {
		return "", err
	}
	if bundle.Origin.Format == "" {
		return "", fault.Invalidf("session %q did not come from an agent's transcript (give --format, one of %s)", sessionID, format.Names(format.Format.Converts))
	}
	return transcript.Format(bundle.Origin.Format), nil
}

// exportToFile replaces a file only once all of its new content is on disk.
func exportToFile(s *store.Store, name string, write func(io.Writer) error) error {
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
		f, err := os.OpenFile(name, os.O_WRONLY, 0) // a pipe or a device
		if err != nil {
			return fault.Invalidf("--out must name a file: %w", err)
		}
		return cmp.Or(write(f), f.Close())
	}
	if target, err := filepath.EvalSymlinks(name); err == nil {
		name = target
	}
	if isStoreFile(s, name) {
		return fault.Invalidf("%s is one of the store's own files (give another --out)", name)
	}
	f, err := os.CreateTemp(filepath.Dir(name), ".stemma-export-")
	if err != nil {
		return fault.Invalidf("cannot write %s: %w", name, err)
	}
	defer os.Remove(f.Name())
	if err := cmp.Or(write(f), f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), name)
}

func isStoreFile(s *store.Store, name string) bool {
	base := strings.ToLower(filepath.Base(name))
	return home.SameFile(filepath.Dir(name), s.Home()) && (home.IsDatabaseName(base) || base == home.TokenFile || base == home.ConfigFile)
}

// lineEscaper makes text that ends with a newline safe for a terminal. It
// works by lines, because a write may end inside a character.
type lineEscaper struct {
	w    io.Writer
	rest []byte
}

func (l *lineEscaper) Write(p []byte) (int, error) {
	end := bytes.LastIndexByte(p, '\n') + 1
	if end > 0 {
		if _, err := io.WriteString(l.w, textio.Escape(string(l.rest)+string(p[:end]))); err != nil {
			return 0, err
		}
		l.rest = l.rest[:0]
	}
	l.rest = append(l.rest, p[end:]...)
	return len(p), nil
}
