package store

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"slices"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

const (
	// windowReach is the most entries that a window has on either side of its anchor, counted or not.
	windowReach = 2500
	// toolReach is how far apart a call and its result are looked for, as in v_tool_calls.
	toolReach = 1000
)

// WindowParams chooses a stretch of a history for a person to read. Entries of
// type other are bookkeeping: they are in the window, but do not count toward its size.
type WindowParams struct {
	SessionID string
	// Through is any entry of the session's tree, and defaults to EntryID. If the
	// history has left it, the window is on its branch, which is followed to the tip.
	Through string
	// The anchor is the entry EntryID, moved on by Offset. With no EntryID it
	// is at the depth Offset; if that is 0 too, it is just past the end.
	EntryID string
	Offset  int64
	// Before counts entries ahead of the anchor, and After those from it on.
	Before, After int
	// AtLeast makes a smaller window start earlier.
	AtLeast int
}

// Window is a stretch of a history, which [Store.WindowEntries] reads.
type Window struct {
	// First and Last are the depths of its entries. It is empty if Last is less.
	First, Last int64
	// End is the depth of the last entry on its path, and TipID that entry.
	End   int64
	TipID string
	// Rewound says that the path is a branch which the history has left, after the entry at depth Shared.
	Rewound bool
	Shared  int64
	// Branches are those that leave the path within the window, in order.
	Branches []Branch

	session sessionState
	spans   []span
}

// Window finds a stretch of a history. Its cost does not depend on the history's length.
func (s *Store) Window(ctx context.Context, p WindowParams) (Window, error) {
	if p.Offset < 0 || min(p.Before, p.After, p.AtLeast) < 0 {
		return Window{}, fault.Invalidf("a window's offset and sizes cannot be negative")
	}
	return read(ctx, s, func(tx *sqlite.Tx) (Window, error) {
		view, err := findPathView(tx, p.SessionID, cmp.Or(p.Through, p.EntryID))
		if err != nil {
			return Window{}, err
		}
		w := Window{End: view.tip.Seq, TipID: view.tip.ID, Rewound: view.tip.place != view.session.Head, Shared: view.shared(), session: view.session}
		w.First, w.Last, err = p.bounds(tx, view)
		if err != nil {
			return Window{}, err
		}
		w.spans, err = withToolPartners(tx, view.path, w.First, w.Last)
		if err != nil {
			return Window{}, err
		}
		after := w.First
		if after == 1 {
			after = 0 // another root
		}
		w.Branches, err = view.branches(tx, after, w.Last)
		return w, err
	})
}

// WindowEntries yields a window's entries, oldest first, as [Store.History] does. So that no call
// is seen without its result, it also yields the calls and results outside the window that pair with one inside.
func (s *Store) WindowEntries(ctx context.Context, w Window) iter.Seq2[Entry, error] {
	return s.stream(ctx, func(tx *sqlite.Tx) (sessionState, []span, error) {
		return w.session, slices.Clone(w.spans), checkStillThere(tx, w.session)
	})
}

func (p *WindowParams) bounds(tx *sqlite.Tx, view pathView) (first, last int64, err error) {
	anchor := min(p.Offset, view.tip.Seq+1)
	if p.EntryID != "" {
		n, err := findOnPath(tx, view.session.sessionRef, p.EntryID, view.tip.place)
		if err != nil {
			return 0, 0, err
		}
		anchor += n.Seq
	}
	if anchor == 0 || anchor > view.tip.Seq {
		anchor = view.tip.Seq + 1
	}
	later, counted, err := countOff(tx, view.path.between(anchor, anchor+windowReach-1), false, p.After)
	if err != nil {
		return 0, 0, err
	}
	earlier, _, err := countOff(tx, view.path.between(anchor-windowReach, anchor-1), true, max(p.Before, p.AtLeast-counted))
	return anchor - earlier, anchor + later - 1, err
}

// countOff goes along a path, or back along it, until it has passed limit entries
// that count and the bookkeeping beyond them. It returns how many it passed, and how many of those count.
func countOff(tx *sqlite.Tx, p path, backward bool, limit int) (passed int64, counted int, _ error) {
	if limit == 0 {
		return 0, 0, nil
	}
	query := `SELECT type <> 'other' FROM entries WHERE branch = ? AND seq BETWEEN ? AND ? ORDER BY seq`
	if backward {
		slices.Reverse(p)
		query += ` DESC`
	}
	for _, s := range p {
		for counts, err := range sqlite.Rows[bool](tx, query, s.Branch, s.First, s.Last) {
			if err != nil || counts && counted == limit {
				return passed, counted, err
			}
			if counts {
				counted++
			}
			passed++
		}
	}
	return passed, counted, nil
}

// toolStep is a call or a result, without its content.
type toolStep struct {
	Seq        int64
	ToolCallID string
	IsCall     bool
}

func toolSteps(tx *sqlite.Tx, p path) ([]toolStep, error) {
	if len(p) == 0 {
		return nil, nil
	}
	encoded, err := json.Marshal(p)
	if err != nil {
		return nil, err
	}
	return sqlite.Select[toolStep](tx, `
		SELECT seq, tool_call_id, type = 'tool_call' AS is_call
		FROM (SELECT value AS span FROM json_each(?))
		CROSS JOIN entries ON branch = span ->> 'Branch' AND seq BETWEEN span ->> 'First' AND span ->> 'Last'
		WHERE type IN ('tool_call', 'tool_result') AND tool_call_id IS NOT NULL`, json.RawMessage(encoded))
}

// withToolPartners returns the spans of p from first to last, and of the other half of each pair that they split.
func withToolPartners(tx *sqlite.Tx, p path, first, last int64) ([]span, error) {
	spans := p.between(first, last)
	inside, err := toolSteps(tx, spans)
	if err != nil {
		return nil, err
	}
	noResult, noCall := map[string]bool{}, map[string]bool{}
	for _, step := range inside {
		switch {
		case step.IsCall:
			noResult[step.ToolCallID] = true
		case noResult[step.ToolCallID]:
			delete(noResult, step.ToolCallID)
		default:
			noCall[step.ToolCallID] = true
		}
	}
	calls, callsErr := findPartners(tx, p.between(first-toolReach, first-1), noCall, true)
	results, resultsErr := findPartners(tx, p.between(last+1, last+toolReach), noResult, false)
	return slices.Concat(calls, spans, results), cmp.Or(callsErr, resultsErr)
}

// findPartners returns a span for the last call on p with each of some ids, or for the first
// result. Some agents use an id again, so only the nearest step that has it can be the partner.
func findPartners(tx *sqlite.Tx, p path, wanted map[string]bool, calls bool) (found []span, _ error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	steps, err := toolSteps(tx, p)
	if calls {
		slices.Reverse(steps)
	}
	for _, step := range steps {
		if wanted[step.ToolCallID] && step.IsCall == calls {
			found = append(found, p.between(step.Seq, step.Seq)...)
		}
		delete(wanted, step.ToolCallID)
	}
	if calls {
		slices.Reverse(found)
	}
	return found, err
}
