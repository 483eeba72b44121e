//go:build !linux

package sqlite

import "os"

// These need a system call that only Linux has.

func writeBackGently(*os.File) error { return nil }

func startWriteback(file, int64, int64) {}
