//go:build unix

package rig

import (
	"errors"
	"fmt"
	"slices"

	"github.com/stemma-store/stemma/store"
)

// Ask requests an approval in a session's open turn.
func (st State) Ask(id, token, tool string) Op {
	return Op{
		Kind: "ask approval", Args: []string{"approval", "ask", tool, "--token", token, "--timeout", "1h", "--no-wait"},
		Route: "POST /v1/approvals", Body: object{"token": token, "tool": tool, "timeout_seconds": 3600}.json(),
		After: st.with(id, func(s *Session) { s.Approvals = plus(s.Approvals, tool) }),
	}
}

// Allow answers the last approval of a session.
func (st State) Allow(id, approval, by string) Op {
	return Op{
		Kind: "allow", Args: []string{"approval", "allow", approval, "--by", by},
		Route: "POST /v1/approvals/" + approval, Body: object{"decision": "allow", "by": by}.json(),
		After: st.with(id, func(s *Session) {
			s.Approvals = slices.Clone(s.Approvals)
			s.Approvals[len(s.Approvals)-1] += answered + by
		}),
	}
}

func (o *observer) approvals() error {
	page, err := o.s.ListApprovals(o.ctx, store.ListApprovalsParams{SessionID: o.id, All: true, Limit: store.MaxPageSize})
	for _, a := range page.Approvals {
		if a.State == store.ApprovalAllowed {
			a.Tool += answered + a.DecidedBy
		}
		o.Approvals = append(o.Approvals, a.Tool)
		if a.State != store.ApprovalPending {
			continue
		}
		if turn, err := o.s.Turn(o.ctx, a.TurnID); err != nil || turn.Outcome != store.TurnRunning {
			return errors.Join(fmt.Errorf("approval %s is pending, but its turn is %s", a.ID, turn.Outcome), err)
		}
	}
	return err
}
