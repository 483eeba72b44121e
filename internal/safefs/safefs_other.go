//go:build !unix

package safefs

import "io/fs"

const nonblock = 0

// HardLinked reports false: a FileInfo carries no link count on this system.
func HardLinked(fs.FileInfo) bool { return false }
