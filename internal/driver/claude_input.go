package driver

import (
	"context"
	"encoding/json"
)

// claudeInput is a line of Claude Code's stream-json input.
type claudeInput struct {
	Type string `json:"type"`
	// Without Composed, "/clear" is run and "@path" is replaced by the file.
	Composed bool          `json:"client_composed,omitempty"`
	Message  claudeMessage `json:"message,omitzero"`

	RequestID string         `json:"request_id,omitempty"`
	Request   claudeRequest  `json:"request,omitzero"`
	Response  claudeResponse `json:"response,omitzero"`
}

type claudeMessage struct {
	Role    string `json:"role"`
	Content any    `json:"content"` // a string, or a list of claudeContent
}

type claudeContent struct {
	Type   string `json:"type"`
	Text   string `json:"text,omitempty"`
	Source struct {
		Type      string `json:"type"`
		MediaType string `json:"media_type"`
		Data      []byte `json:"data"`
	} `json:"source,omitzero"`
}

// claudeRequest is a control request, in either direction.
type claudeRequest struct {
	Subtype string          `json:"subtype"`
	Tool    string          `json:"tool_name,omitempty"`
	CallID  string          `json:"tool_use_id,omitempty"`
	Input   json.RawMessage `json:"input,omitempty"`
}

type claudeResponse struct {
	Subtype   string        `json:"subtype"`
	RequestID string        `json:"request_id"`
	Verdict   claudeVerdict `json:"response,omitzero"`
	Error     string        `json:"error,omitempty"`
}

type claudeVerdict struct {
	Behavior string `json:"behavior"`
	Message  string `json:"message,omitempty"`
}

// begin sends the prompt. The input stays open until the result, for answers and an interrupt.
func (c *claudeTurn) begin(p *process) {
	c.proc = p
	message := claudeMessage{Role: "user", Content: c.req.Prompt}
	if len(c.req.Images) > 0 {
		blocks := make([]claudeContent, len(c.req.Images))
		for i, image := range c.req.Images {
			b := &blocks[i]
			b.Type, b.Source.Type, b.Source.MediaType, b.Source.Data = "image", "base64", image.MediaType, image.Data
		}
		blocks = append(blocks, claudeContent{Type: "text", Text: c.req.Prompt})
		message.Content = blocks
	}
	p.input.send(claudeInput{Type: "user", Composed: true, Message: message})
}

func interruptClaude(p *process) {
	p.input.send(claudeInput{Type: "control_request", RequestID: "interrupt", Request: claudeRequest{Subtype: "interrupt"}})
}

// answer takes a control request. Claude Code waits for ever for one that gets no response.
func (c *claudeTurn) answer(ctx context.Context, id string, r claudeRequest) {
	response := claudeResponse{Subtype: "error", RequestID: id, Error: "not supported"}
	if r.Subtype == "can_use_tool" {
		call, known := c.calls[r.CallID]
		if !known { // a sub-agent's
			call = Call{ID: r.CallID, Name: r.Tool, Step: c.step}
		}
		call.Details = string(r.Input)
		verdict := c.req.ask(ctx, c.sink, c.proc, call)
		if ctx.Err() != nil {
			return // the interrupt withdraws the question, where a denial would send the model on
		}
		response = claudeResponse{Subtype: "success", RequestID: id, Verdict: claudeVerdict{"deny", verdict.Message}}
		if verdict.Allowed {
			response.Verdict = claudeVerdict{Behavior: "allow"}
		}
	}
	c.proc.input.send(claudeInput{Type: "control_response", Response: response})
}
