package driver

import (
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/stemma-store/stemma/internal/format"
)

func claudeTranscriptName(h format.Header) string {
	return path.Join("projects", claudeProject(h.Cwd), h.ID+".jsonl")
}

// findClaudeTranscript also looks in other projects: a session stays in that of its first cwd.
func findClaudeTranscript(state fs.FS, cwd, id string) string {
	return firstMatch(state, claudeTranscriptName(format.Header{ID: id, Cwd: cwd}), "projects/*/"+id+".jsonl")
}

var notAlphanumeric = regexp.MustCompile(`[^A-Za-z0-9]`)

// claudeProject names the folder in which Claude Code keeps a directory's
// sessions. It counts and hashes as JavaScript does, in UTF-16.
func claudeProject(dir string) string {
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
