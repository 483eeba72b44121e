package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// ErrFellBehind is returned for a position that the feed no longer holds. Read
// the state that you need afresh, and follow from now. It is also an [ErrConflict].
var ErrFellBehind = fault.Conflictf("the reader fell behind the feed")

// FeedOldest is the position just before the oldest event that the feed holds.
const FeedOldest = "oldest"

// FeedItem is an event with what it refers to. An append gives an item for each entry.
type FeedItem struct {
	// Position is where to go on from once this item has been dealt with.
	Position string `json:"position"`
	Event    Event  `json:"event"`
	// Entry is set for [EventEntriesAppended], and Fire for [EventFireEnded],
	// unless it has been deleted since.
	Entry *Entry `json:"entry,omitempty"`
	Fire  *Fire  `json:"fire,omitempty"`
	// Approval is set for the events of one, in the state that it has now.
	Approval *Approval `json:"approval,omitempty" doc:"For approval_requested and approval_ended, the approval as it is now, unless it has been deleted since."`
}

// FeedParams chooses part of the feed. The zero value is all that happens from now on.
type FeedParams struct {
	// After is a position from the feed, or [FeedOldest]. Empty is now.
	After string
	// SessionID, Scope and Kinds, if set, must match the event.
	SessionID string
	Scope     string
	Kinds     []EventKind
}

// FeedPage is a stretch of the feed.
type FeedPage struct {
	Items []FeedItem `json:"items"`
	// Next is the position to go on from. It is set even if there are no items.
	Next string `json:"next"`
}

// ReadFeed returns the items after a position, waiting for up to wait if there are none.
func (s *Store) ReadFeed(ctx context.Context, p FeedParams, wait time.Duration) (FeedPage, error) {
	if err := cmp.Or(checkName("session id", p.SessionID), checkName("scope", p.Scope), checkKinds(p.Kinds), checkWait(wait)); err != nil {
		return FeedPage{}, err
	}
	page := FeedPage{Items: []FeedItem{}, Next: p.After}
	err := s.awaitFor(ctx, wait, func() (bool, error) {
		for more := true; more && len(page.Items) == 0; {
			err := s.db.Read(ctx, func(tx *sqlite.Tx) (err error) {
				more, err = page.fill(tx, p)
				return err
			})
			if err != nil {
				return false, err
			}
		}
		return len(page.Items) > 0, nil
	})
	if err != nil {
		return FeedPage{}, err
	}
	return page, nil
}

// eventKinds are those that a reader may ask for. It would wait for ever for any other.
var eventKinds = []EventKind{
	EventSessionCreated, EventSessionUpdated, EventSessionArchived, EventSessionUnarchived, EventSessionCleared,
	EventSessionDeleted, EventSessionForked, EventSessionRewound, EventEntriesAppended, EventTurnBegan, EventTurnEnded,
	EventTurnQueued, EventTurnCancelled, EventTurnAcked, EventMessageHeld,
	EventChannelMoved, EventChannelClosed, EventBindingChanged, EventFireEnded, EventTaskMoved, EventTaskPaused,
	EventFilePut, EventFileDeleted, EventFilesSnapshotted, EventApprovalRequested, EventApprovalEnded,
	EventInstanceCreated, EventInstanceStopped, EventInstanceCondemned, EventBackupTaken, EventBackupRestored, EventRedacted,
}

func checkKinds(kinds []EventKind) error {
	for _, kind := range kinds {
		if !slices.Contains(eventKinds, kind) {
			return fault.Invalidf("kind %.64q is not one of %v", kind, eventKinds)
		}
	}
	return nil
}

// FollowFeed yields what any process commits, in order, until ctx ends or there is
// an error. It holds nothing while it yields, so a slow reader delays nobody; one
// that is too slow gets [ErrFellBehind]. The feed holds the last 131,072 events.
func (s *Store) FollowFeed(ctx context.Context, p FeedParams) iter.Seq2[FeedItem, error] {
	return func(yield func(FeedItem, error) bool) {
		for p := p; ; {
			page, err := s.ReadFeed(ctx, p, time.Hour)
			if err != nil {
				yield(FeedItem{}, err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			p.After = page.Next
		}
	}
}

// FollowHistory is [Store.History], and then each entry that is appended to the
// session, with none lost or repeated in between. After a rewind or a clear,
// Seq starts again from lower down. It fails if the session is deleted.
func (s *Store) FollowHistory(ctx context.Context, p HistoryParams) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		var (
			newest   int64
			followed string
		)
		past := s.stream(ctx, func(tx *sqlite.Tx) (session sessionState, spans []span, err error) {
			if p.Last < 0 || p.Before != "" {
				return session, nil, fault.Invalidf("a history cannot be followed with before, or with a negative last")
			}
			session, err = findTarget(tx, Target{p.SessionID, p.Scope, p.Channel})
			if err != nil {
				return session, nil, err
			}
			followed = session.ID
			newest, err = newestEvent(tx)
			if err != nil {
				return session, nil, err
			}
			spans, err = p.spans(tx, session)
			return session, spans, err
		})
		for e, err := range past {
			if !yield(e, err) || err != nil {
				return
			}
		}
		for item, err := range s.FollowFeed(ctx, FeedParams{After: feedPlace{Event: newest}.String(), SessionID: followed}) {
			if item.Event.Kind == EventSessionDeleted {
				err = fault.NotFoundf("session %q was deleted", followed)
			}
			if err != nil {
				yield(Entry{}, err)
				return
			}
			if item.Entry != nil && !yield(*item.Entry, nil) {
				return
			}
		}
	}
}

