package store

import (
	"cmp"
	"context"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// The events of an approval. The subject is its id.
const (
	EventApprovalRequested EventKind = "approval_requested"
	EventApprovalEnded     EventKind = "approval_ended" // New is the state
)

// ApprovalState is the answer to an approval, or that there is none yet.
type ApprovalState string

// The states. Only [ApprovalAllowed] lets the call run.
const (
	ApprovalPending   ApprovalState = "pending"
	ApprovalAllowed   ApprovalState = "allowed"
	ApprovalDenied    ApprovalState = "denied"
	ApprovalExpired   ApprovalState = "expired"   // nobody answered by the deadline
	ApprovalWithdrawn ApprovalState = "withdrawn" // its turn ended, or was cancelled, first
)

// DefaultApprovalTimeout is how long a tool call waits for an answer.
const DefaultApprovalTimeout = 10 * time.Minute

// MaxApprovalTimeout is the longest that one may wait.
const MaxApprovalTimeout = 7 * 24 * time.Hour

// Approval is a tool call that waits, or waited, for a person to allow it.
type Approval struct {
	// ID is what an answer names.
	ID string `json:"id"`
	// SessionID, TurnID, Scope, Channel and Agent are those of the turn that asks.
	// A cron fire's turn has the Scope and Channel of its task.
	SessionID string `json:"session_id"`
	TurnID    string `json:"turn_id"`
	Scope     string `json:"scope,omitempty"`
	Channel   string `json:"channel,omitempty"`
	Agent     string `json:"agent,omitempty"`
	// CallID, Tool and Arguments describe the call. A model wrote them, so show them as text.
	CallID    string `json:"call_id,omitempty"`
	Tool      string `json:"tool"`
	Arguments string `json:"arguments"`
	// State is pending until the first answer, the deadline or the end of the turn.
	State ApprovalState `json:"state" enum:"pending,allowed,denied,expired,withdrawn"`
	// AskedAt is when the wait began, and Deadline when it ends at the latest.
	AskedAt  time.Time `json:"asked_at"`
	Deadline time.Time `json:"deadline"`
	// DecidedAt, DecidedBy and Reason are set if somebody answered.
	DecidedAt time.Time `json:"decided_at,omitzero"`
	DecidedBy string    `json:"decided_by,omitempty"`
	Reason    string    `json:"reason,omitempty"`
}

// RequestApprovalParams is a tool call that needs a person's answer. Token and Tool are required.
type RequestApprovalParams struct {
	// Token is that of the running turn.
	Token string `json:"token"`
	// CallID is the model's id for the call, as given to [Store.CheckTool].
	CallID string `json:"call_id,omitempty"`
	// Tool and Arguments are what the person is shown.
	Tool      string `json:"tool"`
	Arguments string `json:"arguments,omitempty"`
	// Key makes the request safe to repeat: sent again with this token, it returns the first approval.
	Key string `json:"key,omitempty"`
	// Timeout defaults to [DefaultApprovalTimeout].
	Timeout time.Duration `json:"-"`
}

func (p *RequestApprovalParams) check() error {
	if p.Timeout < 0 || p.Timeout > MaxApprovalTimeout {
		return fault.Invalidf("timeout %v is not from 0 to %v", p.Timeout, MaxApprovalTimeout)
	}
	return cmp.Or(checkID("token", p.Token), checkText("call_id", p.CallID), checkID("tool", p.Tool),
		checkString("arguments", p.Arguments, MaxEntryBytes), checkName("key", p.Key))
}

// RequestApproval records that a running turn's tool call waits for a person.
// Wait for the answer with [Store.AwaitApproval], and keep the turn's lease meanwhile.
//
// It is an [ErrConflict] if the turn is cancelled, or [Store.CheckTool] found the call to be a duplicate.
func (s *Store) RequestApproval(ctx context.Context, p RequestApprovalParams) (Approval, error) {
	if err := p.check(); err != nil {
		return Approval{}, err
	}
	return write(ctx, s, func(tx *sqlite.Tx) (Approval, error) {
		turn, err := findHeldTurn(tx, p.Token)
		if err != nil || turn.Outcome != TurnRunning {
			return Approval{}, cmp.Or(err, errLeaseLost)
		}
		if turn.cancelled() {
			return Approval{}, fault.Conflictf("turn %s asks for no more approvals, as %s", turn.ID, turn.cancellation())
		}
		earlier, found, err := sqlite.Get[approvalRow](tx, selectApprovals+` WHERE a.turn = ?2 AND a.attempt = ?3 AND a.key = ?4`,
			tx.Now, turn.PK, turn.Attempts, p.Key)
		if found {
			err = p.checkRepeats(tx, earlier.Approval)
		}
		if err != nil || found {
			return earlier.Approval, err
		}
		if err := refuseDuplicateCall(tx, turn.Session, p.CallID); err != nil {
			return Approval{}, err
		}
		return insertApproval(tx, turn, p)
	})
}

// checkRepeats refuses a request that has an earlier one's key, but is for another call.
func (p *RequestApprovalParams) checkRepeats(tx *sqlite.Tx, earlier Approval) (err error) {
	sameArguments := earlier.Arguments == p.Arguments
	if !sameArguments {
		sameArguments, err = retriesRedactedApproval(tx, p.Arguments, earlier)
	}
	if err != nil || sameArguments && earlier.CallID == p.CallID && earlier.Tool == p.Tool {
		return err
	}
	return fault.Conflictf("key %q was already used in this turn for a different call", p.Key)
}

func refuseDuplicateCall(tx *sqlite.Tx, session int64, callID string) error {
	first, found, err := sqlite.Get[string](tx, `
		SELECT c.duplicate_of FROM tool_checks c JOIN sessions s ON s.pk = c.session
		JOIN entries head ON head.branch = s.head_branch AND head.seq = s.head_seq
		WHERE c.session = ? AND c.call_id = ? AND c.turn = head.turn AND c.duplicate_of IS NOT NULL`, session, callID)
	if found {
		return fault.Conflictf("call %.600q is a duplicate of %.600q, so it does not run (check it again for that one's result)", callID, first)
	}
	return err
}

func insertApproval(tx *sqlite.Tx, turn turnRow, p RequestApprovalParams) (Approval, error) {
	id := newID()
	if err := tx.Exec(`
		INSERT INTO approvals (id, session, turn, attempt, key, call_id, tool, arguments, state, asked_at, deadline)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'pending', ?, ?)`,
		id, turn.Session, turn.PK, turn.Attempts, sqlite.Null(p.Key), sqlite.Null(p.CallID), p.Tool, p.Arguments,
		tx.Now, tx.Now.Add(cmp.Or(p.Timeout, DefaultApprovalTimeout))); err != nil {
		return Approval{}, err
	}
	a, err := findApproval(tx, id)
	if err != nil {
		return Approval{}, err
	}
	return a.Approval, recordApproval(tx, a, EventApprovalRequested)
}

// Decision is a person's answer to an approval.
type Decision string

// The decisions.
const (
	DecisionAllow Decision = "allow"
	DecisionDeny  Decision = "deny"
)

// DecideApprovalParams answers an approval. ID and Decision are required.
type DecideApprovalParams struct {
	// ID is the approval's.
	ID string `json:"-"`
	// Decision holds for this one call.
	Decision Decision `json:"decision" enum:"allow,deny"`
	// By says who decided. Stemma does not check that they may.
	By string `json:"by,omitempty"`
	// Reason is kept with the decision. That of a denial also goes to the model.
	Reason string `json:"reason,omitempty"`
}

// DecideApproval answers a pending approval, from any process. The first answer
// wins: any later one, or one past the deadline, is an [ErrConflict] that says what happened.
func (s *Store) DecideApproval(ctx context.Context, p DecideApprovalParams) (Approval, error) {
	state, ok := map[Decision]ApprovalState{DecisionAllow: ApprovalAllowed, DecisionDeny: ApprovalDenied}[p.Decision]
	if !ok {
		return Approval{}, fault.Invalidf("decision %.64q is not one of allow, deny", p.Decision)
	}
	if err := cmp.Or(checkName("by", p.By), checkText("reason", p.Reason)); err != nil {
		return Approval{}, err
	}
	return write(ctx, s, func(tx *sqlite.Tx) (Approval, error) {
		a, err := findApproval(tx, p.ID)
		if err != nil {
			return Approval{}, err
		}
		if a.State != ApprovalPending {
			return Approval{}, a.tooLate()
		}
		a.State, a.DecidedAt, a.DecidedBy, a.Reason = state, tx.Now, p.By, p.Reason
		return a.Approval, endApproval(tx, a)
	})
}

func (a *Approval) tooLate() error {
	switch {
	case a.State == ApprovalExpired:
		return fault.Conflictf("approval %s had no answer by %s, so the call was denied", a.ID, a.Deadline.Format(time.RFC3339))
	case a.State == ApprovalWithdrawn:
		return fault.Conflictf("approval %s was withdrawn, as its turn has ended or was cancelled", a.ID)
	case a.DecidedBy != "":
		return fault.Conflictf("approval %s was already %s by %q", a.ID, a.State, a.DecidedBy)
	}
	return fault.Conflictf("approval %s was already %s", a.ID, a.State)
}

// AwaitApproval returns an approval once it is no longer pending, which is at its deadline at the latest.
func (s *Store) AwaitApproval(ctx context.Context, id string) (Approval, error) {
	err := s.db.Await(ctx, func() (bool, error) {
		state, err := read(ctx, s, func(tx *sqlite.Tx) (ApprovalState, error) {
			state, _, err := sqlite.Get[ApprovalState](tx, `SELECT `+approvalState+fromApprovals+` WHERE a.id = ?2`, tx.Now, id)
			return state, err
		})
		return state != ApprovalPending, err
	})
	if err != nil {
		return Approval{}, err
	}
	// Only the writer can tell whether an answer got in just before the deadline.
	a, err := write(ctx, s, func(tx *sqlite.Tx) (Approval, error) {
		a, err := findApproval(tx, id)
		if err != nil || a.Stored != ApprovalPending {
			return a.Approval, err
		}
		if a.State == ApprovalPending { // the clock has gone back, or the lease was renewed just in time
			return a.Approval, nil
		}
		return a.Approval, endApproval(tx, a)
	})
	if a.State == ApprovalPending {
		return s.AwaitApproval(ctx, id)
	}
	return a, err
}

// withdrawApprovals ends those that a turn leaves unanswered.
func withdrawApprovals(tx *sqlite.Tx, turn int64) error {
	open, err := sqlite.Select[approvalRow](tx, selectApprovals+` WHERE a.turn = ?2 AND a.state = 'pending' ORDER BY a.pk`, tx.Now, turn)
	if err != nil {
		return err
	}
	for _, a := range open {
		if a.State == ApprovalPending {
			a.State = ApprovalWithdrawn
		}
		if err := endApproval(tx, a); err != nil {
			return err
		}
	}
	return nil
}

func endApproval(tx *sqlite.Tx, a approvalRow) error {
	if err := tx.Exec(`UPDATE approvals SET state = ?, decided_at = ?, decided_by = ?, reason = ? WHERE pk = ?`,
		a.State, a.DecidedAt, sqlite.Null(a.DecidedBy), sqlite.Null(a.Reason), a.PK); err != nil {
		return err
	}
	return recordApproval(tx, a, EventApprovalEnded)
}

func recordApproval(tx *sqlite.Tx, a approvalRow, kind EventKind) error {
	return record(tx, sessionRef{a.Session, a.SessionID},
		Event{Kind: kind, Scope: a.Scope, Channel: a.Channel, Agent: a.Agent, SubjectID: a.ID, New: string(a.State)})
}

func forgetApprovals(tx *sqlite.Tx, session int64) error {
	return tx.Exec(`DELETE FROM approvals WHERE session = ?`, session)
}
