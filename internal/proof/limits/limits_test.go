//go:build linux

package limits

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const kib, mib, gib = 1 << 10, 1 << 20, 1 << 30

// memoryCap is what a process may map, with the stacks of its threads.
func memoryCap() uint64 { return rig.Size[uint64](gib, 2*gib) }

// limit is a row of the table in docs/limits.md. The numbers are written again
// here, not imported, so that changing one in the code fails until the page follows.
type limit struct {
	row    string
	most   int
	status int // past it
	// request returns a route and a body of size n.
	request func(n int) (string, io.Reader)
	// heavy says which of the two requests, at the limit and past it, wait for the long form.
	heavy int
}

const (
	at = 1 << iota
	past
)

// filled is a request with a run of x in place of the … in its route or body.
func filled(route, body string) func(int) (string, io.Reader) {
	return func(n int) (string, io.Reader) {
		x := strings.Repeat("x", n)
		return strings.Replace(route, "…", x, 1), strings.NewReader(strings.Replace(body, "…", x, 1))
	}
}

// numbered is a request with n in place of the ….
func numbered(route, body string) func(int) (string, io.Reader) {
	return func(n int) (string, io.Reader) {
		return strings.Replace(route, "…", strconv.Itoa(n), 1), strings.NewReader(strings.Replace(body, "…", strconv.Itoa(n), 1))
	}
}

// listed is a request with n items in place of the …. An item's own … is its number.
func listed(route, body, item string) func(int) (string, io.Reader) {
	return func(n int) (string, io.Reader) {
		items := make([]string, n)
		for i := range items {
			items[i] = strings.Replace(item, "…", strconv.Itoa(i), 1)
		}
		return route, strings.NewReader(strings.Replace(body, "…", strings.Join(items, ","), 1))
	}
}

// padded is a request whose n counts some bytes besides the run of x.
func padded(besides int, route, body string) func(int) (string, io.Reader) {
	return func(n int) (string, io.Reader) { return filled(route, body)(n - besides) }
}

// repeated reads as one byte without end.
type repeated byte

func (r repeated) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(r)
	}
	return len(p), nil
}

const (
	entries = "POST /v1/sessions/s/entries"
	cron    = "POST /v1/sessions/s/cron"
	task    = `{"expr":"@yearly","prompt":"p",`
)

var overHTTP = []limit{
	{"Id, key or name", 512, 413, filled("POST /v1/sessions", `{"id":"…"}`), 0},
	{"Id, key or name", 512, 413, filled(entries, `{"entries":[{"type":"other","key":"…"}]}`), 0},
	{"Id, key or name", 512, 413, filled("POST /v1/channels/…/open", ""), 0},
	{"Other text", mib, 413, filled("POST /v1/sessions", `{"title":"…"}`), 0},
	{"Metadata", mib, 413, padded(8, "POST /v1/sessions", `{"metadata":{"k":"…"}}`), 0},
	{"Entry", 64 * mib, 413, filled(entries, `{"entries":[{"type":"other","content":"…"}]}`), at | past},
	{"Tokens in an entry", 1 << 40, 400, numbered(entries, `{"entries":[{"type":"other","usage":{"input_tokens":…}}]}`), 0},
	{"Cost of an entry", 100_000, 400, numbered(entries, `{"entries":[{"type":"other","usage":{"cost_usd":…}}]}`), 0},
	{"JSON nesting", 500, 400, func(n int) (string, io.Reader) {
		return entries, strings.NewReader(`{"entries":[{"type":"other","payload":` + strings.Repeat("[", n-3) + strings.Repeat("]", n-3) + `}]}`)
	}, 0},
	{"JSON body", 128 * mib, 413, func(n int) (string, io.Reader) {
		return "POST /v1/sessions", io.MultiReader(io.LimitReader(repeated(' '), int64(n-2)), strings.NewReader("{}"))
	}, at | past},
	{"Batch", 100_000, 413, listed(entries, `{"entries":[…]}`, `{"type":"other"}`), at},
	{"Project or subpath of a record log", 4 * kib, 413, filled("POST /v1/records", `{"project":"…","native_id":"n","records":[{}]}`), 0},
	{"Project or subpath of a record log", 4 * kib, 413, filled("POST /v1/records", `{"project":"p","native_id":"n","subpath":"…","records":[{}]}`), 0},
	{"Entries that end a turn", 1000, 413, listed("POST /v1/turns/end", `{"token":"TOKEN","entries":[…]}`, `{"type":"other"}`), 0},
	{"Lease", 24 * 3600, 400, numbered("POST /v1/turns", `{"prompt":"p","lease_seconds":…}`), 0},
	{"Page", 1000, 400, numbered("GET /v1/sessions?limit=…", ""), 0},
	{"Messages in a resume prompt", 10_000, 400, numbered("POST /v1/sessions/s/context", `{"prompt":"p","max_messages":…}`), 0},
	{"Tags on a cron task", 64, 413, listed(cron, task+`"tags":{…}}`, `"k…":"v"`), 0},
	{"Attempts at a fire", 100, 400, numbered(cron, task+`"max_attempts":…}`), 0},
	{"Jitter", 24 * 3600, 400, numbered(cron, task+`"jitter_seconds":…}`), 0},
	{"File", gib, 413, func(n int) (string, io.Reader) {
		return "PUT /v1/sessions/s/files/large", io.LimitReader(repeated(0), int64(n))
	}, at | past},
	{"File's path", 1024, 413, padded(800, "PUT /v1/sessions/s/files/"+strings.Repeat("dir/", 200)+"…", "content"), 0},
	{"Part of a path", 255, 413, filled("PUT /v1/sessions/s/files/…", "content"), 0},
	{"Snapshot", 20_000, 413, emptyFiles, at | past},
	{"Search", 1024, 413, filled("GET /v1/search?q=…&session_id=turn", ""), 0},
	{"Secret to redact", 16 * kib, 413, filled("POST /v1/redact", `{"dry_run":true,"secret":"…"}`), 0},
	{"SQL statement", 100 * kib, 413, padded(9, "POST /v1/sql", `{"sql":"SELECT '…'"}`), 0},
	{"SQL rows", 1_000_000, 400, numbered("POST /v1/sql", `{"sql":"SELECT 1","max_rows":…}`), 0},
	{"SQL time", 300, 400, numbered("POST /v1/sql", `{"sql":"SELECT 1","timeout_seconds":…}`), 0},
	{"SQL value", 72 * mib, 413, numbered("POST /v1/sql", `{"sql":"SELECT length(zeroblob(…))"}`), 0},
}

