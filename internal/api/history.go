package api

import (
	"cmp"
	"context"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

// HistoryQuery chooses part of a history.
type HistoryQuery struct {
	Effective bool   `query:"effective" doc:"The latest compaction and what it kept, in place of all before it."`
	After     string `query:"after" doc:"An entry id to start after."`
	Before    string `query:"before" doc:"An entry id to stop before."`
	Last      int    `query:"last" doc:"Only this many entries from the end."`
}

func (q *HistoryQuery) params(of store.Target) store.HistoryParams {
	return store.HistoryParams{SessionID: of.SessionID, Scope: of.Scope, Channel: of.Channel, Effective: q.Effective, After: q.After, Before: q.Before, Last: q.Last}
}

type sessionHistoryQuery struct {
	SessionPath
	HistoryQuery
}

// EntryPageQuery chooses a page of a history.
type EntryPageQuery struct {
	HistoryQuery
	Limit int    `query:"limit" minimum:"1" maximum:"1000" doc:"The most entries in the page; 100 by default. A page also ends once it holds 8 MiB."`
	Page  string `query:"page" doc:"The value of next in the page before."`
}

type entryPage struct {
	Entries []store.Entry `json:"entries"`
	Next    string        `json:"next,omitempty"`
}

type entryTree struct {
	Entries []store.TreeEntry `json:"entries"`
}

func (s *server) historyRoutes() {
	route(s, op{ID: "append-entries", Route: "POST /v1/sessions/{id}/entries", Summary: "Append entries, all or none", Status: http.StatusCreated},
		func(ctx context.Context, in *sessionBody[store.AppendParams]) (store.AppendResult, error) {
			in.Body.SessionID = in.ID
			return s.Store.Append(ctx, in.Body)
		})
	type sessionEntries struct {
		SessionPath
		EntryPageQuery
	}
	route(s, op{ID: "list-entries", Route: "GET /v1/sessions/{id}/entries", Summary: "Read a page of history, oldest first"},
		func(ctx context.Context, in *sessionEntries) (entryPage, error) {
			return s.listEntries(ctx, store.Target{SessionID: in.ID}, &in.EntryPageQuery)
		})
	register(s, op{ID: "stream-history", Route: "GET /v1/sessions/{id}/history", Summary: "Stream history, an entry a line", Returns: "application/x-ndjson", Each: reflect.TypeFor[store.Entry]()}, s.streamHistory)
	type entryPath struct {
		SessionPath
		EntryID string `path:"entry"`
	}
	route(s, op{ID: "get-entry", Route: "GET /v1/sessions/{id}/entries/{entry}", Summary: "Get an entry from any branch"},
		func(ctx context.Context, in *entryPath) (store.Entry, error) {
			return s.Store.Entry(ctx, in.ID, in.EntryID)
		})
	route(s, op{ID: "get-tree", Route: "GET /v1/sessions/{id}/tree", Summary: "Outline every branch, and mark the head"},
		func(ctx context.Context, in *SessionPath) (entryTree, error) {
			entries, err := s.Store.Tree(ctx, in.ID)
			return entryTree{entries}, err
		})
	route(s, op{ID: "rewind-session", Route: "POST /v1/sessions/{id}/rewind", Summary: "Move the head"},
		func(ctx context.Context, in *sessionBody[store.RewindParams]) (store.Session, error) {
			in.Body.SessionID = in.ID
			return s.Store.Rewind(ctx, in.Body)
		})
	route(s, op{ID: "splice-session", Route: "POST /v1/sessions/{id}/splice", Summary: "Replace the end of a history, in one commit"},
		func(ctx context.Context, in *sessionBody[store.SpliceParams]) (store.SpliceResult, error) {
			in.Body.SessionID = in.ID
			return s.Store.Splice(ctx, in.Body)
		})
	route(s, op{ID: "get-context", Route: "POST /v1/sessions/{id}/context", Summary: "Put the recent conversation before a prompt"},
		func(ctx context.Context, in *sessionBody[transcript.ResumePromptParams]) (transcript.Prompt, error) {
			in.Body.SessionID = in.ID
			return transcript.ResumePrompt(ctx, s.Store, in.Body)
		})
	s.channelHistoryRoutes()
	s.recordRoutes()
	s.itemRoutes()
}

// channelHistoryRoutes spare a bridge from looking up a channel's session, which may change before it is used.
func (s *server) channelHistoryRoutes() {
	route(s, op{ID: "append-channel-entries", Route: "POST /v1/channels/{channel}/entries", Summary: "Append entries to a channel's session", Status: http.StatusCreated},
		func(ctx context.Context, in *channelBody[store.AppendParams]) (store.AppendResult, error) {
			in.Body.Scope, in.Body.Channel = in.Scope, in.Channel
			return s.Store.Append(ctx, in.Body)
		})
	type channelEntries struct {
		ChannelPath
		EntryPageQuery
	}
	route(s, op{ID: "list-channel-entries", Route: "GET /v1/channels/{channel}/entries", Summary: "Read a page of a channel's history, oldest first"},
		func(ctx context.Context, in *channelEntries) (entryPage, error) {
			return s.listEntries(ctx, store.Target{Scope: in.Scope, Channel: in.Channel}, &in.EntryPageQuery)
		})
	route(s, op{ID: "rewind-channel", Route: "POST /v1/channels/{channel}/rewind", Summary: "Move the head of a channel's session"},
		func(ctx context.Context, in *channelBody[store.RewindParams]) (store.Session, error) {
			in.Body.Scope, in.Body.Channel = in.Scope, in.Channel
			return s.Store.Rewind(ctx, in.Body)
		})
}

func (s *server) listEntries(ctx context.Context, of store.Target, in *EntryPageQuery) (entryPage, error) {
	p := in.params(of)
	if in.Page != "" {
		p.After, p.Last = in.Page, 0
	}
	limit := cmp.Or(in.Limit, min(max(in.Last, store.DefaultPageSize), store.MaxPageSize))
	page, size := entryPage{Entries: []store.Entry{}}, 0
	for e, err := range s.Store.History(ctx, p) {
		if err != nil {
			return entryPage{}, err
		}
		if len(page.Entries) == limit || size >= store.MaxPageBytes {
			page.Next = page.Entries[len(page.Entries)-1].ID
			break
		}
		page.Entries, size = append(page.Entries, e), size+len(e.Content)+len(e.Payload)+len(e.ToolCallID)
	}
	return page, nil
}

func (s *server) streamHistory(ctx context.Context, in *sessionHistoryQuery) (*huma.StreamResponse, error) {
	return &huma.StreamResponse{Body: func(hc huma.Context) {
		w, started := hc.BodyWriter().(http.ResponseWriter), false
		w.Header().Set("Content-Type", "application/x-ndjson")
		for e, err := range s.Store.History(ctx, in.params(store.Target{SessionID: in.ID})) {
			if err != nil && !started {
				s.problemOf(ctx, err).write(w)
				return
			}
			started = true
			if err == nil {
				err = jsonio.Encode(w, e)
			}
			if err != nil {
				s.abort(ctx, err)
			}
		}
	}}, nil
}
