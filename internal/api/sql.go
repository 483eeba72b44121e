package api

import (
	"context"

	"github.com/stemma-store/stemma/store"
)

type queryParams struct {
	SQL            string  `json:"sql"`
	MaxRows        int     `json:"max_rows,omitempty" doc:"The most rows to return, up to 1,000,000; 10,000 by default."`
	TimeoutSeconds float64 `json:"timeout_seconds,omitempty" doc:"How long the query may run, up to 300; 5 by default."`
}

func (s *server) sqlRoutes() {
	route(s, op{ID: "query", Route: "POST /v1/sql", Summary: "Run one read-only SQL statement"},
		func(ctx context.Context, in *struct{ Body queryParams }) (store.QueryResult, error) {
			return s.Store.Query(ctx, store.QueryParams{SQL: in.Body.SQL, MaxRows: in.Body.MaxRows, Timeout: seconds(in.Body.TimeoutSeconds)})
		})
}
