package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

// watch imports paths, or else the agents' homes, until it is interrupted.
func (a *app) watch(ctx context.Context, s *store.Store, paths []string, opts transcript.ImportOptions) error {
	paths, err := a.pathsToWatch(paths, opts.Format)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	progress, endProgress := a.progressBar()
	defer endProgress()
	opts.Progress = progress

	var outputErr error
	first := true
	err = transcript.Watch(ctx, s, paths, transcript.WatchOptions{
		ImportOptions: opts,
		OnError:       func(err error) { a.notef("%s", textio.EscapeLine(err.Error())) },
		OnImport: func(r transcript.ImportReport) {
			endProgress()
			outputErr = cmp.Or(outputErr, a.printWatched(r, first), a.stdout.Flush())
			if outputErr != nil {
				stop()
			}
			first = false
		},
	})
	return cmp.Or(err, outputErr)
}

func (a *app) pathsToWatch(paths []string, only transcript.Format) ([]string, error) {
	if slices.ContainsFunc(paths, isStdin) {
		return nil, fault.Invalidf("stdin cannot be watched (give a file or a folder)")
	}
	for _, path := range paths {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			a.notef("waiting for %s, which does not exist", textio.EscapeLine(path))
		}
	}
	if len(paths) > 0 {
		return paths, nil
	}
	homes, err := transcript.Homes(only)
	for _, home := range homes {
		if home.Exists {
			a.notef("found %s in %s", home.Program, textio.EscapeLine(home.Path))
		}
		paths = append(paths, home.Path)
	}
	return paths, err
}

// printWatched prints the totals of the first import, and after that a line for each session that changes.
func (a *app) printWatched(r transcript.ImportReport, first bool) error {
	a.noteProblems(r.Problems)
	a.noteFailures(r.Results)
	if first {
		err := cmp.Or(a.print(r, nil, describeReport(r)), a.stdout.Flush())
		a.notef("watching for changes")
		return err
	}
	var lines strings.Builder
	for _, result := range r.Results {
		if result.Error == "" {
			fmt.Fprintf(&lines, "%s  %s  +%d\n", textio.EscapeLine(result.SessionID), result.Status, result.EntriesAdded)
		}
	}
	return a.print(r, nil, lines.String())
}
