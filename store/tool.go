package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// CheckToolParams is a tool call that a model has asked for.
type CheckToolParams struct {
	SessionID string `json:"-"`
	// Step names the model response that holds the call; parallel calls share it.
	Step   string `json:"step"`
	CallID string `json:"call_id"`
	Tool   string `json:"tool"`
	// Arguments are compared as JSON values, or as text if they are not JSON.
	Arguments string `json:"arguments,omitempty"`
	// Token is that of the running turn, if there is one.
	Token string `json:"token,omitempty"`
}

// ToolCheck says what to do with a tool call.
type ToolCheck struct {
	CallID string `json:"call_id"`
	// Run is false for a duplicate of an earlier call in the same step.
	Run         bool   `json:"run"`
	DuplicateOf string `json:"duplicate_of,omitempty"`
	// Streak counts the identical calls in a row in this turn, this one included.
	Streak int `json:"streak"`
	// Reminder is for the model, once it is repeating itself. Result ends with it.
	Reminder string `json:"reminder,omitempty"`
	// Stop says to end the turn after this call.
	Stop bool `json:"stop"`

	// Finished is set once the call, or the one that ran in its place, has a Result.
	Finished bool   `json:"finished"`
	Result   string `json:"result,omitempty"`
	Failed   bool   `json:"failed,omitempty"`
}

// stopStreak is the number of identical calls in a row that ends a turn.
const stopStreak = 12

func reminder(streak int) string {
	switch {
	case streak >= stopStreak:
		return fmt.Sprintf("This exact call has been made %d times in a row, so the turn ends here.", streak)
	case streak >= 8:
		return fmt.Sprintf("This exact call has been made %d times in a row. Call no more tools: give your final answer now, and say what is unresolved.", streak)
	case streak >= 5:
		return fmt.Sprintf("This exact call has been made %d times in a row and is getting nowhere. Try a different approach, put a question to the user, or answer with what you have.", streak)
	case streak >= 3:
		return "You have just made this exact call several times. Before you make it again, say what could be different this time."
	}
	return ""
}

// CheckTool tells whether a tool call should run. Call it before asking for
// permission, so that a duplicate never asks. Checking the same CallID again
// counts nothing, and is how a duplicate collects the first call's result.
func (s *Store) CheckTool(ctx context.Context, p CheckToolParams) (ToolCheck, error) {
	if err := cmp.Or(checkID("step", p.Step), checkCallID(p.CallID), checkID("tool", p.Tool), checkString("arguments", p.Arguments, MaxEntryBytes)); err != nil {
		return ToolCheck{}, err
	}
	signature := fmt.Sprintf("%x", sha256.Sum256([]byte(p.Tool+"\x00"+jsonio.Canonical(p.Arguments))))
	return write(ctx, s, func(tx *sqlite.Tx) (ToolCheck, error) {
		session, err := findUnlocked(tx, p.SessionID, p.Token)
		if err != nil {
			return ToolCheck{}, err
		}
		if err := insertToolCheck(tx, session, p, signature); err != nil {
			return ToolCheck{}, err
		}
		if err := markUsed(tx, session.ID); err != nil {
			return ToolCheck{}, err
		}
		return findToolCheck(tx, session.sessionRef, p.CallID)
	})
}

func checkCallID(id string) error {
	if id == "" {
		return fault.Invalidf("call_id is empty")
	}
	return checkText("call_id", id)
}

