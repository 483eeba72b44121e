package driver

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/coder/acp-go-sdk"
)

type permissionRequest struct {
	SessionID string                 `json:"sessionId"`
	Call      acpUpdate              `json:"toolCall"`
	Options   []acp.PermissionOption `json:"options"`

	outcome chan acp.RequestPermissionOutcome
}

type acpLocation struct {
	Path string `json:"path"`
}

// permit answers for this call only: to allow a tool always would keep later calls from the policy.
func (t *acpTurn) permit(ctx context.Context, ask *permissionRequest) acp.RequestPermissionOutcome {
	if known := t.calls[ask.Call.CallID]; known != nil && t.agent.program.rewordsCalls {
		t.save(known) // while it has the model's arguments
	}
	c := t.call(ask.Call)
	t.save(c)
	c.checked = true
	// A call may ask twice, for two things. An answer to one is none to the other.
	if details := c.details(ask.Call); details != c.Details && ctx.Err() == nil {
		c.Details, c.Exempt = details, t.readsAttachment(c) || t.callsOwnTool(c)
		c.verdict = t.req.ask(ctx, t.sink, t.agent.proc, c.Call)
		if c.verdict.Explained {
			t.denials = append(t.denials, c.verdict.Message)
		}
	}
	want := acp.PermissionOptionKindRejectOnce
	if c.verdict.Allowed {
		want = acp.PermissionOptionKindAllowOnce
	}
	for _, option := range ask.Options {
		if option.Kind == want && ctx.Err() == nil {
			return acp.NewRequestPermissionOutcomeSelected(option.OptionId)
		}
	}
	return acp.NewRequestPermissionOutcomeCancelled()
}

// details returns the call's arguments, or else all that the agent says in their place.
func (c *acpCall) details(asked acpUpdate) string {
	if c.Arguments != "" && c.Arguments != "{}" {
		return c.Arguments
	}
	return compactJSON(struct {
		Title     string          `json:"title"`
		Locations []acpLocation   `json:"locations,omitempty"`
		Content   json.RawMessage `json:"content,omitempty"`
	}{c.title, c.locations, asked.Content})
}

// readsAttachment reports whether the call reads the session's attachments, and nothing else.
func (t *acpTurn) readsAttachment(c *acpCall) bool {
	elsewhere := func(l acpLocation) bool { return !t.req.isAttachment(l.Path) }
	return c.reads && len(c.locations) > 0 && !slices.ContainsFunc(c.locations, elsewhere)
}

// explainDenials gives the model the reasons for which calls were denied, in a
// prompt of their own: a denial has no place for one, nor does a running turn.
func (t *acpTurn) explainDenials(ctx context.Context) error {
	for len(t.denials) > 0 && t.result.StopReason == "" {
		text := strings.Join(t.denials, "\n\n")
		t.denials = nil
		if err := t.exchange(ctx, []acp.ContentBlock{acp.TextBlock(text)}); err != nil {
			return err
		}
	}
	return nil
}

// result returns a finished call's output, with the reason for which it was denied.
func (c *acpCall) result() string {
	if !c.verdict.Explained {
		return c.output
	}
	return cmp.Or(c.output, "Denied.") + "\n" + c.verdict.Message
}
