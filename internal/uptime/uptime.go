// Package uptime reads a clock that every process on the machine shares, and
// that nobody can set. Go's own monotonic clock means nothing to another process.
package uptime

import "time"

// Now returns the time since the machine started.
func Now() time.Duration { return read() }
