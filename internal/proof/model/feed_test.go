//go:build unix

package model

import (
	"cmp"
	"maps"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/stemma-store/stemma/store"
)

// feedReader is a host that knows the store only by its feed.
type feedReader struct {
	position string
	// facts are the sessions that exist and are archived, the channels' sessions, and the entries announced.
	facts map[string]string
}

// compareFeed reads what the last step announced. That must be enough to know the model's sessions, channels and entries.
func (m *machine) compareFeed(t *rapid.T) {
	r := &m.feed
	if r.facts == nil {
		r.position, r.facts = store.FeedOldest, map[string]string{}
	}
	for more := true; more; {
		page := must(m.ReadFeed(m.ctx, store.FeedParams{After: r.position}, 0))(t)
		for _, item := range page.Items {
			r.take(item)
		}
		r.position, more = page.Next, len(page.Items) > 0
	}
	want := map[string]string{}
	for _, s := range m.sessions {
		want["session "+s.id] = map[bool]string{false: "open", true: "archived"}[s.archived]
		for _, p := range s.tree {
			if e := p.last(); !e.Inherited {
				require.Equal(t, s.id, r.facts["entry "+e.ID], "entry %s was not announced", e.ID)
			}
		}
	}
	for name, s := range m.channels {
		want["channel "+name] = s.id
	}
	got := maps.Clone(r.facts)
	maps.DeleteFunc(got, func(fact, _ string) bool { return fact[0] == 'e' })
	require.Equal(t, want, got)
}

func (r *feedReader) take(item store.FeedItem) {
	switch e := item.Event; e.Kind {
	case store.EventSessionCreated, store.EventSessionUnarchived:
		r.facts["session "+e.SessionID] = "open"
	case store.EventSessionArchived:
		r.facts["session "+e.SessionID] = "archived"
	case store.EventSessionDeleted:
		delete(r.facts, "session "+e.SessionID)
	case store.EventChannelMoved:
		r.facts["channel "+e.Channel] = e.New
	case store.EventChannelClosed:
		delete(r.facts, "channel "+e.Channel)
	case store.EventEntriesAppended:
		r.facts["entry "+cmp.Or(item.Entry, &store.Entry{}).ID] = e.SessionID
	}
}

// requireFeedVoid follows a restore. The reader then goes on from now, as nothing that it knows has changed.
func (m *machine) requireFeedVoid(t *rapid.T) {
	require.ErrorIs(t, errOf(m.ReadFeed(m.ctx, store.FeedParams{After: m.feed.position}, 0)), store.ErrFellBehind)
	m.feed.position = must(m.ReadFeed(m.ctx, store.FeedParams{}, 0))(t).Next
}
