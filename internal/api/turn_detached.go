package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

// cancelWait is how long the answer to a cancellation waits for the turn to end.
const cancelWait = 5 * time.Second

type turnFilter struct {
	Undelivered bool    `query:"undelivered" doc:"List the results that wait for an acknowledgement, in the order that they came."`
	Queued      bool    `query:"queued" doc:"List the turns that have not started, in order of arrival."`
	SessionID   string  `query:"session_id" doc:"Keep only this session's."`
	Scope       string  `query:"scope" doc:"Keep only this scope's."`
	Channel     string  `query:"channel" doc:"Keep only this channel's."`
	WaitSeconds float64 `query:"wait_seconds" doc:"With undelivered, how long to wait if there are none. The answer comes after 90 at the latest."`
	Paging
}

func (s *server) detachedTurnRoutes() {
	route(s, op{ID: "list-waiting-turns", Route: "GET /v1/turns", Summary: "List undelivered results, or queued turns"}, s.listWaitingTurns)

	type watch struct {
		TurnPath
		After       string `query:"after" doc:"An event's id. By default, the turn's start."`
		LastEventID string `header:"Last-Event-ID" doc:"An event's id, which overrides after."`
	}
	register(s, op{ID: "watch-turn", Route: "GET /v1/turns/{id}/events", Summary: "Follow a turn's events to its end", Returns: "text/event-stream", Each: reflect.TypeFor[runEvent]()},
		func(ctx context.Context, in *watch) (*huma.StreamResponse, error) {
			after := cmp.Or(in.LastEventID, in.After)
			first, over, err := runner.ReadEvents(ctx, s.Store, in.ID, after, 0)
			return &huma.StreamResponse{Body: func(c huma.Context) {
				_, w := humago.Unwrap(c)
				if over && len(first) == 0 {
					w.WriteHeader(http.StatusNoContent) // which tells an EventSource not to connect again
					return
				}
				s.streamTurn(ctx, w, in.ID, after, first, over)
			}}, err
		})
	s.api.OpenAPI().Paths["/v1/turns/{id}/events"].Get.Responses["204"] = &huma.Response{Description: "The client has had the result already."}

	type cancel struct {
		TurnPath
		Body store.CancelTurnParams
	}
	route(s, op{ID: "cancel-turn", Route: "POST /v1/turns/{id}/cancel", Summary: "Stop a queued or running turn"},
		func(ctx context.Context, in *cancel) (store.Turn, error) {
			in.Body.TurnID, in.Body.Wait = in.ID, cancelWait
			return s.Store.CancelTurn(ctx, in.Body)
		})
	route(s, op{ID: "cancel-turns", Route: "POST /v1/turns/cancel", Summary: "Stop every queued and running turn of a session or a channel"},
		func(ctx context.Context, in *struct{ Body store.CancelTurnsParams }) (store.TurnPage, error) {
			in.Body.Wait = cancelWait
			turns, err := s.Store.CancelTurns(ctx, in.Body)
			return store.TurnPage{Turns: turns}, err
		})
	route(s, op{ID: "ack-turn", Route: "POST /v1/turns/{id}/ack", Summary: "Say that a turn's result has been delivered"},
		func(ctx context.Context, in *TurnPath) (store.Turn, error) { return s.Store.AckTurn(ctx, in.ID) })
}

func (s *server) listWaitingTurns(ctx context.Context, in *turnFilter) (store.TurnPage, error) {
	target := store.Target{SessionID: in.SessionID, Scope: in.Scope, Channel: in.Channel}
	switch {
	case in.Undelivered == in.Queued:
		return store.TurnPage{}, fault.Invalidf("give either undelivered=true or queued=true (a session's turns are at /v1/sessions/{id}/turns)")
	case in.Queued && in.WaitSeconds != 0:
		return store.TurnPage{}, fault.Invalidf("wait_seconds is only for undelivered")
	case in.Queued:
		return s.Store.ListQueued(ctx, store.ListQueuedParams{Target: target, Limit: in.Limit, Page: in.Page})
	}
	ctx, stop := s.Draining.Context(ctx)
	defer stop()
	return s.Store.ListUndelivered(ctx, store.ListUndeliveredParams{
		Target: target, Limit: in.Limit, Page: in.Page, Wait: seconds(min(in.WaitSeconds, maxWaitSeconds)),
	})
}

// streamTurn sends events, and those that follow them, until the result. At shutdown the client just reconnects.
func (s *server) streamTurn(ctx context.Context, w http.ResponseWriter, id, after string, events []runner.Event, over bool) {
	ctx, stop := s.Draining.Context(ctx)
	defer stop()
	control := http.NewResponseController(w)
	setStreamHeaders(w)
	for {
		for _, e := range events {
			writeEvent(w, fmt.Sprintf("id: %s\nevent: %s", e.Position, e.Type), e)
			after = e.Position
		}
		if len(events) == 0 {
			fmt.Fprint(w, ": working\n\n")
		}
		clear(events) // so that a slow client keeps no entry in memory
		if control.Flush() != nil || over {
			return
		}
		var err error
		events, over, err = runner.ReadEvents(ctx, s.Store, id, after, runHeartbeat)
		if err != nil {
			s.endStream(ctx, w, err)
			return
		}
	}
}
