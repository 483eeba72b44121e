package acp

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/url"
	"path"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/stemma-store/stemma/store"
)

// maxImageBytes is the largest image that a replay sends as one. In base64 it fits a line.
const maxImageBytes = 7 << 20

// replay sends the whole history, with what a compaction has since replaced for the model.
func (u *updates) replay(ctx context.Context) error {
	for e, err := range u.conn.Store.History(ctx, store.HistoryParams{SessionID: string(u.session.id)}) {
		if err != nil {
			return err
		}
		if e.Type == store.EntryUserMessage {
			u.endCalls(false)
		}
		switch e.Type {
		case store.EntryUserMessage, store.EntryAgentMessage, store.EntryThinking:
			err = u.replayMessage(ctx, e)
		case store.EntryToolCall:
			u.toolCall(e)
		case store.EntryToolResult:
			u.toolResult(e)
		}
		if err != nil {
			return err
		}
	}
	u.endCalls(false)
	return nil
}

func (u *updates) replayMessage(ctx context.Context, e store.Entry) error {
	u.text(e.Type, e.ID, e.Content)
	for _, a := range e.Attachments {
		block, err := u.attachment(ctx, a)
		if err != nil {
			return err
		}
		u.chunk(e.Type, e.ID, block)
	}
	return nil
}

// attachment returns an image as itself, and any other file as a link that has its path among the session's files.
func (u *updates) attachment(ctx context.Context, a store.Attachment) (sdk.ContentBlock, error) {
	uri := url.URL{Scheme: "stemma", Path: "/" + a.Path}
	link := sdk.ResourceLinkBlock(path.Base(a.Path), uri.String())
	if a.MediaType == "" {
		return link, nil
	}
	file, err := u.conn.Store.OpenFile(ctx, string(u.session.id), a.Path)
	if errors.Is(err, store.ErrNotFound) {
		return link, nil
	}
	if err != nil || file.Size > maxImageBytes {
		return link, err
	}
	data, err := io.ReadAll(file)
	return sdk.ImageBlock(base64.StdEncoding.EncodeToString(data), a.MediaType), err
}
