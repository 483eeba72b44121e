//go:build unix

package rig

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

// FeedReader is a host that knows the store only by its feed, and keeps its
// position through every crash. It is for sessions that are never rewound.
type FeedReader struct {
	position string
	event    int64
	entries  map[string][]string // the ids of each session's own entries
}

// NewFeedReader returns a reader at the start of the feed.
func NewFeedReader() *FeedReader {
	return &FeedReader{position: store.FeedOldest, entries: map[string][]string{}}
}

// Check reads on, and requires that the feed has told of all that the store holds, once, and of nothing else.
func (r *FeedReader) Check(t *testing.T, s *store.Store) {
	t.Helper()
	for more := true; more; {
		page, err := s.ReadFeed(t.Context(), store.FeedParams{After: r.position}, 0)
		require.NoError(t, err)
		for _, item := range page.Items {
			require.Contains(t, []int64{r.event, r.event + 1}, item.Event.Position, "a gap in the feed")
			r.take(item)
		}
		r.position, more = page.Next, len(page.Items) > 0
	}
	sessions, err := s.ListSessions(t.Context(), store.ListSessionsParams{IncludeChildren: true, Limit: store.MaxPageSize})
	require.NoError(t, err)
	stored := map[string][]string{}
	for _, session := range sessions.Sessions {
		stored[session.ID] = nil
		for e, err := range s.History(t.Context(), store.HistoryParams{SessionID: session.ID}) {
			require.NoError(t, err)
			if !e.Inherited {
				stored[session.ID] = append(stored[session.ID], e.ID)
			}
		}
	}
	require.Equal(t, stored, r.entries, "the feed differs from the store")
}

func (r *FeedReader) take(item store.FeedItem) {
	r.event = item.Event.Position
	switch id := item.Event.SessionID; {
	case item.Event.Kind == store.EventSessionCreated:
		r.entries[id] = nil
	case item.Event.Kind == store.EventSessionDeleted:
		delete(r.entries, id)
	case item.Entry != nil:
		r.entries[id] = append(r.entries[id], item.Entry.ID)
	}
}
