package acp_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stemma-store/stemma/store"
)

func TestEveryCallWithNoResultIsEnded(t *testing.T) {
	const calls = 2000
	h := newHost(t, "echo")
	var entries []store.Entry
	for i := range calls {
		entries = append(entries, store.ToolCall(fmt.Sprint(i), "Read", "{}"))
	}
	h.seed(store.CreateSessionParams{ID: "s"}, append(entries, store.ToolResult("lone", "Read", "text"))...)
	c := h.connect()
	c.open("load", "s")
	shown := c.shown()
	assert.Equal(t, calls, strings.Count(strings.Join(shown, "\n"), "failed"))
	assert.Equal(t, "tool_call_update 0 failed", shown[1000], "they are not all kept to the end")
	assert.Equal(t, "tool_call_update lone completed text", shown[len(shown)-1])
}
