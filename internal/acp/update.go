package acp

import (
	"context"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

// maxTextBytes is the most text in one update. However it is escaped, that
// fits a client whose limit on a line is the same as ours.
const maxTextBytes = 1 << 20

// updates tells the client of a session's entries, in a replay or as a turn makes them.
type updates struct {
	conn    *connection
	session *session
	// calls have no result yet. The oldest is first.
	calls []*call
}

func (c *connection) updatesOf(s *session) *updates { return &updates{conn: c, session: s} }

// send has no error to return: a write that fails ends the connection's life, and so the turn.
func (u *updates) send(update sdk.SessionUpdate) {
	_ = u.conn.rpc.SendNotification(context.Background(), sdk.ClientMethodSessionUpdate, sdk.SessionNotification{SessionId: u.session.id, Update: update})
}

// text sends a part of a message or a thought, in as many chunks as it needs.
func (u *updates) text(kind store.EntryType, entryID, text string) {
	for text != "" {
		part, _ := textio.Cut(text, maxTextBytes)
		if part == "" { // no character starts in it
			part = text[:maxTextBytes]
		}
		u.chunk(kind, entryID, sdk.TextBlock(part))
		text = text[len(part):]
	}
}

// chunk sends a block of an entry, whose id is empty if it has none yet.
func (u *updates) chunk(kind store.EntryType, entryID string, block sdk.ContentBlock) {
	id := (*sdk.MessageId)(optional(entryID))
	switch kind {
	case store.EntryUserMessage:
		u.send(sdk.SessionUpdate{UserMessageChunk: &sdk.SessionUpdateUserMessageChunk{MessageId: id, Content: block}})
	case store.EntryThinking:
		u.send(sdk.SessionUpdate{AgentThoughtChunk: &sdk.SessionUpdateAgentThoughtChunk{MessageId: id, Content: block}})
	default:
		u.send(sdk.SessionUpdate{AgentMessageChunk: &sdk.SessionUpdateAgentMessageChunk{MessageId: id, Content: block}})
	}
}

// notice is never sent as a message, which a bridge would take for the agent's words.
func (u *updates) notice(text string) {
	if !u.conn.peer().takesNotices {
		u.conn.Logger.Info(text, "session", u.session.id)
		return
	}
	u.send(sdk.SessionUpdate{Notice: &sdk.SessionUpdateNotice{Severity: sdk.NoticeSeverityInfo, Title: text}})
}
