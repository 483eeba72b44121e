package api

import (
	"context"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

// RecordQuery names a record log.
type RecordQuery struct {
	Project  string `query:"project" required:"true" doc:"The SDK's project key."`
	NativeID string `query:"native_id" required:"true" doc:"The SDK's id for the session."`
	Subpath  string `query:"subpath" doc:"A sub-agent's log; the main one by default."`
}

// LongPaging is the query of a list that a client reads whole.
type LongPaging struct {
	Limit int    `query:"limit" doc:"The most items in the page, from 1 to 1000, which is the default. A page also ends once it holds 8 MiB."`
	Page  string `query:"page" doc:"The value of next in the page before."`
}

type recordLogsQuery struct {
	Project  string `query:"project" doc:"Only this project's."`
	NativeID string `query:"native_id" doc:"Only those with this id of the SDK's."`
	Subpaths bool   `query:"subpaths" doc:"List sub-agents' logs in place of main ones."`
	Session  string `query:"session" doc:"Only the log of this session of the store."`
	Summary  string `query:"summary" doc:"The name of the summary to give with each."`
	Paging
}

func (s *server) recordRoutes() {
	route(s, op{ID: "append-records", Route: "POST /v1/records", Summary: "Append a batch of the Claude Agent SDK's records, all or none"},
		func(ctx context.Context, in *struct {
			Body transcript.AppendRecordsParams
		}) (store.AppendedRecords, error) {
			return transcript.AppendRecords(ctx, s.Store, in.Body)
		})
	type recordsQuery struct {
		RecordQuery
		LongPaging
	}
	route(s, op{ID: "list-records", Route: "GET /v1/records", Summary: "Read a page of a log's records, as they were sent"},
		func(ctx context.Context, in *recordsQuery) (transcript.RecordPage, error) {
			return transcript.Records(ctx, s.Store, store.ReadLogParams{RecordKey: store.RecordKey(in.RecordQuery), Limit: in.Limit, Page: in.Page})
		})
	action(s, op{ID: "delete-records", Route: "DELETE /v1/records", Summary: "Delete a record log, with its session"},
		func(ctx context.Context, in *RecordQuery) error { return s.Store.DeleteLog(ctx, store.RecordKey(*in)) })
	route(s, op{ID: "list-record-logs", Route: "GET /v1/records/logs", Summary: "List record logs"},
		func(ctx context.Context, in *recordLogsQuery) (store.RecordLogPage, error) {
			return s.Store.ListLogs(ctx, store.ListLogsParams{
				Project: in.Project, NativeID: in.NativeID, Subpaths: in.Subpaths, SessionID: in.Session, Summary: in.Summary, Limit: in.Limit, Page: in.Page,
			})
		})
	action(s, op{ID: "put-record-summary", Route: "PUT /v1/records/summary", Summary: "Keep a client's summary of a record log"},
		func(ctx context.Context, in *struct{ Body store.PutLogSummaryParams }) error {
			return s.Store.PutLogSummary(ctx, in.Body)
		})
}

func (s *server) itemRoutes() {
	type itemsQuery struct {
		SessionPath
		Last int `query:"last" doc:"Only this many items from the end. It has no effect with page."`
		LongPaging
	}
	route(s, op{ID: "list-items", Route: "GET /v1/sessions/{id}/items", Summary: "Read a page of history as items of the OpenAI Agents SDK"},
		func(ctx context.Context, in *itemsQuery) (transcript.ItemPage, error) {
			return transcript.Items(ctx, s.Store, transcript.ItemsParams{SessionID: in.ID, Last: in.Last, Limit: in.Limit, Page: in.Page})
		})
	route(s, op{ID: "change-items", Route: "POST /v1/sessions/{id}/items", Summary: "Add, drop or replace items of the OpenAI Agents SDK, in one commit"},
		func(ctx context.Context, in *sessionBody[transcript.ChangeItemsParams]) (transcript.ItemChange, error) {
			in.Body.SessionID = in.ID
			return transcript.ChangeItems(ctx, s.Store, in.Body)
		})
}
