//go:build unix

package tempfile

import (
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFileHasNoNameWhileItIsInUse(t *testing.T) {
	dir := t.TempDir()
	file, err := Create(dir)
	require.NoError(t, err)
	defer file.Close()
	_, err = file.WriteString("pears")
	require.NoError(t, err)

	names, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, names)
	content, err := io.ReadAll(io.NewSectionReader(file, 0, 100))
	require.NoError(t, err)
	assert.Equal(t, "pears", string(content))
}
