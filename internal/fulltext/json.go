package fulltext

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// maxNesting is how many times over a text may have been put in a JSON string.
const maxNesting = 4

var objectStart = regexp.MustCompile(`^[\s\[]*\{\s*"`)

// isJSON also takes an object that was cut short, as tools cut their output.
// Other text is left alone, or C:\new would lose a letter.
func isJSON(text string) bool {
	text = strings.TrimSpace(text)
	if text == "" || !strings.ContainsAny(text[:1], `{["`) {
		return false
	}
	return objectStart.MatchString(text) || json.Valid([]byte(text))
}

// decodeJSON undoes the escapes of a text that is JSON, or else of its lines that are. It writes newline for \n.
func decodeJSON(text string, newline rune, nesting int) string {
	if nesting == 0 || !strings.Contains(text, `\`) {
		return text
	}
	if isJSON(text) {
		return decodeStrings(text, newline, nesting)
	}
	var b strings.Builder
	for line := range strings.Lines(text) {
		if strings.Contains(line, `\`) && isJSON(line) {
			line = decodeStrings(line, newline, nesting)
		}
		b.WriteString(line)
	}
	return b.String()
}

// decodeStrings decodes what is between one quote and the next. It need not know
// which side of a quote is the string, which a text without its middle would not tell.
func decodeStrings(text string, newline rune, nesting int) string {
	var whole, part strings.Builder
	whole.Grow(len(text))
	for {
		at := strings.IndexAny(text, `"\`)
		if at < 0 {
			break
		}
		part.WriteString(text[:at])
		if text[at] == '"' {
			whole.WriteString(decodeJSON(part.String(), newline, nesting-1))
			whole.WriteByte('"')
			part.Reset()
			text = text[at+1:]
			continue
		}
		r, size := escapeAt(text[at:])
		if r == '\n' {
			r = newline
		}
		part.WriteRune(r)
		text = text[at+size:]
	}
	return whole.String() + decodeJSON(part.String()+text, newline, nesting-1)
}

// escapeAt returns the character that the escape at the start of text stands for, and the escape's length.
func escapeAt(text string) (rune, int) {
	if len(text) > 1 {
		if i := strings.IndexByte(`"\/bfnrt`, text[1]); i >= 0 {
			return rune("\"\\/\b\f\n\r\t"[i]), 2
		}
	}
	first, ok := codeUnit(text)
	if !ok {
		return '\\', 1
	}
	second, _ := codeUnit(text[6:])
	if r := utf16.DecodeRune(first, second); r != utf8.RuneError {
		return r, 12
	}
	return first, 6
}

func codeUnit(text string) (rune, bool) {
	if len(text) < 6 || !strings.HasPrefix(text, `\u`) {
		return 0, false
	}
	n, err := strconv.ParseUint(text[2:6], 16, 16)
	return rune(n), err == nil
}