// feedPlace is a position: after an event, or if Seq is set, after that entry inside it.
type feedPlace struct{ Event, Seq int64 }

func (p feedPlace) String() string {
	if p.Seq == 0 {
		return strconv.FormatInt(p.Event, 10)
	}
	return fmt.Sprintf("%d.%d", p.Event, p.Seq)
}

// firstEvent is the first event that has more to give.
func (p feedPlace) firstEvent() int64 {
	if p.Seq == 0 {
		return p.Event + 1
	}
	return p.Event
}

func findFeedPlace(position string, newest int64) (feedPlace, error) {
	floor := eventFloor(newest)
	switch position {
	case "":
		return feedPlace{Event: newest}, nil
	case FeedOldest:
		return feedPlace{Event: floor}, nil
	}
	event, seq, _ := strings.Cut(position, ".")
	var at feedPlace
	at.Event, _ = strconv.ParseInt(event, 10, 64)
	at.Seq, _ = strconv.ParseInt(seq, 10, 64)
	switch {
	case at.String() != position || at.Event < 0 || at.Seq < 0:
		return at, fault.Invalidf("position %.64q is not one from the feed, or %q", position, FeedOldest)
	case at.Event > newest:
		return at, fmt.Errorf("%w: position %s is void: it is past the feed's end, %d, as after a restore (read the state again and follow from now)", ErrFellBehind, at, newest)
	case at.firstEvent() <= floor:
		return at, fmt.Errorf("%w: position %s is void: it is older than the feed's start, %d, or from before a restore (read the state again and follow from now)", ErrFellBehind, at, floor)
	}
	return at, nil
}

func newestEvent(tx *sqlite.Tx) (int64, error) {
	return sqlite.Value[int64](tx, `SELECT max(pk) FROM events`)
}

type eventRow struct {
	Event
	Session, Branch int64
}

// fill adds one short read's worth of items, and reports whether the feed has more.
func (page *FeedPage) fill(tx *sqlite.Tx, p FeedParams) (bool, error) {
	newest, err := newestEvent(tx)
	if err != nil {
		return false, err
	}
	at, err := findFeedPlace(page.Next, newest)
	if err != nil {
		return false, err
	}
	end := feedPlace{Event: min(newest, at.Event+readEntries)}
	events, err := sqlite.Select[eventRow](tx, `
		SELECT pk AS position, time, kind, session, session_id, scope, channel, agent, subject_id, old, new, reason, branch, first_seq, last_seq
		FROM events WHERE pk BETWEEN ?1 AND ?2 AND ?3 IN ('', session_id) AND ?4 IN ('', scope) ORDER BY pk`,
		at.firstEvent(), end.Event, p.SessionID, p.Scope)
	if err != nil {
		return false, err
	}
	size := 0
	for _, e := range events {
		if len(p.Kinds) > 0 && !slices.Contains(p.Kinds, e.Kind) {
			continue
		}
		shown, err := showEvent(tx, &e)
		if err != nil {
			return false, err
		}
		if !shown {
			continue
		}
		items, whole, err := e.items(tx, at)
		if err != nil {
			return false, err
		}
		for _, item := range items {
			page.Items, page.Next, size = append(page.Items, item), item.Position, size+item.size()
		}
		if !whole || len(page.Items) >= readEntries || size >= readBytes {
			return true, nil
		}
	}
	page.Next = end.String()
	return end.Event < newest, nil
}

// items returns at least one of the event's items after a place, and whether they are its last.
func (e *eventRow) items(tx *sqlite.Tx, after feedPlace) ([]FeedItem, bool, error) {
	bare := FeedItem{Position: feedPlace{Event: e.Position}.String(), Event: e.Event}
	if e.Kind == EventFireEnded {
		fire, found, err := lookUpFire(tx, `f.key = ?`, e.SubjectID)
		if found {
			fire.Fire, err = showFire(tx, fire)
			bare.Fire = &fire.Fire
		}
		return []FeedItem{bare}, true, err
	}
	if e.Kind == EventApprovalRequested || e.Kind == EventApprovalEnded {
		var err error
		bare.Approval, err = feedApproval(tx, e.SubjectID)
		return []FeedItem{bare}, true, err
	}
	if e.Kind != EventEntriesAppended {
		return []FeedItem{bare}, true, nil
	}
	first := e.FirstSeq
	if after.Event == e.Position {
		first = max(first, after.Seq+1)
	}
	spans, err := pathTo(tx, place{e.Branch, e.LastSeq}, first)
	if err != nil {
		return nil, false, err
	}
	entries, left, err := readSpans(tx, e.Session, spans, nil)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return nil, false, err
	}
	if len(entries) == 0 {
		return []FeedItem{bare}, true, nil
	}
	items := make([]FeedItem, len(entries))
	for i := range entries {
		items[i] = bare
		items[i].Entry = &entries[i]
		if entries[i].Seq < e.LastSeq {
			items[i].Position = feedPlace{e.Position, entries[i].Seq}.String()
		}
	}
	return items, len(left) == 0, nil
}

func (item *FeedItem) size() int {
	switch {
	case item.Entry != nil:
		return item.Entry.size()
	case item.Fire != nil:
		return len(item.Fire.Prompt) + len(item.Fire.Reply)
	case item.Approval != nil:
		return len(item.Approval.Arguments) + len(item.Approval.Reason)
	}
	return len(item.Event.Reason)
}
