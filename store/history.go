package store

import (
	"context"
	"encoding/json"
	"iter"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// HistoryParams chooses part of a session's history. With only a SessionID, it is all of it.
type HistoryParams struct {
	SessionID string
	// Channel, in place of SessionID, is the session that this channel of Scope points at.
	Scope, Channel string
	// Effective is what a model should see: the latest compaction, then the
	// entries from its FirstKept on, without any compaction among them.
	Effective bool
	// After and Before are entry ids, and are themselves left out. To read in
	// pages, stop early and pass the last id seen as After.
	After, Before string
	// Last, if not 0, keeps only that many entries from the end.
	Last int
}

// History yields a session's entries, oldest first, as they were when the loop
// began. It holds no connection while it yields. If the session is deleted or
// cleared meanwhile, it yields an error; it never just ends short.
func (s *Store) History(ctx context.Context, p HistoryParams) iter.Seq2[Entry, error] {
	return s.stream(ctx, func(tx *sqlite.Tx) (session sessionState, spans []span, err error) {
		if p.Last < 0 {
			return session, nil, fault.Invalidf("last %d is negative", p.Last)
		}
		session, err = findTarget(tx, Target{p.SessionID, p.Scope, p.Channel})
		if err != nil {
			return session, nil, err
		}
		spans, err = p.spans(tx, session)
		return session, spans, err
	})
}

// spans works out what to read, without reading it.
func (p *HistoryParams) spans(tx *sqlite.Tx, session sessionState) ([]span, error) {
	end, err := endBefore(tx, session, p.Before)
	if err != nil {
		return nil, err
	}
	var after node
	if p.After != "" {
		after, err = findOnPath(tx, session.sessionRef, p.After, session.Head)
		if err != nil {
			return nil, err
		}
	}
	if p.Effective && end.CompactionSeq > 0 {
		spans, err := effectiveSpans(tx, end)
		return lastEntries(spansAfter(spans, after.place), p.Last), err
	}
	first := after.Seq + 1
	if p.Last > 0 {
		first = max(first, end.Seq-int64(p.Last)+1)
	}
	return pathTo(tx, end.place, first)
}

// endBefore returns the parent of the entry before, or the head if that is empty.
func endBefore(tx *sqlite.Tx, session sessionState, before string) (node, error) {
	if before == "" {
		return nodeAt(tx, session.Head)
	}
	n, err := findEntry(tx, session.sessionRef, before)
	if err != nil {
		return node{}, err
	}
	return ancestorAt(tx, n.place, n.Seq-1)
}

// lastEntries trims spans to their last n entries, or not at all if n is 0.
func lastEntries(spans []span, n int) []span {
	for i, left := len(spans)-1, int64(n); i >= 0 && n > 0; i-- {
		left -= spans[i].Last - spans[i].First + 1
		if left <= 0 {
			spans[i].First -= left
			return spans[i:]
		}
	}
	return spans
}

// How much one read takes before it lets go of its connection.
const (
	readEntries = 512
	readBytes   = 1 << 20
)

// stream yields the entries of the spans that plan chooses, a short read at a time.
func (s *Store) stream(ctx context.Context, plan func(*sqlite.Tx) (sessionState, []span, error)) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		var (
			session sessionState
			spans   []span
			batch   []Entry
		)
		for planned := false; !planned || len(spans) > 0; planned = true {
			clear(batch) // or a large entry would stay in memory during the next read
			var left []span
			err := s.db.Read(ctx, func(tx *sqlite.Tx) (err error) {
				if planned {
					err = checkStillThere(tx, session)
				} else {
					session, spans, err = plan(tx)
				}
				if err == nil {
					batch, left, err = readSpans(tx, session.PK, spans, batch[:0])
				}
				return err
			})
			if err != nil {
				yield(Entry{}, err)
				return
			}
			spans = left
			for _, e := range batch {
				if !yield(e, nil) {
					return
				}
			}
		}
	}
}

func checkStillThere(tx *sqlite.Tx, session sessionState) error {
	there, err := sqlite.Value[bool](tx, `SELECT 1 FROM sessions WHERE pk = ?`, session.PK)
	if err == nil && !there {
		err = fault.NotFoundf("session %q was deleted while its history was being read", session.ID)
	}
	return err
}

const entryColumns = `
	id, seq, parent_id, turn, type, role, content, time, tool_name, tool_call_id, tool_status, operation_id,
	input_tokens AS "usage.input_tokens", output_tokens AS "usage.output_tokens",
	cache_read_tokens AS "usage.cache_read_tokens", cache_write_tokens AS "usage.cache_write_tokens",
	cost / 1e9 AS "usage.cost_usd", first_kept, key, ` + wholePayload + ` AS payload, author, attachments`

const selectEntries = `SELECT ` + entryColumns + ` FROM entries`

// readSpans appends one read's worth of entries to batch, and returns the spans
// that are left. It takes one statement, however many branches they are on.
// No span may be empty. After an error, spans is as it was.
func readSpans(tx *sqlite.Tx, session int64, spans []span, batch []Entry) ([]Entry, []span, error) {
	if len(spans) == 0 {
		return batch, nil, nil
	}
	encoded, err := json.Marshal(spans[:min(len(spans), readEntries)])
	if err != nil {
		return nil, nil, err
	}
	type row struct {
		Entry
		Branch int64
	}
	size, seq := 0, spans[0].First
	// CROSS JOIN keeps the spans' order and the index that within each, so nothing needs sorting.
	for e, err := range sqlite.Rows[row](tx, `
		SELECT branch,`+entryColumns+`
		FROM (SELECT value AS span FROM json_each(?))
		CROSS JOIN entries ON branch = span ->> 'Branch' AND seq BETWEEN span ->> 'First' AND span ->> 'Last'`, json.RawMessage(encoded)) {
		if err != nil {
			return nil, nil, err
		}
		if e.Branch != spans[0].Branch || e.Seq != seq {
			break
		}
		e.Inherited = spans[0].Session != session
		batch, size, seq = append(batch, e.Entry), size+e.size()+len(e.ToolCallID), seq+1
		if seq > spans[0].Last {
			spans = spans[1:]
			if len(spans) == 0 {
				return batch, nil, nil
			}
			seq = spans[0].First
		}
		if len(batch) >= readEntries || size >= readBytes {
			spans[0].First = seq
			return batch, spans, nil
		}
	}
	return nil, nil, fault.NotFoundf("entry %d is gone: the history was cleared while it was being read", seq)
}

// entryAt reads one entry as a session sees it.
func entryAt(tx *sqlite.Tx, session int64, at place) (Entry, error) {
	e, err := sqlite.Value[Entry](tx, selectEntries+` WHERE branch = ? AND seq = ?`, at.Branch, at.Seq)
	if err != nil {
		return Entry{}, err
	}
	e.Inherited, err = sqlite.Value[bool](tx, `SELECT session IS NOT ? FROM branches WHERE pk = ?`, session, at.Branch)
	return e, err
}

// Entry returns one entry of a session's tree.
func (s *Store) Entry(ctx context.Context, sessionID, entryID string) (Entry, error) {
	return read(ctx, s, func(tx *sqlite.Tx) (Entry, error) {
		session, err := findSession(tx, sessionID)
		if err != nil {
			return Entry{}, err
		}
		n, err := findEntry(tx, session.sessionRef, entryID)
		if err != nil {
			return Entry{}, err
		}
		return entryAt(tx, session.PK, n.place)
	})
}
