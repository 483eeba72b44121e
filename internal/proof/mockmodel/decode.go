package mockmodel

import (
	"cmp"
	"encoding/json"
	"net/http"
	"path"
	"slices"
	"strings"
)

// body has the fields of all the APIs, whose names do not clash.
type body struct {
	Model             string  `json:"model"`
	Stream            bool    `json:"stream"`
	System            content `json:"system"`
	Instructions      content `json:"instructions"`
	SystemInstruction node    `json:"systemInstruction"`
	Messages          []node  `json:"messages"`
	Input             []node  `json:"input"`
	Contents          []node  `json:"contents"`
	Tools             []node  `json:"tools"`
}

// node is a message, a block of content, a tool or a call of one.
type node struct {
	Type    string  `json:"type"`
	Role    string  `json:"role"`
	Phase   string  `json:"phase"`
	Text    *string `json:"text"`
	Content content `json:"content"`
	Parts   content `json:"parts"`
	Output  content `json:"output"`

	Thinking         string `json:"thinking"`
	Signature        string `json:"signature"`
	Data             string `json:"data"`
	EncryptedContent string `json:"encrypted_content"`
	ThoughtSignature string `json:"thoughtSignature"`

	Source     *node           `json:"source"`
	InlineData *node           `json:"inlineData"`
	ImageURL   json.RawMessage `json:"image_url"`

	Name             string          `json:"name"`
	Namespace        string          `json:"namespace"`
	Input            json.RawMessage `json:"input"`
	Args             json.RawMessage `json:"args"`
	Arguments        json.RawMessage `json:"arguments"`
	Response         json.RawMessage `json:"response"`
	Function         *node           `json:"function"`
	FunctionCall     *node           `json:"functionCall"`
	FunctionResponse *node           `json:"functionResponse"`
	Declarations     []node          `json:"functionDeclarations"`
	Tools            []node          `json:"tools"`
	ToolCalls        []node          `json:"tool_calls"`
	ID               string          `json:"id"`
	CallID           string          `json:"call_id"`
	ToolUseID        string          `json:"tool_use_id"`
	ToolCallID       string          `json:"tool_call_id"`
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

func readRequest(r *http.Request) (Request, error) {
	var b body
	err := json.NewDecoder(r.Body).Decode(&b)
	modelInPath, method, _ := strings.Cut(path.Base(r.URL.Path), ":")
	req := Request{
		Model: cmp.Or(b.Model, modelInPath), streams: b.Stream || method == "streamGenerateContent",
		Credential: cmp.Or(r.Header.Get("X-Api-Key"), r.Header.Get("X-Goog-Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")),
	}
	for _, n := range slices.Concat(b.System, b.Instructions, b.SystemInstruction.Parts, b.Messages, b.Input, b.Contents) {
		if n.Type == "additional_tools" { // how Codex gives its newer models their tools
			b.Tools = append(b.Tools, n.Tools...)
			continue
		}
		req.Items = append(req.Items, n.items(Item{Kind: System})...)
	}
	req.Tools = toolNames(b.Tools)
	return req, err
}

func toolNames(tools []node) (names []string) {
	for _, tool := range tools {
		if name := cmp.Or(tool.Function, &tool).Name; name != "" {
			names = append(names, name)
		}
		names = append(names, toolNames(slices.Concat(tool.Declarations, tool.Tools))...)
	}
	return names
}

// items flattens a node. Its text is part of message, unless it has a role of its own.
func (n node) items(message Item) (items []Item) {
	// Google documents the second as the way to send a call that it did not make.
	if n.ThoughtSignature != "" && n.ThoughtSignature != "skip_thought_signature_validator" {
		items = append(items, Item{Kind: Thinking, Signature: n.ThoughtSignature})
	}
	switch {
	case n.Type == "thinking", n.Type == "redacted_thinking", n.Type == "reasoning":
		return []Item{{Kind: Thinking, Text: n.Thinking, Signature: cmp.Or(n.Signature, n.Data, n.EncryptedContent)}}
	case n.Type == "encrypted_content": // a task for one of Codex's sub-agents, which this server does not encrypt
		return []Item{{Kind: User, Text: n.EncryptedContent}}
	case n.Type == "image", n.InlineData != nil:
		return []Item{{Kind: Image, Text: cmp.Or(n.Source, n.InlineData, &n).Data}}
	case n.ImageURL != nil:
		_, data, _ := strings.Cut(string(n.ImageURL), "base64,")
		data, _, _ = strings.Cut(data, `"`)
		return []Item{{Kind: Image, Text: data}}
	case n.Type == "tool_use", n.Type == "function_call", n.Type == "custom_tool_call", n.Function != nil, n.FunctionCall != nil:
		return append(items, n.call())
	case n.Type == "tool_result", strings.HasSuffix(n.Type, "_call_output"), n.Role == "tool", n.FunctionResponse != nil:
		return cmp.Or(n.FunctionResponse, &n).result()
	case n.Text != nil:
		message.Text = *n.Text
		return append(items, message)
	case n.Role == "user":
		message = Item{Kind: User}
	case n.Role == "assistant", n.Role == "model":
		message = Item{Kind: Assistant, Phase: n.Phase}
	}
	if len(n.ToolCalls) > 0 { // chat completions take an empty text beside calls
		n.Content = slices.DeleteFunc(n.Content, func(block node) bool { return block.Text != nil && *block.Text == "" })
	}
	parts := slices.Concat(n.Content, n.Parts, n.ToolCalls)
	if len(parts) == 0 && n.Role != "" {
		return []Item{message}
	}
	for _, part := range parts {
		items = append(items, part.items(message)...)
	}
	return items
}

func (n node) call() Item {
	inner := cmp.Or(n.Function, n.FunctionCall, &n)
	arguments := string(slices.Concat(inner.Arguments, inner.Input, inner.Args))
	_ = json.Unmarshal([]byte(arguments), &arguments) // OpenAI sends them in a string
	return Item{Kind: Call, CallID: cmp.Or(n.CallID, n.ID, inner.ID), Tool: inner.Name, Namespace: n.Namespace, Text: arguments}
}

func (n node) result() []Item {
	items := []Item{{Kind: Result, CallID: cmp.Or(n.ToolUseID, n.CallID, n.ToolCallID, n.ID), Text: string(n.Response)}}
	for _, part := range slices.Concat(n.Content, n.Output, n.Parts) {
		if part.Text != nil {
			items[0].Text += *part.Text
		} else {
			items = append(items, part.items(Item{Kind: System})...)
		}
	}
	return items
}
