package format

import (
	"regexp"
	"strings"

	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

// A frame is the labels and tags by which a model tells who said what, where
// several messages, or several people's, reach it as the text of one.

var (
	lineBreaks  = []string{"\r\n", "\r", "\v", "\f", "\u0085", "\u2028", "\u2029"}
	labelLike   = regexp.MustCompile(`\[(\s*(?i:user|assistant|summary|attached file)\s*(?:"[^"\n]*"\s*)?)](\s*:)`)
	sectionLike = regexp.MustCompile(`<(\s*/?\s*(?i:earlier-conversation|current-request|instruction))`)
)

// Quote cuts stored text, and keeps it from posing as part of the frame:
// only the frame starts a line, whatever the template, and what looks like a
// label or a section's tag loses its brackets.
func Quote(text string, maxBytes int) string {
	text, cut := textio.Cut(text, maxBytes)
	// A quick pass for each costs far less than a strings.Replacer's one.
	for _, lineBreak := range lineBreaks {
		text = strings.ReplaceAll(text, lineBreak, "\n")
	}
	text = strings.ReplaceAll(text, "\n", "\n  ")
	text = strings.ReplaceAll(text, "\x00", "\ufffd")
	if labelLike.MatchString(text) {
		text = labelLike.ReplaceAllString(text, "($1)$2")
	}
	if sectionLike.MatchString(text) {
		text = sectionLike.ReplaceAllString(text, "&lt;$1")
	}
	if cut {
		text += " … [truncated]"
	}
	return text
}

var nameCleaner = strings.NewReplacer(`"`, "'", "[", "(", "]", ")", "<", "(", ">", ")", "\u2028", " ", "\u2029", " ")

// Labelled returns a message as a line of a frame, cut at maxBytes, and then a line for each of its attachments.
func Labelled(e store.Entry, maxBytes int) string {
	label := "[ASSISTANT]: "
	switch {
	case e.Type == store.EntryUserMessage && e.Author != "":
		label = `[USER "` + nameCleaner.Replace(e.Author) + `"]: `
	case e.Type == store.EntryUserMessage:
		label = "[USER]: "
	}
	return label + Quote(e.Content, maxBytes) + attachmentLines(e)
}

// ModelText returns a user message as a model should get it on its own. With no author, its text is as it was.
func ModelText(e store.Entry) string {
	if e.Author != "" {
		return Labelled(e, store.MaxEntryBytes)
	}
	if e.Content == "" {
		return strings.TrimPrefix(attachmentLines(e), "\n")
	}
	return e.Content + attachmentLines(e)
}

func attachmentLines(e store.Entry) string {
	var lines strings.Builder
	for _, a := range e.Attachments {
		lines.WriteString("\n[ATTACHED FILE]: " + Quote(a.Path, store.MaxFieldBytes))
	}
	return lines.String()
}
