//go:build unix

package uptime

import (
	"time"

	"golang.org/x/sys/unix"
)

func read() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // every Unix has this clock
	return time.Duration(now.Nano())
}
