package store

import (
	"bytes"
	"encoding/json"
	"math"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/jsonio"
)

// Limits on input. Anything larger is an ErrTooLarge.
const (
	MaxEntryBytes = 64 << 20 // an entry's content and payload together
	MaxIDBytes    = 512      // any id, key or name
	MaxFieldBytes = 1 << 20  // metadata, and every other text that is not an entry's content
)

// The range of times that fit the database's 64-bit nanoseconds.
var (
	earliestTime = time.Unix(0, math.MinInt64)
	latestTime   = time.Unix(0, math.MaxInt64)
)

// checkID accepts a required id. Ids are compared exactly, so nothing is
// trimmed or folded here.
func checkID(field, id string) error {
	if id == "" {
		return fault.Invalidf("%s is empty", field)
	}
	return checkName(field, id)
}

// checkName accepts an optional id or name.
func checkName(field, name string) error {
	if err := checkString(field, name, MaxIDBytes); err != nil {
		return err
	}
	if strings.ContainsFunc(name, unicode.IsControl) {
		return fault.Invalidf("%s %q contains a control character", field, name)
	}
	return nil
}

// checkText accepts optional free text.
func checkText(field, text string) error { return checkString(field, text, MaxFieldBytes) }

// checkString refuses invalid UTF-8 because JSON cannot carry it: it would not
// come back the same over HTTP.
func checkString(field, s string, limit int) error {
	if len(s) > limit {
		return fault.TooLargef("%s is %d bytes; the limit is %d", field, len(s), limit)
	}
	if !utf8.ValidString(s) {
		return fault.Invalidf("%s is not valid UTF-8 (store binary data as a file)", field)
	}
	return nil
}

// checkJSON accepts an optional JSON value.
func checkJSON(field string, raw json.RawMessage) error {
	if len(raw) == 0 {
		return nil
	}
	if err := jsonio.Check(raw); err != nil {
		return fault.Invalidf("%s: %w", field, err)
	}
	return nil
}

// checkMetadata accepts an optional JSON object.
func checkMetadata(raw json.RawMessage) error {
	if len(raw) > MaxFieldBytes {
		return fault.TooLargef("metadata is %d bytes; the limit is %d", len(raw), MaxFieldBytes)
	}
	if err := checkJSON("metadata", raw); err != nil {
		return err
	}
	if len(raw) > 0 && bytes.TrimSpace(raw)[0] != '{' {
		return fault.Invalidf("metadata must be a JSON object")
	}
	return nil
}

// checkTime accepts an optional time.
func checkTime(field string, t time.Time) error {
	if !t.IsZero() && (t.Before(earliestTime) || t.After(latestTime)) {
		return fault.Invalidf("%s %s is outside the years 1678 to 2261", field, t.Format(time.RFC3339))
	}
	return nil
}
