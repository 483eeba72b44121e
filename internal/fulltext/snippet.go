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

// maxHighlights bounds the matches that are marked in one text.
const maxHighlights = 1000

// Snippet is one line of a text around a match.
type Snippet struct {
	Text       string
	Highlights []Span // in Text
	// Line, from 1, and Offset place the match in the whole text. Line is 0 if there
	// is no match, or if the text's middle is left out and the match comes after that.
	Line, Offset int
}

// Snippet cuts text around the longest phrase that it has, which is likely the most specific.
func (q Query) Snippet(text string) Snippet {
	at := q.bestMatch(text)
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
	s := Snippet{Text: strings.Clone(line), Highlights: q.Highlights(line)} // a part of text would keep all of it in memory
	if before := text[:at.Start]; at.End > 0 && !strings.Contains(before, gap) {
		s.Line, s.Offset = 1+strings.Count(before, "\n"), at.Start
	}
	return s
}

func (q Query) bestMatch(text string) Span {
	for _, p := range slices.SortedStableFunc(slices.Values(q.phrases), func(a, b phrase) int { return len(b.String()) - len(a.String()) }) {
		for span := range (Query{[]phrase{p}}).matches(text) {
			return span
		}
	}
	return Span{}
}

// Highlights returns where the phrases are in text, in order and joined where they overlap.
func (q Query) Highlights(text string) []Span {
	joined := []Span{}
	for span := range q.matches(text) {
		for len(joined) > 0 && span.Start <= joined[len(joined)-1].End {
			span.Start, joined = min(span.Start, joined[len(joined)-1].Start), joined[:len(joined)-1]
		}
		if len(joined) == maxHighlights {
			break
		}
		joined = append(joined, span)
	}
	return joined
}