func insertToolCheck(tx *sqlite.Tx, session sessionState, p CheckToolParams, signature string) error {
	head, err := nodeAt(tx, session.Head)
	if err != nil {
		return err
	}
	type check struct {
		Turn, Streak    int64
		Step, Signature string
	}
	last, found, err := sqlite.Get[check](tx, `SELECT turn, streak, step, signature FROM tool_checks WHERE session = ? ORDER BY pk DESC LIMIT 1`, session.PK)
	if err == nil && found && last.Turn != head.Turn {
		last, err = check{}, forgetToolChecks(tx, session.PK)
	}
	if err != nil {
		return err
	}
	known, found, err := sqlite.Get[check](tx, `SELECT step, signature FROM tool_checks WHERE session = ? AND call_id = ?`, session.PK, p.CallID)
	switch {
	case err != nil || found && known.Step == p.Step && cmp.Or(known.Signature, signature) == signature: // a redaction may have dropped it
		return err
	case found && known.Step == p.Step:
		return fault.Conflictf("call_id %.600q was already used in this step for a different call", p.CallID)
	case last.Signature != signature:
		last.Streak = 0
	}
	// Some models number their calls afresh in each step, so a later one replaces an earlier.
	return tx.Exec(`
		REPLACE INTO tool_checks (session, turn, step, call_id, signature, streak, duplicate_of)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6,
		        (SELECT call_id FROM tool_checks WHERE session = ?1 AND step = ?3 AND signature = ?5 AND duplicate_of IS NULL))`,
		session.PK, head.Turn, p.Step, p.CallID, signature, last.Streak+1)
}

// SetToolResultParams is the outcome of a call that [Store.CheckTool] said to run.
type SetToolResultParams struct {
	SessionID string `json:"-"`
	CallID    string `json:"call_id"`
	Result    string `json:"result"`
	// Failed marks an error, or a call that was refused permission.
	Failed bool `json:"failed,omitempty"`
	// Token is that of the running turn, if there is one.
	Token string `json:"token,omitempty"`
}

// SetToolResult keeps a call's result for its duplicates, and returns it as the
// model should see it. It appends nothing to the history.
func (s *Store) SetToolResult(ctx context.Context, p SetToolResultParams) (ToolCheck, error) {
	if err := cmp.Or(checkCallID(p.CallID), checkString("result", p.Result, MaxEntryBytes)); err != nil {
		return ToolCheck{}, err
	}
	return write(ctx, s, func(tx *sqlite.Tx) (ToolCheck, error) {
		session, err := findUnlocked(tx, p.SessionID, p.Token)
		if err != nil {
			return ToolCheck{}, err
		}
		if err := tx.Exec(`UPDATE tool_checks SET result = ?, failed = ? WHERE session = ? AND call_id = ? AND duplicate_of IS NULL`,
			p.Result, p.Failed, session.PK, p.CallID); err != nil {
			return ToolCheck{}, err
		}
		if err := markUsed(tx, session.ID); err != nil {
			return ToolCheck{}, err
		}
		return findToolCheck(tx, session.sessionRef, p.CallID)
	})
}

func findToolCheck(tx *sqlite.Tx, session sessionRef, callID string) (ToolCheck, error) {
	type row struct {
		ToolCheck
		RanStreak int
	}
	c, found, err := sqlite.Get[row](tx, `
		SELECT c.call_id, c.duplicate_of IS NULL AS run, c.duplicate_of, c.streak, ran.streak AS ran_streak,
		       ran.result IS NOT NULL AS finished, ran.result, ran.failed
		FROM tool_checks c
		LEFT JOIN tool_checks ran ON ran.session = c.session AND ran.step = c.step AND ran.call_id = coalesce(c.duplicate_of, c.call_id)
		WHERE c.session = ? AND c.call_id = ?`, session.PK, callID)
	if err == nil && !found {
		err = fault.NotFoundf("call %.600q has not been checked in this turn of session %q", callID, session.ID)
	}
	c.Reminder, c.Stop = reminder(c.RanStreak), c.Streak >= stopStreak
	if c.Finished && c.Reminder != "" {
		c.Result += "\n\n<system-reminder>" + c.Reminder + "</system-reminder>"
	}
	return c.ToolCheck, err
}

// loseToolCalls fails the calls that were in flight when a turn was interrupted.
func loseToolCalls(tx *sqlite.Tx, session int64) error {
	return tx.Exec(`
		UPDATE tool_checks SET failed = 1, result = 'The call was interrupted, and its result is lost.'
		WHERE session = ? AND result IS NULL AND duplicate_of IS NULL`, session)
}

func forgetToolChecks(tx *sqlite.Tx, session int64) error {
	return tx.Exec(`DELETE FROM tool_checks WHERE session = ?`, session)
}
