package api

import (
	"context"
	"time"

	"github.com/stemma-store/stemma/store"
)

func (s *server) searchRoutes() {
	type search struct {
		Query     string    `query:"q" doc:"Words that an entry must all have. \"Quoted words\" must be side by side; word* is a prefix."`
		SessionID string    `query:"session_id"`
		Channel   string    `query:"channel" doc:"A channel's name or label."`
		Scope     string    `query:"scope"`
		Rewound   bool      `query:"rewound"`
		Agent     string    `query:"agent"`
		CWD       string    `query:"cwd"`
		Type      string    `query:"type"`
		Author    string    `query:"author"`
		Since     time.Time `query:"since"`
		Until     time.Time `query:"until"`
		Files     bool      `query:"files"`
		Paging
	}
	route(s, op{ID: "search", Route: "GET /v1/search", Summary: "Find entries and files by their words"},
		func(ctx context.Context, in *search) (store.SearchPage, error) {
			return s.Store.Search(ctx, store.SearchParams{
				Query: in.Query, SessionID: in.SessionID, Channel: in.Channel, Scope: in.Scope, Rewound: in.Rewound, Agent: in.Agent, CWD: in.CWD,
				Type: store.EntryType(in.Type), Author: in.Author, Since: in.Since, Until: in.Until, Files: in.Files, Limit: in.Limit, Page: in.Page,
			})
		})
	action(s, op{ID: "rebuild-search-index", Route: "POST /v1/search/rebuild", Summary: "Rebuild the search index"},
		func(ctx context.Context, _ *struct{}) error { return s.Store.RebuildSearchIndex(ctx) })
}
