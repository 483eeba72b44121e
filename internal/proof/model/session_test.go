//go:build unix

package model

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
)

func (m *machine) createSession(t *rapid.T) {
	p := store.CreateSessionParams{ID: drawName(t), OwnerID: draw(t, "owner", "", m.drawID(t))}
	owner := m.find(p.OwnerID)
	want := cmp.Or(when(m.find(p.ID) != nil, store.ErrConflict), when(owner == nil && p.OwnerID != "", store.ErrNotFound))
	if m.expect(t, want, errOf(m.CreateSession(m.ctx, p))) {
		m.create(p.ID, owner)
	}
}

func (m *machine) retitle(t *rapid.T) {
	p := store.UpdateSessionParams{SessionID: m.drawID(t), Title: new(m.newName())}
	if s := m.find(p.SessionID); m.expect(t, when(s == nil, store.ErrNotFound), errOf(m.UpdateSession(m.ctx, p))) {
		s.title = *p.Title
	}
}

func (m *machine) archive(t *rapid.T) {
	s := m.find(m.drawID(t))
	if s == nil {
		return
	}
	archived, call := true, m.ArchiveSession
	if s.archived {
		archived, call = false, m.UnarchiveSession
	}
	m.expect(t, nil, m.stopped(t, func(ctx context.Context) error { return errOf(call(ctx, s.id)) }))
	m.setArchived(s, archived)
}

func (m *machine) setArchived(s *session, archived bool) {
	for _, member := range m.family(s) {
		for name, task := range member.tasks {
			if member.archived && !archived {
				member.tasks[name] = m.withoutBacklog(task)
			}
		}
		member.archived, member.doomed = archived, archived && member.instance
	}
}

func (m *machine) clear(t *rapid.T) {
	s := m.find(m.drawID(t))
	if s == nil {
		return
	}
	err := m.stopped(t, func(ctx context.Context) error {
		return errOf(m.ClearSession(ctx, store.ClearSessionParams{SessionID: s.id}))
	})
	if !m.expect(t, m.fence(s, ""), err) {
		return
	}
	s.tree, s.head, s.bindings, s.checks = nil, nil, map[string]binding{}, nil
	for _, turn := range m.turns {
		if turn.session == s {
			turn.prompt, turn.base = nil, nil
		}
	}
}

func (m *machine) delete(t *rapid.T) {
	p := store.DeleteSessionParams{SessionID: m.drawID(t)}
	s, want := m.find(p.SessionID), store.ErrNotFound
	if s != nil {
		p.Token = m.drawToken(t, s)
		want = cmp.Or(when(slices.ContainsFunc(m.family(s)[1:], m.running), store.ErrBusy), m.fence(s, p.Token))
	}
	if m.expect(t, want, m.stopped(t, func(ctx context.Context) error { return m.DeleteSession(ctx, p) })) {
		m.remove(s)
	}
}

// prune takes every session to be too old, so only those in use stay.
func (m *machine) prune(t *rapid.T) {
	m.now = m.now.Add(time.Millisecond) // past any sweep that began this step
	p := store.PruneParams{OlderThan: time.Nanosecond, ArchivedOnly: !oneIn(t, 3, "all")}
	m.expect(t, nil, errOf(m.Prune(m.ctx, p)))
	inUse := func(s *session) bool {
		return m.running(s) || len(s.tasks) > 0 || slices.Contains(slices.Collect(maps.Values(m.channels)), s)
	}
	for _, s := range m.children(nil) {
		if (s.archived || !p.ArchivedOnly) && !slices.ContainsFunc(m.family(s), inUse) {
			m.remove(s)
		}
	}
}

func (m *machine) task(t *rapid.T) {
	s := m.find(m.drawID(t))
	if s == nil {
		return
	}
	tasks := must(m.ListCronTasks(m.ctx, store.ListCronTasksParams{SessionID: s.id}))(t).Tasks
	if len(tasks) == 0 || oneIn(t, 3, "add") {
		p := store.AddCronTaskParams{SessionID: s.id, Name: m.newName(), Expr: "0 * * * *"}
		p.Prompt = p.Name
		if m.channels["c1"] == s && !oneIn(t, 3, "private") {
			p.Channel = "c1"
		}
		m.expect(t, nil, errOf(m.AddCronTask(m.ctx, p)))
		s.tasks[p.Name] = task{next: m.nextHour(), channel: p.Channel}
		return
	}
	switch chosen := draw(t, "task", tasks...); {
	case oneIn(t, 3, "delete"):
		m.expect(t, nil, m.DeleteCronTask(m.ctx, chosen.ID))
		delete(s.tasks, chosen.Name)
	case s.tasks[chosen.Name].paused && chosen.Channel != "" && m.channels[chosen.Channel] != s: // it would double the job
	case s.tasks[chosen.Name].paused:
		m.expect(t, nil, errOf(m.ResumeCronTask(m.ctx, chosen.ID)))
		s.tasks[chosen.Name] = m.withoutBacklog(task{channel: chosen.Channel})
	default:
		m.expect(t, nil, errOf(m.PauseCronTask(m.ctx, chosen.ID)))
		s.tasks[chosen.Name] = task{true, s.tasks[chosen.Name].next, chosen.Channel}
	}
}

// fire claims and acknowledges all that is due.
func (m *machine) fire(t *rapid.T) {
	want, got := map[string]int64{}, map[string]int64{} // times missed
	for _, s := range m.sessions {
		for name, task := range s.tasks {
			if !task.paused && !s.archived && task.next.Before(m.now) {
				want[s.id+" "+name], s.tasks[name] = int64(m.now.Sub(task.next)/time.Hour), m.withoutBacklog(task)
			}
		}
	}
	for _, f := range must(m.ClaimFires(m.ctx, store.ClaimFiresParams{Limit: 1000}))(t) {
		got[f.SessionID+" "+f.Name] = f.Missed
		m.expect(t, nil, errOf(m.AckFire(m.ctx, store.AckFireParams{Token: f.Token})))
	}
	require.Equal(t, want, got)
}

func (m *machine) file(t *rapid.T) {
	s := m.find(m.drawID(t))
	if s == nil {
		return
	}
	name, content := draw(t, "path", "a", "d/b", "d"), draw(t, "content", "one", "two", m.newName(), "key "+secret)
	if oneIn(t, 3, "remove") {
		err := m.stopped(t, func(ctx context.Context) error {
			return errOf(m.DeleteFiles(ctx, store.DeleteFilesParams{SessionID: s.id, Paths: []string{name}}))
		})
		m.expect(t, when(s.files[name] == "", store.ErrNotFound), err)
		delete(s.files, name)
		return
	}
	inTheWay := name == "d" && s.files["d/b"] != "" || name == "d/b" && s.files["d"] != ""
	if m.expect(t, when(inTheWay, store.ErrConflict), errOf(m.PutFile(m.ctx, store.PutFileParams{SessionID: s.id, Path: name, Content: strings.NewReader(content)}))) {
		s.files[name] = content
	}
}

func (m *machine) prepareInstance(t *rapid.T) {
	if s := m.find(m.drawID(t)); s != nil && !s.archived {
		codex, _ := agent.Preset("codex")
		s.instance = m.expect(t, nil, errOf(m.PrepareInstance(m.ctx, store.PrepareInstanceParams{SessionID: s.id, Agent: codex})))
	}
}
