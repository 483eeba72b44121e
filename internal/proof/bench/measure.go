package main

import (
	"context"
	"math"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"
)

// failure carries an error from must or check up to catch. Any error ends the
// run, so the rows are spared from passing them on.
type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func catch(fn func()) (err error) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case failure:
			err = p.error
		default:
			panic(p)
		}
	}()
	fn()
	return nil
}

// together runs fn in n goroutines, and waits for them.
func together(n int, fn func(i int)) {
	var group errgroup.Group
	for i := range n {
		group.Go(func() error { return catch(func() { fn(i) }) })
	}
	check(group.Wait())
}

// contender is one way to do a piece of work.
type contender struct {
	name string
	// turn works for a while, and returns the time that one operation took on average.
	turn func() time.Duration
}

// timing is a contender's median turn.
type timing struct {
	name string
	took time.Duration
}

// race gives the contenders turns in rotation, so that whatever else the
// machine is doing falls on all alike.
func (b *bench) race(rounds int, contenders ...contender) []timing {
	turns := make([][]time.Duration, len(contenders))
	for round := range rounds {
		for i := range contenders {
			i = (i + round) % len(contenders)
			check(b.ctx.Err())
			runtime.GC() // nobody pays for another's garbage
			emptyPageCache()
			pprof.Do(b.ctx, pprof.Labels("contender", contenders[i].name), func(context.Context) {
				turns[i] = append(turns[i], contenders[i].turn())
			})
		}
	}
	timings := make([]timing, len(contenders))
	for i, c := range contenders {
		timings[i] = timing{c.name, percentile(turns[i], 50)}
	}
	return timings
}

// emptyPageCache drops the pages that SQLite holds. The driver has one cache for
// the whole process, and a connection that has taken another's share keeps it, so
// that the other would read every page from the file for all of its turn.
func emptyPageCache() {
	tls := libc.NewTLS()
	defer tls.Close()
	sqlite3.Xsqlite3_release_memory(tls, math.MaxInt32)
}

func percentile(times []time.Duration, p int) time.Duration {
	return slices.Sorted(slices.Values(times))[min(len(times)*p/100, len(times)-1)]
}

func timed(fn func()) time.Duration {
	start := time.Now()
	fn()
	return time.Since(start)
}

// repeat calls op from each of some goroutines until length is up, at least
// once, and returns how many calls were made.
func repeat(goroutines int, length time.Duration, op func(goroutine int)) int64 {
	var calls atomic.Int64
	deadline := time.Now().Add(length)
	together(goroutines, func(i int) {
		for more := true; more; more = time.Now().Before(deadline) {
			op(i)
			calls.Add(1)
		}
	})
	return calls.Load()
}

// crowd is a contender that calls op from several goroutines at once.
func crowd(name string, goroutines int, length time.Duration, op func(goroutine int)) contender {
	return contender{name, func() time.Duration {
		start := time.Now()
		calls := repeat(goroutines, length, op)
		return time.Since(start) / time.Duration(calls)
	}}
}

// alone is a contender that calls op again and again.
func (b *bench) alone(name string, op func()) contender {
	return crowd(name, 1, b.turn, func(int) { op() })
}