func emptyFiles(n int) (string, io.Reader) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for i := range n {
		_ = w.WriteHeader(&tar.Header{Name: strconv.Itoa(i)}) // a buffer takes everything
	}
	_ = w.Close()
	return "POST /v1/sessions/s/snapshot", &archive
}

// capped is a server that dies if it needs more than memoryCap. It has a session s.
type capped struct {
	*rig.Server
	t *testing.T
}

func serve(t *testing.T) capped {
	s := capped{rig.NewHome(t).Serve(), t}
	s.CapMemory(memoryCap())
	t.Cleanup(func() {
		if log, _ := s.Terminate(); t.Failed() {
			t.Logf("the server's log:\n%.1500s", log)
		}
	})
	s.must("POST /v1/sessions", `{"id":"s"}`)
	return s
}

func (s capped) must(route, body string) string {
	s.t.Helper()
	reply, err := s.Do(s.t.Context(), route, body)
	require.NoError(s.t, err)
	require.Less(s.t, reply.Status, 300, "%s", reply.Body)
	return string(reply.Body)
}

// refuse sends a request that must get this status and change nothing.
func (s capped) refuse(name string, status int, route string, body io.Reader) string {
	s.t.Helper()
	const state = `{"sql":"SELECT (SELECT max(position) FROM v_events), (SELECT count(*) FROM v_cron)"}`
	before, start := s.must("POST /v1/sql", state), time.Now()
	reply, err := s.Send(s.Request(s.t.Context(), route, body))
	require.NoError(s.t, err, name)
	s.t.Logf("%s: %d after %v", name, reply.Status, time.Since(start).Round(time.Millisecond))
	assert.Equal(s.t, status, reply.Status, "%s: %.300s", name, reply.Body)
	assert.Less(s.t, len(reply.Body), 2*kib, "%s: a refusal does not echo its input", name)
	assert.Equal(s.t, before, s.must("POST /v1/sql", state), name)
	return string(reply.Body)
}

func TestEachLimitIsWhereItIsStated(t *testing.T) {
	t.Parallel()
	s := serve(t)
	token := regexp.MustCompile(`"token":"(\w+)"`).FindStringSubmatch(s.must("POST /v1/turns", `{"session":{"id":"turn"},"prompt":"p","lease_seconds":3600}`))[1]
	for _, l := range overHTTP {
		request := func(n int) (string, io.Reader) {
			route, body := l.request(n)
			if route == "POST /v1/turns/end" {
				text, _ := io.ReadAll(body)
				body = bytes.NewReader(bytes.Replace(text, []byte("TOKEN"), []byte(token), 1))
			}
			return route, body
		}
		if rig.Size(l.heavy&past == 0, true) {
			route, body := request(l.most + 1)
			s.refuse(l.row, l.status, route, body)
		}
		if rig.Size(l.heavy&at == 0, true) {
			route, body := request(l.most)
			reply, err := s.Send(s.Request(t.Context(), route, body))
			require.NoError(t, err, l.row)
			assert.Less(t, reply.Status, 300, "%s: %.300s", l.row, reply.Body)
		}
	}
}

