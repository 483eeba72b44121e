package store

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/failpoint"
)

// holding returns the context of a request with a new token.
func holding(t *testing.T, s *Store, p CreateTokenParams) context.Context {
	t.Helper()
	g := must(s.Authenticate(t.Context(), must(s.CreateToken(t.Context(), p))(t).Secret))(t)
	return must(g.Admit(t.Context(), g.Access))(t)
}

func listedUnder(ctx context.Context, t *testing.T, s *Store, p ListSessionsParams) (ids []string) {
	for _, session := range must(s.ListSessions(ctx, p))(t).Sessions {
		ids = append(ids, session.ID)
	}
	return ids
}

func TestAdmit(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	require.ErrorIs(t, errOf(GrantOf(ctx).Admit(ctx, AccessRead)), ErrForbidden)
	require.ErrorIs(t, errOf(HomeGrant().Admit(ctx, "")), ErrForbidden)
	require.ErrorIs(t, errOf(s.NewGrant(ctx, GrantParams{})), ErrInvalid)
	require.ErrorIs(t, errOf(s.NewGrant(ctx, GrantParams{Scope: "bot", All: true})), ErrInvalid)

	say(t, s, "a", "hi")
	all := must(s.NewGrant(ctx, GrantParams{All: true, ReadOnly: true}))(t)
	require.ErrorContains(t, errOf(all.Admit(ctx, AccessWrite)), "read-only")
	must(s.Session(must(all.Admit(ctx, AccessRead))(t), "a"))(t)
	held := must(must(s.NewGrant(ctx, GrantParams{Scope: "bot"}))(t).Admit(ctx, AccessRead))(t)
	require.ErrorIs(t, errOf(s.Session(held, "a")), ErrNotFound)
	assert.Empty(t, must(s.Search(held, SearchParams{Query: "hi"}))(t).Hits, "a grant with no sessions finds nothing")
	must(s.Session(WithoutGrant(held), "a"))(t)
}

func TestAGrantShowsNoRelativeOutsideIt(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	say(t, s, "outside-source", "inherited word")
	must(s.SetChannel(ctx, SetChannelParams{Channel: "c", SessionID: "outside-source"}))(t)
	must(s.AddCronTask(ctx, AddCronTaskParams{SessionID: "outside-source", Expr: "@daily", Prompt: "x", Channel: "c"}))(t)
	must(s.Fork(ctx, ForkParams{SourceID: "outside-source", ID: "mine", Channel: "c", Cron: ForkCronNone}))(t)
	must(s.Fork(ctx, ForkParams{SourceID: "mine", ID: "outside-fork"}))(t)
	say(t, s, "outside-source", "outside word")
	say(t, s, "outside-fork", "outside word")
	must(s.CreateSession(ctx, CreateSessionParams{ID: "child", OwnerID: "mine"}))(t)
	must(s.CreateSession(ctx, CreateSessionParams{ID: "grandchild", OwnerID: "child"}))(t)
	say(t, s, "grandchild", "own word")

	held := holding(t, s, CreateTokenParams{SessionID: "mine"})
	found := must(s.Search(held, SearchParams{Query: "word"}))(t)
	assert.Len(t, found.Hits, 2)
	assert.ElementsMatch(t, []string{"mine", "child", "grandchild"}, listedUnder(held, t, s, ListSessionsParams{IncludeChildren: true}))
	for _, shown := range []any{
		found, must(s.Session(held, "mine"))(t), must(s.ListSessions(held, ListSessionsParams{}))(t), must(s.Export(held, "mine"))(t),
		must(s.Lineage(held, "mine"))(t), must(s.Family(held, "mine"))(t), must(s.ReadFeed(held, FeedParams{After: FeedOldest}, 0))(t),
		must(s.Search(held, SearchParams{Query: "word", Channel: "c"}))(t), must(s.ListCronTasks(held, ListCronTasksParams{}))(t),
	} {
		text := string(must(json.Marshal(shown))(t))
		assert.Contains(t, text, "mine")
		assert.NotContains(t, text, "outside")
	}

	held = holding(t, s, CreateTokenParams{SessionID: "child"})
	assert.Equal(t, []string{"child"}, listedUnder(held, t, s, ListSessionsParams{}))
	assert.Empty(t, must(s.Session(held, "child"))(t).OwnerID)
}

