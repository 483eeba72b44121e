package driver

import (
	"io/fs"
	"regexp"
	"time"

	"github.com/google/uuid"

	"github.com/stemma-store/stemma/internal/format"
)

// lostRollout matches Codex's words for a thread whose file is gone or cannot be read.
var lostRollout = regexp.MustCompile(`(?i)no rollout found|missing source rollout|rollout.* is empty|failed to (read|load|parse) (thread|rollout|session)|invalid paginated history|session not found|cannot resume`)

// rolloutName names a rollout, which is Codex's word for a transcript.
func rolloutName(h format.Header) string {
	return h.Created.Format("sessions/2006/01/02/rollout-2006-01-02T15-04-05-") + h.ID + ".jsonl"
}

// findRollout goes by the time in the id, which is about that in the file's name.
func findRollout(state fs.FS, _, id string) string {
	var patterns []string
	if u, err := uuid.Parse(id); err == nil && u.Version() == 7 {
		made := time.Unix(u.Time().UnixTime())
		for _, delay := range []time.Duration{0, time.Second, -time.Second} {
			patterns = append(patterns, rolloutName(format.Header{ID: id, Created: made.Add(delay)}))
		}
	}
	return firstMatch(state, append(patterns, "sessions/*/*/*/rollout-*-"+id+".jsonl")...)
}
