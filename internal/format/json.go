package format

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/stemma-store/stemma/internal/jsonio"
)

// Records are decoded by the forerunner of encoding/json/v2, with the rules of
// encoding/json. It is several times as fast, and decoding is half of an import.
var decoding = jsonv1.DefaultOptionsV1()

// isObject reports whether text is a JSON object that the store takes as a payload.
func isObject(text []byte) bool { return text[0] == '{' && jsonio.Check(text) == nil }

// flaws names the first fields of a record that could not be decoded.
type flaws struct {
	field  string // has an unexpected type
	number string // should be a number, and is not one in any spelling
}

// unmarshal decodes as much of valid JSON as has the expected types.
func unmarshal(raw []byte, v any) (bad flaws) {
	if !mayHaveNullCount(raw) && json.Unmarshal(raw, v, decoding) == nil {
		return bad
	}
	// A program that rewrites JSON may spell 100 as 100.0 or "100". Allowing for that is slower.
	anySpelling := json.WithUnmarshalers(json.JoinUnmarshalers(number[int](&bad), number[int64](&bad), number[float64](&bad)))
	if e, ok := errors.AsType[*jsonv1.UnmarshalTypeError](json.Unmarshal(raw, v, decoding, anySpelling)); ok {
		bad.field = e.Field
	}
	return bad
}

// isRequiredCount reports whether a field counts a call's input or output. JavaScript
// writes NaN as null, whereas a null in any other number says that there is none.
func isRequiredCount(name string) bool { return hasAnyPrefix(name, "input", "output") }

// mayHaveNullCount reports whether a null comes soon after a name like that of a required count.
func mayHaveNullCount(raw []byte) bool {
	for {
		before, after, found := bytes.Cut(raw, []byte("null"))
		if !found || bytes.Contains(before[max(0, len(before)-len(`put_tokens" : `)):], []byte("put")) {
			return found
		}
		raw = after
	}
}

func number[T int | int64 | float64](bad *flaws) *json.Unmarshalers {
	return json.UnmarshalFromFunc(func(dec *jsontext.Decoder, to *T) error {
		value, err := dec.ReadValue()
		if err != nil || value.Kind() == 'n' && !isRequiredCount(dec.StackPointer().LastToken()) {
			return err
		}
		n, err := strconv.ParseFloat(strings.TrimSpace(rawText(value)), 64)
		const maxExact = 1 << 53
		if err == nil && math.Abs(n) <= maxExact && float64(T(n)) == n {
			*to = T(n)
		} else if bad.number == "" {
			bad.number = strings.ReplaceAll(string(dec.StackPointer()), "/", ".")[1:]
		}
		return nil
	})
}

// arguments returns a tool call's, from the first field that has them. They are
// compacted, so that they do not depend on how the file is laid out.
func arguments(fields ...[]byte) string {
	for _, raw := range fields {
		if len(raw) > 0 {
			value := jsontext.Value(raw)
			_ = value.Compact() // it is valid
			return rawText(value)
		}
	}
	return ""
}

// UnmarshalJSONFrom takes content of any type. What is not understood here is
// still in the entry's payload.
func (b *blocks) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	switch dec.PeekKind() {
	case '[':
		return json.UnmarshalDecode(dec, (*[]block)(b))
	case '{':
		*b = make(blocks, 1)
		return json.UnmarshalDecode(dec, &(*b)[0])
	case 'n':
		return dec.SkipValue()
	}
	token, err := dec.ReadToken()
	*b = blocks{{Type: "text", Text: token.String()}}
	return err
}
