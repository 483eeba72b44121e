package fulltext

import (
	"iter"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// Query is phrases that a text must all have.
type Query struct{ phrases []phrase }

// phrase is words that must be found side by side.
type phrase struct {
	text   string
	words  []string // folded
	prefix bool     // the last word may go on
}

// searchTerm matches text in straight or curly quotes, or else up to a space.
var searchTerm = regexp.MustCompile(`["“][^"”]*["”]\*?|[^\s\p{Z}]+`)

// Parse reads what a person typed, and reports whether it holds any word. Nothing in it is FTS5 syntax.
func Parse(typed string) (q Query, ok bool) {
	for _, term := range searchTerm.FindAllString(typed, -1) {
		p := phrase{text: term, prefix: strings.HasSuffix(term, "*")}
		for w := range wordsOf(term) {
			p.words = append(p.words, w.folded)
		}
		if len(p.words) > 0 {
			q.phrases = append(q.phrases, p)
		}
	}
	return q, len(q.phrases) > 0
}

var unquoted = strings.NewReplacer(`"`, " ", "\x00", " ")

// Expression is the FTS5 query for texts with every phrase, whether
// their accents are composed or not.
func (q Query) Expression() string {
	terms := make([]string, len(q.phrases))
	for i, p := range q.phrases {
		forms := slices.Compact([]string{norm.NFC.String(p.text), norm.NFD.String(p.text)})
		for j, form := range forms {
			forms[j] = `"` + Terms(unquoted.Replace(form)) + `"`
			if p.prefix {
				forms[j] += "*"
			}
		}
		terms[i] = "(" + strings.Join(forms, " OR ") + ")"
	}
	return strings.Join(terms, " AND ")
}

// matches yields the places in text where p is.
func (p phrase) matches(text string) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		var recent []word
		last := len(p.words) - 1
		for w := range wordsOf(text) {
			recent = append(recent, w)
			if len(recent) > len(p.words) {
				recent = slices.Delete(recent, 0, 1)
			}
			found := len(recent) == len(p.words) &&
				(w.folded == p.words[last] || p.prefix && strings.HasPrefix(w.folded, p.words[last])) &&
				slices.EqualFunc(recent[:last], p.words[:last], func(w word, want string) bool { return w.folded == want })
			if found && !yield(Span{recent[0].Start, w.End}) {
				return
			}
		}
	}
}
