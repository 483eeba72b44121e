package api

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

func newFileServer(t *testing.T, sessions ...string) *testServer {
	ts := newTestServer(t)
	for _, id := range sessions {
		_, err := ts.store.CreateSession(t.Context(), store.CreateSessionParams{ID: id})
		require.NoError(t, err)
	}
	return ts
}

func TestFileRoutes(t *testing.T) {
	ts := newFileServer(t, "a/b", "copy")
	const files = "/v1/sessions/a%2Fb/files"
	content := "<html>" + strings.Repeat("0123456789", 250_000)
	put := call[store.File](ts, http.StatusOK, "PUT "+files+"/media/a%20b.html", content)
	assert.Equal(t, []store.File{put}, call[store.FilePage](ts, http.StatusOK, "GET "+files+"?prefix=media/", "").Files)

	get := func(header, value string) reply {
		r := ts.request("GET "+files+"/media%2Fa%20b.html", nil)
		r.Header.Set(header, value)
		return ts.send(r)
	}
	whole := get("Range", "bytes=0-1,5-6")
	assert.Equal(t, content, whole.body)
	assert.Equal(t, "application/octet-stream", whole.header.Get("Content-Type"))
	part := get("Range", "bytes=1048570-1048589")
	assert.Equal(t, http.StatusPartialContent, part.status)
	assert.Equal(t, content[1048570:1048590], part.body)
	assert.Equal(t, content[len(content)-3:], get("Range", "bytes=-3").body)
	past := get("Range", "bytes=9999999-")
	assert.Equal(t, http.StatusRequestedRangeNotSatisfiable, past.status)
	assert.Equal(t, "application/problem+json", past.header.Get("Content-Type"))
	assert.Equal(t, http.StatusNotModified, get("If-None-Match", whole.header.Get("ETag")).status)

	call[store.File](ts, http.StatusOK, "PUT "+files+"/empty.log", "")
	archive := ts.do("GET /v1/sessions/a%2Fb/checkout", "").body
	snapshot := call[store.Snapshot](ts, http.StatusOK, "POST /v1/sessions/copy/snapshot?exclude=*.log&exclude=x", archive)
	assert.Equal(t, store.Snapshot{Files: 1, Bytes: put.Size, Changed: 1, Skipped: []store.SkippedFile{{Path: "empty.log", Reason: "excluded"}}}, snapshot)

	assert.Equal(t, http.StatusNoContent, ts.do("DELETE "+files+"/media/a%20b.html", "").status)
	for route, status := range map[string]int{
		"GET " + files + "/media/a%20b.html": http.StatusNotFound,
		"DELETE " + files + "/none":          http.StatusNotFound,
		"GET /v1/sessions/none/checkout":     http.StatusNotFound,
		"PUT " + files + "/..%2Fx":           http.StatusBadRequest,
		"PUT " + files + "/%2Fetc%2Fx":       http.StatusBadRequest,
		"POST /v1/sessions/copy/snapshot":    http.StatusBadRequest,
	} {
		call[problem](ts, status, route, "text")
	}
	assert.Contains(t, ts.do("GET /openapi.json", "").body, `"/v1/sessions/{id}/files/{path}"`)
}

func TestAnUploadThatIsCutShortOrTooLargeStoresNothing(t *testing.T) {
	ts := newFileServer(t, "s")
	for length, status := range map[int]string{100: "400", store.MaxFileBytes + 1: "413"} {
		conn, err := net.Dial("tcp", ts.Listener.Addr().String())
		require.NoError(t, err)
		defer conn.Close()
		fmt.Fprintf(conn, "PUT /v1/sessions/s/files/a HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\nshort", testToken, length)
		if status == "400" {
			require.NoError(t, conn.(*net.TCPConn).CloseWrite())
		}
		line := make([]byte, len("HTTP/1.1 400"))
		_, err = io.ReadFull(conn, line)
		require.NoError(t, err)
		assert.Equal(t, "HTTP/1.1 "+status, string(line))
	}
	assert.Empty(t, call[store.FilePage](ts, http.StatusOK, "GET /v1/sessions/s/files", "").Files)
}

func TestAChangeToAFileHeedsItsConditions(t *testing.T) {
	ts := newFileServer(t, "s")
	const file = " /v1/sessions/s/files/plan.md"
	send := func(method, body, header string, values ...string) reply {
		r := ts.request(method+file, strings.NewReader(body))
		r.Header[header] = values
		return ts.send(r)
	}
	assert.Equal(t, http.StatusPreconditionFailed, send("PUT", "none yet", "If-Match", "*").status)
	first := send("PUT", "first", "If-None-Match", "*").header.Get("ETag")
	require.Equal(t, ts.do("GET"+file, "").header.Get("ETag"), first)

	for header, values := range map[string][]string{"If-Match": {`"other"`, "W/" + first, ""}, "If-None-Match": {"*", first, `"other", W/` + first}} {
		for _, value := range values {
			for _, method := range []string{"PUT", "DELETE"} {
				got := send(method, "", header, value)
				assert.Equal(t, http.StatusPreconditionFailed, got.status, "%s %s: %s", method, header, value)
				assert.Contains(t, got.body, `"code":"precondition_failed"`)
			}
		}
	}
	assert.Equal(t, "first", ts.do("GET"+file, "").body)

	second := send("PUT", "second", "If-Match", `"other"`, first)
	assert.Equal(t, http.StatusOK, second.status)
	assert.Equal(t, http.StatusNoContent, send("DELETE", "", "If-Match", second.header.Get("ETag")).status)
}
