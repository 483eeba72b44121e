package store

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// copiedSession is the naive model of a session: it owns a copy of the whole path to each entry.
type copiedSession struct {
	paths map[string][]Entry
	head  []Entry
}

func (m *copiedSession) effective() []Entry {
	for _, e := range slices.Backward(m.head) {
		if e.Type != EntryCompaction {
			continue
		}
		from := len(m.paths[e.ID])
		if e.FirstKept != "" {
			from = len(m.paths[e.FirstKept]) - 1
		}
		return append([]Entry{e}, slices.DeleteFunc(slices.Clone(m.head[from:]), func(e Entry) bool { return e.Type == EntryCompaction })...)
	}
	return m.head
}

// treeMachine does each step to a Store and to the model.
type treeMachine struct {
	ctx      context.Context
	s        *Store
	sessions map[string]*copiedSession
	ids      int
}

func TestHistoryTreeAgainstCopies(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "20260301", "rapid.checks": "25", "rapid.steps": "40", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			require.NoError(t, f.Value.Set(value))
			t.Cleanup(func() { require.NoError(t, f.Value.Set(f.DefValue)) })
		}
	}
	rapid.Check(t, func(rt *rapid.T) {
		m := &treeMachine{ctx: t.Context(), s: newStore(t), sessions: map[string]*copiedSession{}}
		rt.Repeat(map[string]func(*rapid.T){
			"append": m.append, "append again": m.append, "append more": m.append,
			"rewind": m.rewind, "fork": m.fork, "remove": m.remove, "": m.compare,
		})
		// What is stored is exactly what some session can still see.
		seen := map[string]bool{}
		for _, session := range m.sessions {
			for id := range session.paths {
				seen[id] = true
			}
		}
		require.Equal(rt, len(seen), countRows(t, m.s, "entries"))
	})
}

func (m *treeMachine) newID() string {
	m.ids++
	return fmt.Sprintf("%03d", m.ids)
}

func (m *treeMachine) pick(t *rapid.T) (string, *copiedSession) {
	if len(m.sessions) == 0 {
		session, err := m.s.CreateSession(m.ctx, CreateSessionParams{ID: m.newID()})
		require.NoError(t, err)
		m.sessions[session.ID] = &copiedSession{paths: map[string][]Entry{}}
	}
	id := rapid.SampledFrom(slices.Sorted(maps.Keys(m.sessions))).Draw(t, "session")
	return id, m.sessions[id]
}

// pickEntry may pick none.
func (m *copiedSession) pickEntry(t *rapid.T) string {
	return rapid.SampledFrom(append(slices.Sorted(maps.Keys(m.paths)), "")).Draw(t, "entry")
}

func (m *treeMachine) append(t *rapid.T) {
	id, session := m.pick(t)
	p := AppendParams{SessionID: id}
	if rapid.IntRange(0, 3).Draw(t, "branch") == 3 {
		if p.ParentID = session.pickEntry(t); p.ParentID != "" {
			session.head = session.paths[p.ParentID]
		}
	}
	for range rapid.IntRange(1, 4).Draw(t, "entries") {
		e := Entry{ID: m.newID(), Seq: int64(len(session.head) + 1), Usage: Usage{OutputTokens: int64(m.ids)}}
		e.Type = rapid.SampledFrom([]EntryType{EntryUserMessage, EntryAgentMessage, EntryToolCall, EntryCompaction}).Draw(t, "type")
		e.Content = rapid.SampledFrom([]string{e.ID, e.ID, " "}).Draw(t, "content")
		if kept := rapid.IntRange(0, len(session.head)).Draw(t, "kept"); e.Type == EntryCompaction && kept > 0 {
			e.FirstKept = session.head[kept-1].ID
		}
		p.Entries = append(p.Entries, e)
		session.head = append(slices.Clone(session.head), e)
		session.paths[e.ID] = session.head
	}
	require.NoError(t, errOf(m.s.Append(m.ctx, p)))
}

func (m *treeMachine) rewind(t *rapid.T) {
	id, session := m.pick(t)
	to := session.pickEntry(t)
	session.head = session.paths[to]
	require.NoError(t, errOf(m.s.Rewind(m.ctx, RewindParams{SessionID: id, EntryID: to, ToStart: to == ""})))
}

