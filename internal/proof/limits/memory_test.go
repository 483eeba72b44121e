//go:build linux

package limits

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/stemma-store/stemma/internal/proof/rig"
)

const readers = 20

// open sends a request, and leaves the body of its answer unread.
func (s capped) open(route string) (io.ReadCloser, error) {
	response, err := s.HTTP.Do(s.Request(s.t.Context(), route, nil))
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s (%v)", route, response.Status, response.Body.Close()) //nolint:errorlint // it may be nil
	}
	return response.Body, nil
}

// openAll has many clients ask at once. None reads until the last has been
// answered, so that the server must keep the answers of all of them.
func (s capped) openAll(route string) []io.ReadCloser {
	var group errgroup.Group
	bodies := make([]io.ReadCloser, readers)
	for i := range bodies {
		group.Go(func() (err error) {
			bodies[i], err = s.open(route)
			return err
		})
	}
	require.NoError(s.t, group.Wait())
	return bodies
}

// TestMemoryDoesNotMultiplyByReaders gives one large entry to many readers, in each way that there is to read it.
func TestMemoryDoesNotMultiplyByReaders(t *testing.T) {
	if rig.Racing() {
		t.Skip("the race detector's own memory would be measured")
	}
	t.Parallel()
	size, most := rig.Size(5*mib, 30*mib), rig.Size[int64](200*mib, 400*mib)
	s := serve(t)
	requirePeak := func(after string) {
		t.Helper()
		peak, err := s.Memory("VmHWM")
		require.NoError(t, err)
		t.Logf("%4d MiB at most, after %s", peak/mib, after)
		require.Less(t, peak, most)
	}

	followers := s.openAll("GET /v1/feed?kind=entries_appended")
	content := "needle " + strings.Repeat("hay and straw. ", size/15)
	s.must(entries, `{"entries":[{"id":"large","type":"user_message","content":"`+content+`"}]}`)
	s.must(entries, `{"entries":[{"type":"agent_message","content":"the end"}]}`)
	requirePeak("the append")
	streams := make([]*bufio.Reader, readers)
	for i, body := range followers {
		streams[i] = bufio.NewReaderSize(body, 64*kib)
		for line := []byte(nil); !strings.HasPrefix(string(line), "data: "); { // each takes the start, and then stalls
			var err error
			line, _, err = streams[i].ReadLine()
			require.NoError(t, err)
		}
	}
	for i, stream := range streams {
		rest, err := stream.ReadString('\n')
		require.NoError(t, err)
		require.Greater(t, len(rest), size-64*kib)
		require.NoError(t, followers[i].Close())
	}
	requirePeak("the feed")

	type read struct {
		route string
		least int
	}
	reads := []read{{"/v1/sessions/s/history", size}, {"/v1/sessions/s/export", size / 1000}, {"/v1/search?q=needle", 200}}
	if rig.Size(false, true) {
		reads = append(reads, read{"/v1/sessions/s/entries", size}, read{"/v1/sessions/s/entries/large", size}, read{"/v1/sessions/s/tree", 200})
		for _, format := range []string{"claude", "codex", "pi", "markdown"} {
			reads = append(reads, read{"/v1/sessions/s/export?format=" + format, size})
		}
	}
	for _, r := range reads {
		for _, body := range s.openAll("GET " + r.route) {
			n, err := io.Copy(io.Discard, body)
			require.NoError(t, err)
			require.NoError(t, body.Close())
			require.GreaterOrEqual(t, int(n), r.least, r.route)
		}
		requirePeak(r.route)
	}
}
