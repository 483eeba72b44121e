package secret

import (
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRedactedJSONStaysJSON(t *testing.T) {
	for _, c := range []struct{ secret, text, want string }{
		{"a\nb🔑cd", `["a\nb\ud83d\udd11cd", "\u0061\u000ab🔑cd!"]`, `["[redacted]", "[redacted]!"]`},
		{`pass\word\`, `["pass\\word\\", "pass\\\\word"]`, `["[redacted]", "pass\\\\word"]`},
		{"12345678", `{"pin": 12345678, "n": 1, "note": "is 12345678"}`, `{"pin": "[redacted]", "n": 1, "note": "is [redacted]"}`},
		{"nsecret", `{"a": "one\nsecret", "b": "kept"}`, `{"a": "[redacted]", "b": "kept"}`},
		{`{"k":"v"}`, `[{"k":"v"}]`, `{"[redacted]":true}`},
	} {
		assert.Equal(t, c.want, string(Secret(c.secret).ReplaceInJSON([]byte(c.text))))
	}
}

func TestASecretIsFoundAcrossWindows(t *testing.T) {
	s := Secret(`sk/é"<made-up`)
	escaped := strconv.Quote(strconv.Quote(string(s)))
	for _, edge := range []int{windowBytes, windowBytes + len(s)*(5+1<<escapeDepth)} {
		for before := 0; before <= len(escaped); before += 3 {
			padding := strings.Repeat(".", edge-before)
			got, err := io.ReadAll(s.Reader(strings.NewReader(padding + escaped + padding[:1000])))
			require.NoError(t, err)
			assert.Equal(t, `"\"[redacted]\""`, strings.Trim(string(got), "."), "%d before %d", before, edge)
			assert.Len(t, got, len(padding)+len(`"\"[redacted]\""`)+1000)
		}
	}
}

func TestUnsafeSecretsAreRefusedUnquoted(t *testing.T) {
	for _, text := range []string{"tiny ", "edacte", "made-up-\xff", strings.Repeat("x", MaxBytes+1)} {
		_, err := New(text)
		require.Error(t, err)
		assert.NotContains(t, strings.ReplaceAll(err.Error(), Mark, ""), text)
	}
}

func TestCouldBe(t *testing.T) {
	for _, c := range []struct {
		redacted, text string
		want           bool
	}{
		{"plain", "plain", true},
		{"plain", "plainer", false},
		{"key [redacted] here", "key sk-123456 here", true},
		{"key [redacted] here", "key [redacted] here", true},
		{"key [redacted] here", "key sk-123456 there", false},
		{"key [redacted] here", "key here", false},
		{"[redacted] or [redacted]", "sk-123456 or sk-123456", true},
		{"[redacted] or [redacted]", "sk-123456 and sk-123456", false},
	} {
		assert.Equal(t, c.want, CouldBe(c.redacted, c.text), "%q, %q", c.redacted, c.text)
	}
}
