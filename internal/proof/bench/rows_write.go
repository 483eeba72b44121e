package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

const writers = 64

func writerID(i int) string { return fmt.Sprint("writer-", i) }

// appending is a contender in which each of n writers appends to a session of its own.
func appending(name string, n int, length time.Duration, add func(id string, e store.Entry)) contender {
	next := feed(workload())
	return crowd(name, n, length, func(i int) { add(writerID(i), next()) })
}

func (b *bench) appendTo(s *store.Store) func(string, store.Entry) {
	return func(id string, e store.Entry) { b.append(s, id, e) }
}

func oneWriter(b *bench) []line {
	contenders := b.withPi([]contender{
		appending("Stemma", 1, b.turn, b.appendTo(b.newStore())),
		appending("JSONL with fsync", 1, b.turn, b.newJSONL(synced).append),
		appending("plain SQLite", 1, b.turn, b.newPlainSQLite().append),
		appending("a bare write and sync", 1, b.turn, b.bareFile()),
		appending("JSONL, no fsync", 1, b.turn, b.newJSONL(unsynced).append),
	}, "append", func() string { return b.export(b.seededStore(workloadSize), transcript.FormatPi) })
	return speedUps("One durable append", rate, b.race(2*b.rounds, contenders...), atLeast(0.8, 1.2))
}

// bareFile is the limit for one durable append: an entry's text goes to a file that stays open.
func (b *bench) bareFile() func(string, store.Entry) {
	f := must(os.Create(filepath.Join(b.newDir(), "bare")))
	b.onRelease(f.Close)
	return func(_ string, e store.Entry) {
		must(f.WriteString(e.Content))
		check(f.Sync())
	}
}

func manyWriters(b *bench) []line {
	return speedUps("64 writers, durable", rate, b.race(b.rounds,
		appending("Stemma", writers, 2*b.turn, b.appendTo(b.newStore())),
		appending("JSONL with fsync", writers, 2*b.turn, b.newJSONL(synced).append),
		appending("plain SQLite", writers, 2*b.turn, b.newPlainSQLite().append),
		appending("JSONL with fsync, a lock per session", writers, 2*b.turn, b.newJSONL(syncedUnlocked).append),
	), atLeast(5, 10), atLeast(5, 10))
}

func sustainedWriters(b *bench) []line {
	return speedUps("64 writers, with search keeping up", rate,
		b.race(b.rounds, b.appendingWithSearch(), appending("JSONL with fsync", writers, 5*b.turn, b.newJSONL(synced).append)), atLeast(2, 4))
}

// appendingWithSearch indexes beside the writers ten times a second, and stops the clock only once everything is indexed.
func (b *bench) appendingWithSearch() contender {
	s, next, length := b.newStore(), feed(workload()), 5*b.turn
	return contender{"Stemma", func() time.Duration {
		var calls int64
		finished := make(chan struct{})
		took := timed(func() {
			together(2, func(i int) {
				if i == 0 {
					defer close(finished)
					calls = repeat(writers, length, func(i int) { b.append(s, writerID(i), next()) })
					return
				}
				for last := false; !last; {
					select {
					case <-finished:
						last = true
					case <-time.After(100 * time.Millisecond):
					}
					check(s.UpdateSearchIndex(b.ctx))
				}
			})
		})
		return took / time.Duration(calls)
	}}
}

func httpAppends(b *bench) []line {
	return speedUps("HTTP appends, 64 clients", rate, b.race(b.rounds,
		crowd("Stemma", writers, 2*b.turn, b.serve().append),
		appending("the library", writers, 2*b.turn, b.appendTo(b.newStore())),
	), atLeast(0.25, 0.6))
}

func importTranscript(b *bench) []line {
	file := b.shared.claudeTranscript()
	size := must(os.Stat(file)).Size()
	throughput := func(d time.Duration) string { return mebibytes(int64(float64(size)/d.Seconds())) + "/s" }
	return speedUps("Import a Claude Code transcript of "+mebibytes(size), throughput, b.race(b.rounds,
		b.importing(file, func(*store.Store) {}),
		b.alone("parsing alone", func() { parseLines(file, func(map[string]any) {}) }),
	), atLeast(0.5, 1))
}

// importing is a contender that imports a file into a new store, and then does something with it.
func (b *bench) importing(file string, then func(*store.Store)) contender {
	return contender{"Stemma", func() time.Duration {
		s := b.newStore()
		defer os.RemoveAll(s.Home())
		defer s.Close()
		return timed(func() {
			b.importFile(s, file)
			then(s)
		})
	}}
}

func (b *bench) importFile(s *store.Store, file string) {
	report := must(transcript.Import(b.ctx, s, []string{file}, transcript.ImportOptions{Strict: true}))
	expect("sessions imported", report.Sessions.Created, 1)
}

// commandAppend closes the store first, so that each command opens and closes it alone.
func commandAppend(b *bench) []line {
	command, s, next := b.shared.command(), b.shared.hugeStore(), feed(workload())
	check(s.Close())
	return []line{slowDown("One `stemma append` at "+number(b.huge)+" entries", b.race(2*b.rounds,
		b.alone("Stemma", func() {
			output(b.isolated(command, "--home", s.Home(), "append", session, "--", next().Content))
		}),
		b.alone("`stemma --version`", func() { output(b.isolated(command, "--version")) }),
	), atMost(3, 1.5))}
}

func databaseSize(b *bench) []line {
	s := b.seededStore(b.long)
	check(s.UpdateSearchIndex(b.ctx))
	var text int64
	for _, e := range entries(b.long) {
		text += int64(len(e.Content))
	}
	size := closedSize(s)
	return []line{{"Database size, with the search index", mebibytes(size), "the text: " + mebibytes(text), float64(size) / float64(text), atMost(1.7, 1.4)}}
}

// serverMemory has clients append and read back for long enough that indexing runs too.
func serverMemory(b *bench) []line {
	if runtime.GOOS != "linux" {
		return nil
	}
	s := b.serve()
	s.call(http.MethodGet, "/healthz", nil, http.StatusOK)
	time.Sleep(5 * b.turn)
	idle := s.peakMemory()
	repeat(256, 30*b.turn, func(i int) {
		for range b.rounds {
			s.append(i)
		}
		s.call(http.MethodGet, "/v1/sessions/"+writerID(i)+"/entries?last=50", nil, http.StatusOK)
	})
	return []line{
		memoryLine("`serve` resident memory, idle", idle, 40<<20, 25<<20),
		memoryLine("`serve` peak memory, 256 clients", s.peakMemory(), 200<<20, 100<<20),
	}
}

func memoryLine(work string, used, limit, goal int64) line {
	return line{work, mebibytes(used), "the limit: " + mebibytes(limit), float64(used) / float64(limit), atMost(1, float64(goal)/float64(limit))}
}
