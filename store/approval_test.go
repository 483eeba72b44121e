package store

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/sqlite"
)

func ask(t *testing.T, s *Store, turn BegunTurn, timeout time.Duration) Approval {
	t.Helper()
	return must(s.RequestApproval(t.Context(), RequestApprovalParams{Token: turn.Token, Tool: "order", Arguments: `{"crates":40}`, Timeout: timeout}))(t)
}

func pendingApprovals(t *testing.T, s *Store) []Approval {
	t.Helper()
	return must(s.ListApprovals(t.Context(), ListApprovalsParams{}))(t).Approvals
}

func approvalEvents(t *testing.T, s *Store) (states []string) {
	t.Helper()
	p := FeedParams{After: FeedOldest, Kinds: []EventKind{EventApprovalRequested, EventApprovalEnded}}
	for _, item := range must(s.ReadFeed(t.Context(), p, 0))(t).Items {
		assert.Equal(t, "room", item.Event.Channel)
		assert.Equal(t, item.Event.SubjectID, item.Approval.ID)
		states = append(states, item.Event.New)
	}
	return states
}

func TestOneAnswerToAnApprovalWins(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	other := openAt(t, s.Home(), Options{SyncNormal: true})
	a := ask(t, s, must(s.BeginTurn(ctx, message("m1")))(t), 0)
	require.Equal(t, []Approval{a}, pendingApprovals(t, other))

	var answering sync.WaitGroup
	errs := make([]error, 6)
	for i := range errs {
		answering.Go(func() {
			p := DecideApprovalParams{ID: a.ID, Decision: []Decision{DecisionAllow, DecisionDeny}[i%2], By: fmt.Sprint(i)}
			_, errs[i] = []*Store{s, other}[i/3].DecideApproval(ctx, p)
		})
	}
	a = must(s.AwaitApproval(ctx, a.ID))(t)
	answering.Wait()
	for i, err := range errs {
		if fmt.Sprint(i) == a.DecidedBy {
			require.NoError(t, err)
			assert.Equal(t, []ApprovalState{ApprovalAllowed, ApprovalDenied}[i%2], a.State)
			continue
		}
		require.ErrorIs(t, err, ErrConflict)
		require.ErrorContains(t, err, fmt.Sprintf("already %s by %q", a.State, a.DecidedBy))
	}
	assert.Empty(t, pendingApprovals(t, s))
	assert.Equal(t, []string{"pending", string(a.State)}, approvalEvents(t, s))
}

func TestAnUnansweredApprovalIsADenial(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(t *testing.T, s *Store, clock *clock, turn BegunTurn)
		want ApprovalState
	}{
		"its deadline passes": {func(t *testing.T, s *Store, clock *clock, turn BegunTurn) {
			must(s.RenewTurn(t.Context(), RenewTurnParams{Token: turn.Token, Lease: time.Hour}))(t)
			clock.advance(DefaultApprovalTimeout)
		}, ApprovalExpired},
		"its turn ends": {func(t *testing.T, s *Store, _ *clock, turn BegunTurn) {
			must(s.EndTurn(t.Context(), EndTurnParams{Token: turn.Token}))(t)
		}, ApprovalWithdrawn},
		"its turn is cancelled": {func(t *testing.T, s *Store, _ *clock, turn BegunTurn) {
			must(s.CancelTurn(t.Context(), CancelTurnParams{TurnID: turn.ID}))(t)
			require.ErrorIs(t, errOf(s.RequestApproval(t.Context(), RequestApprovalParams{Token: turn.Token, Tool: "order"})), ErrConflict)
		}, ApprovalWithdrawn},
		"its host dies": {func(_ *testing.T, _ *Store, clock *clock, _ BegunTurn) { clock.advance(DefaultLease) }, ApprovalWithdrawn},
		"its turn is taken again": {func(t *testing.T, s *Store, clock *clock, _ BegunTurn) {
			clock.advance(DefaultLease)
			require.Equal(t, 2, must(s.BeginTurn(t.Context(), message("m1")))(t).Attempts)
		}, ApprovalWithdrawn},
	} {
		t.Run(name, func(t *testing.T) {
			s, clock := newStoreWithClock(t)
			turn := must(s.BeginTurn(t.Context(), message("m1")))(t)
			a := ask(t, s, turn, 0)
			c.end(t, s, clock, turn)

			assert.Empty(t, pendingApprovals(t, s))
			assert.Zero(t, countRows(t, s, `approvals a JOIN turns t ON t.pk = a.turn WHERE a.state = 'pending' AND t.state <> 'running'`))
			require.ErrorIs(t, errOf(s.DecideApproval(t.Context(), DecideApprovalParams{ID: a.ID, Decision: DecisionAllow})), ErrConflict)
			assert.Equal(t, c.want, must(s.AwaitApproval(t.Context(), a.ID))(t).State)
			assert.Equal(t, []string{"pending", string(c.want)}, approvalEvents(t, s))
			assert.Equal(t, [][]any{{string(c.want)}}, queryRows(t, s, `SELECT state FROM v_approvals`))
		})
	}
}

