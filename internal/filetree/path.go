package filetree

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/stemma-store/stemma/internal/fault"
)

// ParentDirs returns the directories above a file, the outermost first.
func ParentDirs(name string) (dirs []string) {
	for i, c := range name {
		if c == '/' {
			dirs = append(dirs, name[:i])
		}
	}
	return dirs
}

var drivePrefix = regexp.MustCompile(`^[A-Za-z]:/`)

// CleanPath returns a path as it is stored. It refuses one that could lead
// out of a directory on any system.
func CleanPath(name string) (string, error) {
	if len(name) > MaxPathBytes {
		return "", fault.TooLargef("path is %d bytes; the limit is %d", len(name), MaxPathBytes)
	}
	if !utf8.ValidString(name) {
		return "", fault.Invalidf("path is not valid UTF-8")
	}
	name = filepath.ToSlash(name)
	parts := slices.DeleteFunc(strings.Split(name, "/"), func(part string) bool { return part == "" || part == "." })
	clean := strings.Join(parts, "/")
	switch {
	case strings.HasPrefix(name, "/") || drivePrefix.MatchString(clean) || slices.Contains(parts, ".."):
		return "", fault.Invalidf("path %q is absolute or climbs out (use a relative one, such as plans/next.md)", name)
	case !fs.ValidPath(clean) || strings.HasSuffix(name, "/"):
		return "", fault.Invalidf("path %q does not name a file", name)
	case strings.ContainsFunc(name, func(r rune) bool { return r == '\\' || unicode.IsControl(r) }):
		return "", fault.Invalidf("path %q contains a backslash or a control character (separate its parts with /)", name)
	case slices.ContainsFunc(parts, func(part string) bool { return len(part) > maxPathPartBytes }):
		return "", fault.TooLargef("path %q has a part longer than %d bytes", name, maxPathPartBytes)
	}
	return clean, nil
}
