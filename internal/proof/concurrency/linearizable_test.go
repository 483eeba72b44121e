//go:build linux

package concurrency

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/rig"
	"github.com/stemma-store/stemma/store"
)

// register is the value of a head, a channel or a binding; "" is none.
type register string

// step reports whether a call could have had its outcome here, and what it leaves.
func (r register) step(c call) (bool, register) {
	want, next := "", r
	switch compares := c.Verb == "swap" || c.Verb == "reset" || c.Verb == "unbind"; {
	case compares && register(c.Expect) != r:
		want = "conflict"
	case c.Verb == "swap", c.Verb == "reset", c.Verb == "open" && r == "":
		next = register(c.Value)
	case r == "" && c.Object != "head":
		want = "not_found"
	case c.Verb == "unbind", c.Verb == "close":
		next = ""
	}
	return c.Code == want && (want != "" || register(c.Got) == next), next
}

// hold is a lease, which is live on the day that it was taken or renewed, and before.
type hold struct {
	token string
	day   int
}

func (h hold) liveOn(day int) bool { return h.token != "" && day <= h.day }

// session is who holds a session, for which message, and what became of each message.
type session struct {
	hold
	message  int
	delivery [messages]string // what beginning it again will say; "" is new
}

func (s session) step(c call) (bool, session) {
	live := s.liveOn(c.Day)
	if c.Verb == "begin" {
		switch message, _ := strconv.Atoi(c.Value); {
		case s.delivery[message] == "done":
			return c.outcome() == "done" && c.Token == "", s
		case live && message == s.message:
			return c.outcome() == "running" && c.Token == "", s
		case live:
			return c.outcome() == "busy", s
		default:
			want := cmp.Or(s.delivery[message], "new")
			s.hold, s.message, s.delivery[message] = hold{c.Token, c.Day}, message, "interrupted"
			return c.outcome() == want && c.Token != "", s
		}
	}
	switch {
	case c.Expect == "" && live:
		return c.Code == "busy", s
	case c.Expect == "":
		s.hold = hold{}
	case c.Expect != s.token || !live:
		return c.Code == "lease_lost", s
	case c.Verb == "end":
		s.hold = (hold{})
		if c.Value == "done" {
			s.delivery[s.message] = "done"
		}
	}
	return c.Code == "", s
}

// fires are those of the one-shot tasks, which are all due.
type fires [4]struct {
	token string
	from  int // the first day on which it is on offer
}

func (f fires) step(c call) (bool, fires) {
	for i := range f {
		switch offered := f[i].from <= c.Day; {
		case c.Verb == "claim" && c.Got == "" && offered:
			return false, f
		case c.Verb == "claim" && c.Got == strconv.Itoa(i):
			f[i].token, f[i].from = c.Token, c.Day+1
			return offered, f
		case c.Verb != "claim" && c.Expect == f[i].token:
			f[i].token, f[i].from = "", c.Day
			if c.Verb == "ack" {
				f[i].from = 2 // never
			}
			return c.Code == "", f
		}
	}
	return c.Verb == "claim" && c.Code == "" || c.Verb != "claim" && c.Code == "lease_lost", f
}

func modelOf[S any](step func(S, call) (bool, S)) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return *new(S) },
		Step: func(state, input, _ any) (bool, any) { return step(state.(S), input.(call)) },
	}
}

var models = map[string]porcupine.Model{
	"head": modelOf(register.step), "channel": modelOf(register.step), "binding": modelOf(register.step),
	"lease": modelOf(session.step), "fire": modelOf(fires.step),
}

// TestLinearizable checks that what racing callers saw could have come from
// one call at a time, each taking effect between its start and its end.
func TestLinearizable(t *testing.T) {
	template := rig.NewHome(t)
	s, err := store.Open(t.Context(), template.Dir, store.Options{SyncNormal: true, Now: clockOn(-2)})
	require.NoError(t, err)
	for _, id := range []string{"head", "binding", "lease", "fire"} {
		_, err := s.CreateSession(t.Context(), store.CreateSessionParams{ID: id})
		require.NoError(t, err)
	}
	for i := range len(fires{}) {
		_, err := s.AddCronTask(t.Context(), store.AddCronTaskParams{
			SessionID: "fire", Name: strconv.Itoa(i), Expr: "@daily", Once: true, Prompt: "p", FirePolicy: store.FirePolicy{MaxAttempts: 100},
		})
		require.NoError(t, err)
	}
	require.NoError(t, s.Close())

	outcomes, total := map[string]int{}, 0
	for round := range rig.Size(3, 150) {
		h := template.Clone(t)
		histories := map[string][]porcupine.Operation{}
		for _, c := range slices.Concat(together[[]call](t, h, "client", round*processes, processes)...) {
			histories[c.Object] = append(histories[c.Object], porcupine.Operation{ClientId: c.Client, Input: c, Call: c.Start, Return: c.End})
			outcomes[fmt.Sprint(c.Object, " ", c.Verb, " ", c.outcome())]++
			total++
		}
		for object, model := range models {
			require.NotEmpty(t, histories[object], object)
			if result, info := porcupine.CheckOperationsVerbose(model, histories[object], 5*time.Minute); result != porcupine.Ok {
				page, err := os.CreateTemp("", "stemma-"+object+"-*.html") //nolint:usetesting // it must outlast the test
				require.NoError(t, err)
				require.NoError(t, cmp.Or(porcupine.Visualize(model, info, page), page.Close()))
				t.Fatalf("round %d: the history of the %s is %s; see %s", round, object, result, page.Name())
			}
		}
		require.NoError(t, os.RemoveAll(h.Dir))
	}
	t.Logf("%d calls", total)
	for _, outcome := range slices.Sorted(maps.Keys(outcomes)) {
		t.Logf("%7d %s", outcomes[outcome], outcome)
	}
}
