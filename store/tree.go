package store

import (
	"context"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/sqlite"
	"github.com/stemma-store/stemma/internal/textio"
)

// TreeEntry outlines an entry of a session's tree.
type TreeEntry struct {
	ID        string    `json:"id"`
	ParentID  string    `json:"parent_id,omitempty"`
	Seq       int64     `json:"seq"`
	Type      EntryType `json:"type" enum:"user_message,agent_message,thinking,tool_call,tool_result,compaction,other"`
	ToolName  string    `json:"tool_name,omitempty"`
	Time      time.Time `json:"time"`
	Inherited bool      `json:"inherited,omitempty"`
	// Preview is the start of the content's first line.
	Preview string `json:"preview"`
	// OnPath marks the entries of the present history, and Head the last of them.
	OnPath bool `json:"on_path"`
	Head   bool `json:"head"`
}

const previewBytes = 80

// Tree outlines every entry that a session can rewind to, each after its parent.
func (s *Store) Tree(ctx context.Context, sessionID string) ([]TreeEntry, error) {
	var (
		headID  string
		outline = []TreeEntry{}
	)
	entries := s.stream(ctx, func(tx *sqlite.Tx) (sessionState, []span, error) {
		session, err := findSession(tx, sessionID)
		if err != nil {
			return session, nil, err
		}
		head, err := nodeAt(tx, session.Head)
		if err != nil {
			return session, nil, err
		}
		headID = head.ID
		spans, err := treeSpans(tx, session.PK)
		return session, spans, err
	})
	for e, err := range entries {
		if err != nil {
			return nil, err
		}
		outline = append(outline, TreeEntry{
			ID: e.ID, ParentID: e.ParentID, Seq: e.Seq, Type: e.Type, ToolName: e.ToolName, Time: e.Time,
			Inherited: e.Inherited, Preview: preview(e.Content), Head: e.ID == headID,
		})
	}
	for i, wanted := len(outline)-1, headID; i >= 0; i-- {
		if outline[i].ID == wanted {
			outline[i].OnPath, wanted = true, outline[i].ParentID
		}
	}
	return outline, nil
}

func preview(content string) string {
	line, _, more := strings.Cut(strings.TrimSpace(content), "\n")
	line, cut := textio.Cut(strings.TrimSpace(line), previewBytes)
	if more || cut {
		return line + " …"
	}
	return strings.Clone(line) // or it would keep all of content in memory
}
