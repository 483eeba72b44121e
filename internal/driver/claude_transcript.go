package driver

import (
	"io/fs"
	"path"

	"github.com/stemma-store/stemma/internal/claudedir"
	"github.com/stemma-store/stemma/internal/format"
)

func claudeTranscriptName(h format.Header) string {
	return path.Join("projects", claudedir.Project(h.Cwd), h.ID+".jsonl")
}

// findClaudeTranscript also looks in other projects: a session stays in that of its first cwd.
func findClaudeTranscript(state fs.FS, cwd, id string) string {
	return firstMatch(state, claudeTranscriptName(format.Header{ID: id, Cwd: cwd}), "projects/*/"+id+".jsonl")
}
