package driver

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/stemma-store/stemma/store"
)

// acpCall gathers a tool call, which agents describe a piece at a time.
type acpCall struct {
	Call
	title, output string
	locations     []acpLocation
	// reads is set if the call began as a read. Some agents ask about it as another kind.
	reads                bool
	verdict              Verdict
	saved, checked, done bool
}

// call returns the tool call that u is about.
func (t *acpTurn) call(u acpUpdate) *acpCall {
	t.noteOutput()
	if name, _, ok := strings.Cut(u.CallID, "__"); ok && t.agent.program.titlesCalls {
		u.Name = name
	}
	c := t.calls[u.CallID]
	if c == nil || c.done && u.Type == "tool_call" {
		t.flush()
		c = &acpCall{Call: Call{ID: u.CallID, Name: cmp.Or(u.Name, u.Title, u.Kind, "tool"), Step: t.steps.begin()}, reads: u.Kind == "read"}
		t.calls[u.CallID] = c
		t.announced = append(t.announced, c)
	}
	c.Kind, c.title = cmp.Or(u.Kind, c.Kind), cmp.Or(u.Title, c.title)
	if len(u.Locations) > 0 {
		c.locations = u.Locations
	}
	if input := string(u.RawInput); input != "" && input != "null" && (input != "{}" || c.Arguments == "") {
		c.Arguments = input
	}
	return c
}

// save stores a call once its arguments are as complete as they will be.
func (t *acpTurn) save(c *acpCall) {
	if c.saved {
		return
	}
	c.saved = true
	t.flush()
	arguments := c.Arguments
	if arguments == "" && t.agent.program.titlesCalls {
		text, _ := json.Marshal(map[string]string{"title": c.title})
		arguments = string(text)
		if c.Kind == "execute" { // only a command's title is all of it
			c.Arguments = arguments
		}
	}
	t.sink.Entry(store.ToolCall(c.ID, c.Name, arguments))
}

// saveAnnounced stores the calls that a failure cut short. An agent need not
// say that it has begun one, so each may have run, and the turn must not be tried again.
func (t *acpTurn) saveAnnounced() {
	for _, c := range t.announced {
		t.save(c)
	}
}

func (t *acpTurn) tool(ctx context.Context, u acpUpdate) {
	c := t.call(u)
	if c.done {
		return
	}
	if text := toolText(u); text != "" && c.saved || u.Status == "completed" || u.Status == "failed" {
		c.output = cmp.Or(text, c.output)
	}
	switch u.Status {
	case "in_progress":
		if c.Arguments != "" && c.Arguments != "{}" {
			t.save(c)
		}
	case "completed", "failed":
		t.save(c)
		t.flush()
		result := toolResult(c.ID, c.Name, c.result(), u.Status == "failed")
		result.Payload = toolMedia(u)
		t.sink.Entry(result)
		if !c.checked {
			t.sink.Tool(ctx, c.Call)
		}
		c.done = true
		t.steps.end()
	}
}

// toolText returns a tool's output: the plain form if there is one, or else the one meant for display.
func toolText(u acpUpdate) string {
	var plain string
	if json.Unmarshal(u.RawOutput, &plain) == nil && plain != "" {
		return plain
	}
	var items []struct {
		Content struct {
			Type string `json:"type"`
			Text string `json:"text"`
		} `json:"content"`
	}
	_ = json.Unmarshal(u.Content, &items)
	var parts []string
	for _, item := range items {
		switch block := item.Content; {
		case block.Text != "":
			parts = append(parts, block.Text)
		case block.Type == "image", block.Type == "audio":
			parts = append(parts, "["+block.Type+"]")
		}
	}
	return cmp.Or(strings.Join(parts, "\n"), string(u.RawOutput))
}

// toolMedia returns the images and sounds in a tool's output, as a list of ACP's content blocks.
func toolMedia(u acpUpdate) json.RawMessage {
	var items []struct {
		Content json.RawMessage `json:"content"`
	}
	_ = json.Unmarshal(u.Content, &items)
	var media []json.RawMessage
	for _, item := range items {
		var block struct{ Type string }
		_ = json.Unmarshal(item.Content, &block)
		if block.Type == "image" || block.Type == "audio" {
			media = append(media, item.Content)
		}
	}
	if media == nil {
		return nil
	}
	list, _ := json.Marshal(media)
	return list
}
