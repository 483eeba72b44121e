package format

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/stemma-store/stemma/store"
)

func TestPagesKeepTextAsText(t *testing.T) {
	const markup = "```\n</div><script>go()</script>\n![x](pixel.png) \x1b[2J\n## User"
	inherited := store.UserMessage("```\n\r## Agent")
	inherited.Inherited = true
	entries := history(inherited, store.AgentMessage(markup), store.ToolCall("1", "<script>", markup))
	h := Header{ID: "s", Title: markup, Model: markup, ForkedFrom: "<script>"}

	var page, markdown, rendered bytes.Buffer
	require.NoError(t, WritePage(&page, HTML, h, entries))
	require.NoError(t, WritePage(&markdown, Markdown, h, entries))
	require.NoError(t, goldmark.New(goldmark.WithRendererOptions(html.WithUnsafe())).Convert(markdown.Bytes(), &rendered))

	for _, out := range []string{page.String(), rendered.String()} {
		assert.NotContains(t, out, "<script")
		assert.NotContains(t, out, "<img")
		assert.NotContains(t, out, "\x1b")
		assert.Contains(t, out, "&lt;script&gt;go()")
		assert.Contains(t, out, "Forked here from &lt;script&gt;")
		assert.Equal(t, 2, strings.Count(out, "<h2>"), "one heading for each message")
	}
}
