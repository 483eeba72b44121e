package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/driver"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
)

// Tool puts a call to dedupe, then to the permission policy, and only then to a person.
func (t *turn) Tool(ctx context.Context, call driver.Call) driver.Verdict {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.markReplied()
	switch {
	case !t.spec.AllowRepeats && !t.isFresh(call):
		return driver.Verdict{Message: "This call repeats another, so it was not run. Use that one's result."}
	case !call.Asks:
		return driver.Verdict{}
	case t.spec.Permissions == agent.PolicyAllow, call.Exempt, slices.Contains(t.spec.AllowKinds, call.Kind):
		return driver.Verdict{Allowed: true}
	case t.spec.Permissions == agent.PolicyAsk:
		return t.askPerson(ctx, call)
	}
	t.noticef("permission for %q was denied (see permissions under [agents.%s] in config.toml)", cleanName(call.Name), t.spec.Name)
	return driver.Verdict{Message: "Permission was denied."}
}

// isFresh reports whether a call is no duplicate, and stops a turn that keeps repeating a call.
func (t *turn) isFresh(call driver.Call) bool {
	step := fmt.Sprintf("%d.%d", t.begun.Attempts, call.Step)
	check, err := t.runner.store.CheckTool(t.saving, store.CheckToolParams{
		SessionID: t.begun.SessionID, Token: t.begun.Token, Step: step, CallID: call.ID, Tool: cleanName(call.Name),
		// A call whose arguments are unknown equals no other.
		Arguments: cleanText(cmp.Or(call.Arguments, step+" "+call.ID), store.MaxEntryBytes),
	})
	if err != nil {
		t.stopIfLeaseLost(err)
		return true
	}
	if check.Stop {
		t.stop(fmt.Errorf("the agent made the same %q call %d times in a row", cleanName(call.Name), check.Streak))
	}
	return check.Run && !check.Stop
}

// askPerson waits for an approval. Whatever goes wrong on the way is a denial.
func (t *turn) askPerson(ctx context.Context, call driver.Call) driver.Verdict {
	t.flush()
	a, err := t.runner.store.RequestApproval(ctx, store.RequestApprovalParams{
		Token: t.begun.Token, CallID: cleanText(call.ID, store.MaxFieldBytes), Tool: cmp.Or(cleanName(call.Name), "tool"),
		// They are never cut: a call too large to be shown whole is refused.
		Arguments: strings.ToValidUTF8(t.secrets.redact(cmp.Or(call.Details, call.Arguments)), "\uFFFD"), Timeout: t.spec.ApprovalTimeout.Duration,
	})
	if err == nil {
		a, err = t.awaitApproval(ctx, a)
	}
	if err == nil {
		return verdictOf(a)
	}
	t.stopIfLeaseLost(err)
	if ctx.Err() == nil {
		t.noticef("permission for %q was denied, as nobody could be asked: %v", cleanName(call.Name), err)
	}
	return driver.Verdict{Message: "Nobody could be asked for permission, so the call was not run."}
}

// awaitApproval lets go of t.mu while it waits.
func (t *turn) awaitApproval(ctx context.Context, asked store.Approval) (store.Approval, error) {
	t.emit(Event{Type: EventApproval, Approval: &asked})
	t.mu.Unlock()
	ended, err := t.runner.store.AwaitApproval(ctx, asked.ID)
	if ended.State == store.ApprovalWithdrawn {
		<-ctx.Done() // the turn is about to be stopped, and a denial would send the model on
	}
	t.mu.Lock()
	if err != nil { // the end of the turn stores this
		ended = asked
		ended.State = store.ApprovalWithdrawn
	}
	t.emit(Event{Type: EventApproval, Approval: &ended})
	return ended, err
}

func verdictOf(a store.Approval) driver.Verdict {
	switch {
	case a.State == store.ApprovalAllowed:
		return driver.Verdict{Allowed: true}
	case a.State != store.ApprovalDenied:
		return driver.Verdict{Message: "Nobody answered the request for permission in time, so the call was not run."}
	}
	message := fmt.Sprintf("The call of %q was denied by the user", a.Tool)
	if a.DecidedBy != "" {
		message += fmt.Sprintf(" %q", a.DecidedBy)
	}
	if a.Reason == "" {
		return driver.Verdict{Message: message + "."}
	}
	return driver.Verdict{Message: message + ", who said: " + a.Reason, Explained: true}
}
