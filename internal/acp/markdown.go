package acp

import (
	"strings"

	"github.com/stemma-store/stemma/internal/textio"
)

// maxTitleBytes is the most that a session's or a tool call's title has.
const maxTitleBytes = 200

// codeBlock keeps text from being read as Markdown, which is how clients show it.
func codeBlock(text string) string {
	longest, run := 2, 0
	for i := range len(text) {
		run++
		if text[i] != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence
}

// oneLine makes a title of a text.
func oneLine(text string) string {
	title, cut := textio.Cut(text, maxTitleBytes)
	title = textio.Escape(strings.Join(strings.Fields(title), " "))
	if cut {
		title += "…"
	}
	return title
}
