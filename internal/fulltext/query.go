package fulltext

import (
	"bytes"
	"iter"
	"regexp"
	"slices"
	"strings"
)

// Query is phrases that a text must all have.
type Query struct{ phrases []phrase }

// phrase is words that must be found side by side.
type phrase struct {
	words  [][]byte // folded
	prefix bool     // the last word may go on
}

// searchTerm matches text in straight or curly quotes, or else up to a space.
var searchTerm = regexp.MustCompile(`["“][^"”]*["”]\*?|[^\s\p{Z}]+`)

// Parse reads what a person typed, and reports whether it holds any word. Nothing in it is FTS5 syntax.
func Parse(typed string) (q Query, ok bool) {
	for _, term := range searchTerm.FindAllString(typed, -1) {
		p := phrase{prefix: strings.HasSuffix(term, "*")}
		for word := range wordsOf(term) {
			p.words = append(p.words, appendFolded(nil, term[word.Start:word.End]))
		}
		if len(p.words) > 0 {
			q.phrases = append(q.phrases, p)
		}
	}
	return q, len(q.phrases) > 0
}

// Expression is the FTS5 query for texts with every phrase.
func (q Query) Expression() string {
	terms := make([]string, len(q.phrases))
	for i, p := range q.phrases {
		terms[i] = `"` + p.String() + `"`
		if p.prefix {
			terms[i] += "*"
		}
	}
	return strings.Join(terms, " AND ")
}

func (p phrase) String() string { return string(bytes.Join(p.words, []byte(" "))) }

// word is where one is in a text, and its spelling without case or accents.
type word struct {
	Span
	folded []byte
}

// endsWith reports whether the phrase is the last of some words.
func (p phrase) endsWith(recent []word) bool {
	if len(recent) < len(p.words) {
		return false
	}
	recent, last := recent[len(recent)-len(p.words):], len(p.words)-1
	if !bytes.Equal(recent[last].folded, p.words[last]) && (!p.prefix || !bytes.HasPrefix(recent[last].folded, p.words[last])) {
		return false
	}
	return slices.EqualFunc(recent[:last], p.words[:last], func(w word, want []byte) bool { return bytes.Equal(w.folded, want) })
}

// matches yields each place in text where a phrase is, in order of their ends.
func (q Query) matches(text string) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		longest := 1
		for _, p := range q.phrases {
			longest = max(longest, len(p.words))
		}
		recent := make([]word, 0, 2*longest)
		for span := range wordsOf(text) {
			if len(recent) == cap(recent) { // the older half makes room, and its buffers are used again
				for i := range longest {
					recent[i], recent[longest+i] = recent[longest+i], recent[i]
				}
				recent = recent[:longest]
			}
			recent = recent[:len(recent)+1]
			newest := &recent[len(recent)-1]
			newest.Span, newest.folded = span, appendFolded(newest.folded[:0], text[span.Start:span.End])
			for _, p := range q.phrases {
				if p.endsWith(recent) && !yield(Span{recent[len(recent)-len(p.words)].Start, span.End}) {
					return
				}
			}
		}
	}
}
