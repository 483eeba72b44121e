// Bench runs Stemma beside its baselines and prints the table in docs/performance.md.
//
//	go run ./internal/proof/bench [-only ROW,...] [-quick]
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"runtime/pprof"
	"slices"
	"strings"
	"time"
)

// row is a piece of work, which gives one or more lines of the table.
type row struct {
	name    string
	measure func(*bench) []line
}

var rows = []row{
	{"append", oneWriter},
	{"writers", manyWriters},
	{"sustained", sustainedWriters},
	{"prompt", resumePrompt},
	{"read", fullRead},
	{"fork", fork},
	{"flat", flat},
	{"list", newestSessions},
	{"nested", nestedForks},
	{"import", importTranscript},
	{"http", httpAppends},
	{"disturbed", disturbedAppends},
	{"cli", commandAppend},
	{"size", databaseSize},
	{"memory", serverMemory},
	{"queue", detachedTurns},
	{"release", againstRelease},
}

// scale is how much work the rows do.
type scale struct {
	long, huge int           // entries in a history
	sessions   int           // in the larger of two stores; the other has a hundredth
	forks      int           // nested
	rounds     int           // turns that each contender takes
	slowRounds int           // the same, where a baseline takes seconds
	turn       time.Duration // how long a turn lasts, unless one operation takes longer
}

var (
	fullScale  = scale{long: 100_000, huge: 1_000_000, sessions: 100_000, forks: 1000, rounds: 7, slowRounds: 3, turn: 300 * time.Millisecond}
	quickScale = scale{long: 10_000, huge: 50_000, sessions: 10_000, forks: 1000, rounds: 3, slowRounds: 3, turn: 200 * time.Millisecond}
)

type options struct {
	scale
	only    []string
	dir     string // in which to make a scratch directory
	stemma  string // the command; built if empty
	piCache string // where pi is installed; it is left out if empty
	against string // another checkout, for the release row
	worker  bool   // take turns for the process that runs that row
}

func main() {
	log.SetFlags(log.Ltime)
	if err := runCommand(); err != nil {
		log.Fatal(err)
	}
}

func runCommand() error {
	opts := options{scale: fullScale}
	only := flag.String("only", "", "measure only these `rows`: "+strings.Join(rowNames(), ","))
	quick := flag.Bool("quick", false, "use small stores and few rounds")
	profile := flag.String("cpuprofile", "", "write a CPU profile, labelled by contender, to this `file`")
	flag.StringVar(&opts.dir, "dir", "", "a `directory` on the disk to measure (default the temporary one)")
	flag.StringVar(&opts.stemma, "stemma", "", "the stemma `command` (default one built from this checkout)")
	flag.StringVar(&opts.piCache, "pi", cmp.Or(os.Getenv("STEMMA_CI_CACHE"), ".cache"), "the `directory` to install pi in, or \"\" to leave pi out")
	flag.StringVar(&opts.against, "against", "", "a checkout of an earlier release, in this `directory`, for the row release")
	flag.BoolVar(&opts.worker, "worker", false, "take turns for another process, as the row release has it do")
	slowSync := flag.Duration("slow-sync", 0, "make each sync take this much `longer`, as on a slower disk; it needs strace")
	flag.Parse()
	if *slowSync > 0 {
		return runWithSlowSyncs(*slowSync)
	}
	if *quick {
		opts.scale = quickScale
	}
	if *only != "" {
		opts.only = strings.Split(*only, ",")
	}
	if *profile != "" {
		f, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer f.Close()
		if err := pprof.StartCPUProfile(f); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	return run(ctx, os.Stdout, opts)
}

// runWithSlowSyncs runs this command again under strace, which stops it at its syncs alone.
func runWithSlowSyncs(delay time.Duration) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command("strace", slices.Concat([]string{
		"--follow-forks", "--seccomp-bpf", "--output", os.DevNull, "--trace", "fsync,fdatasync",
		"--inject", fmt.Sprint("fsync,fdatasync:delay_exit=", delay.Microseconds()), self,
	}, os.Args[1:], []string{"-slow-sync=0"})...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

func rowNames() (names []string) {
	for _, r := range rows {
		names = append(names, r.name)
	}
	return names
}

// run prints each row as soon as it is measured.
func run(ctx context.Context, out io.Writer, opts options) (err error) {
	for _, name := range opts.only {
		if !slices.Contains(rowNames(), name) {
			return fmt.Errorf("there is no row %q (choose from %s)", name, strings.Join(rowNames(), ", "))
		}
	}
	opts.dir, err = os.MkdirTemp(opts.dir, "stemma-bench-")
	if err != nil {
		return err
	}
	b := newBench(ctx, opts)
	defer func() { err = errors.Join(err, catch(b.shared.release), os.RemoveAll(opts.dir)) }()

	if opts.worker {
		return errors.Join(catch(func() { serveTurns(b, os.Stdin, out) }), catch(b.release))
	}
	fmt.Fprint(out, tableHead)
	for _, r := range rows {
		if opts.only != nil && !slices.Contains(opts.only, r.name) {
			continue
		}
		var lines []line
		if err := errors.Join(catch(func() { lines = r.measure(b) }), catch(b.release)); err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
		fmt.Fprint(out, markdown(lines))
	}
	return nil
}
