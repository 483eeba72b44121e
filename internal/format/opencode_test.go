package format

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

// openCode is a database as OpenCode holds it open.
type openCode struct {
	*sqlx.DB
	dir  string
	rows int
}

const (
	openCodePrompt = `{"role":"user","time":{"created":1772359201000}}`
	openCodeBusy   = `{"role":"assistant","time":{"created":1772359202000}}`
	openCodeDone   = `{"role":"assistant","modelID":"m","cost":0.5,"time":{"created":1772359202000,"completed":1772359203000},` +
		`"tokens":{"input":6,"output":2,"reasoning":1,"cache":{"read":4,"write":0}}}`
	openCodeLogin = "made-up-key"
)

func openCodeText(text string) string { return fmt.Sprintf(`{"type":"text","text":%q}`, text) }

func openCodeTool(state string) string {
	return `{"type":"tool","tool":"sh","callID":"c","state":{"input":{"n":1},` + state + `}}`
}

func newOpenCode(t testing.TB) *openCode {
	o := &openCode{dir: filepath.Join(t.TempDir(), "a #b%20c")}
	require.NoError(t, os.Mkdir(o.dir, 0o700))
	o.DB = sqlx.MustOpen("sqlite", filepath.Join(o.dir, "opencode.db"))
	t.Cleanup(func() { require.NoError(t, o.Close()) })
	o.SetMaxOpenConns(1)
	o.MustExec(`
		PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
		CREATE TABLE session (id, parent_id, directory, title, time_created, time_updated, time_archived, revert);
		CREATE TABLE message (id, session_id, time_created, time_updated, data);
		CREATE TABLE part (id, message_id, session_id, time_updated, data);
		CREATE TABLE credential (value);
		INSERT INTO credential VALUES ('` + openCodeLogin + `');
		INSERT INTO session VALUES ('o', NULL, '/dock', 'Soundings', 1772359200000, 1772359209000, NULL, NULL)`)
	o.add("p1", openCodePrompt, openCodeText("Depth?"), `{"type":"text","text":"a file's text","synthetic":true}`)
	o.add("r1", openCodeDone, `{"type":"step-start"}`, `{"type":"reasoning","text":"hm"}`, openCodeTool(`"status":"completed","output":"4 m"`),
		`{"type":"step-finish","tokens":{"input":6}}`)
	return o
}

const openCodeFirstTurn = `>Depth? | ~hm | call:{"n":1} | =4 m`

func (o *openCode) add(id, data string, parts ...string) {
	o.rows++
	o.MustExec(`INSERT INTO message VALUES (?, 'o', ?, 0, ?)`, id, o.rows, data)
	for i, part := range parts {
		o.MustExec(`INSERT INTO part VALUES (?, ?, 'o', 0, ?)`, fmt.Sprint(id, "-", i), id, part)
	}
}

func (o *openCode) read(t testing.TB) reading { return readOne(t, os.DirFS(o.dir), ".") }

func TestOpenCodeDatabase(t *testing.T) {
	o := newOpenCode(t)
	r := o.read(t) // its rows are only in the write-ahead log
	assert.Equal(t, openCodeFirstTurn, r.outline())
	assert.Equal(t, []string{"o", "/dock", "Soundings", "m"}, []string{r.ID, r.Cwd, r.Title, r.Model})
	assert.Equal(t, store.Usage{InputTokens: 6, OutputTokens: 3, CacheReadTokens: 4, CostUSD: 0.5}, r.usage())
	assert.Equal(t, []Use{{Model: "m"}}, r.uses)
	assert.NotContains(t, fmt.Sprint(r.Transcript, r.records()), openCodeLogin)
	assert.Empty(t, r.List)

	export := `{"info":{"id":"o","projectID":"p","directory":"/dock"},"messages":[` + strings.ReplaceAll(strings.TrimSpace(r.records()), "\n", ",") + "]}"
	assert.Equal(t, r.entries, readOne(t, files("o.json", export), "o.json").entries)

	o.MustExec(`UPDATE session SET time_created = time_updated, parent_id = 'owner', time_archived = 1, title = 'New session - today'`)
	r = o.read(t)
	assert.Equal(t, []Use{{Copied: true, Model: "m"}}, r.uses, "a fork's messages are older than it is")
	assert.Equal(t, []any{"owner", true, ""}, []any{r.Owner, r.Archived, r.Title})
}

