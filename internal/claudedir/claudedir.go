// Package claudedir knows how Claude Code and its SDK name a directory's project.
package claudedir

import (
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
)

var notAlphanumeric = regexp.MustCompile(`[^A-Za-z0-9]`)

// Project names the folder in which Claude Code keeps a directory's
// sessions. It counts and hashes as JavaScript does, in UTF-16.
func Project(dir string) string {
	const maxName = 200
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	name := notAlphanumeric.ReplaceAllStringFunc(dir, func(char string) string {
		return strings.Repeat("-", utf16.RuneLen([]rune(char)[0]))
	})
	if len(name) <= maxName {
		return name
	}
	var hash int32
	for _, unit := range utf16.Encode([]rune(dir)) {
		hash = 31*hash + int32(unit)
	}
	return name[:maxName] + "-" + strings.TrimPrefix(strconv.FormatInt(int64(hash), 36), "-")
}
