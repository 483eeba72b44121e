package fulltext

import (
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/textio"
)

// Span is the bytes of a text from Start up to End.
type Span struct{ Start, End int }

// How many bytes a snippet shows before its match, after it, and at most of the match itself.
const (
	snippetBefore = 60
	snippetAfter  = 120
	snippetMatch  = 1024
)

// Snippet returns one line of text around the longest phrase, which is likely
// the most specific, and where in that line the phrases are.
func (q Query) Snippet(text string) (string, []Span) {
	var at Span
	for at = range slices.MaxFunc(q.phrases, func(a, b phrase) int { return len(a.text) - len(b.text) }).matches(text) {
		break
	}
	skipped, _ := textio.Cut(text, max(0, at.Start-snippetBefore))
	through, more := textio.Cut(text, min(at.End, at.Start+snippetMatch)+snippetAfter)
	start, end := len(skipped), len(through)
	if space := strings.IndexAny(text[start:at.Start], " \n"); start > 0 && space >= 0 {
		start += space
	}
	if space := strings.LastIndexAny(through, " \n"); more && space >= at.End {
		end = space
	}
	line := strings.Join(strings.Fields(text[start:end]), " ")
	if start > 0 {
		line = "…" + line
	}
	if more {
		line += "…"
	}
	return strings.Clone(line), highlights(line, q.phrases) // a part of text would keep all of it in memory
}

// highlights returns where the phrases are in line, in order and joined where they overlap.
func highlights(line string, phrases []phrase) []Span {
	var found []Span
	for _, p := range phrases {
		found = slices.AppendSeq(found, p.matches(line))
	}
	slices.SortFunc(found, func(a, b Span) int { return a.Start - b.Start })
	joined := []Span{}
	for _, h := range found {
		if last := len(joined) - 1; last >= 0 && h.Start <= joined[last].End {
			joined[last].End = max(joined[last].End, h.End)
		} else {
			joined = append(joined, h)
		}
	}
	return joined
}