func (m *treeMachine) fork(t *rapid.T) {
	id, source := m.pick(t)
	p, kept := ForkParams{SourceID: id, ID: m.newID(), At: source.pickEntry(t)}, source.head
	var starts []int
	for i, e := range source.head {
		if e.Type == EntryUserMessage {
			starts = append(starts, i)
		}
	}
	if rapid.Bool().Draw(t, "by turn") {
		turn := rapid.IntRange(0, len(starts)).Draw(t, "turn")
		p.At, p.Turn, kept = "", new(int64(turn)), source.head[:append(starts, len(source.head))[turn]]
	} else if p.At != "" {
		kept = source.paths[p.At]
	}
	fork := &copiedSession{paths: map[string][]Entry{}, head: slices.Clone(kept)}
	for i, e := range fork.head {
		fork.head[i].Inherited, fork.paths[e.ID] = true, fork.head[:i+1]
	}
	m.sessions[p.ID] = fork
	require.NoError(t, errOf(m.s.Fork(m.ctx, p)))
}

func (m *treeMachine) remove(t *rapid.T) {
	id, _ := m.pick(t)
	if rapid.Bool().Draw(t, "only clear") {
		m.sessions[id] = &copiedSession{paths: map[string][]Entry{}}
		require.NoError(t, errOf(m.s.ClearSession(m.ctx, ClearSessionParams{SessionID: id})))
		return
	}
	delete(m.sessions, id)
	require.NoError(t, m.s.DeleteSession(m.ctx, DeleteSessionParams{SessionID: id}))
}

func outlineOf(entries []Entry) (lines []string) {
	for _, e := range entries {
		lines = append(lines, fmt.Sprint(e.Seq, " ", e.ID, " ", e.Type, " ", e.Inherited))
	}
	return lines
}

func (m *treeMachine) compare(t *rapid.T) {
	id, want := m.pick(t)
	m.compareHistory(t, HistoryParams{SessionID: id}, want.head)
	m.compareHistory(t, HistoryParams{SessionID: id, Effective: true}, want.effective())

	spoken := slices.DeleteFunc(slices.Clone(want.effective()), func(e Entry) bool { return !e.isMessage() || strings.TrimSpace(e.Content) == "" })
	recent, err := m.s.RecentMessages(m.ctx, RecentMessagesParams{SessionID: id, Limit: 3})
	require.NoError(t, err)
	omitted := max(0, len(spoken)-3)
	require.Equal(t, outlineOf(spoken[omitted:]), outlineOf(recent.Messages))
	require.Equal(t, int64(omitted), recent.Omitted)

	tokens := map[bool]int64{}
	for _, e := range want.head {
		tokens[e.Inherited] += e.Usage.OutputTokens
	}
	session, err := m.s.Session(m.ctx, id)
	require.NoError(t, err)
	require.Equal(t, []int64{tokens[false], tokens[true]}, []int64{session.Usage.OutputTokens, session.InheritedUsage.OutputTokens})

	tree, err := m.s.Tree(m.ctx, id)
	require.NoError(t, err)
	require.Len(t, tree, len(want.paths))
	for _, e := range tree {
		require.Len(t, want.paths[e.ID], int(e.Seq))
		require.Equal(t, slices.ContainsFunc(want.head, func(on Entry) bool { return on.ID == e.ID }), e.OnPath)
		require.Equal(t, e.ID == session.HeadID, e.Head)
	}

	view, err := m.s.Query(m.ctx, QueryParams{SQL: `SELECT format('%d %s %s %s', seq, id, type, iif(inherited, 'true', 'false')) FROM v_history WHERE session_id = '` + id + `'`})
	require.NoError(t, err)
	var rows []string
	for _, row := range view.Rows {
		rows = append(rows, row[0].(string))
	}
	require.Equal(t, outlineOf(want.head), rows)
}

// compareHistory reads all of a history, its end, and what follows one entry.
func (m *treeMachine) compareHistory(t *rapid.T, p HistoryParams, want []Entry) {
	check := func(p HistoryParams, want []Entry) {
		var got []Entry
		for e, err := range m.s.History(m.ctx, p) {
			require.NoError(t, err)
			got = append(got, e)
		}
		require.Equal(t, outlineOf(want), outlineOf(got), "%+v", p)
	}
	check(p, want)
	if len(want) > 0 {
		i := rapid.IntRange(0, len(want)-1).Draw(t, "from")
		check(HistoryParams{SessionID: p.SessionID, Effective: p.Effective, Last: len(want) - i}, want[i:])
		check(HistoryParams{SessionID: p.SessionID, Effective: p.Effective, After: want[i].ID}, want[i+1:])
		if !p.Effective {
			check(HistoryParams{SessionID: p.SessionID, Before: want[i].ID}, want[:i])
		}
	}
}