func TestWhatMayAskForApproval(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	turn := must(s.BeginTurn(ctx, message("m1")))(t)
	for _, id := range []string{"c1", "c2"} {
		must(s.CheckTool(ctx, CheckToolParams{SessionID: turn.SessionID, Token: turn.Token, Step: "1", CallID: id, Tool: "order"}))(t)
	}
	p := RequestApprovalParams{Token: turn.Token, CallID: "c2", Tool: "order"}
	require.ErrorContains(t, errOf(s.RequestApproval(ctx, p)), `duplicate of "c1"`)

	p.CallID, p.Key = "c1", "k"
	first := must(s.RequestApproval(ctx, p))(t)
	assert.Equal(t, first, must(s.RequestApproval(ctx, p))(t))
	p.Arguments = "others"
	require.ErrorIs(t, errOf(s.RequestApproval(ctx, p)), ErrConflict)

	must(s.EndTurn(ctx, EndTurnParams{Token: turn.Token}))(t)
	require.ErrorIs(t, errOf(s.RequestApproval(ctx, RequestApprovalParams{Token: turn.Token, Tool: "order"})), ErrLeaseLost)
	require.ErrorIs(t, errOf(s.AwaitApproval(ctx, "none")), ErrNotFound)
}

func TestApprovalsBelongToTheirSession(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	approve := func(id string) (sessionID string) {
		turn := must(s.BeginTurn(ctx, message(id)))(t)
		a := must(s.RequestApproval(ctx, RequestApprovalParams{Token: turn.Token, Tool: "curl", Arguments: `{"key":"` + leakedTail + `"}`}))(t)
		must(s.DecideApproval(ctx, DecideApprovalParams{ID: a.ID, Decision: DecisionDeny, By: leakedTail, Reason: "not " + leakedTail}))(t)
		must(s.EndTurn(ctx, EndTurnParams{Token: turn.Token, Reply: "No."}))(t)
		return turn.SessionID
	}
	id := approve("m1")
	assert.Equal(t, map[string]int{"approvals.arguments": 1, "approvals.decided_by": 1, "approvals.reason": 1},
		must(s.Redact(ctx, RedactParams{Secret: leakedTail}))(t).Replaced)
	assert.NotContains(t, fmt.Sprint(queryRows(t, s, `SELECT * FROM v_approvals`)), leakedTail)

	must(s.Fork(ctx, ForkParams{SourceID: id}))(t)
	must(s.Rewind(ctx, RewindParams{SessionID: id, Turns: 1}))(t)
	assert.Len(t, must(s.ListApprovals(ctx, ListApprovalsParams{SessionID: id, All: true}))(t).Approvals, 1)
	assert.Equal(t, 1, countRows(t, s, "approvals"), "a fork copies none, and a rewind takes none back")

	must(s.ClearSession(ctx, ClearSessionParams{SessionID: id}))(t)
	assert.Zero(t, countRows(t, s, "approvals"))
	approve("m2")
	require.NoError(t, s.DeleteSession(ctx, DeleteSessionParams{SessionID: id}))
	assert.Zero(t, countRows(t, s, "approvals"))
}

func TestAFiresApprovalGoesToItsTasksChannel(t *testing.T) {
	f, ctx := newFiring(t), t.Context()
	f.task(AddCronTaskParams{Scope: "slack", Channel: "room"})
	fire := f.oneAfter(time.Hour)
	turn := must(f.BeginTurn(ctx, BeginTurnParams{Target: Target{SessionID: fire.SessionID}, Prompt: fire.Prompt, FireKey: fire.Key}))(t)

	a := ask(t, f.Store, turn, 0)
	assert.Equal(t, []string{"slack", "room"}, []string{a.Scope, a.Channel})
	assert.Equal(t, []Approval{a}, must(f.ListApprovals(ctx, ListApprovalsParams{Scope: "slack", Channel: "room"}))(t).Approvals)
	assert.Empty(t, must(f.ListApprovals(ctx, ListApprovalsParams{Scope: "discord"}))(t).Approvals)
	assert.Equal(t, []string{"pending"}, approvalEvents(t, f.Store))
	assert.Equal(t, "slack room", must(read(ctx, f.Store, func(tx *sqlite.Tx) (string, error) {
		return sqlite.Value[string](tx, `SELECT scope || ' ' || channel FROM v_approvals`)
	}))(t))
}
