package fulltext

import (
	"strings"
	"sync/atomic"
	"unicode"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"
)

// role is what a character does in a text.
type role uint8

const (
	separator role = iota
	letter         // or a digit
	alone          // begins a word that only marks go on with
	mark           // is part of the word before it, such as a vowel sign or an accent
)

// char is a character's role, and its spelling without case or accents.
type char struct {
	folded string
	role   role
}

// chars holds each block of 256 characters that has been met.
var chars [(unicode.MaxRune + 1) / 256]atomic.Pointer[[256]char]

func charOf(r rune) char {
	block := chars[r/256].Load()
	if block == nil {
		block = new([256]char)
		for i := range block {
			block[i] = describe(r/256*256 + rune(i))
		}
		chars[r/256].Store(block)
	}
	return block[r%256]
}

// known are the characters that are folded. Go's tables grow with Unicode, and the terms of a text must not change.
var known = rangetable.Assigned("15.0.0")

func describe(r rune) char {
	switch {
	case isAccent(r):
		return char{"", mark}
	case r >= 0x1F000 && r < 0x1F900, r >= 0xE0000: // the older emoji, which FTS5 passes over; tags; private use
		return char{string(r), separator}
	case r >= 0x1F900:
		return char{string(r), alone}
	case !unicode.Is(known, r):
		return char{string(r), letter}
	case !unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark):
		return char{string(unicode.ToLower(r)), separator}
	}
	folded := foldChar(r)
	first := append([]rune(folded), r)[0]
	switch {
	case unicode.IsMark(first), first >= 0x1160 && first <= 0x11FF: // Hangul vowels and finals
		return char{folded, mark}
	case standsAlone(first):
		return char{folded, alone}
	}
	return char{folded, letter}
}

// plainLetters have a stroke or are joined, which Unicode does not take apart.
var plainLetters = strings.NewReplacer("ß", "ss", "ø", "o", "ł", "l", "đ", "d", "ħ", "h", "ŧ", "t", "æ", "ae", "œ", "oe", "և", "եւ")

// foldChar takes a character apart, so that it makes no difference whether it was typed whole or in parts.
func foldChar(r rune) string {
	form := norm.NFD
	if r >= 0xFB00 && r <= 0xFF9F || r >= 0x1D400 && r <= 0x1D7FF { // ligatures, and wide, narrow and styled letters
		form = norm.NFKD
	}
	return plainLetters.Replace(strings.Map(func(r rune) rune {
		if isAccent(r) || r == ' ' {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r)) // by way of the capital, ς is σ and ı is i
	}, form.String(string(r))))
}

// isAccent reports whether people leave r out when they type a word. They do not leave out a vowel sign.
func isAccent(r rune) bool { return unicode.Is(accents, r) }

var accents = &unicode.RangeTable{
	R16: []unicode.Range16{
		{Lo: 0x00AD, Hi: 0x00AD, Stride: 1}, // the soft hyphen
		{Lo: 0x0300, Hi: 0x036F, Stride: 1}, // of Latin, Greek and Cyrillic
		{Lo: 0x0483, Hi: 0x0489, Stride: 1}, // of Church Slavonic
		{Lo: 0x0591, Hi: 0x05BD, Stride: 1}, // Hebrew points, which everyday writing omits
		{Lo: 0x05BF, Hi: 0x05C1, Stride: 2},
		{Lo: 0x05C2, Hi: 0x05C4, Stride: 2},
		{Lo: 0x05C5, Hi: 0x05C7, Stride: 2},
		{Lo: 0x0610, Hi: 0x061A, Stride: 1}, // Arabic marks, likewise
		{Lo: 0x0640, Hi: 0x0640, Stride: 1},
		{Lo: 0x064B, Hi: 0x065F, Stride: 1},
		{Lo: 0x0670, Hi: 0x0670, Stride: 1},
		{Lo: 0x06D6, Hi: 0x06DC, Stride: 1},
		{Lo: 0x06DF, Hi: 0x06E4, Stride: 1},
		{Lo: 0x0730, Hi: 0x074A, Stride: 1}, // Syriac points
		{Lo: 0x0951, Hi: 0x0954, Stride: 1}, // Vedic stress
		{Lo: 0x1AB0, Hi: 0x1AFF, Stride: 1}, // more for any script
		{Lo: 0x1DC0, Hi: 0x1DFF, Stride: 1},
		{Lo: 0x200D, Hi: 0x200D, Stride: 1}, // the joiner, which only chooses a shape
		{Lo: 0x20D0, Hi: 0x20FF, Stride: 1}, // on symbols
		{Lo: 0xFE00, Hi: 0xFE0F, Stride: 1}, // variation selectors
		{Lo: 0xFE20, Hi: 0xFE2F, Stride: 1},
	},
	R32:         []unicode.Range32{{Lo: 0xE0100, Hi: 0xE01EF, Stride: 1}},
	LatinOffset: 1,
}

// standsAlone reports whether r is of a script that puts no spaces between words, or none before their endings.
func standsAlone(r rune) bool {
	return r >= 0x0E00 && r <= 0x0EFF || // Thai, Lao
		r >= 0x1000 && r <= 0x109F || r >= 0x1780 && r <= 0x17FF || // Myanmar, Khmer
		r >= 0x1100 && r <= 0x11FF || r >= 0x2E80 && r <= 0x9FFF || r >= 0xD7B0 && r <= 0xD7FF || // Chinese, Japanese, Korean
		r >= 0xF900 && r <= 0xFAFF || r >= 0x20000
}
