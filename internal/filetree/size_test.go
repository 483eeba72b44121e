package filetree

import (
	"bytes"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCheckSizeKeepsAStreamWhole(t *testing.T) {
	for _, size := range []int{0, 1, BufferedBytes, BufferedBytes + 5} {
		dir, want := t.TempDir(), bytes.Repeat([]byte("pears"), size/5+1)[:size]
		content, release, err := CheckSize(t.Context(), bytes.NewBuffer(want), 0, dir)
		require.NoError(t, err)
		got, err := io.ReadAll(content)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(want, got), "a stream of %d bytes", size)

		release()
		left, err := os.ReadDir(dir)
		require.NoError(t, err)
		assert.Empty(t, left)
	}
}

func TestCheckSizeRefusesALargeFileUnread(t *testing.T) {
	_, release, err := CheckSize(t.Context(), io.NewSectionReader(strings.NewReader(""), 0, MaxFileBytes+1), 0, t.TempDir())
	defer release()
	assert.ErrorIs(t, err, ErrFileTooLarge)
}
