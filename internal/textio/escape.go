package textio

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape spells out every character that a terminal would act on, other than
// newline and tab, in the manner of a Go string.
func Escape(s string) string {
	return escape(strings.ReplaceAll(s, "\r\n", "\n"), func(r rune) bool { return r == '\n' || r == '\t' })
}

// EscapeLine is Escape for text that must stay on one line.
func EscapeLine(s string) string { return escape(s, func(rune) bool { return false }) }

func escape(s string, keep func(rune) bool) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, s[0])
		case IsActive(r) && !keep(r):
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}

// IsActive reports whether r is a control character, or one that reorders or
// breaks the line around it.
func IsActive(r rune) bool {
	return unicode.IsControl(r) || r >= '\u2028' && r <= '\u202e' || r >= '\u2066' && r <= '\u2069'
}

// Cut returns the longest prefix of s that is at most n bytes and ends between
// characters, and whether that is less than all of s.
func Cut(s string, n int) (string, bool) {
	if len(s) <= n {
		return s, false
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n], true
}

// Cell returns s as a CSV cell that a spreadsheet will not run as a formula.
func Cell(s string) string {
	visible := strings.TrimLeftFunc(s, unicode.IsSpace)
	if strings.IndexAny(s, "\t\r") == 0 || strings.IndexAny(visible, "=+-@＝＋－＠") == 0 {
		return "'" + s
	}
	return s
}