// unread are the limits that a request's head is enough to break.
var unread = []struct {
	row, route, header string
	status             int
}{
	{"JSON body", "POST /v1/sessions", fmt.Sprint("Content-Length: ", 128*mib+1), 413},
	{"File", "PUT /v1/sessions/s/files/large", fmt.Sprint("Content-Length: ", gib+1), 413},
	{"Import over HTTP", "POST /v1/import", fmt.Sprint("Content-Length: ", 128*mib+1), 413},
	{"Headers", "GET /v1/sessions", "X-Padding: " + strings.Repeat("x", 72*kib), 431},
}

func TestWhatIsDeclaredTooLargeIsRefusedUnread(t *testing.T) {
	t.Parallel()
	s := serve(t)
	for _, l := range unread {
		reply, err := s.Hold(l.route, l.header).Answer()
		require.NoError(t, err, l.row)
		assert.Equal(t, l.status, reply.Status, l.row)
	}
}

const unpacked, zstdUnpacked, planned = "Archive, unpacked", "zstd transcript, unpacked", "SQL plan"

// TestSmallInputsCannotTakeMuchMemory sends what is cheap to send and costly to hold.
func TestSmallInputsCannotTakeMuchMemory(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.refuse("four million empty entries", 413, entries, strings.NewReader(`{"entries":[`+strings.Repeat("{},", 4_000_000)+`{}]}`))

	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	_, err := w.CreateRaw(&zip.FileHeader{Name: "a.jsonl", Method: zip.Deflate, UncompressedSize64: 4*gib + 1})
	require.NoError(t, err)
	require.NoError(t, w.Close())
	s.refuse(unpacked, 413, "POST /v1/import", &archive)

	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
	require.NoError(t, err)
	packed := encoder.EncodeAll([]byte(`{"timestamp":"2026-03-01T09:00:00Z","type":"session_meta","payload":{"id":"s","cwd":"/"}}`+"\n"), nil)
	blank := encoder.EncodeAll([]byte(strings.Repeat(" ", mib)+"\n"), nil)
	packed = append(packed, bytes.Repeat(blank, 65)...)
	assert.Contains(t, s.refuse(zstdUnpacked, 413, "POST /v1/import?name=rollout.jsonl.zst", bytes.NewReader(packed)), "200 times")

	query := func(sql string) io.Reader {
		return strings.NewReader(fmt.Sprintf(`{"sql":%q,"timeout_seconds":300}`, sql))
	}
	assert.Contains(t, s.refuse("many large values", 413, "POST /v1/sql", query("SELECT 1"+strings.Repeat(", randomblob(60000000)", 100))), "a value is over")
	nested := strings.Repeat("SELECT x + x AS x FROM (", 40) + "SELECT position AS x FROM v_events" + strings.Repeat(")", 40)
	assert.Contains(t, s.refuse(planned, 413, "POST /v1/sql", query(nested)), fmt.Sprint(64*mib, " bytes to plan"))
	if rig.Size(false, true) {
		const doubling = `WITH RECURSIVE t (x) AS (SELECT 'x' UNION ALL SELECT x || x FROM t) SELECT max(length(x)) FROM t`
		assert.Contains(t, s.refuse("a string that doubles", 413, "POST /v1/sql", query(doubling)), "a value is over")
	}
}

func TestEveryStatedLimitIsTried(t *testing.T) {
	page, err := os.ReadFile("../../../docs/limits.md")
	require.NoError(t, err)
	_, table, _ := strings.Cut(string(page), "\n|---")
	table, _, _ = strings.Cut(table, "\n\n")
	var stated []string
	for _, row := range regexp.MustCompile(`\n\| ([^|(]+?) [|(]`).FindAllStringSubmatch(table, -1) {
		stated = append(stated, row[1])
	}
	tried := []string{unpacked, zstdUnpacked, planned}
	tried = append(tried, acpMessage)
	for _, l := range overHTTP {
		tried = append(tried, l.row)
	}
	for _, l := range unread {
		tried = append(tried, l.row)
	}
	for _, l := range inCommands {
		tried = append(tried, l.row)
	}
	assert.ElementsMatch(t, stated, slices.Compact(slices.Sorted(slices.Values(tried))))
}
