//go:build unix

// Package rig is what the crash, fault and upgrade harnesses share: real stemma
// processes on a scratch home, a mixed load, and a model of what it must leave.
// Only tests import it.
package rig

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stemma-store/stemma/internal/cli"
	"github.com/stemma-store/stemma/internal/failpoint"
)

var (
	long   = flag.Bool("long", false, "run the long form")
	seed   = flag.Uint64("seed", 1, "the seed of every random choice")
	binary = flag.String("binary", "", "the absolute `path` of a stemma to run, where no failpoint is needed (default this test binary)")
)

// The environment of a child. With any of it, a test binary is the stemma command.
const (
	envChild = "STEMMA_RIG_CHILD"
	envKill  = "STEMMA_RIG_KILL"  // the step to die at, from 1
	envSteps = "STEMMA_RIG_STEPS" // a file to list the steps in
	envUser  = "STEMMA_RIG_USER"  // a user id to run as
)

// Main is a harness's TestMain. The test binary doubles as the stemma command,
// which is how a failpoint gets armed: the real binary has no way to.
func Main(m *testing.M) {
	if os.Getenv(envChild) == "" {
		os.Exit(m.Run())
	}
	runtime.LockOSThread() // strace counts system calls by thread
	if uid, err := strconv.Atoi(os.Getenv(envUser)); err == nil {
		if err := syscall.Setuid(uid); err != nil {
			panic(err)
		}
	}
	var (
		mu    sync.Mutex
		steps []string
	)
	killAt, _ := strconv.Atoi(os.Getenv(envKill))
	list := os.Getenv(envSteps)
	if killAt > 0 || list != "" {
		failpoint.Set(func(step string) error {
			mu.Lock()
			defer mu.Unlock()
			steps = append(steps, StepName(step))
			if len(steps) == killAt {
				Die()
			}
			return nil
		})
	}
	code := cli.Main()
	if list != "" {
		if err := os.WriteFile(list, []byte(strings.Join(steps, "\n")), 0o600); err != nil {
			panic(err)
		}
	}
	os.Exit(code)
}

// Die kills this process with SIGKILL.
func Die() {
	if err := syscall.Kill(os.Getpid(), syscall.SIGKILL); err != nil {
		panic(err)
	}
	select {}
}

// StepName puts a failpoint's step on one short line.
func StepName(step string) string {
	return fmt.Sprintf("%.100s", strings.Join(strings.Fields(step), " "))
}

// Size chooses between the quick form's value and the long form's.
func Size[T any](quick, whenLong T) T {
	if *long {
		return whenLong
	}
	return quick
}

// Rand returns one of the streams of random numbers that follow from -seed.
func Rand(stream int) *rand.Rand { return rand.New(rand.NewPCG(*seed, uint64(stream))) }

// Sample returns n of the items, chosen by -seed and in their order, or all of them in the long form.
func Sample[T any](items []T, n int) (chosen []T) {
	r := Rand(len(items))
	for i, item := range items {
		if *long || r.IntN(len(items)-i) < n-len(chosen) {
			chosen = append(chosen, item)
		}
	}
	return chosen
}

// Distinct numbers a call's steps from 1, and leaves out the rounds of a loop
// that fall between its third and its last.
func Distinct(steps []string) (numbers []int) {
	last, seen := map[string]int{}, map[string]int{}
	for i, step := range steps {
		last[step] = i
	}
	for i, step := range steps {
		if step == failpoint.Committed {
			clear(seen)
		}
		seen[step]++
		if seen[step] <= 3 || last[step] == i {
			numbers = append(numbers, i+1)
		}
	}
	return numbers
}
