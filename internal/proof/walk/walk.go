//go:build unix

// Package walk takes one channel at random through turns, forks, rewinds,
// resets, changes of agent, kills, cancels, damage to the agent's files and provider
// faults, with real stemma processes and whatever agents it is given.
//
// It keeps its own list of each session's prompts. Each step ends with a turn, after which it checks that
//   - the model had every earlier prompt and no other, or the result counts what it lacked;
//   - why named the rung that was tried first, and what that left out;
//   - the turn was answered, unless the provider had just begun to refuse the native session.
package walk

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

// World is a home, its agents and their model.
type World interface {
	// Command returns a stemma command that prints JSON.
	Command(args ...string) *exec.Cmd
	Database() string
	Agents() []string
	// Transcript returns the file of a native session, or "" if it has none of its
	// own. Unless Stemma can read it, the only damage that can be noticed is its loss.
	Transcript(agent, nativeID string) (path string, readable bool)

	// Prompt returns a prompt with a marker, for which the model may first call a tool.
	Prompt(marker string, tool bool) string
	// Seen returns the markers that the model had when it answered one.
	Seen(marker string, result runner.Result) []string
	// Context is how many bytes are too many for the model.
	Context() int
	// Fail answers every request with an HTTP status, until stop is called.
	Fail(status int) (stop func())
	// RefuseOnce answers the next request about a marker with a 400.
	RefuseOnce(marker string) (stop func())
	// RefuseSession has the provider refuse, from now on, something in a native session.
	RefuseSession(agent, nativeID string)
	// Hold leaves a turn waiting somewhere before its reply.
	Hold(marker string, r *rand.Rand) (isHeld func() bool, stop func())
}

// Tally counts what a walk did.
type Tally struct {
	Steps int
	// Moves are by name, and Turns by the rung that answered or the class of failure.
	Moves, Turns map[string]int
	// Lacking counts the turns in which the model lacked a prompt, as their results said.
	Lacking int
}

const channel = "walk"

type walker struct {
	World
	t     *testing.T
	rand  *rand.Rand
	tally Tally

	agent    string
	session  string
	sessions []string
	prompts  map[string][]string // markers, by session
	markers  int
	// mayFail holds the sessions and agents whose native session the provider may refuse.
	mayFail map[[2]string]bool
	// turnTime is how long the last turn took.
	turnTime time.Duration
}

// Run takes so many steps, and stops the test at the first that fails a check.
func Run(t *testing.T, world World, r *rand.Rand, steps int) Tally {
	w := &walker{
		World: world, t: t, rand: r, agent: world.Agents()[0], prompts: map[string][]string{}, mayFail: map[[2]string]bool{},
		tally: Tally{Moves: map[string]int{}, Turns: map[string]int{}},
	}
	for w.tally.Steps < steps {
		w.tally.Steps++
		for range w.rand.IntN(3) {
			if w.session != "" {
				w.move()
			}
		}
		w.answeredTurn()
	}
	t.Logf("%d steps; moves: %v; turns: %v; %d lacked a prompt and said so", w.tally.Steps, w.tally.Moves, w.tally.Turns, w.tally.Lacking)
	return w.tally
}

// stemma runs a command that must succeed, and returns the values that it printed.
func stemma[T any](w *walker, args ...string) (values []T) {
	w.t.Helper()
	var stderr bytes.Buffer
	cmd := w.Command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(w.t, err, "%v\n%s%s", args, out, &stderr)
	for line := range bytes.Lines(out) {
		var value T
		require.NoError(w.t, json.Unmarshal(line, &value), "%s", line)
		values = append(values, value)
	}
	return values
}

func (w *walker) nextMarker() string {
	w.markers++
	return fmt.Sprint("m", w.markers)
}

func (w *walker) runCommand(prompt string) *exec.Cmd {
	cmd := w.Command("run", "--channel", channel, "--agent", w.agent)
	cmd.Stdin = bytes.NewReader([]byte(prompt))
	return cmd
}

// turn runs one to its end, and checks what why foretold and what the model had.
func (w *walker) turn(marker, prompt string) runner.Result {
	w.t.Helper()
	foretold := store.Story{NextMode: store.ResumeNew}
	if w.session != "" {
		foretold = stemma[store.Story](w, "why", "--channel", channel, "--agent", w.agent)[0]
	}
	start := time.Now()
	out, _ := w.runCommand(prompt).Output() // the result has the error
	w.turnTime = time.Since(start)
	var result runner.Result
	require.NoError(w.t, json.Unmarshal(out, &result), "%s", out)
	w.t.Logf("step %d: %s to %s: %s, %s %s (%.200s) %.200s",
		w.tally.Steps, marker, w.agent, result.Outcome, result.ResumeMode, result.Failure, result.ResumeReason, result.Error)

	require.Equal(w.t, foretold.NextMode, result.FirstMode, "why said: %s", foretold.Next)
	if w.session == "" {
		w.enter(result.SessionID, nil)
	}
	require.Equal(w.t, w.session, result.SessionID)
	w.prompts[w.session] = append(w.prompts[w.session], marker)
	if result.Outcome != store.TurnDone {
		w.tally.Turns[string(result.Failure)]++
		return result
	}
	w.tally.Turns[string(result.ResumeMode)]++
	if result.ResumeMode == foretold.NextMode && !strings.Contains(result.ResumeReason, "refused") { // or else it took less on a second try
		require.Equal(w.t, foretold.NextLeftOut, result.LeftOut, "why said: %s", foretold.Next)
	}
	w.checkSeen(marker, result)
	return result
}

func (w *walker) checkSeen(marker string, result runner.Result) {
	w.t.Helper()
	want, seen := w.prompts[w.session], w.Seen(marker, result)
	require.Subset(w.t, want, seen, "the model had a prompt that is not in this conversation")
	lacking := slices.DeleteFunc(slices.Clone(want), func(m string) bool { return slices.Contains(seen, m) })
	require.LessOrEqual(w.t, int64(len(lacking)), result.LeftOut.Messages, "the model lacked %v, and the result does not say so", lacking)
	if len(lacking) > 0 {
		w.tally.Lacking++
	}
}

// answeredTurn ends a step. A provider's lasting refusal may fail one turn, but not two.
func (w *walker) answeredTurn() {
	w.t.Helper()
	ask := func() runner.Result {
		marker := w.nextMarker()
		return w.turn(marker, w.Prompt(marker, w.rand.IntN(4) == 0))
	}
	key := [2]string{w.session, w.agent}
	result := ask()
	if result.Failure == store.FailureAgentFailed && w.mayFail[key] {
		result = ask()
	}
	delete(w.mayFail, key)
	require.Equal(w.t, store.TurnDone, result.Outcome, result.Error)
}

// enter notes that the channel now talks to a new session, which has these prompts.
func (w *walker) enter(session string, prompts []string) {
	w.session, w.sessions = session, append(w.sessions, session)
	w.prompts[session] = slices.Clone(prompts)
}
