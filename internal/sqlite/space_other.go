//go:build !linux && !darwin

package sqlite

// FreeSpace returns how many more bytes can be written in dir, and whether that is known.
func FreeSpace(string) (int64, bool) { return 0, false }
