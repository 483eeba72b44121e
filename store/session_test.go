package store

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func listedIDs(t *testing.T, s *Store, p ListSessionsParams) []string {
	t.Helper()
	ids := []string{}
	for {
		page := must(s.ListSessions(t.Context(), p))(t)
		for _, session := range page.Sessions {
			ids = append(ids, session.ID)
		}
		p.Page = page.Next
		if p.Page == "" {
			return ids
		}
	}
}

func TestAnUntitledSessionIsNamedByItsFirstPrompt(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	name := func(id string) string { return must(s.Session(ctx, id))(t).Name() }
	start := add(t, s, "a", AgentMessage("hello"), UserMessage(" "))
	assert.Empty(t, name("a"))

	add(t, s, "a", UserMessage("\n  When is\n\thigh tide?"), UserMessage("second"))
	must(s.Fork(ctx, ForkParams{SourceID: "a", ID: "fork"}))(t)
	add(t, s, "fork", UserMessage("third"))
	must(s.Fork(ctx, ForkParams{SourceID: "fork", ID: "far"}))(t)
	require.NoError(t, s.DeleteSession(ctx, DeleteSessionParams{SessionID: "fork"}))
	add(t, s, "far", UserMessage("fourth"))
	assert.Equal(t, []string{"When is high tide?", "When is high tide?"}, []string{name("a"), name("far")})
	assert.Empty(t, must(s.Session(ctx, "a"))(t).Title)

	must(s.Rewind(ctx, RewindParams{SessionID: "a", EntryID: start[0].ID}))(t)
	assert.Empty(t, name("a"))
	add(t, s, "a", UserMessage(strings.Repeat("潮", 500)))
	assert.Equal(t, strings.Repeat("潮", 100), name("a"))

	titled := must(s.UpdateSession(ctx, UpdateSessionParams{SessionID: "a", Title: new("Tides")}))(t)
	assert.Equal(t, []string{"Tides", ""}, []string{titled.Name(), titled.FirstPrompt})
	assert.Empty(t, must(s.ClearSession(ctx, ClearSessionParams{SessionID: "far"}))(t).Name())
}

func TestSessionRoundTrip(t *testing.T) {
	s, clock := newStoreWithClock(t)
	created := must(s.CreateSession(t.Context(), CreateSessionParams{
		ID: "a", Title: "t", Agent: "ag", Model: "m", Provider: "p", SystemPrompt: "sp", CWD: "/w", Metadata: json.RawMessage(`{"n": 9007199254740993, "x": 1}`),
	}))(t)
	want := Session{
		ID: "a", Title: "t", Agent: "ag", Model: "m", Provider: "p", ChosenModel: "m", SystemPrompt: "sp", CWD: "/w", Metadata: json.RawMessage(`{"n": 9007199254740993, "x": 1}`),
		CreatedAt: clock.Now(), UpdatedAt: clock.Now(),
	}
	assert.Equal(t, want, created)
	assert.False(t, created.HasHistory())

	clock.advance(time.Second)
	must(s.UpdateSession(t.Context(), UpdateSessionParams{SessionID: "a", Title: new(""), Model: new("m2"), MergeMetadata: json.RawMessage(`{"x":null,"y":2}`)}))(t)
	want.Title, want.Model, want.ChosenModel, want.Metadata, want.UpdatedAt = "", "m2", "m2", json.RawMessage(`{"n":9007199254740993,"y":2}`), clock.Now()
	assert.Equal(t, want, must(s.Session(t.Context(), "a"))(t))

	assert.ErrorIs(t, errOf(s.CreateSession(t.Context(), CreateSessionParams{ID: "a"})), ErrConflict)
	assert.ErrorIs(t, errOf(s.Session(t.Context(), "b")), ErrNotFound)
}

func TestIDsAreExact(t *testing.T) {
	s := newStore(t)
	ids := []string{"team/a", "team_a", "Team/a", "team/a ", "team%", "..", "é", "e\u0301", "'; --", strings.Repeat("x", MaxIDBytes)}
	for _, id := range ids {
		say(t, s, id, id)
	}
	for _, id := range ids {
		assert.Equal(t, []string{id}, historyTexts(t, s, id))
	}
}