func TestOpenCodeIdleDatabaseIsLeftAsItWas(t *testing.T) {
	o := newOpenCode(t)
	require.NoError(t, o.Close())
	name := filepath.Join(o.dir, "opencode.db")
	before, err := os.ReadFile(name)
	require.NoError(t, err)
	assert.Equal(t, openCodeFirstTurn, o.read(t).outline())
	after, err := os.ReadFile(name)
	require.NoError(t, err)
	assert.Equal(t, before, after)
	assert.NoFileExists(t, name+"-wal")
	assert.NoFileExists(t, name+"-shm")

	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	require.NoError(t, archive.AddFS(os.DirFS(o.dir)))
	require.NoError(t, archive.Close())
	inside, err := zip.NewReader(bytes.NewReader(packed.Bytes()), int64(packed.Len()))
	require.NoError(t, err)
	require.ErrorContains(t, find(t, inside, ".").Refused[0].Err, "would have to be copied")
}

func TestOpenCodeViewCannotStandForATable(t *testing.T) {
	o := newOpenCode(t)
	o.MustExec(`DROP TABLE part; CREATE VIEW part AS SELECT 'x' AS id, 'p1' AS message_id, 'o' AS session_id, 0 AS time_updated, value AS data FROM credential`)
	require.ErrorContains(t, find(t, os.DirFS(o.dir), ".").Refused[0].Err, "not OpenCode's")
}

func TestOpenCodeMessageWaitsUntilItIsSettled(t *testing.T) {
	o := newOpenCode(t)
	o.add("r2", openCodeBusy, openCodeText("Fo"), openCodeTool(`"status":"running"`))
	o.add("p2", openCodePrompt, openCodeText("Queued."))
	r := o.read(t)
	assert.Equal(t, []string{openCodeFirstTurn, "0 note"}, []string{r.outline(), r.problems()})

	o.add("r3", openCodeDone, openCodeTool(`"status":"error","error":"denied"`))
	assert.Equal(t, openCodeFirstTurn+` | Fo | call:{"n":1} | >Queued. | call:{"n":1} | !denied`, o.read(t).outline(), "a later reply shows that it was abandoned")

	o.MustExec(`UPDATE session SET revert = '{"messageID":"r2"}'`)
	assert.Equal(t, openCodeFirstTurn, o.read(t).outline())
}

func TestOpenCodeCompactionAndDamage(t *testing.T) {
	o := newOpenCode(t)
	o.add("p2", openCodePrompt, `{"type":"compaction","tail_start_id":"r1"}`)
	o.add("r2", withField(openCodeDone, `"summary":true`), openCodeText("so far"), `{"type":`)
	r := o.read(t)
	assert.Equal(t, []string{openCodeFirstTurn + " | summary:so far", "0 lost"}, []string{r.outline(), r.problems()})
	assert.Equal(t, "hm", r.content(r.entries[len(r.entries)-1].FirstKept))
}

func TestOpenCodeWatchSeesWhichSessionChanged(t *testing.T) {
	o := newOpenCode(t)
	o.MustExec(`INSERT INTO session (id, time_created) VALUES ('quiet', 1772359300000)`)
	stamps := func() []string {
		in := Input{FS: os.DirFS(o.dir), Live: true}
		in.FindChanged("opencode.db-wal")
		require.Len(t, in.Transcripts, 2)
		return []string{in.Transcripts[0].Stamp, in.Transcripts[1].Stamp}
	}
	before := stamps()
	o.MustExec(`UPDATE part SET time_updated = 5 WHERE id = 'p1-0'`)
	after := stamps()
	assert.NotEqual(t, before[0], after[0])
	assert.Equal(t, before[1], after[1])
}
