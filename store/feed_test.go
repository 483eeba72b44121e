package store

import (
	"context"
	"fmt"
	"iter"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// drainFeed reads all that the feed has now, and returns it with the position after it.
func drainFeed(t *testing.T, s *Store, p FeedParams) (items []FeedItem, next string) {
	t.Helper()
	for {
		page := must(s.ReadFeed(t.Context(), p, 0))(t)
		if len(page.Items) == 0 {
			return items, page.Next
		}
		items, p.After = append(items, page.Items...), page.Next
	}
}

func TestTheFeedResumesFromEveryPosition(t *testing.T) {
	f := newFiring(t)
	say(t, f.Store, "a", "one", "two", "three")
	must(f.Fork(t.Context(), ForkParams{SourceID: "a", ID: "b"}))(t)
	say(t, f.Store, "b", "four")
	f.task(AddCronTaskParams{Channel: "general"})
	fire := f.ack(f.oneAfter(time.Hour))

	items, end := drainFeed(t, f.Store, FeedParams{After: "0"})
	var texts []string
	for i, item := range items {
		if item.Entry != nil {
			texts = append(texts, item.Event.SessionID+":"+item.Entry.Content)
		}
		rest, next := drainFeed(t, f.Store, FeedParams{After: item.Position})
		require.Equal(t, items[i+1:], append([]FeedItem{}, rest...))
		require.Equal(t, end, next)
	}
	assert.Equal(t, []string{"a:hello", "a:one", "a:two", "a:three", "b:four"}, texts)

	fires, _ := drainFeed(t, f.Store, FeedParams{After: FeedOldest, Scope: DefaultScope, Kinds: []EventKind{EventFireEnded}})
	require.Len(t, fires, 1)
	assert.Equal(t, &fire, fires[0].Fire)
	none, next := drainFeed(t, f.Store, FeedParams{After: "0", SessionID: "nobody"})
	assert.Empty(t, none)
	assert.Equal(t, end, next, "a filtered reader keeps up")

	for _, position := range []string{"x", "-1", "1.", "1.0", "1.-2", "+1", "99999999999999999999"} {
		require.ErrorIs(t, errOf(f.ReadFeed(t.Context(), FeedParams{After: position}, 0)), ErrInvalid, position)
	}
}

func TestOnlyTheDocumentedKindsCanBeFollowed(t *testing.T) {
	_, table, _ := strings.Cut(string(must(os.ReadFile("../docs/feed.md"))(t)), "## Kinds")
	var documented []EventKind
	for _, match := range regexp.MustCompile("`(\\w+)`").FindAllStringSubmatch(table, -1) {
		documented = append(documented, EventKind(match[1]))
	}
	assert.ElementsMatch(t, documented, eventKinds)
	require.ErrorIs(t, errOf(newFiring(t).ReadFeed(t.Context(), FeedParams{Kinds: []EventKind{"fire_end"}}, 0)), ErrInvalid)
}

func TestALargeAppendComesInPagesAndADeletedOneAsItsEvent(t *testing.T) {
	s := newStore(t)
	texts := strings.Split(strings.Repeat("x", 2*readEntries+1), "")
	say(t, s, "a", texts...)
	appends := FeedParams{After: "0", Kinds: []EventKind{EventEntriesAppended}}
	assert.Len(t, must(s.ReadFeed(t.Context(), appends, 0))(t).Items, readEntries)
	items, _ := drainFeed(t, s, appends)
	require.Len(t, items, len(texts))
	for i, item := range items {
		require.EqualValues(t, i+1, item.Entry.Seq)
	}

	require.NoError(t, s.DeleteSession(t.Context(), DeleteSessionParams{SessionID: "a"}))
	items, _ = drainFeed(t, s, appends)
	require.Len(t, items, 1)
	assert.Nil(t, items[0].Entry)
}

func TestAStalledReaderHoldsUpNobodyAndIsToldItFellBehind(t *testing.T) {
	defer func(window int64) { eventWindow = window }(eventWindow)
	eventWindow = eventTrimStep
	s := newStore(t)
	must(s.CreateSession(t.Context(), CreateSessionParams{ID: "a"}))(t)
	next, stop := iter.Pull2(s.FollowFeed(t.Context(), FeedParams{After: "0"}))
	defer stop()
	_, err, _ := next()
	require.NoError(t, err)

	for range 2 * eventTrimStep {
		say(t, s, "a", "more")
	}
	_, err, _ = next()
	require.ErrorIs(t, err, ErrFellBehind)
	assert.Less(t, countRows(t, s, `events`), 2*eventTrimStep)
	items, _ := drainFeed(t, s, FeedParams{After: FeedOldest})
	assert.Len(t, items, countRows(t, s, `events`))
	require.ErrorIs(t, errOf(s.ReadFeed(t.Context(), FeedParams{After: "9999"}, 0)), ErrFellBehind)
}

func TestFollowHistoryLosesAndRepeatsNothing(t *testing.T) {
	const total = 100
	reader := newStore(t)
	writer := openAt(t, reader.Home(), Options{SyncNormal: true})
	say(t, writer, "a", "1")
	written := make(chan error, 1)
	go func() {
		var err error
		for i := 2; i <= total && err == nil; i++ {
			_, err = writer.Append(t.Context(), AppendParams{SessionID: "a", Entries: []Entry{UserMessage(fmt.Sprint(i))}})
		}
		written <- err
	}()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	seen := 0
	for e, err := range reader.FollowHistory(ctx, HistoryParams{SessionID: "a"}) {
		if seen == total {
			require.ErrorIs(t, err, ErrNotFound)
			return
		}
		require.NoError(t, err)
		seen++
		require.Equal(t, fmt.Sprint(seen), e.Content)
		if seen == total {
			require.NoError(t, <-written)
			require.NoError(t, writer.DeleteSession(ctx, DeleteSessionParams{SessionID: "a"}))
		}
	}
	t.Fatal("the history ended without saying why")
}
