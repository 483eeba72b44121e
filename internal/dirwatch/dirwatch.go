// Package dirwatch reports which files have been written, in and below a set of
// paths that need not exist yet.
//
// Folders are watched through the system. The paths themselves are also looked
// at twice a second, which finds one that appears or is replaced, and is all
// that a path to a single file needs.
package dirwatch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	gatherFor   = 100 * time.Millisecond // after a change, for those that come with it
	checkEvery  = 500 * time.Millisecond // the roots
	searchEvery = 5 * time.Second        // a root that the system does not watch whole
)

// Changes is what may have been written.
type Changes struct {
	// Roots have to be searched whole.
	Roots []string
	Files []string
}

// Watcher watches a set of roots. It is for one goroutine.
type Watcher struct {
	system  *fsnotify.Watcher // nil if there is none to be had
	add     func(dir string) error
	warn    func(error)
	warned  bool
	roots   []*root
	watched map[string]bool // folders
	checked time.Time       // the roots

	changedRoots, changedFiles map[string]bool
}

type root struct {
	path      string
	info, log fs.FileInfo // as last seen; nil if missing. The log is SQLite's, beside a database.
	partial   bool        // some of its folders are not watched
	searched  time.Time
}

// New starts to watch absolute paths. warn is told of the system's
// errors, and once if it will not watch them all.
func New(paths []string, warn func(error)) *Watcher {
	w := &Watcher{warn: warn, watched: map[string]bool{}, changedRoots: map[string]bool{}, changedFiles: map[string]bool{}}
	for _, path := range paths {
		w.roots = append(w.roots, &root{path: path})
	}
	system, err := fsnotify.NewWatcher()
	w.add = func(string) error { return err }
	if err == nil {
		w.system, w.add = system, system.Add
	}
	return w
}

// Close releases the system's watches.
func (w *Watcher) Close() {
	if w.system != nil {
		_ = w.system.Close() // it holds nothing that could be lost
	}
}

// Existing returns the roots that there are. Whatever is written from now on is a change.
func (w *Watcher) Existing() Changes {
	w.checkRoots()
	return w.takeChanges()
}

// Wait returns the next changes, or none if ctx ends. They include those in
// again, which wait no longer than the given time for company.
func (w *Watcher) Wait(ctx context.Context, again Changes, within time.Duration) Changes {
	var events <-chan fsnotify.Event
	var failures <-chan error
	if w.system != nil {
		events, failures = w.system.Events, w.system.Errors
	}
	var retry, gathered <-chan time.Time
	if len(again.Roots)+len(again.Files) > 0 {
		retry = time.After(within)
	}
	check := time.NewTicker(checkEvery)
	defer check.Stop()
	for due := false; !due; {
		select {
		case <-ctx.Done():
			return Changes{}
		case e := <-events:
			w.note(e)
		case err := <-failures:
			w.startOver(err)
		case <-check.C:
		case <-retry:
			due = true
		case <-gathered:
			due = true
		}
		if time.Since(w.checked) >= checkEvery/2 {
			w.checkRoots()
		}
		if gathered == nil && len(w.changedRoots)+len(w.changedFiles) > 0 {
			gathered = time.After(gatherFor)
		}
	}
	for _, path := range again.Roots {
		w.changedRoots[path] = true
	}
	for _, path := range again.Files {
		w.changedFiles[path] = true
	}
	return w.takeChanges()
}

func (w *Watcher) takeChanges() Changes {
	changes := Changes{Roots: slices.Sorted(maps.Keys(w.changedRoots)), Files: slices.Sorted(maps.Keys(w.changedFiles))}
	clear(w.changedRoots)
	clear(w.changedFiles)
	return changes
}

func (w *Watcher) note(e fsnotify.Event) {
	switch {
	case e.Has(fsnotify.Write):
		w.changedFiles[e.Name] = true
	case e.Has(fsnotify.Create):
		info, err := os.Lstat(e.Name)
		if err == nil && info.IsDir() {
			w.watchTree(e.Name, func(file string) { w.changedFiles[file] = true })
		} else if err == nil && info.Size() > 0 { // an empty file's first write will follow
			w.changedFiles[e.Name] = true
		}
	case e.Has(fsnotify.Rename | fsnotify.Remove):
		w.forgetTree(e.Name)
	}
}

// startOver has every root searched again, as events may have been dropped.
func (w *Watcher) startOver(cause error) {
	if !errors.Is(cause, fsnotify.ErrEventOverflow) {
		w.warn(fmt.Errorf("watching for changes: %w", cause))
	}
	for _, r := range w.roots {
		r.info = nil
	}
}

func (w *Watcher) checkRoots() {
	w.checked = time.Now()
	for _, r := range w.roots {
		was, wasLog := r.info, r.log
		r.info = stat(r.path)
		switch {
		case r.info == nil:
		case !r.info.IsDir():
			r.log = stat(r.path + "-wal")
			if written(was, r.info) || written(wasLog, r.log) {
				w.changedRoots[r.path] = true
			}
		case was == nil || !os.SameFile(was, r.info) || !w.watched[r.path] && !r.partial:
			w.forgetTree(r.path)
			w.search(r)
		case r.partial && time.Since(r.searched) >= searchEvery:
			w.search(r)
		}
	}
}

func (w *Watcher) search(r *root) {
	r.partial, r.searched, w.changedRoots[r.path] = false, time.Now(), true
	w.watchTree(r.path, func(string) {})
}

func stat(path string) fs.FileInfo {
	info, err := os.Stat(path)
	if err != nil {
		return nil
	}
	return info
}

// written reports whether a file has content that it did not have before.
func written(was, now fs.FileInfo) bool {
	if now == nil || now.Size() == 0 {
		return false
	}
	return was == nil || !os.SameFile(was, now) || was.Size() != now.Size() || !was.ModTime().Equal(now.ModTime())
}

// watchTree watches each folder before it lists it, so that no file can come between the two.
func (w *Watcher) watchTree(top string, visit func(file string)) {
	// Through DirFS, top may be a link. A folder that cannot be listed is passed over.
	_ = fs.WalkDir(os.DirFS(top), ".", func(name string, d fs.DirEntry, err error) error {
		path := filepath.Join(top, name)
		if err == nil && d.IsDir() {
			w.watchFolder(path)
		} else if err == nil {
			visit(path)
		}
		return nil
	})
}

func (w *Watcher) watchFolder(dir string) {
	if w.watched[dir] {
		return
	}
	err := w.add(dir)
	if err == nil {
		w.watched[dir] = true
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return
	}
	for _, r := range w.roots {
		r.partial = r.partial || isWithin(dir, r.path)
	}
	if w.warned {
		return
	}
	w.warned = true
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EMFILE) {
		err = errLimit
	}
	w.warn(fmt.Errorf("cannot watch %s: %w; looking for changes every %v instead", dir, err, searchEvery))
}

var errLimit = errors.New("the system's watch limit is reached (on Linux, raise fs.inotify.max_user_watches and max_user_instances; elsewhere, ulimit -n)")

// forgetTree drops the watches of a folder that has gone, or that has another name now.
func (w *Watcher) forgetTree(top string) {
	if !w.watched[top] {
		return
	}
	for dir := range w.watched {
		if isWithin(dir, top) {
			delete(w.watched, dir)
			_ = w.system.Remove(dir) // the system may have dropped it already
		}
	}
}

func isWithin(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, string(filepath.Separator))+string(filepath.Separator))
}
