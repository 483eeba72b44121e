package transcript

import (
	"context"
	"errors"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/stemma-store/stemma/internal/dirwatch"
	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
)

// WatchOptions adjusts a watch. The zero value is right for most.
type WatchOptions struct {
	// ImportOptions are those of each import. KeepRemoved is always on, and DryRun is refused.
	ImportOptions
	// OnImport is given the report of the first import, and then of each that
	// has news. It lists no unchanged session, and no problem or failure twice.
	OnImport func(ImportReport)
	// OnError is told of trouble that the watch outlives, such as a full disk or
	// the system's limit on watches.
	OnError func(error)
}

// How long a watch waits before it tries again.
const (
	afterBusy    = 500 * time.Millisecond
	afterFailure = 5 * time.Second
)

// Watch imports the given files and folders, and then whatever is written to
// them, until ctx ends or the store can no longer be used. A path need not exist yet.
//
// How far each file has been read is stored with its entries, so a watch may be
// killed at any point, and any number may run at once. A line that is half
// written waits. A file that is deleted or cut short changes nothing in the
// store, and one that is rewritten adds a branch. A session that was removed or
// cleared in the store stays so.
func Watch(ctx context.Context, st *store.Store, paths []string, opts WatchOptions) error {
	if opts.DryRun {
		return fault.Invalidf("a watch cannot be a dry run")
	}
	opts.KeepRemoved = true
	if _, err := newImporter(st, opts.ImportOptions, 0); err != nil {
		return err
	}
	w := &watch{WatchOptions: opts, st: st, told: map[string]bool{}}
	roots := make([]string, len(paths))
	for i, path := range paths {
		var err error
		roots[i], err = filepath.Abs(path)
		if err != nil {
			return err
		}
	}
	watcher := dirwatch.New(roots, w.warn)
	defer watcher.Close()
	for changes := watcher.Existing(); ctx.Err() == nil; {
		again, wait, err := w.take(ctx, changes)
		if err != nil {
			return err
		}
		changes = watcher.Wait(ctx, again, wait)
	}
	return nil
}

// watch is one call of Watch.
type watch struct {
	WatchOptions
	st      *store.Store
	started bool
	told    map[string]bool // problems and failures
}

func (w *watch) warn(err error) {
	if w.OnError != nil {
		w.OnError(err)
	}
}

// take imports what has changed. It returns what is to be tried again, and when.
func (w *watch) take(ctx context.Context, changes dirwatch.Changes) (again dirwatch.Changes, wait time.Duration, _ error) {
	im, err := newImporter(w.st, w.ImportOptions, math.MaxInt64)
	if err != nil {
		return again, 0, err
	}
	im.live = true
	err = im.importPaths(ctx, changes.Roots, changes.Files)
	if ctx.Err() != nil {
		return again, 0, nil //nolint:nilerr // being stopped is how a watch ends
	}
	if errors.Is(err, store.ErrClosed) || errors.Is(err, store.ErrCorrupt) || errors.Is(err, store.ErrVersion) {
		return again, 0, err
	}
	w.report(im.report)
	if err != nil {
		w.warn(err)
		return changes, afterFailure, nil
	}
	return dirwatch.Changes{Files: im.busy}, afterBusy, nil
}

func (w *watch) report(r ImportReport) {
	r.Problems = slices.DeleteFunc(r.Problems, func(p ImportProblem) bool { return w.wasTold(p.String()) })
	r.Results = slices.DeleteFunc(r.Results, func(r ImportResult) bool {
		return r.Status == ImportUnchanged || r.Error != "" && w.wasTold(r.File+r.Error)
	})
	if w.OnImport != nil && (!w.started || len(r.Results)+len(r.Problems) > 0) {
		w.OnImport(r)
	}
	w.started = true
}

// wasTold reports whether a message is a repeat, and remembers it.
func (w *watch) wasTold(message string) bool {
	const maxRemembered = 10_000
	if len(w.told) == maxRemembered {
		clear(w.told)
	}
	told := w.told[message]
	w.told[message] = true
	return told
}