func TestAMovedTaskLeavesItsRepliesBehind(t *testing.T) {
	s, clock := newStoreWithClock(t)
	ctx := t.Context()
	say(t, s, "outside", "hi")
	task := must(s.AddCronTask(ctx, AddCronTaskParams{SessionID: "outside", Expr: "@hourly", Prompt: "x"}))(t)
	clock.advance(time.Hour)
	fire := must(s.ClaimFires(ctx, ClaimFiresParams{}))(t)[0]
	turn := must(s.BeginTurn(ctx, BeginTurnParams{Target: Target{SessionID: "outside"}, Prompt: "x", FireKey: fire.Key}))(t)
	must(s.EndTurn(ctx, EndTurnParams{Token: turn.Token, Reply: "outside"}))(t)
	must(s.Fork(ctx, ForkParams{SourceID: "outside", ID: "mine", Cron: ForkCronMove, Turn: new(int64(0))}))(t)
	clock.advance(time.Hour)

	held := holding(t, s, CreateTokenParams{SessionID: "mine"})
	again := must(s.ClaimFires(held, ClaimFiresParams{}))(t)[0]
	require.ErrorIs(t, errOf(s.BeginTurn(held, BeginTurnParams{Target: Target{SessionID: "mine"}, Prompt: "x", FireKey: fire.Key})), ErrConflict)
	for _, shown := range []any{
		again, must(s.AckFire(held, AckFireParams{Token: again.Token}))(t), must(s.ListFires(held, ListFiresParams{TaskID: task.ID}))(t),
		must(s.ReadFeed(held, FeedParams{After: FeedOldest}, 0))(t),
	} {
		text := string(must(json.Marshal(shown))(t))
		assert.Contains(t, text, fire.Key)
		assert.NotContains(t, text, "outside")
	}
}

func TestAMovedTaskLeavesItsErrorBehind(t *testing.T) {
	s, clock := newStoreWithClock(t)
	ctx := t.Context()
	say(t, s, "outside", "hi")
	task := must(s.AddCronTask(ctx, AddCronTaskParams{SessionID: "outside", Expr: "@hourly", Prompt: "x"}))(t)
	clock.advance(time.Hour)
	must(s.AckFire(ctx, AckFireParams{Token: must(s.ClaimFires(ctx, ClaimFiresParams{}))(t)[0].Token, Error: "outside"}))(t)
	must(s.Fork(ctx, ForkParams{SourceID: "outside", ID: "mine", Cron: ForkCronMove, Turn: new(int64(0))}))(t)
	held, about := holding(t, s, CreateTokenParams{SessionID: "mine"}), CronOutlookParams{TaskID: task.ID}
	assert.Equal(t, "outside", must(s.CronOutlook(ctx, about))(t).Error)

	outlook := must(s.CronOutlook(held, about))(t)
	assert.Equal(t, CronRetrying, outlook.State)
	assert.Empty(t, outlook.Error)
	clock.advance(10 * time.Minute)
	retry := must(s.ClaimFires(held, ClaimFiresParams{}))(t)[0]
	for _, shown := range []any{retry, must(s.CronOutlook(held, about))(t), must(s.ListFires(held, ListFiresParams{TaskID: task.ID}))(t)} {
		assert.NotContains(t, string(must(json.Marshal(shown))(t)), "outside")
	}
}

func TestASessionStaysWithItsLastScope(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	one, two := holding(t, s, CreateTokenParams{Scope: "one"}), holding(t, s, CreateTokenParams{Scope: "two"})
	message := BeginTurnParams{Target: Target{Scope: "one", Channel: "c"}, Prompt: "hi", MessageID: "m"}
	id := must(s.EndTurn(one, EndTurnParams{Token: must(s.BeginTurn(one, message))(t).Token}))(t).SessionID
	seenBy := func() []bool { return []bool{errOf(s.Session(one, id)) == nil, errOf(s.Session(two, id)) == nil} }
	point := func(scope string) {
		must(s.SetChannel(ctx, SetChannelParams{Scope: scope, Channel: "c", SessionID: id}))(t)
	}

	must(s.ResetChannel(one, ResetChannelParams{Scope: "one", Channel: "c"}))(t)
	assert.Equal(t, []bool{true, false}, seenBy())
	point("two")
	assert.Equal(t, []bool{false, true}, seenBy())
	require.ErrorIs(t, errOf(s.BeginTurn(one, message)), ErrConflict, "a redelivery does not reach it")
	require.ErrorIs(t, errOf(s.SetChannel(one, SetChannelParams{Scope: "one", Channel: "c", SessionID: id})), ErrNotFound)
	point("one")
	assert.Equal(t, []bool{true, true}, seenBy())
	require.NoError(t, s.CloseChannel(one, CloseChannelParams{Scope: "one", Channel: "c"}))
	assert.Equal(t, []bool{false, true}, seenBy())
	require.NoError(t, s.CloseChannel(two, CloseChannelParams{Scope: "two", Channel: "c"}))
	assert.Equal(t, []bool{false, true}, seenBy())
	assert.Empty(t, must(s.Doctor(ctx, DoctorParams{}))(t).Damage())
}

