//go:build unix

package rig

import (
	"runtime/debug"
	"slices"
)

// Racing reports whether the race detector is on, which multiplies time and memory.
func Racing() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
