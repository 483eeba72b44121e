package format

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/store"
)

type geminiMessage struct {
	ID        string      `json:"id"`
	Type      string      `json:"type"`
	Timestamp stamp       `json:"timestamp"`
	Content   geminiParts `json:"content"`
	Typed     geminiParts `json:"displayContent"` // where the model was sent something else
	Model     string      `json:"model"`
	Thoughts  []struct {
		Subject     string `json:"subject"`
		Description string `json:"description"`
	} `json:"thoughts"`
	Tokens *struct {
		Input    int64 `json:"input"`  // the cached ones too
		Output   int64 `json:"output"` // without the thoughts
		Cached   int64 `json:"cached"`
		Thoughts int64 `json:"thoughts"`
		Tool     int64 `json:"tool"`
	} `json:"tokens"`
	ToolCalls []geminiCall `json:"toolCalls"`
}

type geminiCall struct {
	geminiFunction
	Status string      `json:"status"`
	Result geminiParts `json:"result"`
}

// geminiParts is content: a string, a part, or a list of either.
type geminiParts []geminiPart

type geminiPart struct {
	Text     string          `json:"text,omitempty"`
	Thought  bool            `json:"thought,omitempty"`
	Call     *geminiFunction `json:"functionCall,omitempty"`
	Response *geminiFunction `json:"functionResponse,omitempty"`
	Media    *struct {
		Type string `json:"mimeType"`
	} `json:"inlineData,omitempty"`
}

type geminiFunction struct {
	ID       string          `json:"id"`
	Name     string          `json:"name"`
	Args     json.RawMessage `json:"args,omitempty"`
	Response json.RawMessage `json:"response,omitempty"`
}

// UnmarshalJSON takes content of any type. What is not understood here is still in the entry's payload.
func (p *geminiParts) UnmarshalJSON(data []byte) error {
	*p = nil
	items := []json.RawMessage{data}
	if data[0] == '[' {
		items = nil
		unmarshal(data, &items)
	}
	for _, item := range items {
		var part geminiPart
		if item[0] == '{' {
			unmarshal(item, &part)
		} else {
			part.Text = rawText(item)
		}
		*p = append(*p, part)
	}
	return nil
}

// geminiInjected start the text that Gemini CLI puts in the user's role.
var geminiInjected = []string{"<session_context>", "<hook_context>", "System: Please continue."}

// text returns the text of the parts, without thoughts and injected context.
func (p geminiParts) text(separator string) string {
	var texts []string
	var media blocks
	for _, part := range p {
		if part.Text != "" && !part.Thought && !hasAnyPrefix(part.Text, geminiInjected...) {
			texts = append(texts, part.Text)
		}
		if part.Media != nil {
			media = append(media, block{Type: part.Media.Type})
		}
	}
	return cmp.Or(strings.Join(texts, separator), media.text())
}

// allText is text with nothing left out.
func (p geminiParts) allText() string {
	var all blocks
	for _, part := range p {
		all = append(all, block{Text: part.Text})
	}
	return all.text()
}

// textHash is the same for content that is only restated, which may split and space its text anew.
func (p geminiParts) textHash() uint64 { return hash(strings.Join(strings.Fields(p.text("")), "")) }

func (p geminiParts) responses() (responses []*geminiFunction) {
	for _, part := range p {
		if part.Response != nil {
			responses = append(responses, part.Response)
		}
	}
	return responses
}

// output returns a tool's output, and whether it is an error.
func (f *geminiFunction) output() (string, bool) {
	response := fieldsOf(f.Response)
	if response.has("error") && !response.has("output") {
		return arguments(response["error"]), true
	}
	return arguments(response["output"], f.Response), false
}

func (m *geminiMessage) isPrompt() bool {
	return m.Type == "user" && m.Content.responses() == nil && m.Content.text("") != "" && !m.isSummary()
}

// isSummary reports whether this is what replaces the older messages when a chat is compressed.
func (m *geminiMessage) isSummary() bool {
	text := m.Content.text("")
	return m.Type == "user" && hasAnyPrefix(text, "<state_snapshot>", "<scratchpad>") && strings.Contains(text, "</state_snapshot>")
}

// opening returns the entries for all of a message but its calls and their results.
func (m *geminiMessage) opening() (entries []store.Entry) {
	switch {
	case m.isPrompt():
		return []store.Entry{store.UserMessage(cmp.Or(m.Typed.text("\n"), m.Content.text("\n")))}
	case m.Type == "user" && m.Content.responses() != nil:
		return nil
	case m.Type == "user":
		return []store.Entry{other("user", m.Content.allText())}
	case m.Type != "gemini":
		return []store.Entry{other("system", m.Content.allText())}
	}
	var thoughts blocks
	for _, t := range m.Thoughts {
		thoughts = append(thoughts, block{Text: strings.TrimSpace(t.Subject + "\n" + t.Description)})
	}
	for _, part := range m.Content {
		if part.Thought && len(m.Thoughts) == 0 {
			thoughts = append(thoughts, block{Text: part.Text})
		}
	}
	if text := thoughts.text(); text != "" {
		entries = append(entries, store.Entry{Type: store.EntryThinking, Content: text})
	}
	if text := m.Content.text(""); text != "" {
		entries = append(entries, store.AgentMessage(text))
	}
	return entries
}

// calls returns a reply's calls. One that was restated has them among its parts.
func (m *geminiMessage) calls() []geminiCall {
	calls := m.ToolCalls
	for _, part := range m.Content {
		if part.Call != nil && len(m.ToolCalls) == 0 {
			calls = append(calls, geminiCall{geminiFunction: *part.Call})
		}
	}
	return calls
}

// result returns a call's, once it has ended with one.
func (c *geminiCall) result() (_ store.Entry, ok bool) {
	if !slices.Contains([]string{"success", "error", "cancelled"}, c.Status) {
		return store.Entry{}, false
	}
	// A restated result has the responses to the other calls too.
	responses := c.Result.responses()
	if len(responses) == 0 {
		text := c.Result.text("\n")
		return toolResult(c.ID, c.Name, text, c.Status != "success"), text != ""
	}
	own := max(0, slices.IndexFunc(responses, func(f *geminiFunction) bool { return f.ID == c.ID }))
	output, failed := responses[own].output()
	return toolResult(c.ID, c.Name, output, failed || c.Status != "success"), true
}

func (m *geminiMessage) usage() store.Usage {
	t := m.Tokens
	if t == nil {
		return store.Usage{}
	}
	return store.Usage{InputTokens: t.Input - t.Cached + t.Tool, OutputTokens: t.Output + t.Thoughts, CacheReadTokens: t.Cached}
}
