//go:build unix

package walk

import (
	"bytes"
	"database/sql"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

var moves = []struct {
	name   string
	weight int
	do     func(*walker)
}{
	{"change agent", 3, (*walker).changeAgent},
	{"fork", 2, (*walker).fork},
	{"go back", 1, (*walker).goBack},
	{"rewind", 2, (*walker).rewind},
	{"reset", 1, (*walker).reset},
	{"kill while held", 2, func(w *walker) { w.stopWhileHeld(os.Kill) }},
	{"cancel while held", 2, func(w *walker) { w.stopWhileHeld(os.Interrupt) }},
	{"stop and take back", 1, (*walker).stopAndTakeBack},
	{"kill at any time", 2, (*walker).killAtAnyTime},
	{"damage", 4, (*walker).damage},
	{"destroy instance", 1, (*walker).destroyInstance},
	{"outage", 3, (*walker).outage},
	{"stray refusal", 1, (*walker).strayRefusal},
	{"lasting refusal", 1, (*walker).lastingRefusal},
	{"huge prompt", 1, (*walker).hugePrompt},
}

func (w *walker) move() {
	var choices []int
	for i, m := range moves {
		choices = append(choices, slices.Repeat([]int{i}, m.weight)...)
	}
	m := moves[pick(w, choices)]
	w.t.Logf("step %d: %s", w.tally.Steps, m.name)
	w.tally.Moves[m.name]++
	m.do(w)
}

func pick[T any](w *walker, choices []T) T { return choices[w.rand.IntN(len(choices))] }

func (w *walker) changeAgent() { w.agent = pick(w, w.Agents()) }

func (w *walker) fork() {
	id, kept := fmt.Sprint("fork", len(w.sessions)), w.prompts[w.session]
	args := []string{"fork", w.session, "--id", id, "--channel", channel}
	if len(kept) > 1 && w.rand.IntN(2) == 0 {
		kept = kept[:1+w.rand.IntN(len(kept))]
		args = append(args, "--turn", fmt.Sprint(len(kept)))
	}
	stemma[struct{}](w, args...)
	w.enter(id, kept)
}

func (w *walker) goBack() {
	w.session = pick(w, w.sessions)
	stemma[struct{}](w, "channel", "set", channel, w.session)
}

func (w *walker) storedPrompts() []store.Entry {
	return slices.DeleteFunc(stemma[store.Entry](w, "history", w.session), func(e store.Entry) bool { return e.Type != store.EntryUserMessage })
}

func (w *walker) rewind() {
	prompts := w.storedPrompts()
	if len(prompts) < 2 {
		return
	}
	keep := 1 + w.rand.IntN(len(prompts)-1)
	stemma[struct{}](w, "rewind", w.session, prompts[keep].ParentID)
	w.prompts[w.session] = w.prompts[w.session][:keep]
}

func (w *walker) reset() {
	w.enter(stemma[store.Channel](w, "channel", "reset", channel)[0].SessionID, nil)
}

func (w *walker) stopWhileHeld(signal os.Signal) {
	marker := w.nextMarker()
	isHeld, stop := w.Hold(marker, w.rand)
	defer stop()
	w.stop(marker, signal, isHeld)
}

// stopAndTakeBack rewinds over a prompt that the agent may have.
func (w *walker) stopAndTakeBack() {
	kept := w.prompts[w.session]
	w.stopWhileHeld(pick(w, []os.Signal{os.Kill, os.Interrupt}))
	if len(w.prompts[w.session]) > len(kept) {
		stemma[struct{}](w, "rewind", w.session, "--turns", "1")
		w.prompts[w.session] = kept
	}
}

func (w *walker) killAtAnyTime() {
	at := time.Now().Add(time.Duration(w.rand.Float64() * float64(w.turnTime)))
	w.stop(w.nextMarker(), os.Kill, func() bool { return time.Now().After(at) })
}

// stop sends a signal to a turn once it is time, unless the turn has ended by then.
func (w *walker) stop(marker string, signal os.Signal, isTime func() bool) {
	cmd := w.runCommand(w.Prompt(marker, w.rand.IntN(2) == 0))
	require.NoError(w.t, cmd.Start())
	ended := make(chan struct{}, 1)
	go func() {
		_ = cmd.Wait() // the next turn shows what came of it
		ended <- struct{}{}
	}()
	for !isTime() && len(ended) == 0 {
		time.Sleep(time.Millisecond)
	}
	_ = cmd.Process.Signal(signal) // it may have ended
	<-ended

	// This stands for waiting until the lease runs out.
	db, err := sql.Open("sqlite", w.Database()+"?_pragma=busy_timeout(10000)")
	require.NoError(w.t, err)
	defer db.Close()
	_, err = db.Exec(`UPDATE turns SET lease_expires_at = started_at WHERE state = 'running'`)
	require.NoError(w.t, err)

	if len(w.storedPrompts()) > len(w.prompts[w.session]) {
		w.prompts[w.session] = append(w.prompts[w.session], marker)
	}
}

func (w *walker) binding() store.Binding {
	for _, b := range stemma[store.Binding](w, "bindings", w.session) {
		if b.Agent == w.agent {
			return b
		}
	}
	return store.Binding{}
}

func (w *walker) damage() {
	path, readable := w.Transcript(w.agent, w.binding().NativeID)
	if path == "" {
		return
	}
	data, err := os.ReadFile(path)
	require.NoError(w.t, err)
	lines := slices.Collect(bytes.Lines(data))
	how := w.rand.IntN(4)
	switch {
	case how == 0 || !readable || len(lines) == 0:
		require.NoError(w.t, os.Remove(path))
		return
	case how == 1: // back to an earlier state, which may be empty
		data = bytes.Join(lines[:w.rand.IntN(len(lines))], nil)
	case how == 2: // torn at any byte
		data = data[:w.rand.IntN(len(data))]
	default: // one prompt cut out
		marker := []byte(w.Prompt(pick(w, append([]string{"none"}, w.prompts[w.session]...)), false))
		data = bytes.Join(slices.DeleteFunc(lines, func(line []byte) bool { return bytes.Contains(line, marker) }), nil)
	}
	require.NoError(w.t, os.WriteFile(path, data, 0o600))
}

func (w *walker) destroyInstance() {
	id := w.binding().InstanceID
	if slices.ContainsFunc(stemma[store.Instance](w, "instance", "ls"), func(i store.Instance) bool { return i.ID == id }) {
		stemma[struct{}](w, "instance", "stop", id, "--destroy")
	}
}

// outage checks the class too, and that the native session is not given up.
func (w *walker) outage() {
	status := pick(w, []int{http.StatusUnauthorized, http.StatusTooManyRequests, http.StatusInternalServerError})
	class := map[int]store.Failure{
		http.StatusUnauthorized: store.FailureAuthExpired, http.StatusTooManyRequests: store.FailureRateLimited,
		http.StatusInternalServerError: store.FailureAgentUnavailable,
	}[status]
	defer w.Fail(status)()
	marker := w.nextMarker()
	result := w.turn(marker, w.Prompt(marker, false))
	require.Equal(w.t, class, result.Failure, result.Error)
	if result.FirstMode == store.ResumeNative && w.binding().NativeID != "" { // or else the agent had lost it
		require.Equal(w.t, store.ResumeNative, stemma[store.Story](w, "why", w.session)[0].NextMode)
	}
}

func (w *walker) strayRefusal() {
	marker := w.nextMarker()
	defer w.RefuseOnce(marker)()
	w.turn(marker, w.Prompt(marker, false))
}

func (w *walker) lastingRefusal() {
	w.RefuseSession(w.agent, w.binding().NativeID)
	for _, session := range w.sessions {
		for _, agent := range w.Agents() {
			w.mayFail[[2]string{session, agent}] = true
		}
	}
}

func (w *walker) hugePrompt() {
	marker := w.nextMarker()
	result := w.turn(marker, w.Prompt(marker, false)+strings.Repeat(" plum", w.Context()/5))
	require.NotEqual(w.t, store.TurnDone, result.Outcome, "the model cannot have had that prompt")
}
