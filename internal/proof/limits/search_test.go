//go:build linux

package limits

import (
	"database/sql"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/rig"
	"github.com/stemma-store/stemma/store"
)

func TestASearchDoesNotWaitForTheWriteLock(t *testing.T) {
	t.Parallel()
	ctx, home := t.Context(), rig.NewHome(t)
	s := home.Open()
	for _, text := range []string{"plum indexed", "plum newest"} {
		require.NoError(t, s.UpdateSearchIndex(ctx))
		_, err := s.Append(ctx, store.AppendParams{SessionID: "s", Create: true, Entries: []store.Entry{store.UserMessage(text)}})
		require.NoError(t, err)
	}
	hold := func(file string) *sql.Tx {
		other, err := sql.Open("sqlite", filepath.Join(home.Dir, file)+"?_txlock=immediate")
		require.NoError(t, err)
		t.Cleanup(func() { _ = other.Close() })
		lock, err := other.BeginTx(ctx, nil)
		require.NoError(t, err)
		return lock
	}
	lock := hold("search.db")

	page, err := s.Search(ctx, store.SearchParams{Query: "plum"})
	require.NoError(t, err)
	assert.True(t, page.Behind)
	assert.Len(t, page.Hits, 1)

	printed, err := home.Command("search", "plum").CombinedOutput()
	require.NoError(t, err, "%s", printed)
	assert.Regexp(t, `(?s)may be behind.*plum indexed`, string(printed))

	server := home.Serve()
	reply, err := server.Do(ctx, "GET /v1/search?q=plum", "")
	require.NoError(t, err)
	assert.Regexp(t, `plum indexed.*"behind":true`, string(reply.Body))

	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	response, err := (&http.Client{Jar: jar}).PostForm(server.URL+"/login", url.Values{"token": {server.Token}, "next": {"/search?q=plum"}})
	require.NoError(t, err)
	defer response.Body.Close()
	html, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Regexp(t, `(?s)index (is|may be) behind.*<mark>plum</mark> indexed`, string(html))

	// The store's own lock is no hindrance at all.
	require.NoError(t, lock.Rollback())
	defer hold("stemma.db").Rollback() //nolint:errcheck // the home is thrown away
	page, err = s.Search(ctx, store.SearchParams{Query: "plum"})
	require.NoError(t, err)
	assert.False(t, page.Behind)
	assert.Len(t, page.Hits, 2)
}
