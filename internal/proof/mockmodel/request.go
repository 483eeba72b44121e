package mockmodel

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

// body has the fields of all three APIs, whose names do not clash.
type body struct {
	Model        string  `json:"model"`
	System       content `json:"system"`
	Instructions content `json:"instructions"`
	Messages     []node  `json:"messages"`
	Input        []node  `json:"input"`
	Tools        []node  `json:"tools"`
}

// node is a message, a block of content, a tool or a call of one.
type node struct {
	Type    string  `json:"type"`
	Role    Kind    `json:"role"`
	Text    string  `json:"text"`
	Content content `json:"content"`
	Output  content `json:"output"`

	Name       string          `json:"name"`
	Input      json.RawMessage `json:"input"`
	Arguments  string          `json:"arguments"`
	Function   *node           `json:"function"`
	ToolCalls  []node          `json:"tool_calls"`
	ID         string          `json:"id"`
	CallID     string          `json:"call_id"`
	ToolUseID  string          `json:"tool_use_id"`
	ToolCallID string          `json:"tool_call_id"`
}

// content is a list of blocks, or a string that stands for one.
type content []node

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]node)(c))
	}
	*c = content{{}}
	return json.Unmarshal(data, &(*c)[0].Text)
}

func (c content) text() string {
	var text strings.Builder
	for _, block := range c {
		text.WriteString(block.Text)
	}
	return text.String()
}

func readRequest(r *http.Request) (Request, error) {
	var b body
	err := json.NewDecoder(r.Body).Decode(&b)
	req := Request{
		Model:      b.Model,
		Credential: cmp.Or(r.Header.Get("X-Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")),
	}
	for _, n := range slices.Concat(b.System, b.Instructions, b.Messages, b.Input) {
		req.Items = append(req.Items, n.items(System)...)
	}
	for _, tool := range b.Tools {
		req.Tools = append(req.Tools, cmp.Or(tool.Function, &tool).Name)
	}
	return req, err
}

// items flattens a node, whose text is the speaker's unless it has a role of its own.
func (n node) items(speaker Kind) (items []Item) {
	switch {
	case n.Type == "tool_use", n.Type == "function_call":
		return []Item{{Kind: Call, CallID: cmp.Or(n.CallID, n.ID), Tool: n.Name, Text: n.Arguments + string(n.Input)}}
	case n.Function != nil:
		return []Item{{Kind: Call, CallID: n.ID, Tool: n.Function.Name, Text: n.Function.Arguments}}
	case n.Type == "tool_result", n.Type == "function_call_output", n.Role == "tool":
		return []Item{{Kind: Result, CallID: cmp.Or(n.ToolUseID, n.CallID, n.ToolCallID), Text: n.Content.text() + n.Output.text()}}
	case n.Text != "":
		return []Item{{Kind: speaker, Text: n.Text}}
	case n.Role == User, n.Role == Assistant:
		speaker = n.Role
	}
	for _, part := range slices.Concat(n.Content, n.ToolCalls) {
		items = append(items, part.items(speaker)...)
	}
	return items
}
