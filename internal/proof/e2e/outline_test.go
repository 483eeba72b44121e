//go:build e2e

package e2e

import (
	"regexp"
	"strings"

	"github.com/stemma-store/stemma/internal/proof/mockmodel"
	"github.com/stemma-store/stemma/store"
)

var toolOutput = regexp.MustCompile(`output of (\w+)`)

// outline gives a line to each message, call and result, and leaves out the
// context that agents add in the user's name.
func outline(items []mockmodel.Item) (lines []string) {
	for _, item := range items {
		text := strings.TrimSpace(item.Text)
		switch item.Kind {
		case mockmodel.System, mockmodel.Thinking, mockmodel.Image:
			continue
		case mockmodel.User:
			if mockmodel.Markers(text) == nil {
				continue
			}
		case mockmodel.Call, mockmodel.Result:
			if found := toolOutput.FindStringSubmatch(text); found != nil {
				text = found[1]
			}
		}
		lines = append(lines, string(item.Kind)+" "+text)
	}
	return lines
}

// itemsOf returns a history as a model should get it.
func itemsOf(entries []store.Entry) (items []mockmodel.Item) {
	kinds := map[store.EntryType]mockmodel.Kind{
		store.EntryUserMessage: mockmodel.User, store.EntryAgentMessage: mockmodel.Assistant,
		store.EntryToolCall: mockmodel.Call, store.EntryToolResult: mockmodel.Result,
	}
	for _, e := range entries {
		if kind, ok := kinds[e.Type]; ok {
			items = append(items, mockmodel.Item{Kind: kind, Text: e.Content})
		}
	}
	return items
}

func allText(r mockmodel.Request) string {
	var text strings.Builder
	for _, item := range r.Items {
		text.WriteString(item.Text + "\n")
	}
	return text.String()
}
