package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/store"
)

// problem is an RFC 9457 error.
type problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   string `json:"code" doc:"The error's class, which is stable: invalid, too_large, not_found, conflict, lease_lost, busy and so on."`
	Detail string `json:"detail"`
}

func newProblem(status int, code, detail string) *problem {
	return &problem{http.StatusText(status), status, code, detail}
}

func (p *problem) Error() string           { return p.Detail }
func (p *problem) GetStatus() int          { return p.Status }
func (*problem) ContentType(string) string { return "application/problem+json" }

func (p *problem) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", p.ContentType(""))
	w.WriteHeader(p.Status)
	_ = jsonio.Encode(w, p) // if the client has gone there is nobody to tell
}

func (s *server) problemOf(ctx context.Context, err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	if errors.Is(err, context.Canceled) {
		err = cmp.Or(tokenEnded(ctx), err)
	}
	if s.Draining.Started() && errors.Is(err, context.Canceled) {
		err = fault.Errorf(fault.ErrClosed, "the server is shutting down")
	}
	if errors.Is(err, store.ErrPreconditionFailed) {
		return newProblem(http.StatusPreconditionFailed, "precondition_failed", err.Error())
	}
	outcome := fault.Of(err)
	if outcome.Status >= http.StatusInternalServerError && !errors.Is(err, fault.ErrClosed) {
		s.Log.ErrorContext(ctx, "request failed", "error", err)
	}
	return newProblem(outcome.Status, outcome.Code, err.Error())
}

// These are huma's only ways to set them.
func init() {
	huma.DefaultArrayNullable = false
	huma.NewError = refusal
}

// refusal is the error for a request that huma turns away before any handler.
// It leaves out the offending value, which huma would echo whole.
func refusal(status int, message string, causes ...error) huma.StatusError {
	var details []string
	for _, cause := range causes {
		if p, ok := errors.AsType[*problem](cause); ok {
			return p
		}
		if d, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
			details = append(details, d.Location+": "+d.Message)
		}
	}
	if len(details) > 0 {
		message = strings.Join(details, "; ")
	}
	class := fault.ErrInvalid
	switch status {
	case http.StatusRequestEntityTooLarge:
		class = fault.ErrTooLarge
	case http.StatusRequestTimeout:
		class = context.DeadlineExceeded
	}
	outcome := fault.Of(class)
	return newProblem(outcome.Status, outcome.Code, message)
}
