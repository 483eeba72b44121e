package acp

import (
	"cmp"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

// maxOpenCalls keeps the search for a result's call short, in a history whose calls have no results.
const maxOpenCalls = 1000

// call is a tool call that the client has been told of, and that has no result yet.
type call struct {
	id sdk.ToolCallId
	// modelID is the model's own, which may be empty, or used again.
	modelID string
	// stored is false for a call that is known only from its approval.
	stored  bool
	allowed bool
}

// startCall tells the client of a call. That goes by the model's id for it if it can, and else by spareID.
func (u *updates) startCall(modelID, spareID, tool, arguments string) *call {
	c := &call{id: sdk.ToolCallId(modelID), modelID: modelID}
	if modelID == "" || len(modelID) > store.MaxIDBytes || u.session.callIDs[c.id] {
		c.id = sdk.ToolCallId(spareID)
	}
	u.session.callIDs[c.id] = true
	if len(u.calls) == maxOpenCalls {
		u.endCalls(false)
	}
	u.calls = append(u.calls, c)

	shown := describeCall(tool, arguments)
	if len(arguments) > maxTextBytes/2 { // they may be sent twice: as they are, and as a diff
		shown.input, shown.content, shown.locations = nil, nil, nil
	}
	u.send(sdk.SessionUpdate{ToolCall: &sdk.SessionUpdateToolCall{
		ToolCallId: c.id, Name: optional(tool), Title: shown.title, Kind: shown.kind, Status: sdk.ToolCallStatusPending,
		RawInput: shown.input, Locations: shown.locations, Content: shown.content,
	}})
	return c
}

// findCall returns the index of the oldest open call with this id, or -1.
func (u *updates) findCall(modelID string) int {
	return slices.IndexFunc(u.calls, func(c *call) bool { return c.modelID == modelID })
}

// callOf returns the call that an approval is about. That of a sub-agent is not among the entries.
func (u *updates) callOf(a store.Approval) *call {
	if i := u.findCall(a.CallID); i >= 0 {
		return u.calls[i]
	}
	return u.startCall(a.CallID, a.ID, a.Tool, a.Arguments)
}

func (u *updates) toolCall(e store.Entry) {
	if i := u.findCall(e.ToolCallID); i >= 0 && !u.calls[i].stored {
		u.calls[i].stored = true
		return
	}
	u.startCall(e.ToolCallID, e.ID, e.ToolName, e.Content).stored = true
}

func (u *updates) toolResult(e store.Entry) {
	i := u.findCall(e.ToolCallID)
	if i < 0 {
		u.startCall(e.ToolCallID, e.ID, e.ToolName, "")
		i = len(u.calls) - 1
	}
	status := sdk.ToolCallStatusCompleted
	if e.ToolStatus == store.ToolError {
		status = sdk.ToolCallStatusFailed
	}
	output := sdk.ToolContent(sdk.TextBlock(toolOutput(e.Content)))
	u.send(sdk.UpdateToolCall(u.calls[i].id, sdk.WithUpdateStatus(status), sdk.WithUpdateContent([]sdk.ToolCallContent{output})))
	u.calls = slices.Delete(u.calls, i, i+1)
}

func toolOutput(content string) string {
	text, cut := textio.Cut(content, maxTextBytes)
	if strings.ContainsAny(text, "\n`*<[") {
		text = codeBlock(text)
	}
	if cut {
		text += "\n\nThe output is cut here. `stemma history` has all of it."
	}
	return cmp.Or(text, "(no output)")
}

// endCalls ends the calls that got no result, which a client would show as running for ever.
func (u *updates) endCalls(turnDone bool) {
	for _, c := range u.calls {
		status := sdk.ToolCallStatusFailed
		if turnDone && c.allowed {
			status = sdk.ToolCallStatusCompleted
		}
		u.send(sdk.UpdateToolCall(c.id, sdk.WithUpdateStatus(status)))
	}
	u.calls = nil
}
