package api

import (
	"context"
	"net/http"

	"github.com/stemma-store/stemma/store"
)

type sessionFilter struct {
	Match           string   `query:"match" doc:"Part of the id or the title, whatever its case and accents."`
	CWD             string   `query:"cwd"`
	Agent           string   `query:"agent"`
	Archived        string   `query:"archived" enum:"exclude,include,only"`
	Metadata        []string `query:"metadata,explode" doc:"Only sessions whose metadata has this top-level KEY=VALUE; may be repeated."`
	OwnerID         string   `query:"owner_id" doc:"List the children of this session."`
	IncludeChildren bool     `query:"include_children" doc:"List child sessions among the others."`
	NoChannel       bool     `query:"no_channel" doc:"Leave out sessions that belong, or once belonged, to a channel."`
	Paging
}

func (s *server) sessionRoutes() {
	route(s, op{ID: "create-session", Route: "POST /v1/sessions", Summary: "Create a session", Status: http.StatusCreated},
		func(ctx context.Context, in *struct{ Body store.CreateSessionParams }) (store.Session, error) {
			return s.Store.CreateSession(ctx, in.Body)
		})
	route(s, op{ID: "list-sessions", Route: "GET /v1/sessions", Summary: "List sessions, the most recently updated first"},
		func(ctx context.Context, in *sessionFilter) (store.SessionPage, error) {
			metadata, err := pairs("metadata", in.Metadata)
			if err != nil {
				return store.SessionPage{}, err
			}
			return s.Store.ListSessions(ctx, store.ListSessionsParams{
				Match: in.Match, CWD: in.CWD, Agent: in.Agent, Archived: store.ArchivedFilter(in.Archived), Metadata: metadata,
				OwnerID: in.OwnerID, IncludeChildren: in.IncludeChildren, NoChannel: in.NoChannel, Limit: in.Limit, Page: in.Page,
			})
		})
	route(s, op{ID: "get-session", Route: "GET /v1/sessions/{id}", Summary: "Get a session"},
		func(ctx context.Context, in *SessionPath) (store.Session, error) { return s.Store.Session(ctx, in.ID) })
	route(s, op{ID: "update-session", Route: "PATCH /v1/sessions/{id}", Summary: "Change a session's description"},
		func(ctx context.Context, in *sessionBody[store.UpdateSessionParams]) (store.Session, error) {
			in.Body.SessionID = in.ID
			return s.Store.UpdateSession(ctx, in.Body)
		})
	route(s, op{ID: "archive-session", Route: "POST /v1/sessions/{id}/archive", Summary: "Archive a session"},
		func(ctx context.Context, in *SessionPath) (store.Session, error) {
			return s.Store.ArchiveSession(ctx, in.ID)
		})
	route(s, op{ID: "unarchive-session", Route: "POST /v1/sessions/{id}/unarchive", Summary: "Unarchive a session"},
		func(ctx context.Context, in *SessionPath) (store.Session, error) {
			return s.Store.UnarchiveSession(ctx, in.ID)
		})
	route(s, op{ID: "clear-session", Route: "POST /v1/sessions/{id}/clear", Summary: "Drop a session's history, and keep its channels and cron tasks"},
		func(ctx context.Context, in *sessionBody[store.ClearSessionParams]) (store.Session, error) {
			in.Body.SessionID = in.ID
			return s.Store.ClearSession(ctx, in.Body)
		})
	type deletion struct {
		SessionPath
		MissingOK bool   `query:"missing_ok"`
		Token     string `query:"token" doc:"The token of the running turn, if there is one."`
		Reason    string `query:"reason"`
	}
	action(s, op{ID: "delete-session", Route: "DELETE /v1/sessions/{id}", Summary: "Delete a session; its forks stay whole"},
		func(ctx context.Context, in *deletion) error {
			return s.Store.DeleteSession(ctx, store.DeleteSessionParams{SessionID: in.ID, MissingOK: in.MissingOK, Token: in.Token, Reason: in.Reason})
		})
}
