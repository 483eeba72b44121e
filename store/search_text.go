package store

import (
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/textio"
)

// What searchText and spaceOut return is part of the file format: an entry is
// taken out of the index by the same words that put it in. A change to either
// needs a migration that empties the index.

// searchEnds is how much of each end of a very long entry is indexed, so that no commit takes long.
const searchEnds = 1 << 20

var (
	terminalCodes = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)
	jsonEscapes   = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, "\n", `\r`, "\r", `\t`, "\t")
)

// searchText is an entry's content without the codes that would stick to its words.
func searchText(kind EntryType, content string) string {
	if len(content) > 2*searchEnds {
		head, _ := textio.Cut(content, searchEnds)
		skipped, _ := textio.Cut(content, len(content)-searchEnds)
		content = head + "\n" + content[len(skipped):]
	}
	if kind == EntryToolCall {
		content = jsonEscapes.Replace(content)
	}
	if strings.Contains(content, "\x1b") {
		content = terminalCodes.ReplaceAllString(content, "")
	}
	return content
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

// spaceOut puts spaces around each character that stands alone, so that a word
// of any length in such a script is found as a phrase.
func spaceOut(text string) string {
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
	Highlight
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
				if !yield(word{Highlight{start, i}, fold(text[start:i])}) {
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

// phrase is words that must be found side by side.
type phrase struct {
	text   string
	words  []string // folded
	prefix bool     // the last word may go on
}

// maxSearchBytes bounds a search's words, each of which is a pass over the index.
const maxSearchBytes = 1024

// searchTerm matches text in straight or curly quotes, or else up to a space.
var searchTerm = regexp.MustCompile(`["“][^"”]*["”]\*?|[^\s\p{Z}]+`)

// parseSearch reads what a person typed. Nothing in it is FTS5 syntax.
func parseSearch(typed string) ([]phrase, error) {
	if err := checkString("the search", typed, maxSearchBytes); err != nil {
		return nil, err
	}
	var phrases []phrase
	for _, term := range searchTerm.FindAllString(typed, -1) {
		p := phrase{text: term, prefix: strings.HasSuffix(term, "*")}
		for w := range wordsOf(term) {
			p.words = append(p.words, w.folded)
		}
		if len(p.words) > 0 {
			phrases = append(phrases, p)
		}
	}
	if len(phrases) == 0 {
		return nil, fault.Invalidf("the search %q has no letters or digits (to find punctuation, use instr() in SQL on v_history)", typed)
	}
	return phrases, nil
}

var unquoted = strings.NewReplacer(`"`, " ", "\x00", " ")

// matchExpression is the FTS5 query for entries with every phrase, whether
// their accents are composed or not.
func matchExpression(phrases []phrase) string {
	terms := make([]string, len(phrases))
	for i, p := range phrases {
		forms := slices.Compact([]string{norm.NFC.String(p.text), norm.NFD.String(p.text)})
		for j, form := range forms {
			if forms[j] = `"` + spaceOut(unquoted.Replace(form)) + `"`; p.prefix {
				forms[j] += "*"
			}
		}
		terms[i] = "(" + strings.Join(forms, " OR ") + ")"
	}
	return strings.Join(terms, " AND ")
}

// matches yields the places in text where p is.
func (p phrase) matches(text string) iter.Seq[Highlight] {
	return func(yield func(Highlight) bool) {
		var recent []word
		last := len(p.words) - 1
		for w := range wordsOf(text) {
			if recent = append(recent, w); len(recent) > len(p.words) {
				recent = slices.Delete(recent, 0, 1)
			}
			found := len(recent) == len(p.words) &&
				(w.folded == p.words[last] || p.prefix && strings.HasPrefix(w.folded, p.words[last])) &&
				slices.EqualFunc(recent[:last], p.words[:last], func(w word, want string) bool { return w.folded == want })
			if found && !yield(Highlight{recent[0].Start, w.End}) {
				return
			}
		}
	}
}

// How many bytes a snippet shows on each side of its match.
const (
	snippetBefore = 60
	snippetAfter  = 120
)

// snippet returns one line of text around the longest phrase, which is likely
// the most telling, and where in that line the phrases are.
func snippet(text string, phrases []phrase) (string, []Highlight) {
	var at Highlight
	for at = range slices.MaxFunc(phrases, func(a, b phrase) int { return len(a.text) - len(b.text) }).matches(text) {
		break
	}
	skipped, _ := textio.Cut(text, max(0, at.Start-snippetBefore))
	through, more := textio.Cut(text, min(at.End, at.Start+maxSearchBytes)+snippetAfter)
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
	return line, highlights(line, phrases)
}

// highlights returns where the phrases are in line, in order and joined where they overlap.
func highlights(line string, phrases []phrase) []Highlight {
	var found []Highlight
	for _, p := range phrases {
		found = slices.AppendSeq(found, p.matches(line))
	}
	slices.SortFunc(found, func(a, b Highlight) int { return a.Start - b.Start })
	joined := []Highlight{}
	for _, h := range found {
		if last := len(joined) - 1; last >= 0 && h.Start <= joined[last].End {
			joined[last].End = max(joined[last].End, h.End)
		} else {
			joined = append(joined, h)
		}
	}
	return joined
}
