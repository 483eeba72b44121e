package resume

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func records(from, to int) (text string) {
	var b strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&b, `{"n":%8d,"text":%q}`+"\n", i, strings.Repeat("x", 1000))
	}
	return b.String()
}

func marked(t testing.TB, content string) Mark {
	path := filepath.Join(t.TempDir(), "session.jsonl")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	mark, err := MarkEnd(path)
	require.NoError(t, err)
	return mark
}

func TestCheck(t *testing.T) {
	for name, tc := range map[string]struct {
		now  string
		want error
	}{
		"unchanged":                    {records(0, 100), nil},
		"grown":                        {records(0, 120), nil},
		"emptied":                      {"", errShorter},
		"rolled back":                  {records(0, 99), errShorter},
		"rolled back and grown again":  {records(0, 99) + records(200, 210), errChanged},
		"cut in the middle, and grown": {records(0, 10) + records(11, 120), errChanged},
	} {
		mark := marked(t, records(0, 100)+`{"torn`)
		require.NoError(t, os.WriteFile(mark.Path, []byte(tc.now), 0o600))
		assert.Equal(t, tc.want, mark.Check(), name)
	}
}

func TestCheckOfAFileThatWasReplaced(t *testing.T) {
	mark := marked(t, records(0, 3))
	require.NoError(t, os.Rename(mark.Path, mark.Path+".old"))
	assert.Equal(t, errGone, mark.Check())

	require.NoError(t, os.Symlink(filepath.Base(mark.Path)+".old", mark.Path))
	assert.ErrorContains(t, mark.Check(), "cannot be read")

	require.NoError(t, os.Remove(mark.Path))
	require.NoError(t, os.Rename(mark.Path+".old", mark.Path+".zst"))
	assert.NoError(t, mark.Check())
}

func TestFollowedBy(t *testing.T) {
	const before = `{"text":"pick on Friday"}` + "\n"
	mark := marked(t, before)
	require.NoError(t, os.WriteFile(mark.Path, []byte(before+"no JSON\n"+`{"a":[{"b":"Note:\n\u003cplums\u003e \"ripe\""}]}`+"\n"+`{"torn":"pears"`), 0o600))
	assert.True(t, mark.FollowedBy("<plums> \"ripe\"\n"))
	assert.False(t, mark.FollowedBy("pick on Friday"))
	assert.False(t, mark.FollowedBy("pears"))
}