func TestListSessions(t *testing.T) {
	s, clock := newStoreWithClock(t)
	for _, p := range []CreateSessionParams{
		{ID: "a", CWD: "/one", Metadata: json.RawMessage(`{"team":"x","n":1,"ok":true}`)},
		{ID: "b", CWD: "/two", Agent: "claude", Metadata: json.RawMessage(`{"team":"x","a.b":"dot"}`)},
		{ID: "c", CWD: "/one"},
		{ID: "old", Title: "Last year's Chives"},
		{ID: "child", OwnerID: "a"},
	} {
		must(s.CreateSession(t.Context(), p))(t)
	}
	must(s.ArchiveSession(t.Context(), "old"))(t)
	must(s.SetBinding(t.Context(), SetBindingParams{Target: Target{SessionID: "c"}, Agent: "claude", NativeID: "n"}))(t)
	must(s.SetChannel(t.Context(), SetChannelParams{Channel: "room", SessionID: "c"}))(t)
	clock.advance(time.Second)
	say(t, s, "a", "newest")

	for want, p := range map[string]ListSessionsParams{
		"[a c b]":           {Limit: 1},
		"[a child old c b]": {Limit: 2, Archived: ArchivedInclude, IncludeChildren: true},
		"[child old]":       {Match: "CHI", Archived: ArchivedInclude, IncludeChildren: true},
		"[old]":             {Archived: ArchivedOnly},
		"[a c]":             {CWD: "/one"},
		"[c b]":             {Agent: "claude"},
		"[child]":           {OwnerID: "a"},
		"[a b]":             {NoChannel: true},
		"[a]":               {Metadata: map[string]string{"team": "x", "n": "1", "ok": "true"}},
		"[b]":               {Metadata: map[string]string{"a.b": "dot"}},
		"[]":                {Metadata: map[string]string{"team": "X"}},
	} {
		assert.Equal(t, want, fmt.Sprint(listedIDs(t, s, p)))
	}
	assert.Equal(t, "a", must(s.LatestSession(t.Context(), ListSessionsParams{}))(t).ID)
	assert.ErrorIs(t, errOf(s.LatestSession(t.Context(), ListSessionsParams{CWD: "/none"})), ErrNotFound)
}

func TestBadInputChangesNothing(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	say(t, s, "a", "hello")
	before := dumpTables(t, s)
	create := func(p CreateSessionParams) error { return errOf(s.CreateSession(ctx, p)) }
	appendTwo := func(e Entry) error {
		return errOf(s.Append(ctx, AppendParams{SessionID: "new", Create: true, Entries: []Entry{UserMessage("fine"), e}}))
	}
	for want, err := range map[string]error{
		"id is 513 bytes":                     create(CreateSessionParams{ID: strings.Repeat("x", MaxIDBytes+1)}),
		"control character":                   create(CreateSessionParams{ID: "a\x00b"}),
		"title is not valid UTF-8":            create(CreateSessionParams{Title: "\xff"}),
		"metadata must be a JSON object":      create(CreateSessionParams{Metadata: json.RawMessage(` null`)}),
		"metadata: not valid JSON":            create(CreateSessionParams{Metadata: json.RawMessage(`{"a"}`)}),
		"metadata is 1048584 bytes":           create(CreateSessionParams{Metadata: json.RawMessage(`{"a":"` + strings.Repeat("x", MaxFieldBytes) + `"}`)}),
		`entry 2: type "note"`:                appendTwo(Entry{Type: "note"}),
		"entry 2: content and payload":        appendTwo(UserMessage(string(make([]byte, MaxEntryBytes+1)))),
		"entry 2: content is not valid UTF-8": appendTwo(UserMessage("\xc3")),
		"payload: JSON is nested":             appendTwo(Entry{Type: EntryOther, Payload: json.RawMessage(strings.Repeat("[", 501) + strings.Repeat("]", 501))}),
		"entry 2: usage":                      appendTwo(Entry{Type: EntryOther, Usage: Usage{InputTokens: -1}}),
		"entry 2: time":                       appendTwo(Entry{Type: EntryOther, Time: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}),
		"only for a compaction":               appendTwo(Entry{Type: EntryOther, FirstKept: "x"}),
		"limit 1001":                          errOf(s.ListSessions(ctx, ListSessionsParams{Limit: 1001})),
		`page "nonsense"`:                     errOf(s.ListSessions(ctx, ListSessionsParams{Page: "nonsense"})),
		`cron "sometimes"`:                    errOf(s.Fork(ctx, ForkParams{SourceID: "a", Cron: "sometimes"})),
		"turn 2 is past the end":              errOf(s.Fork(ctx, ForkParams{SourceID: "a", Turn: new(int64(2))})),
		"channel is empty":                    errOf(s.OpenChannel(ctx, OpenChannelParams{})),
	} {
		assert.ErrorIs(t, err, ErrInvalid, want)
		assert.ErrorContains(t, err, want)
	}
	assert.Equal(t, before, dumpTables(t, s))
}

