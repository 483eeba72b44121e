//go:build !linux

package sqlite

import "os"

// writeBackGently needs a system call that only Linux has.
func writeBackGently(*os.File) error { return nil }
