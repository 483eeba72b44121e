package format

import (
	"encoding/json"
	"strings"

	"github.com/stemma-store/stemma/store"
)

// geminiEncoder only continues a log. A whole session would need its project's folder too.
type geminiEncoder struct{ *output }

type geminiLine struct {
	ID        string           `json:"id"`
	Timestamp string           `json:"timestamp"`
	Type      string           `json:"type"`
	Content   string           `json:"content"`
	Model     string           `json:"model,omitempty"`
	ToolCalls []geminiLineCall `json:"toolCalls,omitempty"`
}

type geminiLineCall struct {
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Args      json.RawMessage `json:"args"`
	Status    string          `json:"status"`
	Timestamp string          `json:"timestamp"`
	Result    []geminiPart    `json:"result"`
}

func (geminiEncoder) begin() {}

// message writes a summary as a message from the user, after the messages that it sums up.
func (g geminiEncoder) message(m *message) {
	l := geminiLine{ID: g.nextUUID(), Timestamp: millis(m.time), Type: "user", Content: m.text}
	if m.kind == store.EntryAgentMessage {
		l.Type, l.Content, l.Model = "gemini", replyText(m), g.Model
	}
	for _, c := range m.calls() {
		status, field := "success", "output"
		if c.failed {
			status, field = "error", "error"
		}
		response := &geminiFunction{ID: c.id, Name: c.name, Response: marshal(map[string]string{field: c.output})}
		l.ToolCalls = append(l.ToolCalls, geminiLineCall{c.id, c.name, c.arguments, status, millis(c.time), []geminiPart{{Response: response}}})
	}
	g.record(l)
}

// replyText joins a reply's text, for formats in which it has only one.
func replyText(m *message) string {
	var texts []string
	for _, p := range m.parts {
		if p.call == nil {
			texts = append(texts, p.text)
		}
	}
	return strings.Join(texts, "\n\n")
}
