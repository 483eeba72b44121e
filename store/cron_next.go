package store

import (
	"cmp"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/schedule"
)

// NextCronTimesParams is a schedule to preview. Only Expr is required.
type NextCronTimesParams struct {
	Expr string
	// Zone is an IANA name. It defaults to UTC.
	Zone string
	// From defaults to now, and Count to 5.
	From  time.Time
	Count int
}

// CronTime is one instant of a schedule.
type CronTime struct {
	At time.Time `json:"at"` // in UTC
	// Local is the same instant with the offset of the schedule's zone.
	Local time.Time `json:"local"`
}

// NextCronTimes returns the first times of a schedule that are after From.
func NextCronTimes(p NextCronTimesParams) ([]CronTime, error) {
	if p.Count < 0 || p.Count > MaxPageSize {
		return nil, fault.Invalidf("count %d is not from 1 to %d", p.Count, MaxPageSize)
	}
	when, err := schedule.Parse(p.Expr, p.Zone)
	if err := cmp.Or(err, checkTime("from", p.From)); err != nil {
		return nil, err
	}
	if p.From.IsZero() {
		p.From = time.Now()
	}
	times := []CronTime{}
	for at := when.Next(p.From); !at.IsZero() && len(times) < cmp.Or(p.Count, 5); at = when.Next(at) {
		times = append(times, CronTime{at, at.In(when.Zone())})
	}
	return times, nil
}
