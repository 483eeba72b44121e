package api

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

func TestTheFeedStreamsResumesAndEndsAtShutdown(t *testing.T) {
	draining := make(chan struct{})
	ts := newTestServer(t, func(o *Options) { o.Draining = draining })
	open := func(lastEventID string) *bufio.Reader {
		r := ts.request("GET /v1/feed?kind=entries_appended", nil)
		r.Header.Set("Last-Event-ID", lastEventID)
		response, err := ts.Client().Do(r)
		require.NoError(t, err)
		t.Cleanup(func() { _ = response.Body.Close() })
		require.Equal(t, "text/event-stream", response.Header.Get("Content-Type"))
		return bufio.NewReader(response.Body)
	}
	next := func(stream *bufio.Reader) (id, content string) {
		for {
			line, err := stream.ReadString('\n')
			require.NoError(t, err)
			switch field, value, _ := strings.Cut(strings.TrimSpace(line), ": "); field {
			case "id":
				id = value
			case "data":
				var item store.FeedItem
				require.NoError(t, json.Unmarshal([]byte(value), &item))
				return id, item.Entry.Content
			}
		}
	}

	const tricky = "two\n\nid: 9\rdata: x"
	live := open("")
	_, err := ts.store.Append(t.Context(), store.AppendParams{SessionID: "a", Create: true, Entries: []store.Entry{store.UserMessage("one"), store.AgentMessage(tricky)}})
	require.NoError(t, err)
	id, content := next(live)
	assert.Equal(t, "one", content)
	resumed := open(id)
	_, content = next(resumed)
	assert.Equal(t, tricky, content)

	assert.Len(t, call[store.FeedPage](ts, http.StatusOK, "GET /v1/feed/items?after=oldest", "").Items, 3)
	assert.Equal(t, "fell_behind", call[problem](ts, http.StatusGone, "GET /v1/feed?after=99", "").Code)
	assert.Equal(t, "invalid", call[problem](ts, http.StatusBadRequest, "GET /v1/feed?after=x", "").Code)

	close(draining)
	rest, err := io.ReadAll(resumed)
	require.NoError(t, err)
	assert.Empty(t, strings.TrimSpace(string(rest)))
}
