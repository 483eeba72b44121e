package jsonio

import (
	"encoding/json"
	"math/big"
	"strings"
)

// Canonical returns one spelling for all the texts of a JSON value: no white
// space, keys in order, and numbers by their exact value, so that 1.0 is 1 and
// large integers stay distinct. Text that is not JSON comes back as it is.
func Canonical(text string) string {
	if strings.TrimSpace(text) == "" {
		return "{}"
	}
	if data := []byte(text); Check(data) != nil || loneSurrogates(data) > 0 {
		return text
	}
	dec := json.NewDecoder(strings.NewReader(text))
	dec.UseNumber()
	var value any
	if dec.Decode(&value) != nil {
		return text
	}
	encoded, err := json.Marshal(withCanonicalNumbers(value))
	if err != nil {
		return text
	}
	return string(encoded)
}

func withCanonicalNumbers(value any) any {
	switch v := value.(type) {
	case json.Number:
		return canonicalNumber(v)
	case []any:
		for i := range v {
			v[i] = withCanonicalNumbers(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = withCanonicalNumbers(v[key])
		}
	}
	return value
}

// canonicalNumber returns n as significant digits and an exponent. It works on
// the text, so 1e999999999 costs no more than 1.
func canonicalNumber(n json.Number) json.Number {
	mantissa, power, _ := strings.Cut(strings.ToLower(string(n)), "e")
	mantissa, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimRight(whole+fraction, "0")
	exponent := big.NewInt(int64(len(whole) - len(digits)))
	digits = strings.TrimLeft(digits, "0")
	if digits == "" {
		return "0"
	}
	if len(power) > 20 {
		return n
	}
	if given, ok := new(big.Int).SetString(power, 10); ok {
		exponent.Add(exponent, given)
	}
	if negative {
		digits = "-" + digits
	}
	return json.Number(digits + "e" + exponent.String())
}
