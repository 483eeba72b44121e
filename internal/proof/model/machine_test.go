//go:build unix

package model

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/stemma-store/stemma/internal/failpoint"
	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/proof/rig"
	"github.com/stemma-store/stemma/store"
)

// machine takes each step on a store and on the model.
type machine struct {
	model
	*store.Store
	ctx      context.Context
	home     *rig.Home
	names    int
	step     string
	feed     feedReader
	tokens   []token
	outcomes map[string]int // of each kind of step, over all sequences
}

func TestAgainstTheModel(t *testing.T) {
	for name, value := range map[string]string{
		"rapid.seed": flag.Lookup("seed").Value.String(), "rapid.nofailfile": "true",
		"rapid.checks": rig.Size("20", "100"), "rapid.steps": rig.Size("60", "120"),
	} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			require.NoError(t, f.Value.Set(value))
		}
	}
	template, outcomes := rig.NewHome(t), map[string]int{}
	require.NoError(t, template.Open().Close())
	rapid.Check(t, func(rt *rapid.T) {
		m := &machine{ctx: t.Context(), home: template.Clone(t), outcomes: outcomes, model: model{
			// No step falls on the hour, and a restore, which goes by the true clock, writes nothing in the future.
			now:      time.Date(2126, 3, 1, 12, 0, 0, 5e8, time.UTC),
			channels: map[string]*session{}, turns: map[message]*turn{}, hadChannel: map[string][]*session{},
		}}
		m.open(rt)
		m.compareFeed(rt)
		defer func() { _, _ = m.Close(), os.RemoveAll(m.home.Dir) }()
		steps := m.steps()
		rt.Repeat(map[string]func(*rapid.T){"step": func(rt *rapid.T) {
			// rapid favours small numbers, which would favour the first steps.
			next := steps[rapid.Uint32().Draw(rt, "step")*2654435761>>8%uint32(len(steps))]
			m.step, m.now = next.name, m.now.Add(time.Second)
			rt.Log(next.name)
			m.sweepExpiredInstances(rt)
			next.take(rt)
			m.dropUnusedInstances()
			m.compareLists(rt)
			m.compareFeed(rt)
			m.compareGrant(rt)
			if s := m.find(m.drawID(rt)); s != nil {
				m.compareSession(rt, s)
			}
		}})
		m.compareEverything(rt)
	})
	total := 0
	for _, outcome := range slices.Sorted(maps.Keys(outcomes)) {
		t.Logf("%6d %s", outcomes[outcome], outcome)
		total += outcomes[outcome]
	}
	t.Logf("%6d calls", total)
}

type step struct {
	name   string
	weight int
	take   func(*rapid.T)
}

// steps lists each as often as its weight.
func (m *machine) steps() (steps []step) {
	for _, s := range []step{
		{"append", 16, m.append}, {"append many", 1, m.appendMany}, {"rewind", 4, m.rewind}, {"fork", 8, m.fork},
		{"create", 4, m.createSession}, {"retitle", 1, m.retitle}, {"archive", 2, m.archive},
		{"clear", 2, m.clear}, {"delete", 5, m.delete}, {"prune", 1, m.prune},
		{"channel", 5, m.channel}, {"bind", 3, m.bind}, {"cursor", 1, m.setCursor},
		{"begin turn", 7, m.beginTurn}, {"end turn", 7, m.endTurn},
		{"task", 4, m.task}, {"fire", 2, m.fire}, {"file", 4, m.file}, {"instance", 1, m.prepareInstance},
		{"snapshot", 2, m.snapshot}, {"redact", 1, m.redact}, {"tool check", 4, m.checkTool},
		{"token", 3, m.token}, {"import own export", 1, m.reimport}, {"wait", 3, m.wait}, {"sweep", 1, m.sweep}, {"reopen", 2, m.reopen},
		{"splice", 4, m.splice}, {"records", 5, m.sendRecords},
	} {
		steps = append(steps, slices.Repeat([]step{s}, s.weight)...)
	}
	return steps
}

func (m *machine) open(t *rapid.T) {
	m.Store = must(store.Open(m.ctx, m.home.Dir, store.Options{SyncNormal: true, UserHome: m.home.User, Now: func() time.Time { return m.now }}))(t)
}

// reopen sometimes goes by way of a backup.
func (m *machine) reopen(t *rapid.T) {
	var backup store.Backup
	if oneIn(t, 4, "restore") {
		require.NoError(t, m.Sweep(m.ctx)) // so that the turns still running are those with live leases
		backup = must(m.Backup(m.ctx, store.BackupParams{}))(t)
		m.interruptTurns()
		m.revokeTokens()
		m.dropUnusedInstances()
	}
	require.NoError(t, m.Close())
	if backup.Path != "" {
		must(store.Restore(m.ctx, m.home.Dir, store.RestoreParams{Path: backup.Path}))(t)
	}
	m.open(t)
	if backup.Path != "" {
		m.requireFeedVoid(t)
	}
	m.expect(t, nil, nil)
}

