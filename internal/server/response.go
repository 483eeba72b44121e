package server

import (
	"net/http"
	"time"

	"github.com/stemma-store/stemma/internal/readgate"
)

const (
	// A client is dropped if it takes longer than writeTimeout to read writeChunk bytes.
	writeTimeout = time.Minute
	writeChunk   = 256 << 10

	// unreadBodyTimeout ends net/http's own wait for a body that no handler has
	// read. A handler that reads the body sets its own deadline.
	unreadBodyTimeout = 10 * time.Second
)

// limitResponses keeps the readers of large answers from taking the server's
// memory, and drops a client that has stopped reading or sending.
// Only a GET passes through the gate: any other request may go on to wait for a lock or an agent.
func limitResponses(gate *readgate.Gate, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength != 0 {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(unreadBodyTimeout)) // if the connection has failed, so does any read
		}
		w = timedResponse{w}
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			next.ServeHTTP(w, r)
			return
		}
		ctx, request := gate.Begin(r.Context(), w)
		defer request.Close()
		next.ServeHTTP(gatedResponse{w, request}, r.WithContext(ctx))
		if request.Flush() != nil {
			panic(http.ErrAbortHandler) // so that the client sees it fail, and not end short
		}
	})
}

type gatedResponse struct {
	http.ResponseWriter
	request *readgate.Request
}

func (w gatedResponse) Write(p []byte) (int, error) { return w.request.Write(p) }
func (w gatedResponse) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w gatedResponse) FlushError() error {
	if err := w.request.Flush(); err != nil {
		return err
	}
	return http.NewResponseController(w.ResponseWriter).Flush()
}

type timedResponse struct{ http.ResponseWriter }

func (w timedResponse) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w timedResponse) Write(p []byte) (written int, err error) {
	control := http.NewResponseController(w.ResponseWriter)
	for written < len(p) && err == nil {
		_ = control.SetWriteDeadline(time.Now().Add(writeTimeout)) // if the connection has failed, so does the write
		var n int
		n, err = w.ResponseWriter.Write(p[written:min(len(p), written+writeChunk)])
		written += n
	}
	return written, err
}
