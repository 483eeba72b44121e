package cli

import (
	"cmp"
	"time"

	"github.com/stemma-store/stemma/internal/config"
	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/schedule"
)

// parsePeriod reads the values of --since and --until. One that is empty gives the zero time.
func parsePeriod(since, until, zone string) (start, end time.Time, _ error) {
	if _, err := schedule.Zone(zone); err != nil {
		return start, end, err
	}
	start, badStart := parsePastTime("--since", since, zone)
	end, badEnd := parsePastTime("--until", until, zone)
	return start, end, cmp.Or(badStart, badEnd)
}

func parsePastTime(flag, text, zone string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	var age config.Age
	if age.UnmarshalText([]byte(text)) == nil {
		return time.Now().Add(-age.Duration()), nil
	}
	for _, full := range []string{text, text + " 00:00"} {
		if t, err := parseLocalTime(full, zone); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fault.Invalidf("%s %.64q is not a time such as 2026-11-01, 2026-11-01 09:00 or RFC 3339, or an age such as 12h or 30d", flag, text)
}