func (m *machine) sweep(t *rapid.T) { m.expect(t, nil, m.Sweep(m.ctx)) }

func (m *machine) wait(t *rapid.T) {
	m.now = m.now.Add(draw(t, "for", 40*time.Second, 2*time.Minute, time.Hour, 3*time.Hour))
	m.sweepExpiredInstances(t)
}

// sweepExpiredInstances fixes when an instance goes whose turn has lost its lease. Any write might be the first to notice.
func (m *machine) sweepExpiredInstances(t *rapid.T) {
	if slices.ContainsFunc(m.sessions, func(s *session) bool { return s.doomed && !m.running(s) }) {
		require.NoError(t, m.Sweep(m.ctx))
		m.dropUnusedInstances()
	}
}

// expect requires a call to have ended as the model says, and reports whether it succeeded.
func (m *machine) expect(t *rapid.T, want, got error) bool {
	if want == nil {
		require.NoError(t, got)
		m.outcomes[m.step]++
		return true
	}
	require.ErrorIs(t, got, want)
	m.outcomes[m.step+": "+fault.Of(got).Code]++
	return false
}

// stopped runs a call whose context may end after one of its first few commits.
func (m *machine) stopped(t *rapid.T, call func(context.Context) error) error {
	ctx, cancel := context.WithCancel(m.ctx)
	defer cancel()
	left := draw(t, "commits", -1, 1, 2, 3)
	defer failpoint.Set(func(step string) error {
		if step == failpoint.Committed {
			left--
			if left == 0 {
				cancel()
			}
		}
		return nil
	})()
	err := call(ctx)
	if ctx.Err() != nil && m.count(t, "branch_trims") > 0 {
		m.outcomes[m.step+": stopped with entries still to remove"]++
	}
	return err
}

func (m *machine) count(t *rapid.T, table string) int {
	return int(must(m.Query(m.ctx, store.QueryParams{SQL: "SELECT count(*) FROM " + table, Timeout: time.Minute}))(t).Rows[0][0].(int64))
}

// compareEverything also requires that, after a sweep, nothing is stored that no session can see.
func (m *machine) compareEverything(t *rapid.T) {
	require.Empty(t, must(m.Doctor(m.ctx, store.DoctorParams{}))(t).Damage())
	require.NoError(t, m.Sweep(m.ctx))
	entries, contents, instances := map[string]bool{}, map[string]bool{}, 0
	for _, s := range m.sessions {
		m.compareSession(t, s)
		for _, p := range s.tree {
			entries[p.last().ID] = true
		}
		for _, content := range s.files {
			contents[content] = true
		}
		if s.instance {
			instances++
		}
	}
	require.Equal(t, len(entries), m.count(t, "entries"))
	require.Equal(t, len(contents), m.count(t, "blobs"))
	require.Len(t, must(filepath.Glob(filepath.Join(m.home.Dir, "instances", "[^.]*")))(t), instances)
}

func (m *machine) newName() string {
	m.names++
	return "n" + strconv.Itoa(m.names)
}

// drawID is most often a session's, but may be free. The free ones are few, so deleted ids come back.
func (m *machine) drawID(t *rapid.T) string {
	if len(m.sessions) == 0 || oneIn(t, 10, "any id") {
		return drawName(t)
	}
	return m.sessions[rapid.IntRange(0, len(m.sessions)-1).Draw(t, "session")].id
}

func drawName(t *rapid.T) string { return fmt.Sprint("s", rapid.IntRange(0, 7).Draw(t, "id")) }

// drawToken is most often the one that the session's latest turn was given, if that is running.
func (m *machine) drawToken(t *rapid.T, s *session) string {
	if s == nil || s.turn == nil || m.running(s) == oneIn(t, 5, "wrong token") {
		return ""
	}
	return s.turn.token
}

// drawExpected is a precondition: none, the true value, or a false one.
func drawExpected(t *rapid.T, actual string) (expected *string, err error) {
	switch draw(t, "expect", "nothing", "truth", "nothing", "falsehood") {
	case "truth":
		return &actual, nil
	case "falsehood":
		return new(actual + "x"), store.ErrConflict
	}
	return nil, nil
}

func draw[T any](t *rapid.T, label string, among ...T) T {
	return among[rapid.IntRange(0, len(among)-1).Draw(t, label)]
}

func oneIn(t *rapid.T, n int, label string) bool { return rapid.IntRange(1, n).Draw(t, label) == n }

// when returns err if the condition holds.
func when(condition bool, err error) error {
	if condition {
		return err
	}
	return nil
}

func errOf[T any](_ T, err error) error { return err }

// must(f())(t) is the result of f, which must not fail.
func must[T any](result T, err error) func(*rapid.T) T {
	return func(t *rapid.T) T {
		t.Helper()
		require.NoError(t, err)
		return result
	}
}
