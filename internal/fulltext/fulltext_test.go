package fulltext

import (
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
	got := TextOfJSON(`"a\nb \"q\" C:\\new"`)
	assert.Equal(t, "\"a\nb \"q\" C:\\new\"", got)
	assert.Equal(t, "plain café", Terms("plain café"))
	assert.Equal(t, "go 東  京 ! 🤔 ", Terms("go東京!🤔"))

	long := Text("first " + strings.Repeat("é", MaxTextBytes/2) + " middle " + strings.Repeat("é", MaxTextBytes/2) + " last")
	assert.True(t, strings.HasPrefix(long, "first ") && strings.HasSuffix(long, " last") && utf8.ValidString(long))
	assert.NotContains(t, long, "middle")
	assert.InDelta(t, MaxTextBytes, len(long), 4)
}

func TestTypedWordsAreNeverSyntax(t *testing.T) {
	for typed, want := range map[string]string{
		"red OR  blue":  `("red") AND ("OR") AND ("blue")`,
		`"side by side`: `(" side") AND ("by") AND ("side")`,
		`“two words”*`:  `("“two words”*"*)`,
		`col:a"b -- ^`:  `("col:a b")`,
		"é":             "(\"é\" OR \"e\u0301\")",
		"東京":            `(" 東  京 ")`,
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
		{"absent", "other words", "other words"},
		{"a quince", "a " + padding + "quince " + padding, "…" + strings.Repeat("filler ", 8) + "[quince]" + strings.Repeat(" filler", 17) + "…"},
	} {
		q, _ := Parse(c.typed)
		line, spans := q.Snippet(c.text)
		for _, s := range slices.Backward(spans) {
			line = line[:s.Start] + "[" + line[s.Start:s.End] + "]" + line[s.End:]
		}
		assert.Equal(t, c.want, line)
	}
}
