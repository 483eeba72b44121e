package jsonio

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stemma-store/stemma/internal/fault"
)

type note struct {
	Text  string          `json:"text"`
	Count int             `json:"count"`
	At    time.Time       `json:"at"`
	Raw   json.RawMessage `json:"raw"`
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestUnmarshalNamesTheCause(t *testing.T) {
	for input, want := range map[string]string{
		`{"txt":"a"}`:                      `unknown field "txt"`,
		`{"text":1}`:                       `field "text" must be a string; found number`,
		`{"count":1.5}`:                    `field "count" must be a whole number`,
		`{"at":"yesterday"}`:               `time "yesterday" is not RFC 3339`,
		`[]`:                               `the value must be an object`,
		`{"text":"a"`:                      `ends too soon`,
		`{"text":a}`:                       `not valid JSON at byte 9`,
		`{} {}`:                            `text follows`,
		"{\"text\":\"\xff\"}":              `not valid UTF-8`,
		`{"text":"cut \ud83d"}`:            `half of a surrogate pair`,
		`{"raw":` + nested(MaxDepth) + `}`: `more than 500 deep`,
	} {
		err := Unmarshal([]byte(input), new(note))
		assert.ErrorIs(t, err, fault.ErrInvalid)
		assert.ErrorContains(t, err, want)
	}
}

func TestUnmarshalKeepsWhatItCan(t *testing.T) {
	var n note
	assert.NoError(t, Unmarshal([]byte(`{"text":"\ud83c\udf50 \\ud83d [[\"\u0000","raw": [ "\ud83d" ]}`), &n))
	assert.Equal(t, note{Text: "🍐 \\ud83d [[\"\x00", Raw: json.RawMessage(`[ "\ud83d" ]`)}, n)
	assert.NoError(t, Check([]byte(nested(MaxDepth))))
}

func TestCanonical(t *testing.T) {
	for _, same := range [][]string{
		{`{"a":1,"b":{"x":[1,2],"y":"é"}}`, ` { "b": {"y":"\u00e9", "x":[1.0, 20e-1]}, "a": 1E0 }`},
		{`0`, `-0.0`, `0e9`},
		{`-0.0150`, `-15e-3`},
		{`{}`, ``},
	} {
		for _, text := range same[1:] {
			assert.Equal(t, Canonical(same[0]), Canonical(text), text)
		}
	}
	seen := map[string]string{}
	for _, text := range []string{`[1,2]`, `[2,1]`, `9007199254740993`, `9007199254740992`, `1`, `"1"`, `-1`, `10`, `1e999999999`, `"\ud800"`, `"\ud801"`, `{oops`, `{ oops`} {
		assert.NotContains(t, seen, Canonical(text))
		seen[Canonical(text)] = text
	}
}
