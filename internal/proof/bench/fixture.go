package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

// session is the id of the history in every seeded store and baseline.
const session = "seeded"

// bench is one run. What it makes lasts until the row ends, but for the shared fixtures.
type bench struct {
	options
	ctx    context.Context
	undo   []func() error
	shared *fixtures
}

// fixtures are too slow to make for each row, so each is made when a row first asks for it.
type fixtures struct {
	*bench
	longStore, hugeStore func() *store.Store
	longJSONL            func() *jsonlStore
	longSQLite           func() *plainSQLite
	longPi               func() string // a file
	claudeTranscript     func() string
	command              func() string
	pi                   func() *pi // nil without Node
}

func newBench(ctx context.Context, opts options) *bench {
	f := &fixtures{bench: &bench{options: opts, ctx: ctx}}
	f.longStore = sync.OnceValue(func() *store.Store { return f.seededStore(f.long) })
	f.hugeStore = sync.OnceValue(func() *store.Store { return f.seededStore(f.huge) })
	f.longJSONL = sync.OnceValue(func() *jsonlStore { return f.newJSONL(synced).seed(entries(f.long)) })
	f.longSQLite = sync.OnceValue(func() *plainSQLite { return f.newPlainSQLite().seed(entries(f.long)) })
	f.longPi = sync.OnceValue(func() string { return f.export(f.longStore(), transcript.FormatPi) })
	f.claudeTranscript = sync.OnceValue(func() string { return f.export(f.seededStore(f.long/4), transcript.FormatClaude) })
	f.command = sync.OnceValue(f.buildCommand)
	f.pi = sync.OnceValue(f.installPi)
	return &bench{options: opts, ctx: ctx, shared: f}
}

func (b *bench) onRelease(undo func() error) { b.undo = append(b.undo, undo) }

func (b *bench) release() {
	var err error
	for _, undo := range slices.Backward(b.undo) {
		err = errors.Join(err, undo())
	}
	b.undo = nil
	check(err)
}

func (b *bench) newDir() string {
	dir := must(os.MkdirTemp(b.dir, ""))
	b.onRelease(func() error { return os.RemoveAll(dir) })
	return dir
}

func (b *bench) openStore(home string) *store.Store {
	s := must(store.Open(b.ctx, home, store.Options{}))
	b.onRelease(s.Close)
	return s
}

func (b *bench) newStore() *store.Store { return b.openStore(b.newDir()) }

// seededStore has a session with n entries and three cron tasks.
func (b *bench) seededStore(n int) *store.Store {
	s := b.newStore()
	b.fill(s, session, n)
	for range 3 {
		must(s.AddCronTask(b.ctx, store.AddCronTaskParams{SessionID: session, Expr: "0 9 1 1 *", Prompt: "Report on the year."}))
	}
	return s
}

func (b *bench) fill(s *store.Store, id string, n int) {
	const batch = 50 * workloadSize
	if n >= batch {
		log.Printf("seeding %s entries", number(n))
	}
	for ; n > 0; n -= batch {
		b.append(s, id, entries(min(n, batch))...)
	}
}

func (b *bench) append(s *store.Store, id string, batch ...store.Entry) {
	must(s.Append(b.ctx, store.AppendParams{SessionID: id, Create: true, Entries: batch}))
}

// export writes the seeded session to a file.
func (b *bench) export(s *store.Store, format transcript.Format) string {
	f := must(os.Create(filepath.Join(b.newDir(), "transcript.jsonl")))
	defer f.Close()
	w := bufio.NewWriter(f)
	check(transcript.Export(b.ctx, s, w, session, transcript.ExportOptions{Format: format}))
	check(w.Flush())
	check(f.Sync())
	return f.Name()
}

// expect keeps a contender from winning by doing less.
func expect(what string, got, want int) {
	if got != want {
		check(fmt.Errorf("got %d %s, not %d", got, what, want))
	}
}
