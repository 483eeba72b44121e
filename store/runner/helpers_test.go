package runner_test

import (
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/stemma-store/stemma/internal/proof/blank"
	"github.com/stemma-store/stemma/internal/proof/fakeagent"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
	"github.com/stemma-store/stemma/store/runner"
)

func TestMain(m *testing.M) {
	fakeagent.Main()
	goleak.VerifyTestMain(m)
}

// host is a store and a Runner whose agents are fakes, the first being the default.
type host struct {
	*store.Store
	*fakeagent.Fake
	t      *testing.T
	runner *runner.Runner
	opts   runner.Options
	// notices are those of the turns that say and fail have run.
	notices []string
}

func newHost(t *testing.T, kinds ...string) *host {
	return newHostWith(t, store.Options{}, kinds...)
}

func newHostWith(t *testing.T, opts store.Options, kinds ...string) *host {
	opts.SyncNormal, opts.UserHome = true, t.TempDir()
	s, err := store.Open(t.Context(), blank.Home(t), opts)
	require.NoError(t, err)
	fakes := map[string]*fakeagent.Fake{}
	for _, kind := range kinds {
		fakes[kind] = fakeagent.New(t, kind)
	}
	h := &host{Store: s, Fake: fakes[kinds[0]], t: t, opts: runner.Options{
		DefaultAgent: kinds[0],
		LookupAgent:  func(name string) (agent.Spec, error) { return fakes[name].Spec, nil },
	}}
	h.runner = runner.New(s, h.opts)
	t.Cleanup(func() {
		h.runner.Close()
		require.NoError(t, s.Close())
	})
	return h
}

func eachKind(t *testing.T, test func(*testing.T, *host), kinds ...string) {
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, newHost(t, kind))
		})
	}
}

func (h *host) restart() {
	h.runner.Close()
	h.runner = runner.New(h.Store, h.opts)
}

var general = store.Target{Channel: "general"}

func (h *host) run(p runner.Params) runner.Result {
	h.t.Helper()
	result, err := h.runner.Run(h.t.Context(), p)
	require.NoError(h.t, err)
	require.True(h.t, result.Saved)
	return result
}

// say runs a turn in the channel general.
func (h *host) say(prompt string) runner.Result {
	h.t.Helper()
	foretold := h.why().NextMode
	result := h.run(runner.Params{Target: general, Prompt: prompt, OnEvent: h.keepNotice})
	require.Equal(h.t, foretold, result.FirstMode, "why foretells the first rung")
	return result
}

// fail is say for a turn that must fail.
func (h *host) fail(prompt string) runner.Result {
	h.t.Helper()
	result, err := h.runner.Run(h.t.Context(), runner.Params{Target: general, Prompt: prompt, OnEvent: h.keepNotice})
	require.Error(h.t, err)
	require.Equal(h.t, store.TurnFailed, result.Outcome)
	return result
}

func (h *host) keepNotice(e runner.Event) {
	if e.Type == runner.EventNotice {
		h.notices = append(h.notices, e.Text)
	}
}

// why returns the story of the channel general.
func (h *host) why() store.Story {
	h.t.Helper()
	stories, err := h.runner.Why(h.t.Context(), store.WhyParams{Channel: general.Channel})
	if errors.Is(err, store.ErrNotFound) {
		return store.Story{NextMode: store.ResumeNew}
	}
	require.NoError(h.t, err)
	return stories[0]
}

// query returns the one value of a query.
func (h *host) query(text string) (value string) {
	h.t.Helper()
	db, err := sql.Open("sqlite", filepath.Join(h.Home(), "stemma.db"))
	require.NoError(h.t, err)
	defer db.Close()
	require.NoError(h.t, db.QueryRow(text).Scan(&value))
	return value
}

func (h *host) binding(target store.Target) store.Binding {
	h.t.Helper()
	b, err := h.Binding(h.t.Context(), target, h.Name)
	require.NoError(h.t, err)
	return b
}

func (h *host) session(id string) store.Session {
	h.t.Helper()
	session, err := h.Session(h.t.Context(), id)
	require.NoError(h.t, err)
	return session
}

func (h *host) turn(id string) store.Turn {
	h.t.Helper()
	turn, err := h.Turn(h.t.Context(), id)
	require.NoError(h.t, err)
	return turn
}

func (h *host) history(id string) (lines []string) {
	h.t.Helper()
	for e, err := range h.History(h.t.Context(), store.HistoryParams{SessionID: id}) {
		require.NoError(h.t, err)
		lines = append(lines, fmt.Sprintf("%s %s", e.Type, e.Content))
	}
	return lines
}

// summary is how a turn resumed and what its agent knew.
func summary(r runner.Result) string { return fmt.Sprintf("%s %s", r.ResumeMode, r.Text) }

// onSaved returns an OnEvent that calls f once an agent message is in the store.
func onSaved(f func(runner.Event)) func(runner.Event) {
	return func(e runner.Event) {
		if e.Type == runner.EventEntry && e.Entry.Type == store.EntryAgentMessage {
			f(e)
		}
	}
}
