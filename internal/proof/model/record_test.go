//go:build unix

package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

// splice sometimes repeats an earlier one, wherever the head has gone since.
func (m *machine) splice(t *rapid.T) {
	s := m.find(m.drawID(t))
	if s == nil {
		return
	}
	if len(s.splices) > 0 && oneIn(t, 3, "retry") {
		require.True(t, must(m.Splice(m.ctx, draw(t, "earlier", s.splices...)))(t).Repeated)
		return
	}
	p := store.SpliceParams{SessionID: s.id, Key: m.newName(), Drop: rapid.IntRange(0, 3).Draw(t, "drop"), Token: m.drawToken(t, s)}
	kept := s.head[:max(0, len(s.head)-p.Drop)]
	if !oneIn(t, 3, "only drop") {
		p.Entries = m.drawEntries(t, kept)
	}
	var headErr error
	p.ExpectHead, headErr = drawExpected(t, s.head.last().ID)
	if m.expect(t, cmp.Or(headErr, when(p.Drop > len(s.head), store.ErrConflict), m.fence(s, p.Token)), errOf(m.Splice(m.ctx, p))) {
		s.rewindTo(kept)
		m.add(s, p.Entries...)
		s.splices = append(s.splices, p)
	}
}

const project = "p"

// sendRecords appends a prompt to a session's log, or begins a log under a free id. It too may be a retry.
func (m *machine) sendRecords(t *rapid.T) {
	id := m.drawID(t)
	s := m.find(id)
	if s == nil || !s.logged {
		s, id = nil, m.newName()
	}
	if s != nil && len(s.batches) > 0 && oneIn(t, 3, "retry") {
		require.True(t, must(transcript.AppendRecords(m.ctx, m.Store, draw(t, "earlier", s.batches...)))(t).Repeated)
		return
	}
	e := store.Entry{ID: m.newName(), Type: store.EntryUserMessage}
	e.Content = draw(t, "content", e.ID, "key "+secret)
	p := transcript.AppendRecordsParams{
		RecordKey: store.RecordKey{Project: project, NativeID: id}, Key: e.ID, Token: m.drawToken(t, s),
		Records: []json.RawMessage{fmt.Appendf(nil, `{"type":"user","uuid":%q,"message":{"content":%q}}`, e.ID, e.Content)},
	}
	var want error
	if s != nil {
		p.RecordKey, want = m.logOf(t, s)[0].RecordKey, m.fence(s, p.Token)
	}
	if !m.expect(t, want, errOf(transcript.AppendRecords(m.ctx, m.Store, p))) {
		return
	}
	if s == nil {
		s = m.create(id, nil)
	}
	m.add(s, e)
	s.logged, s.batches = true, append(s.batches, p)
}

func (m *machine) logOf(t *rapid.T, s *session) []store.RecordLog {
	return must(m.ListLogs(m.ctx, store.ListLogsParams{SessionID: s.id}))(t).Logs
}

// compareLog requires a session's log to be its history, as these records take no branch of their own.
func (m *machine) compareLog(t *rapid.T, s *session) {
	logs := m.logOf(t, s)
	require.Equal(t, s.logged, len(logs) == 1)
	if !s.logged {
		return
	}
	var got path
	for p := (store.ReadLogParams{RecordKey: logs[0].RecordKey, Limit: 1 + len(s.head)/2}); ; {
		page := must(m.ReadLog(m.ctx, p))(t)
		got, p.Page = slices.Concat(got, page.Entries), page.Next
		if p.Page == "" {
			break
		}
	}
	require.Equal(t, outline(s.head), outline(got))
}
