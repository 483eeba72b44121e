package format

import (
	"encoding/json"
	"time"

	"github.com/stemma-store/stemma/store"
)

// copilotEncoder only continues a log. A whole session would need its folder too.
type copilotEncoder struct{ *output }

type copilotData struct {
	MessageID    string           `json:"messageId,omitempty"`
	Content      *string          `json:"content,omitempty"`
	ToolRequests []copilotRequest `json:"toolRequests,omitempty"`
	CallID       string           `json:"toolCallId,omitempty"`
	Success      *bool            `json:"success,omitempty"`
	Result       *copilotData     `json:"result,omitempty"`
	Error        *copilotData     `json:"error,omitempty"`
	Message      string           `json:"message,omitempty"`
	Summary      string           `json:"summaryContent,omitempty"`
}

type copilotRequest struct {
	ID        string          `json:"toolCallId"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
	Type      string          `json:"type"`
}

func (copilotEncoder) begin() {}

func (c copilotEncoder) message(m *message) {
	switch m.kind {
	case store.EntryUserMessage:
		c.line(m.time, "user.message", copilotData{Content: &m.text})
	case store.EntryCompaction:
		c.line(m.time, "session.compaction_complete", copilotData{Success: new(true), Summary: m.text})
	default:
		reply := copilotData{MessageID: UUID(c.nextUUID()), Content: new(replyText(m))}
		for _, call := range m.calls() {
			reply.ToolRequests = append(reply.ToolRequests, copilotRequest{call.id, call.name, call.arguments, "function"})
		}
		c.line(m.time, "assistant.message", reply)
	}
	for _, call := range m.calls() {
		done := copilotData{CallID: call.id, Success: new(!call.failed), Result: &copilotData{Content: &call.output}}
		if call.failed {
			done.Result, done.Error = nil, &copilotData{Message: call.output}
		}
		c.line(call.time, "tool.execution_complete", done)
	}
}

func (c copilotEncoder) line(t time.Time, kind string, data copilotData) {
	id, parent := c.link(c.nextUUID())
	c.record(struct {
		Type      string      `json:"type"`
		Data      copilotData `json:"data"`
		ID        string      `json:"id"`
		Timestamp string      `json:"timestamp"`
		Parent    *string     `json:"parentId"`
	}{kind, data, id, millis(t), parent})
}
