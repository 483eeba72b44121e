//go:build unix

package model

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/stemma-store/stemma/store"
)

func outline(entries []store.Entry) (lines []string) {
	for _, e := range entries {
		lines = append(lines, fmt.Sprintln(e.Seq, e.ID, e.ParentID, e.Turn, e.Type, e.Content, e.Key, e.FirstKept, e.Inherited, e.Time.Unix()))
	}
	return lines
}

// compareLists follows every step, so a step that changes what it should not is caught at once.
func (m *machine) compareLists(t *rapid.T) {
	var want, got []string
	for _, s := range m.sessions {
		tokens, inherited := map[bool]int64{}, 0
		for _, e := range s.head {
			tokens[e.Inherited] += e.Usage.OutputTokens
			if e.Inherited {
				inherited++
			}
		}
		want = append(want, fmt.Sprintln("session", s.id, s.title, s.archived, cmp.Or(s.owner, &session{}).id, cmp.Or(s.source, &session{}).id,
			s.head.last().ID, len(s.head), inherited, s.head.last().Turn, len(s.head.spoken()), tokens[false], tokens[true], s.spent))
		for name, task := range s.tasks {
			want = append(want, fmt.Sprintln("task", s.id, name, task.paused, task.next.Unix(), task.channel))
		}
	}
	for name, s := range m.channels {
		want = append(want, fmt.Sprintln("channel", name, s.id))
	}

	for p := (store.ListSessionsParams{Archived: store.ArchivedInclude, IncludeChildren: true, Limit: 5}); ; {
		page := must(m.ListSessions(m.ctx, p))(t)
		for _, s := range page.Sessions {
			got = append(got, fmt.Sprintln("session", s.ID, s.Title, s.Archived, s.OwnerID, s.SourceID,
				s.HeadID, s.Entries, s.InheritedEntries, s.Turns, s.Messages, s.Usage.OutputTokens, s.InheritedUsage.OutputTokens, s.Spent.OutputTokens))
		}
		p.Page = page.Next
		if p.Page == "" {
			break
		}
	}
	delivered := map[string]bool{}
	for _, task := range must(m.ListCronTasks(m.ctx, store.ListCronTasksParams{Limit: 1000}))(t).Tasks {
		if task.Channel != "" && !task.Paused && !task.Archived {
			require.False(t, delivered[task.Name], "channel %s gets job %s twice", task.Channel, task.Name)
			delivered[task.Name] = true
		}
		got = append(got, fmt.Sprintln("task", task.Tags[store.SessionTag], task.Name, task.Paused, task.NextAt.Unix(), task.Channel))
	}
	for _, c := range must(m.ListChannels(m.ctx, store.ListChannelsParams{}))(t).Channels {
		got = append(got, fmt.Sprintln("channel", c.Channel, c.SessionID))
	}
	require.Equal(t, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)))
	require.Equal(t, m.cursor, must(m.Cursor(m.ctx, ""))(t).Value)
	require.Equal(t, m.spent, must(m.Usage(m.ctx, store.UsageParams{}))(t).Total.Usage.OutputTokens)
}

func (m *machine) compareSession(t *rapid.T, s *session) {
	m.compareHistory(t, store.HistoryParams{SessionID: s.id}, s.head)
	m.compareHistory(t, store.HistoryParams{SessionID: s.id, Effective: true}, s.head.effective())
	m.compareLog(t, s)

	spoken, recent := s.head.effective().spoken(), must(m.RecentMessages(m.ctx, store.RecentMessagesParams{SessionID: s.id, Limit: 3}))(t)
	omitted := max(0, len(spoken)-3)
	require.Equal(t, outline(spoken[omitted:]), outline(recent.Messages))
	require.Equal(t, int64(omitted), recent.Omitted)

	onPath := func(p path) bool { return len(p) <= len(s.head) && s.head[len(p)-1].ID == p.last().ID }
	want, got := map[string]string{}, map[string]string{}
	for _, p := range s.tree {
		want["entry "+p.last().ID] = fmt.Sprint(len(p), onPath(p), p.last().ID == s.head.last().ID)
	}
	for _, e := range must(m.Tree(m.ctx, s.id))(t) {
		got["entry "+e.ID] = fmt.Sprint(e.Seq, e.OnPath, e.Head)
	}
	for agent, b := range s.bindings {
		want["binding "+agent] = fmt.Sprint(b.native, b.seen != s.head.spoken().last().ID)
	}
	for _, b := range must(m.Bindings(m.ctx, store.Target{SessionID: s.id}))(t) {
		got["binding "+b.Agent] = fmt.Sprint(b.NativeID, b.Outdated != "")
	}
	for name, content := range s.files {
		want["file "+name] = content
	}
	for _, f := range must(m.ListFiles(m.ctx, store.ListFilesParams{SessionID: s.id}))(t).Files {
		got["file "+f.Path] = string(must(io.ReadAll(must(m.OpenFile(m.ctx, s.id, f.Path))(t)))(t))
	}
	for depth, ancestor := 0, s; ancestor != nil; depth, ancestor = depth-1, ancestor.source {
		want[fmt.Sprint("ancestor ", depth)] = fmt.Sprint(ancestor.id, ancestor.deleted)
	}
	for _, r := range must(m.Lineage(m.ctx, s.id))(t) {
		if r.Depth <= 0 {
			got[fmt.Sprint("ancestor ", r.Depth)] = fmt.Sprint(r.ID, r.Gone)
		}
	}
	require.Equal(t, want, got)

	// These cost more, and a search also moves the index on, which deletion must cope with either way.
	if p := drawPath(t, s); oneIn(t, 4, "search") && strings.HasPrefix(p.last().Content, "n") {
		hits := must(m.Search(m.ctx, store.SearchParams{Query: p.last().Content, SessionID: s.id}))(t).Hits
		require.Equal(t, onPath(p), len(hits) == 1 && hits[0].EntryID == p.last().ID, "%v", hits)
	}
	if oneIn(t, 6, "view") {
		var ids [][]any
		for _, e := range s.head {
			ids = append(ids, []any{e.ID, fmt.Sprint(e.Inherited)})
		}
		view := `SELECT id, iif(inherited, 'true', 'false') FROM v_history WHERE session_id = '` + s.id + `' ORDER BY seq`
		require.Equal(t, fmt.Sprint(ids), fmt.Sprint(must(m.Query(m.ctx, store.QueryParams{SQL: view, Timeout: time.Minute}))(t).Rows))
	}
}

// compareHistory reads all of a history, its end, and what is on each side of one entry.
func (m *machine) compareHistory(t *rapid.T, p store.HistoryParams, want path) {
	check := func(p store.HistoryParams, want path) {
		var got path
		for e, err := range m.History(m.ctx, p) {
			require.NoError(t, err)
			got = append(got, e)
		}
		require.Equal(t, outline(want), outline(got), "%+v", p)
	}
	check(p, want)
	if len(want) == 0 {
		return
	}
	i := rapid.IntRange(0, len(want)-1).Draw(t, "from")
	switch draw(t, "part", "last", "after", "before") {
	case "last":
		p.Last, want = len(want)-i, want[i:]
	case "after":
		p.After, want = want[i].ID, want[i+1:]
	case "before":
		if !p.Effective {
			p.Before, want = want[i].ID, want[:i]
		}
	}
	check(p, want)
}
