package home

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWriteURLGivesAnAddressThatWorksFromAnyDirectory(t *testing.T) {
	d := Dir(t.TempDir())
	socket, err := filepath.Abs("stemma.sock")
	require.NoError(t, err)
	for listening, want := range map[string]string{
		"http://127.0.0.1:7433": "http://127.0.0.1:7433",
		"http://[::1]:80":       "http://[::1]:80",
		"http://[::]:80":        "http://127.0.0.1:80",
		"http://0.0.0.0:80":     "http://127.0.0.1:80",
		"unix:stemma.sock":      "unix:" + socket,
	} {
		require.NoError(t, d.WriteURL(listening))
		content, err := os.ReadFile(d.Path(URLFile))
		require.NoError(t, err)
		assert.Equal(t, want+"\n", string(content))
	}
	files, err := List(string(d))
	require.NoError(t, err)
	assert.Equal(t, []string{d.Path(URLFile)}, files)
}
