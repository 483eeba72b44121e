package driver

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// claudeKept names the records that a compaction keeps word for word. Its summary does not cover them.
type claudeKept struct {
	UUIDs []string `json:"uuids"`
}

// claudeRecord is a line of a transcript.
type claudeRecord struct {
	UUID       string    `json:"uuid"`
	Subtype    string    `json:"subtype"`
	Timestamp  time.Time `json:"timestamp"`
	Compaction struct {
		Kept claudeKept `json:"preservedMessages"`
	} `json:"compactMetadata"`
	Message struct {
		Role    string          `json:"role"`
		Content json.RawMessage `json:"content"`
	} `json:"message"`
}

// withKeptMessages adds to the summary of a compaction, made since the given
// time, the messages that Claude Code kept after it. Only its transcript has
// them. It reports false if that could not be read. Before the reply has begun,
// it leaves out the prompt, which the history then keeps.
func withKeptMessages(summary string, req Request, nativeID string, since time.Time, midTurn bool) (string, bool) {
	path := FindTranscript(req, nativeID)
	var kept *claudeKept
	awaitWrite(func() bool {
		kept = lastBoundary(path, since)
		return kept != nil || path == ""
	})
	if kept == nil {
		return summary, false
	}
	parts := []string{summary}
	_, err := readLines(path, 0, func(line []byte) {
		if !slices.ContainsFunc(kept.UUIDs, func(id string) bool { return bytes.Contains(line, []byte(id)) }) {
			return
		}
		var r claudeRecord
		_ = json.Unmarshal(line, &r)
		if slices.Contains(kept.UUIDs, r.UUID) && (midTurn || textOf(r.Message.Content) != req.Prompt) {
			parts = append(parts, r.asText()...)
		}
	})
	return strings.Join(parts, "\n\n"), err == nil
}

func lastBoundary(path string, since time.Time) (kept *claudeKept) {
	_, _ = readLines(path, 0, func(line []byte) { // one that cannot be read has none
		if !bytes.Contains(line, []byte(`"compact_boundary"`)) {
			return
		}
		var r claudeRecord
		_ = json.Unmarshal(line, &r)
		if r.Subtype == "compact_boundary" && !r.Timestamp.Before(since.Truncate(time.Millisecond)) {
			kept = &r.Compaction.Kept
		}
	})
	return kept
}

func (r claudeRecord) asText() (parts []string) {
	speaker := map[string]string{"user": "User: ", "assistant": "Assistant: "}[r.Message.Role]
	var text string
	if json.Unmarshal(r.Message.Content, &text) == nil {
		parts = append(parts, speaker+text)
	}
	for _, b := range claudeBlocks(r.Message.Content) {
		switch b.Type {
		case "text":
			parts = append(parts, speaker+b.Text)
		case "tool_use":
			parts = append(parts, "Call of "+b.Name+": "+string(b.Input))
		case "tool_result":
			parts = append(parts, "Result: "+textOf(b.Content))
		}
	}
	return parts
}
