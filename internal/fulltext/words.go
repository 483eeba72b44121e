package fulltext

import (
	"iter"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Terms returns what to give the index for a text: its words, without case or
// accents. In a script with no spaces each character is a word, so that a word
// of any length is found as a phrase.
func Terms(text string) string {
	if isASCII(text) {
		return text // the tokenizer does the same with it
	}
	terms := make([]byte, 0, len(text)+len(text)/8)
	for word := range wordsOf(text) {
		terms = append(appendFolded(terms, text[word.Start:word.End]), ' ')
	}
	return string(terms)
}

// Fold returns text without case or accents, to look for in another that has been folded.
func Fold(text string) string {
	if isASCII(text) {
		return strings.ToLower(text)
	}
	// Put together again, or 가 would be part of 각.
	return string(norm.NFC.Bytes(appendFolded(nil, text)))
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func appendFolded(to []byte, text string) []byte {
	for _, r := range text {
		switch {
		case r >= utf8.RuneSelf:
			to = append(to, charOf(r).folded...)
		case r >= 'A' && r <= 'Z':
			to = append(to, byte(r)+'a'-'A')
		default:
			to = append(to, byte(r))
		}
	}
	return to
}

// wordsOf yields where the words of a text are.
func wordsOf(text string) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		start, current := 0, separator // the role of the word's first character
		for i, r := range text {
			next := charOf(r).role
			if next == mark || next == current && next != alone {
				continue
			}
			if current != separator && !yield(Span{start, i}) {
				return
			}
			start, current = i, next
		}
		if current != separator {
			yield(Span{start, len(text)})
		}
	}
}
