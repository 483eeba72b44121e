package store

import (
	"cmp"
	"context"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

type approvalRow struct {
	Approval
	PK, Session int64
	// Stored is the row's own state, which may still be pending when its time is up.
	Stored ApprovalState
}

// A fire's turn comes from no channel, but is for its task's. These say which channel a turn t is for, given joinFiredTask.
const (
	joinFiredTask = ` LEFT JOIN cron_fires fire ON fire.key = t.fire_key LEFT JOIN cron_tasks fired ON fired.pk = fire.task AND fired.channel <> ''`
	turnScope     = `coalesce(t.scope, fired.scope)`
	turnChannel   = `coalesce(t.channel, fired.channel)`
)

// These take the time as ?1. An approval is over once its deadline or its
// turn's lease has passed, or its turn is cancelled, whether or not anyone was there to write that down.
const (
	approvalState = `
		CASE WHEN a.state <> 'pending' THEN a.state
		     WHEN t.state <> 'running' OR t.attempts <> a.attempt OR t.cancelled_at < a.deadline
		       OR t.lease_expires_at <= min(?1, a.deadline) THEN 'withdrawn'
		     WHEN a.deadline <= ?1 THEN 'expired'
		     ELSE 'pending' END`
	fromApprovals   = ` FROM approvals a CROSS JOIN turns t ON t.pk = a.turn CROSS JOIN sessions s ON s.pk = a.session`
	selectApprovals = `
		SELECT a.pk, a.id, a.session, s.id AS session_id, t.id AS turn_id, ` + turnScope + ` AS scope, ` + turnChannel + ` AS channel,
		       t.agent, a.call_id, a.tool, a.arguments, a.asked_at, a.deadline, a.decided_at, a.decided_by, a.reason,
		       a.state AS stored,` + approvalState + ` AS state` + fromApprovals + joinFiredTask
)

func findApproval(tx *sqlite.Tx, id string) (approvalRow, error) {
	a, found, err := getCovered[approvalRow](tx, "s.pk", selectApprovals+` WHERE a.id = ?2`, tx.Now, id)
	if err == nil && !found {
		err = fault.NotFoundf("approval %.600q does not exist", id)
	}
	return a, err
}

// feedApproval returns the approval that an event is about, or nil if it has been deleted since.
func feedApproval(tx *sqlite.Tx, id string) (*Approval, error) {
	a, found, err := sqlite.Get[approvalRow](tx, selectApprovals+` WHERE a.id = ?2`, tx.Now, id)
	if !found {
		return nil, err
	}
	return &a.Approval, err
}

// Approval returns the approval with this id.
func (s *Store) Approval(ctx context.Context, id string) (Approval, error) {
	a, err := read(ctx, s, func(tx *sqlite.Tx) (approvalRow, error) { return findApproval(tx, id) })
	return a.Approval, err
}

// ListApprovalsParams chooses a page of approvals. The zero value is those that are pending.
type ListApprovalsParams struct {
	// SessionID, TurnID, Scope and Channel, if set, must be the approval's.
	SessionID, TurnID, Scope, Channel string
	// All adds those that are no longer pending.
	All bool
	// Limit is the most in a page, and Page the Next of the page before.
	Limit int
	Page  string
}

// ApprovalPage is part of a list.
type ApprovalPage struct {
	// Approvals has the oldest first.
	Approvals []Approval `json:"approvals"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
}

// ListApprovals returns approvals in the order in which they were asked for.
func (s *Store) ListApprovals(ctx context.Context, p ListApprovalsParams) (ApprovalPage, error) {
	size, sizeErr := pageSize(p.Limit)
	after, pageErr := parsePage(p.Page, int64(0))
	if err := cmp.Or(sizeErr, pageErr, checkName("turn id", p.TurnID), checkName("scope", p.Scope), checkName("channel", p.Channel)); err != nil {
		return ApprovalPage{}, err
	}
	return read(ctx, s, func(tx *sqlite.Tx) (ApprovalPage, error) {
		where, args := ` WHERE a.pk > ?2 AND ?3 IN ('', `+turnScope+`) AND ?4 IN ('', `+turnChannel+`)`, []any{tx.Now, after, p.Scope, p.Channel}
		if !p.All {
			where += ` AND a.state = 'pending' AND ` + approvalState + ` = 'pending'`
		}
		if p.SessionID != "" {
			session, err := findSession(tx, p.SessionID)
			if err != nil {
				return ApprovalPage{}, err
			}
			where, args = where+` AND a.session = ?`, append(args, session.PK)
		}
		if p.TurnID != "" {
			where, args = where+` AND a.turn = (SELECT pk FROM turns WHERE id = ?)`, append(args, p.TurnID)
		}
		where += granted(tx, "s.pk", &args)
		rows, next, err := selectPage(tx, size, func(a approvalRow) int64 { return a.PK },
			selectApprovals+where+` ORDER BY a.pk LIMIT ?`, append(args, size+1)...)
		page := ApprovalPage{Approvals: make([]Approval, len(rows)), Next: next}
		for i, row := range rows {
			page.Approvals[i] = row.Approval
		}
		return page, err
	})
}