func TestAGrantCannotBeWidened(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	must(s.OpenChannel(ctx, OpenChannelParams{Scope: "bot", Channel: "c", Session: CreateSessionParams{ID: "a", Agent: "careful"}}))(t)
	task := must(s.AddCronTask(ctx, AddCronTaskParams{SessionID: "a", Name: "job", Expr: "@daily", Prompt: "x", Agent: "careful", Paused: true}))(t)
	session, scope := holding(t, s, CreateTokenParams{SessionID: "a", Access: AccessRun}), holding(t, s, CreateTokenParams{Scope: "bot", Access: AccessRun})
	writer := holding(t, s, CreateTokenParams{Scope: "bot"})
	before := dumpTables(t, s)

	refused := []error{
		errOf(s.Fork(session, ForkParams{SourceID: "a", Scope: "bot", Channel: "c"})),
		errOf(s.ResetChannel(session, ResetChannelParams{Scope: "bot", Channel: "c"})),
		errOf(s.SetChannel(session, SetChannelParams{Scope: "bot", Channel: "new", SessionID: "a"})),
		s.CloseChannel(session, CloseChannelParams{Scope: "bot", Channel: "c"}),
		errOf(s.QueueTurn(session, QueueTurnParams{BeginTurnParams: BeginTurnParams{Target: Target{Scope: "bot", Channel: "c"}, Prompt: "x"}})),
		errOf(s.Fork(scope, ForkParams{SourceID: "a", Scope: "bot", Channel: "new", CWD: "/"})),
		errOf(s.OpenChannel(scope, OpenChannelParams{Scope: "bot", Channel: "new", Session: CreateSessionParams{CWD: "/"}})),
		errOf(s.OpenChannel(writer, OpenChannelParams{Scope: "bot", Channel: "new", Session: CreateSessionParams{Agent: "bold"}})),
	}
	for _, held := range []context.Context{session, scope} {
		refused = append(refused,
			errOf(s.Fork(held, ForkParams{SourceID: "a"})),
			errOf(s.CreateSession(held, CreateSessionParams{})),
			errOf(s.CreateSession(held, CreateSessionParams{OwnerID: "a", ID: "the-hosts-next"})),
			errOf(s.CreateSession(held, CreateSessionParams{OwnerID: "a", CWD: "/"})),
			errOf(s.BeginTurn(held, BeginTurnParams{Prompt: "x"})),
			errOf(s.UpdateSession(held, UpdateSessionParams{SessionID: "a", CWD: new("/")})),
			errOf(s.UpdateSession(held, UpdateSessionParams{SessionID: "a", Agent: new("bold")})),
			errOf(s.UpdateSession(held, UpdateSessionParams{SessionID: "a", SystemPrompt: new("")})),
			errOf(s.AddCronTask(held, AddCronTaskParams{SessionID: "a", Expr: "@daily", Prompt: "x", Agent: "careful"})),
			errOf(s.AddCronTask(held, AddCronTaskParams{SessionID: "a", Name: "job", Expr: "@daily", Prompt: "y"})),
			errOf(s.ResumeCronTask(held, task.ID)),
			s.DeleteCronTask(held, task.ID),
			errOf(s.ClaimFires(held, ClaimFiresParams{WithAgent: true})))
	}
	for i, err := range refused {
		require.ErrorIs(t, err, ErrForbidden, i)
	}
	assert.Equal(t, before, dumpTables(t, s))

	child := must(s.CreateSession(session, CreateSessionParams{OwnerID: "a"}))(t)
	must(s.Session(scope, child.ID))(t)
	must(s.BeginTurn(writer, BeginTurnParams{Target: Target{SessionID: "a"}, Prompt: "x", Agent: "bold"}))(t)
	assert.Equal(t, "careful", must(s.Session(ctx, "a"))(t).Agent, "a turn of its own does not choose the host's next agent")
}

