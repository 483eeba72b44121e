// Package fulltext prepares text for an SQLite FTS5 index whose tokenizer is
// "unicode61 remove_diacritics 2", turns typed words into a query of that index,
// and cuts snippets.
//
// What [Text], [TextOfJSON] and [Terms] return is part of the file format: a row
// is taken out of the index by the same terms that put it in. A change to any of
// them needs a migration that empties the index.
package fulltext

import (
	"iter"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/stemma-store/stemma/internal/textio"
)

// MaxTextBytes is how much of a text is indexed, so that no commit takes long.
// Of a longer one, half is taken from each end.
const MaxTextBytes = 2 << 20

var (
	terminalCodes = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)
	jsonEscapes   = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, "\n", `\r`, "\r", `\t`, "\t")
)

// Text returns the part of content that is indexed, without the terminal codes that would stick to its words.
func Text(content string) string { return withoutCodes(ends(content)) }

// TextOfJSON is [Text] for JSON, whose escapes would stick to its words too.
func TextOfJSON(content string) string { return withoutCodes(jsonEscapes.Replace(ends(content))) }

func ends(content string) string {
	if len(content) <= MaxTextBytes {
		return content
	}
	head, _ := textio.Cut(content, MaxTextBytes/2)
	skipped, _ := textio.Cut(content, len(content)-MaxTextBytes/2)
	return head + "\n" + content[len(skipped):]
}

func withoutCodes(text string) string {
	if !strings.Contains(text, "\x1b") {
		return text
	}
	return terminalCodes.ReplaceAllString(text, "")
}

// standsAlone reports whether r counts as a word by itself: it is of a script
// that puts no spaces between words, or an emoji, which FTS5 may take for a
// letter. The ranges are spelled out because Go's tables grow with Unicode.
func standsAlone(r rune) bool {
	return r >= 0x0E00 && (r <= 0x0EFF || // Thai, Lao
		r >= 0x1000 && r <= 0x11FF || r >= 0x1780 && r <= 0x17FF || // Myanmar, Hangul jamo, Khmer
		r >= 0x2E80 && r <= 0x9FFF || r >= 0xAC00 && r <= 0xD7FF || // Chinese, Japanese, Korean
		r >= 0xF900 && r <= 0xFAFF || r >= 0xFF66 && r <= 0xFF9F || r >= 0x1F000)
}

// Terms returns what to give the index for a text. It puts spaces around each character
// that stands alone, so that a word of any length in such a script is found as a phrase.
func Terms(text string) string {
	if !strings.ContainsFunc(text, standsAlone) {
		return text
	}
	spaced := make([]byte, 0, 2*len(text))
	for _, r := range text {
		if standsAlone(r) {
			spaced = append(utf8.AppendRune(append(spaced, ' '), r), ' ')
		} else {
			spaced = utf8.AppendRune(spaced, r)
		}
	}
	return string(spaced)
}

// word is where one is in a text, and its spelling without case or accents.
type word struct {
	Span
	folded string
}

// wordsOf splits text as the index does.
func wordsOf(text string) iter.Seq[word] {
	return func(yield func(word) bool) {
		start, alone := -1, false
		for i, r := range text + " " {
			if start >= 0 && r >= 0x0300 && r <= 0x036F { // a combining accent
				continue
			}
			letter := unicode.IsLetter(r) || unicode.IsNumber(r) || r >= 0x1F900
			if start >= 0 && (!letter || alone || standsAlone(r)) {
				if !yield(word{Span{start, i}, fold(text[start:i])}) {
					return
				}
				start = -1
			}
			if letter && start < 0 {
				start, alone = i, standsAlone(r)
			}
		}
	}
}

func fold(s string) string {
	return strings.Map(func(r rune) rune {
		if r >= utf8.RuneSelf && unicode.IsMark(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFD.String(s))
}
