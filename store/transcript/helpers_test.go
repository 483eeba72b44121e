package transcript_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/blank"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

// host is a store under test.
type host struct {
	*store.Store
	t   testing.TB
	ctx context.Context
}

func newHost(t testing.TB) host {
	t.Helper()
	return openHost(t, blank.Home(t))
}

func openHost(t testing.TB, home string) host {
	t.Helper()
	st, err := store.Open(t.Context(), home, store.Options{SyncNormal: true})
	require.NoError(t, err)
	t.Cleanup(func() {
		checkup, err := st.Doctor(context.Background(), store.DoctorParams{})
		require.NoError(t, errors.Join(err, st.Close()))
		require.Empty(t, checkup.Damage())
	})
	return host{st, t, t.Context()}
}

func (h host) try(opts transcript.ImportOptions, paths ...string) (transcript.ImportReport, error) {
	return transcript.Import(h.ctx, h.Store, paths, opts)
}

func (h host) take(paths ...string) transcript.ImportReport {
	h.t.Helper()
	report, err := h.try(transcript.ImportOptions{}, paths...)
	require.NoError(h.t, err)
	return report
}

func (h host) takeText(text string) (transcript.ImportReport, error) {
	return transcript.ImportReader(h.ctx, h.Store, "", strings.NewReader(text), transcript.ImportOptions{})
}

func (h host) export(id string, f transcript.Format) string {
	h.t.Helper()
	var b bytes.Buffer
	require.NoError(h.t, transcript.Export(h.ctx, h.Store, &b, id, transcript.ExportOptions{Format: f}))
	return b.String()
}

func (h host) session(id string) store.Session {
	h.t.Helper()
	s, err := h.Session(h.ctx, id)
	require.NoError(h.t, err)
	return s
}

func (h host) add(id string, entries ...store.Entry) {
	h.t.Helper()
	_, err := h.Append(h.ctx, store.AppendParams{SessionID: id, Create: true, Entries: entries})
	require.NoError(h.t, err)
}

// tree returns every entry of a session, on any branch.
func (h host) tree(id string) (entries []store.Entry) {
	h.t.Helper()
	bundle, err := h.Export(h.ctx, id)
	require.NoError(h.t, err)
	for e, err := range bundle.Entries {
		require.NoError(h.t, err)
		entries = append(entries, e)
	}
	return entries
}

// historyTexts returns the content of the effective history, without thinking or entries of type other.
func (h host) historyTexts(id string) (texts []string) {
	h.t.Helper()
	for e, err := range h.History(h.ctx, store.HistoryParams{SessionID: id, Effective: true}) {
		require.NoError(h.t, err)
		if e.Type != store.EntryOther && e.Type != store.EntryThinking {
			texts = append(texts, e.Content)
		}
	}
	return texts
}

func (h host) tasks(id string) []store.CronTask {
	h.t.Helper()
	page, err := h.ListCronTasks(h.ctx, store.ListCronTasksParams{SessionID: id})
	require.NoError(h.t, err)
	return page.Tasks
}

// count returns the rows in a table, seen or unseen.
func (h host) count(table string) int {
	h.t.Helper()
	result, err := h.Query(h.ctx, store.QueryParams{SQL: "SELECT count(*) FROM " + table})
	require.NoError(h.t, err)
	return int(result.Rows[0][0].(int64))
}

func (h host) file(id, name string) string {
	h.t.Helper()
	r, err := h.OpenFile(h.ctx, id, name)
	require.NoError(h.t, err)
	content, err := io.ReadAll(r)
	require.NoError(h.t, err)
	return string(content)
}

func readText(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(data)
}

// writeFiles makes a folder from pairs of name and content.
func writeFiles(t testing.TB, pairs ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(pairs); i += 2 {
		name := filepath.Join(dir, pairs[i])
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		require.NoError(t, os.WriteFile(name, []byte(pairs[i+1]), 0o600))
	}
	return dir
}

func jsonLines(records ...string) string { return strings.Join(records, "\n") + "\n" }
