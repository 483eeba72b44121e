// Package jsonio reads and writes the JSON of Stemma's own interfaces. Where
// encoding/json would quietly change or drop what it was given, it refuses.
package jsonio

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/stemma-store/stemma/internal/fault"
)

// MaxDepth is how deep arrays and objects may nest.
const MaxDepth = 500

// likeEncodingJSON makes jsontext accept what json.Valid does, which is several times as slow.
var likeEncodingJSON = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// Check reports whether data is one JSON value, in UTF-8 and within MaxDepth.
func Check(data []byte) error {
	if err := checkShape(data); err != nil {
		return err
	}
	if jsontext.Value(data).IsValid(likeEncodingJSON...) {
		return nil
	}
	return describe(json.Unmarshal(data, new(json.RawMessage)))
}

// Unmarshal decodes one JSON value into v. It refuses unknown fields, and text
// that would not survive decoding.
func Unmarshal(data []byte, v any) error {
	if err := checkShape(data); err != nil {
		return err
	}
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	if err := dec.Decode(v); err != nil {
		return describe(err)
	}
	if len(bytes.TrimSpace(data[dec.InputOffset():])) > 0 {
		return fault.Invalidf("not valid JSON: text follows the value at byte %d", dec.InputOffset())
	}
	return checkSurrogates(data, v)
}

// Encode writes v and a newline, leaving <, > and & as they are so that raw
// values come back as they were stored.
func Encode(w io.Writer, v any) error {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	return enc.Encode(v)
}

// SameText reports whether two values, or their absence, are written alike but for white space.
func SameText(a, b []byte) bool {
	var x, y bytes.Buffer
	return bytes.Equal(a, b) || json.Compact(&x, a) == nil && json.Compact(&y, b) == nil && bytes.Equal(x.Bytes(), y.Bytes())
}

func checkShape(data []byte) error {
	if !utf8.Valid(data) {
		return fault.Invalidf("JSON is not valid UTF-8")
	}
	if bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) <= MaxDepth {
		return nil
	}
	depth, quoted := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '[' || c == '{':
			depth++
			if depth > MaxDepth {
				return fault.TooLargef("JSON is nested more than %d deep", MaxDepth)
			}
		case c == ']' || c == '}':
			depth--
		}
	}
	return nil
}

// checkSurrogates refuses half of a surrogate pair in a string that was
// decoded into v, where it has become U+FFFD. One inside a json.RawMessage is
// kept as written, so it is still there when v is encoded again.
func checkSurrogates(data []byte, v any) error {
	given := loneSurrogates(data)
	if given == 0 {
		return nil
	}
	kept, err := json.Marshal(v)
	if err != nil {
		return err
	}
	if loneSurrogates(kept) < given {
		return fault.Invalidf(`a string holds half of a surrogate pair (\ud800 to \udfff), which is not text; it was probably cut inside a character`)
	}
	return nil
}

func loneSurrogates(data []byte) (n int) {
	// is reports whether data starts with the escape \uDxyz, for an x in digits.
	is := func(data []byte, digits string) bool {
		return len(data) >= 6 && data[0] == '\\' && data[1] == 'u' && data[2]|0x20 == 'd' &&
			strings.IndexByte(digits, data[3]|0x20) >= 0
	}
	const high, low = "89ab", "cdef"
	for {
		i := bytes.IndexByte(data, '\\')
		if i < 0 || i+1 == len(data) {
			return n
		}
		data = data[i:]
		switch {
		case is(data, high) && is(data[6:], low):
			data = data[6:]
		case is(data, high+low):
			n++
		}
		data = data[2:]
	}
}

// describe restates a decoding error without Go's type names.
func describe(err error) error {
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := "the value"
		if e.Field != "" {
			field = fmt.Sprintf("field %q", e.Field)
		}
		return fault.Invalidf("%s must be %s; found %s", field, kindName(e.Type), e.Value)
	}
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fault.Invalidf("not valid JSON at byte %d: %w", e.Offset, e)
	}
	if e, ok := errors.AsType[*time.ParseError](err); ok {
		return fault.Invalidf("time %q is not RFC 3339, such as 2026-01-02T15:04:05Z", e.Value)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fault.Invalidf("not valid JSON: it ends too soon")
	}
	return fault.Invalidf("%s", strings.TrimPrefix(err.Error(), "json: "))
}

func kindName(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "an array"
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Float64:
		return "a number"
	default:
		return "a whole number"
	}
}
