package api

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

// begin sends the head of a request for a body of that length, and the start of the body.
func (ts *testServer) begin(route string, length int, start io.Reader) (answer func() problem) {
	conn, err := net.Dial("tcp", ts.Listener.Addr().String())
	require.NoError(ts.t, err)
	ts.t.Cleanup(func() { _ = conn.Close() })
	require.NoError(ts.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", route, testToken, length)
	_, _ = io.Copy(conn, start) // the answer may come first
	return func() (p problem) {
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(ts.t, err)
		defer response.Body.Close()
		require.NoError(ts.t, json.NewDecoder(response.Body).Decode(&p))
		return p
	}
}

func (ts *testServer) bodies() *bodyBudget { return &ts.Config.Handler.(*server).bodies }

func TestSmallBodiesAlwaysGetThrough(t *testing.T) {
	ts := newTestServer(t)
	create := func(size int) int { return ts.do("POST /v1/sessions", strings.Repeat(" ", size-2)+"{}").status }
	for range 2 {
		ts.begin("POST /v1/sessions", MaxRequestBytes, strings.NewReader("{"))
	}
	assert.Equal(t, http.StatusCreated, create(smallBody+1), "bodies that have not arrived hold nothing")

	// As if large bodies had taken all that they can, and then small ones.
	require.True(t, ts.bodies().resize(0, maxBodies-smallBodies))
	assert.Equal(t, "busy", ts.begin("POST /v1/sessions", smallBody+1, http.NoBody)().Code)
	assert.Equal(t, http.StatusCreated, create(smallBody))
	for range smallBodies / smallBody {
		require.Eventually(t, func() bool { return ts.bodies().resize(0, smallBody) }, time.Minute, time.Millisecond)
	}
	assert.Equal(t, "busy", ts.begin("POST /v1/sessions", freeBody+1, http.NoBody)().Code)
	assert.Equal(t, http.StatusCreated, create(freeBody))

	// One that would be large once decoded is stopped as it arrives.
	list := `{"entries":[` + strings.Repeat(`{},`, 100)
	assert.Equal(t, "busy", ts.begin("POST /v1/sessions/a/entries", len(list)+4, strings.NewReader(list+"{}]}"))().Code)
}

func TestAStalledBodyIsDropped(t *testing.T) {
	defer func(d time.Duration) { bodyStallTimeout = d }(bodyStallTimeout)
	bodyStallTimeout = 300 * time.Millisecond
	ts := newTestServer(t)
	answer := ts.begin("POST /v1/sessions", MaxRequestBytes, strings.NewReader(strings.Repeat(" ", 1<<20)))
	assert.Equal(t, *errBodyStalled, answer())
	assert.Eventually(t, func() bool { return ts.bodies().hasRoom(maxBodies - smallBodies) }, time.Minute, time.Millisecond)

	assert.Equal(t, http.StatusOK, ts.do("POST /v1/cron/claim", `{"wait_seconds":0.4}`).status, "a request may wait for longer once its body is in")
}

func TestAnEntryOverTheLimitIsRefusedBeforeItEnds(t *testing.T) {
	ts := newTestServer(t)
	start := io.MultiReader(strings.NewReader(`{"entries":[{"content":"`), strings.NewReader(strings.Repeat("x", store.MaxEntryBytes+1)))
	assert.Equal(t, *errEntryTooLarge, ts.begin("POST /v1/sessions/a/entries", MaxRequestBytes, start)())
}

func TestABodyIsNeverMeasuredAsLargerThanItIs(t *testing.T) {
	for body, want := range map[string][3]int64{ // commas, the longest text, the largest item
		`{"p":"a\"\\\n\u0041,]"}`:                        {0, 7, 8},
		`{"e":[{"c":"abc"}, {"c" : "de", "p":[1, 22]}]}`: {1, 3, 18},
	} {
		var shape bodyShape
		for i := range len(body) {
			shape.add([]byte{body[i]})
		}
		assert.Equal(t, want, [3]int64{shape.commas, shape.longestText, shape.largestItem}, body)
	}
}