func TestDeletedIDAdoptsNothing(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	say(t, s, "a", "one", "two")
	must(s.CreateSession(ctx, CreateSessionParams{ID: "child", OwnerID: "a"}))(t)
	must(s.AddCronTask(ctx, AddCronTaskParams{SessionID: "child", Expr: "0 9 * * *", Prompt: "p"}))(t)
	must(s.SetChannel(ctx, SetChannelParams{Channel: "room", SessionID: "a"}))(t)
	must(s.SetBinding(ctx, SetBindingParams{Target: Target{SessionID: "a"}, Agent: "x", NativeID: "n"}))(t)
	must(s.Fork(ctx, ForkParams{SourceID: "a", ID: "b", Cron: ForkCronNone}))(t)

	require.NoError(t, s.DeleteSession(ctx, DeleteSessionParams{SessionID: "a"}))
	assert.ErrorIs(t, s.DeleteSession(ctx, DeleteSessionParams{SessionID: "a"}), ErrNotFound)
	assert.NoError(t, s.DeleteSession(ctx, DeleteSessionParams{SessionID: "a", MissingOK: true}))

	assert.False(t, must(s.CreateSession(ctx, CreateSessionParams{ID: "a"}))(t).HasHistory())
	assert.Len(t, must(s.Lineage(ctx, "a"))(t), 1)
	assert.Empty(t, listedIDs(t, s, ListSessionsParams{OwnerID: "a"}))
	for _, table := range []string{"channels", "bindings", "cron_tasks", "cron_tags"} {
		assert.Zero(t, countRows(t, s, table), table)
	}
}

func TestClearKeepsCronAndChannels(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	add(t, s, "a", Entry{Type: EntryUserMessage, Content: "secret", Key: "k"})
	must(s.AddCronTask(ctx, AddCronTaskParams{SessionID: "a", Expr: "0 9 * * *", Prompt: "p"}))(t)
	must(s.SetChannel(ctx, SetChannelParams{Channel: "room", SessionID: "a"}))(t)
	must(s.SetBinding(ctx, SetBindingParams{Target: Target{SessionID: "a"}, Agent: "x", NativeID: "n"}))(t)

	assert.False(t, must(s.ClearSession(ctx, ClearSessionParams{SessionID: "a"}))(t).HasHistory())
	for table, want := range map[string]int{"entries": 0, "branches": 0, "bindings": 0, "channels": 1, "cron_tasks": 1} {
		assert.Equal(t, want, countRows(t, s, table), table)
	}
	assert.Equal(t, int64(1), add(t, s, "a", Entry{Type: EntryUserMessage, Content: "again", Key: "k"})[0].Seq)
}

func TestSessionsAreListedInOrderHoweverCloseTheirTimes(t *testing.T) {
	s, clock := newStoreWithClock(t)
	r := rand.New(rand.NewPCG(1, 0))
	var want []string
	for range 150 {
		clock.advance(time.Duration(1 + r.IntN(int(8*time.Millisecond))))
		id := fmt.Sprint("s", r.IntN(12))
		if slices.Contains(want, id) && r.IntN(4) == 0 {
			must(s.UpdateSession(t.Context(), UpdateSessionParams{SessionID: id, Title: new("t")}))(t)
		} else {
			say(t, s, id, "hello")
		}
		want = slices.Insert(slices.DeleteFunc(want, func(other string) bool { return other == id }), 0, id)
		require.Equal(t, want, listedIDs(t, s, ListSessionsParams{Limit: 5}))
	}
}