func TestForkingUnderAGrantStartsNoMoreAgents(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	must(s.OpenChannel(ctx, OpenChannelParams{Scope: "bot", Channel: "c", Session: CreateSessionParams{ID: "a"}}))(t)
	must(s.CreateSession(ctx, CreateSessionParams{OwnerID: "a"}))(t)
	must(s.AddCronTask(ctx, AddCronTaskParams{SessionID: "a", Name: "quiet", Expr: "@daily", Prompt: "x", Agent: "codex"}))(t)
	must(s.AddCronTask(ctx, AddCronTaskParams{SessionID: "a", Name: "report", Expr: "@daily", Prompt: "y", Agent: "codex", Scope: "bot", Channel: "c"}))(t)
	held := holding(t, s, CreateTokenParams{Scope: "bot"})
	const live = `SELECT name, session_id FROM v_cron WHERE agent <> '' AND NOT paused ORDER BY name`

	thread := must(s.Fork(held, ForkParams{SourceID: "a", Scope: "bot", Channel: "thread"}))(t)
	assert.Len(t, thread.Notices, 2)
	same := must(s.Fork(held, ForkParams{SourceID: "a", Scope: "bot", Channel: "c"}))(t)
	assert.Equal(t, [][]any{{"quiet", "a"}, {"report", same.ID}}, queryRows(t, s, live))

	decoy := must(s.ResetChannel(held, ResetChannelParams{Scope: "bot", Channel: "thread", Cron: ResetCronKeep}))(t)
	must(s.AddCronTask(held, AddCronTaskParams{SessionID: decoy.SessionID, Name: "report", Expr: "@hourly", Prompt: "z", Scope: "bot", Channel: "thread"}))(t)
	_, _ = s.SetChannel(held, SetChannelParams{Scope: "bot", Channel: "thread", SessionID: thread.ID}) // a namesake would take over
	assert.Len(t, queryRows(t, s, live), 2)
}

func TestEachScopeHasItsOwnForkKeys(t *testing.T) {
	s := newStore(t)
	var forks []string
	for _, scope := range []string{"one", "two", "one"} {
		held := holding(t, s, CreateTokenParams{Scope: scope})
		source := must(s.OpenChannel(held, OpenChannelParams{Scope: scope, Channel: "c"}))(t).SessionID
		forks = append(forks, must(s.Fork(held, ForkParams{SourceID: source, Scope: scope, Channel: "thread", Key: "k"}))(t).ID)
	}
	assert.NotEqual(t, forks[0], forks[1])
	assert.Equal(t, forks[0], forks[2])
}

func TestAGrantScansNoTable(t *testing.T) {
	s := newStore(t)
	must(s.OpenChannel(t.Context(), OpenChannelParams{Channel: "c", Session: CreateSessionParams{ID: "a"}}))(t)
	ran := map[string][]any{}
	func() {
		defer failpoint.Watch(func(query string, args []any) { ran[query] = slices.Clone(args) })()
		for _, p := range []CreateTokenParams{{SessionID: "a"}, {Scope: DefaultScope}} {
			held := holding(t, s, p)
			must(s.Append(held, AppendParams{SessionID: "a", Entries: []Entry{UserMessage("hi")}}))(t)
			must(s.EndTurn(held, EndTurnParams{Token: must(s.BeginTurn(held, BeginTurnParams{Target: Target{SessionID: "a"}, Prompt: "x"}))(t).Token}))(t)
			must(s.Channel(held, "", "c"))(t)
			must(s.ListSessions(held, ListSessionsParams{}))(t)
			must(s.Search(held, SearchParams{Query: "hi"}))(t)
			must(s.ReadFeed(held, FeedParams{After: FeedOldest}, 0))(t)
			must(s.ClaimFires(held, ClaimFiresParams{}))(t)
		}
	}()
	for _, query := range slices.Sorted(maps.Keys(ran)) {
		assert.Empty(t, scansIn(t, s, query, ran[query]...), query)
	}
}
