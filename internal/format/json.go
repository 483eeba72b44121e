package format

import (
	"errors"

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

// unmarshal decodes as much of valid JSON as has the expected types, and
// returns the first field that does not.
func unmarshal(raw []byte, v any) (badField string) {
	if e, ok := errors.AsType[*jsonv1.UnmarshalTypeError](json.Unmarshal(raw, v, decoding)); ok {
		return e.Field
	}
	return ""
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
