package mcp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stemma-store/stemma/store"
)

// Handler serves streamable HTTP to requests whose context has been admitted by a grant.
// It keeps no MCP sessions, so none can outlive its caller's token. With a log, the
// cause of an internal error goes there and not to the caller.
func Handler(s *store.Store, log *slog.Logger) http.Handler {
	ofRequest := func(ctx context.Context) (store.Grant, error) { return store.GrantOf(ctx), nil }
	built := (&server{store: s, log: log, grant: ofRequest}).build()
	return limitBodies(withProtocolErrors(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return built }, &sdk.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, MaxRequestBodyBytes: maxMessageSize, PropagateRequestCancellation: true,
		DisableLocalhostProtection: true, // a web page has no token, and a proxy sends its own Host
	})))
}

// limitBodies makes large messages wait their turn, since each is held in memory several times over.
func limitBodies(next http.Handler) http.Handler {
	const smallBytes, largeAtOnce = 64 << 10, 4
	places := make(chan struct{}, largeAtOnce)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength < 0 || r.ContentLength > smallBytes {
			select {
			case places <- struct{}{}:
				defer func() { <-places }()
			case <-r.Context().Done():
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

// readBody gives a client a minute to send it.
func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(time.Minute)) // without one, it only waits longer
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxMessageSize))
	if err == nil {
		_ = control.SetReadDeadline(time.Time{})
	}
	return body, err
}

// withProtocolErrors answers bad input in JSON-RPC, where the SDK answers in plain text.
func withProtocolErrors(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			next.ServeHTTP(w, r)
			return
		}
		body, err := readBody(w, r)
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			refuseTooLarge().write(w, http.StatusRequestEntityTooLarge)
			return
		}
		message, refused := decode(body) // one that was cut short is not JSON
		if refused != nil {
			refused.write(w, http.StatusBadRequest)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		r.Header.Set("Accept", "application/json, text/event-stream") // which the SDK requires, though it answers in JSON
		out := &plainErrors{ResponseWriter: w}
		next.ServeHTTP(out, r)
		out.finish(callID(message))
	})
}

func (r *refusal) write(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, encode(r)+"\n") // if it fails, the caller has gone
}

// plainErrors holds back what [http.Error] writes.
type plainErrors struct {
	http.ResponseWriter
	status int
	text   strings.Builder
}

func (w *plainErrors) WriteHeader(status int) {
	if status >= http.StatusBadRequest && strings.HasPrefix(w.Header().Get("Content-Type"), "text/plain") {
		w.status = status
		return
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *plainErrors) Write(p []byte) (int, error) {
	if w.status != 0 {
		return w.text.Write(p)
	}
	return w.ResponseWriter.Write(p)
}

func (w *plainErrors) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// finish sends such an error as the answer to a call. An unknown method is an
// ordinary answer, as clients take a status of 400 for a broken connection.
func (w *plainErrors) finish(id jsonrpc.ID) {
	cause := strings.TrimSpace(w.text.String())
	switch {
	case w.status == 0:
	case id.IsValid() && strings.HasSuffix(cause, `" unsupported`):
		refuse(id, jsonrpc.CodeMethodNotFound, cause).write(w.ResponseWriter, http.StatusOK)
	default:
		refuse(id, jsonrpc.CodeInvalidRequest, cause).write(w.ResponseWriter, w.status)
	}
}
