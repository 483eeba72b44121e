package store

import (
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/uptime"
)

// DefaultLease is how long a turn holds its session, or a claim its fire, without being renewed.
const DefaultLease = time.Minute

const maxLease = 24 * time.Hour

func checkLeaseLength(lease time.Duration) error {
	if lease < 0 || lease > maxLease {
		return fault.Invalidf("lease %v is not from 0 to %v", lease, maxLease)
	}
	return nil
}

// leaseStart is when a lease was last granted or renewed.
type leaseStart struct {
	LeasedAt     time.Time
	LeasedUptime time.Duration
}

// clockSlack is how far ahead of this reading of the clock another may be, with no clock having been set.
const clockSlack = time.Second

func startLease(now time.Time) leaseStart { return leaseStart{now, uptime.Now()} }

// over reports whether a lease that lasts until expiry has run out. If it began
// in the future, the clock has been set back, and only the uptime can tell.
func (l leaseStart) over(expiry, now time.Time) bool {
	if l.LeasedAt.Sub(now) <= clockSlack {
		return !now.Before(expiry)
	}
	age := uptime.Now() - l.LeasedUptime // negative after a restart of the machine
	return age < 0 || age >= expiry.Sub(l.LeasedAt)
}
