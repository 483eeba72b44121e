package api

import (
	"context"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stemma-store/stemma/internal/fault"
)

// op describes a route.
type op struct {
	ID      string
	Route   string // a method and a path
	Summary string
	Status  int // of success; 200 by default, or 204 with no body
	// Accepts and Returns are the media types of bodies that the handler reads
	// or writes for itself, in place of JSON.
	Accepts, Returns string
	// Each is the type of an event's data or a line, if what it returns is a stream of JSON.
	Each reflect.Type
}

// route registers a handler whose result is the JSON body.
func route[In, Out any](s *server, o op, handle func(context.Context, *In) (Out, error)) {
	register(s, o, func(ctx context.Context, in *In) (*struct{ Body Out }, error) {
		out, err := handle(ctx, in)
		return &struct{ Body Out }{out}, err
	})
}

// action registers a handler that has no result.
func action[In any](s *server, o op, handle func(context.Context, *In) error) {
	register(s, o, func(ctx context.Context, in *In) (*struct{}, error) { return nil, handle(ctx, in) })
}

// register is for a handler that sets its own headers or streams its body.
func register[In, Out any](s *server, o op, handle func(context.Context, *In) (*Out, error)) {
	method, path, _ := strings.Cut(o.Route, " ")
	s.needs[o.Route] = needOf(o.ID)
	operation := huma.Operation{
		OperationID: o.ID, Method: method, Path: path, Summary: o.Summary, DefaultStatus: o.Status,
		BodyReadTimeout: bodyTimeout, Extensions: map[string]any{"x-stemma-access": s.needs[o.Route]},
		// The store checks every field, and names it; huma would decode the body twice to do the same.
		SkipValidateBody: true,
	}
	if o.Accepts == "" {
		operation.MaxBodyBytes = MaxRequestBytes
	}
	huma.Register(s.api, operation, func(ctx context.Context, in *In) (*Out, error) {
		out, err := handle(ctx, in)
		if err != nil {
			return nil, s.problemOf(ctx, err)
		}
		return out, nil
	})
	s.describe(o, method, path)
}

// SessionPath is the {id} of a route under /v1/sessions. Like every input that
// is embedded in others, it is exported because huma skips one that is not.
type SessionPath struct {
	ID string `path:"id" doc:"The session's id, percent-encoded."`
}

// sessionBody is a JSON body sent to a route under /v1/sessions.
type sessionBody[T any] struct {
	SessionPath
	Body T
}

// Paging is the query of a list.
type Paging struct {
	Limit int    `query:"limit" doc:"The most items in the page, from 1 to 1000; 100 by default. A page also ends once it holds 8 MiB."`
	Page  string `query:"page" doc:"The value of next in the page before."`
}

// pairs parses the values of a query parameter that takes KEY=VALUE.
func pairs(name string, values []string) (map[string]string, error) {
	parsed := make(map[string]string, len(values))
	for _, pair := range values {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fault.Invalidf("%s %.64q is not KEY=VALUE", name, pair)
		}
		parsed[key] = value
	}
	return parsed, nil
}

// seconds converts a length of time as JSON gives it. One too long for a
// Duration stays too long, so that the store refuses it.
func seconds(n float64) time.Duration {
	return time.Duration(max(-1e9, min(n, 1e9)) * float64(time.Second))
}

// abort ends a response that has already begun, so that the client sees it fail and not end short.
func (s *server) abort(ctx context.Context, err error) {
	if ctx.Err() == nil {
		s.Log.WarnContext(ctx, "response cut short", "code", fault.Of(err).Code)
	}
	panic(http.ErrAbortHandler)
}
