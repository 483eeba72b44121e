package fulltext

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These values are part of the file format.
func TestWhatIsIndexed(t *testing.T) {
	assert.Equal(t, `error: a\nb`, Text("\x1b[1;31merror\x1b[0m: a\\nb"))
	assert.Equal(t, "Plain, ASCII", Terms("Plain, ASCII"))
	assert.Equal(t, "plain cafe ", Terms("Plain, café"))
	assert.Equal(t, "go 東 京 🤔 ", Terms("go東京!🤔"))
	assert.Equal(t, "d\uFFFD\n[\"b c\"]", TextOfFile("d\xff\n[\"b\\nc\"]"))

	long := Ends("first " + strings.Repeat("é", MaxTextBytes/2) + " middle " + strings.Repeat("é", MaxTextBytes/2) + " last")
	assert.True(t, strings.HasPrefix(long, "first ") && strings.HasSuffix(long, " last") && utf8.ValidString(long))
	assert.NotContains(t, long, "middle")
	assert.InDelta(t, MaxTextBytes, len(long), 16)
}

// If this fails with a new version of Go or x/text, hold describe to its old
// answers, or add a migration that empties the index.
func TestNoCharactersTermsChange(t *testing.T) {
	sum := sha256.New()
	for r := range rune(0x32400) {
		sum.Write([]byte(Terms("a" + string(r) + "z")))
	}
	assert.Equal(t, "00aa72dd00d862f4", hex.EncodeToString(sum.Sum(nil)[:8]))
}

func TestOnlyJSONIsDecoded(t *testing.T) {
	for content, want := range map[string]string{
		`"a\nb \"q\" C:\\new"`:                     "\"a\nb \"q\" C:\\new\"",
		`{"a":"\u00e9\ud83d\ude00\ud83d \/\x"}`:    "{\"a\":\"é😀\uFFFD /\\x\"}",
		`[{"text":"{\"out\":\"a\\nb\"}"}]`:         "[{\"text\":\"{\"out\":\"a\nb\"}\"}]",
		`{"out":"\u001b[31mred\u001b[0m\tcut sho\`: "{\"out\":\"red\tcut sho\\",
		"Exit 0 in C:\\new\n" + `{"out":"a\nb"}`:   "Exit 0 in C:\\new\n{\"out\":\"a\nb\"}",
		`C:\new\table`:                             `C:\new\table`,
		`"C:\new" is not a directory`:              `"C:\new" is not a directory`,
		`[info] {"a"} printf("\n")`:                `[info] {"a"} printf("\n")`,
	} {
		assert.Equal(t, want, TextOfTool(content), content)
	}
}

func TestCaseAndAccentsDoNotMatterButVowelSignsDo(t *testing.T) {
	for _, same := range [][2]string{
		{"Καλημέρας", "ΚΑΛΗΜΕΡΑΣ"}, {"Übersicht", "u\u0308bersicht"}, {"Straße", "STRASSE"}, {"İstanbul ılık", "istanbul ILIK"}, {"Łódź", "lodz"},
		{"Tiếng Việt đẹp", "tieng viet dep"}, {"Ёлка", "елка"}, {"ᲡᲐᲥᲐᲠᲗᲕᲔᲚᲝ", "საქართველო"}, {"ᏣᎳᎩ", "ꮳꮃꭹ"}, {"שָׁלוֹם", "שלום"}, {"أَحْمَد", "احمد"},
		{"ＧＯ ﬁle", "go file"}, {"ﾃﾞｰﾀ", "データ"}, {"한글", "\u1112\u1161\u11ab\u1100\u1173\u11af"}, {"hy\u00adphen é", "hyphen e"},
	} {
		q, _ := Parse(same[1])
		assert.NotEmpty(t, q.Highlights(same[0]), same)
		assert.Equal(t, strings.Fields(strings.ToLower(Terms(same[1]))), strings.Fields(Terms(same[0])))
		assert.Equal(t, Fold(same[1]), Fold(same[0]))
	}
	for _, different := range [][2]string{{"दिल्ली", "दाल"}, {"काल", "कल"}, {"கால்", "கல்"}, {"กิน", "กัน"}, {"がき", "かき"}, {"각", "가"}} {
		q, _ := Parse(different[1])
		assert.Empty(t, q.Highlights(different[0]), different)
		assert.NotContains(t, Fold(different[0]), Fold(different[1]))
	}
}

func TestTypedWordsAreNeverSyntax(t *testing.T) {
	for typed, want := range map[string]string{
		"red OR  blue":  `"red" AND "or" AND "blue"`,
		`"side by side`: `"side" AND "by" AND "side"`,
		`“two words”*`:  `"two words"*`,
		`col:a"b -- ^`:  `"col a b"`,
		"é":             `"e"`,
		"東京":            `"東 京"`,
	} {
		q, ok := Parse(typed)
		require.True(t, ok, typed)
		assert.Equal(t, want, q.Expression(), typed)
	}
	for _, typed := range []string{"", " \t", `"" -- *`} {
		_, ok := Parse(typed)
		assert.False(t, ok, typed)
	}
}

func TestSnippets(t *testing.T) {
	padding := strings.Repeat("filler ", 40)
	for _, c := range []struct{ typed, text, want string }{
		{"PEAR creme", "Crème of\n\tpear", "[Crème] of [pear]"},
		{"pe*", "a pear, a peach, a grape", "a [pear], a [peach], a grape"},
		{`"a b" "b c"`, "a b c", "[a b c]"},
		{"a-longer-one b", "a b c", "a [b] c"},
		{"absent", "other words", "other words"},
		{"a quince", "a " + padding + "quince " + padding, "…" + strings.Repeat("filler ", 8) + "[quince]" + strings.Repeat(" filler", 17) + "…"},
	} {
		q, _ := Parse(c.typed)
		snippet := q.Snippet(c.text)
		line := snippet.Text
		for _, s := range slices.Backward(snippet.Highlights) {
			line = line[:s.Start] + "[" + line[s.Start:s.End] + "]" + line[s.End:]
		}
		assert.Equal(t, c.want, line)
	}
}
