package api

import (
	"context"

	"github.com/stemma-store/stemma/store"
)

// ChannelPath names a channel in a route under /v1/channels.
type ChannelPath struct {
	Channel string `path:"channel" doc:"The channel's id, percent-encoded."`
	Scope   string `query:"scope" doc:"The bot or account that owns the channel; \"default\" if not given."`
}

type channelBody[T any] struct {
	ChannelPath
	Body T
}

func (s *server) channelRoutes() {
	type filter struct {
		Scope     string `query:"scope"`
		SessionID string `query:"session_id"`
		Paging
	}
	route(s, op{ID: "list-channels", Route: "GET /v1/channels", Summary: "List channels"},
		func(ctx context.Context, in *filter) (store.ChannelPage, error) {
			return s.Store.ListChannels(ctx, store.ListChannelsParams{Scope: in.Scope, SessionID: in.SessionID, Limit: in.Limit, Page: in.Page})
		})
	route(s, op{ID: "open-channel", Route: "POST /v1/channels/{channel}/open", Summary: "Get a channel, creating it and its session if need be"},
		func(ctx context.Context, in *channelBody[store.OpenChannelParams]) (store.Channel, error) {
			in.Body.Scope, in.Body.Channel = in.Scope, in.Channel
			return s.Store.OpenChannel(ctx, in.Body)
		})
	route(s, op{ID: "get-channel", Route: "GET /v1/channels/{channel}", Summary: "Get a channel"},
		func(ctx context.Context, in *ChannelPath) (store.Channel, error) {
			return s.Store.Channel(ctx, in.Scope, in.Channel)
		})
	route(s, op{ID: "set-channel", Route: "PUT /v1/channels/{channel}", Summary: "Point a channel at a session, or label it"},
		func(ctx context.Context, in *channelBody[store.SetChannelParams]) (store.Channel, error) {
			in.Body.Scope, in.Body.Channel = in.Scope, in.Channel
			return s.Store.SetChannel(ctx, in.Body)
		})
	route(s, op{ID: "reset-channel", Route: "POST /v1/channels/{channel}/reset", Summary: "Point a channel at a new, empty session"},
		func(ctx context.Context, in *channelBody[store.ResetChannelParams]) (store.Channel, error) {
			in.Body.Scope, in.Body.Channel = in.Scope, in.Channel
			return s.Store.ResetChannel(ctx, in.Body)
		})
	type closing struct {
		ChannelPath
		ExpectSession string `query:"expect_session" doc:"A conflict if the channel points at any other."`
		Reason        string `query:"reason"`
	}
	action(s, op{ID: "close-channel", Route: "DELETE /v1/channels/{channel}", Summary: "Remove a channel and leave its session"},
		func(ctx context.Context, in *closing) error {
			p := store.CloseChannelParams{Scope: in.Scope, Channel: in.Channel, Reason: in.Reason}
			if in.ExpectSession != "" {
				p.ExpectSession = &in.ExpectSession
			}
			return s.Store.CloseChannel(ctx, p)
		})

	type ScopePath struct {
		Scope string `path:"scope"`
	}
	route(s, op{ID: "get-cursor", Route: "GET /v1/cursors/{scope}", Summary: "Get a scope's place in its chat feed"},
		func(ctx context.Context, in *ScopePath) (store.Cursor, error) { return s.Store.Cursor(ctx, in.Scope) })
	type cursorBody struct {
		ScopePath
		Body store.SetCursorParams
	}
	route(s, op{ID: "set-cursor", Route: "PUT /v1/cursors/{scope}", Summary: "Set a scope's place in its chat feed"},
		func(ctx context.Context, in *cursorBody) (store.Cursor, error) {
			in.Body.Scope = in.Scope
			return s.Store.SetCursor(ctx, in.Body)
		})
}
