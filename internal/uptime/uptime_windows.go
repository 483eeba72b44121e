package uptime

import (
	"time"

	"golang.org/x/sys/windows"
)

func read() time.Duration { return windows.DurationSinceBoot() }
