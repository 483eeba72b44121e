//go:build !unix

package home

// KeepOwner does nothing on this system, where a new file takes its rights from its directory.
func (Dir) KeepOwner() error { return nil }
