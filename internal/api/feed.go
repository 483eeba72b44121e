package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/store"
)

// feedHeartbeat is the longest that a stream stays silent.
const feedHeartbeat = 15 * time.Second

// FeedFilter is the query that chooses part of the feed.
type FeedFilter struct {
	After     string   `query:"after" doc:"A position from the feed, or oldest. By default, now."`
	SessionID string   `query:"session_id"`
	Scope     string   `query:"scope"`
	Kinds     []string `query:"kind,explode" doc:"A kind of event, such as entries_appended or fire_ended; may be repeated."`
}

func (f *FeedFilter) params() store.FeedParams {
	p := store.FeedParams{After: f.After, SessionID: f.SessionID, Scope: f.Scope}
	for _, kind := range f.Kinds {
		p.Kinds = append(p.Kinds, store.EventKind(kind))
	}
	return p
}

func (s *server) feedRoutes() {
	type stream struct {
		FeedFilter
		LastEventID string `header:"Last-Event-ID" doc:"A position, which overrides after."`
	}
	register(s, op{ID: "follow-feed", Route: "GET /v1/feed", Summary: "Follow events and new entries", Returns: "text/event-stream", Each: reflect.TypeFor[store.FeedItem]()},
		func(ctx context.Context, in *stream) (*huma.StreamResponse, error) {
			in.After = cmp.Or(in.LastEventID, in.After)
			first, err := s.readFeed(ctx, in.params(), 0)
			return &huma.StreamResponse{Body: func(c huma.Context) {
				_, w := humago.Unwrap(c)
				s.streamFeed(ctx, w, in.params(), first)
			}}, err
		})
	type poll struct {
		FeedFilter
		WaitSeconds float64 `query:"wait_seconds" doc:"How long to wait if there is nothing. The answer comes after 90 at the latest."`
	}
	route(s, op{ID: "read-feed", Route: "GET /v1/feed/items", Summary: "Read a page of the feed"},
		func(ctx context.Context, in *poll) (store.FeedPage, error) {
			return s.readFeed(ctx, in.params(), seconds(min(in.WaitSeconds, maxWaitSeconds)))
		})
}

func (s *server) readFeed(ctx context.Context, p store.FeedParams, wait time.Duration) (store.FeedPage, error) {
	ctx, stop := s.Draining.Context(ctx)
	defer stop()
	page, err := s.Store.ReadFeed(ctx, p, wait)
	if errors.Is(err, store.ErrFellBehind) {
		return page, newProblem(http.StatusGone, "fell_behind", err.Error())
	}
	return page, err
}

// streamFeed sends page after page, until the client leaves or it has told it of a problem.
func (s *server) streamFeed(ctx context.Context, w http.ResponseWriter, p store.FeedParams, page store.FeedPage) {
	ctx, stop := s.Draining.Context(ctx)
	defer stop()
	control := http.NewResponseController(w)
	setStreamHeaders(w)
	for {
		for _, item := range page.Items {
			writeEvent(w, "id: "+item.Position, item)
		}
		if len(page.Items) == 0 {
			// An id alone moves the client's Last-Event-ID on, so a quiet filter does not fall behind.
			fmt.Fprintf(w, "id: %s\n\n", page.Next)
		}
		clear(page.Items) // so that a slow client keeps no entry in memory
		if control.Flush() != nil {
			return
		}
		var err error
		p.After = page.Next
		page, err = s.readFeed(ctx, p, feedHeartbeat)
		if err != nil {
			s.endStream(ctx, w, err)
			return
		}
	}
}

func setStreamHeaders(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // or nginx holds the events back
}

// endStream tells a client why its events end. At shutdown it says nothing, so that the client just reconnects.
func (s *server) endStream(ctx context.Context, w io.Writer, err error) {
	err = cmp.Or(tokenEnded(ctx), err)
	if !errors.Is(err, context.Canceled) && !errors.Is(err, store.ErrClosed) {
		writeEvent(w, "event: problem", s.problemOf(ctx, err))
	}
}

// writeEvent leaves a failed write for the next flush to report.
func writeEvent[T any](w io.Writer, field string, data T) {
	fmt.Fprintf(w, "%s\ndata: ", field)
	_ = jsonio.Encode(w, data)
	fmt.Fprintln(w)
}
