// Package fulltext prepares text for an SQLite FTS5 index whose tokenizer is
// ascii, turns typed words into a query of that index, and cuts snippets.
//
// After a change to what [Text], [TextOfTool], [TextOfFile] or [Terms] return, an index must be made again.
package fulltext

import (
	"regexp"
	"strings"

	"github.com/stemma-store/stemma/internal/textio"
)

// MaxTextBytes is how much of a text is indexed, so that no commit takes long.
// Of a longer one, half is taken from each end.
const MaxTextBytes = 2 << 20

// gap stands between the two ends of a text whose middle is left out.
const gap = "\n\u2026\u2063\n"

// Ends returns the part of content that is indexed.
func Ends(content string) string {
	if len(content) <= MaxTextBytes {
		return content
	}
	head, _ := textio.Cut(content, MaxTextBytes/2)
	skipped, _ := textio.Cut(content, len(content)-MaxTextBytes/2)
	return JoinEnds(head, content[len(skipped):])
}

// JoinEnds returns the text that is indexed for one that has more between head and tail.
func JoinEnds(head, tail string) string { return head + gap + tail }

var terminalCodes = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)

// Text returns content without the terminal codes that would stick to its words.
func Text(content string) string {
	if !strings.Contains(content, "\x1b") {
		return content
	}
	return terminalCodes.ReplaceAllString(content, "")
}

// TextOfTool is [Text] for a tool's arguments or output. Any JSON in it has its escapes undone.
func TextOfTool(content string) string { return Text(decodeJSON(content, '\n', maxNesting)) }

// TextOfFile is [TextOfTool] with each word on the line that it has in the file.
func TextOfFile(content string) string {
	return Text(decodeJSON(strings.ToValidUTF8(content, "\uFFFD"), ' ', maxNesting))
}
