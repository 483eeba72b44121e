package driver_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/driver"
)

func TestCodexStillHasARolloutThatItCompressed(t *testing.T) {
	const id = "11111111-1111-4111-8111-111111111111"
	chat := scripted(t, "codex", "")
	chat.req.Spec = chat.Spec
	plain := filepath.Join(chat.req.HomeEnv["STATE"], "sessions/2026/03/01/rollout-2026-03-01T09-00-00-"+id+".jsonl")
	require.NoError(t, os.MkdirAll(filepath.Dir(plain), 0o700))
	for _, file := range []string{plain + ".zst", plain} {
		require.NoError(t, os.WriteFile(file, nil, 0o600))
		assert.Equal(t, []string{file}, driver.FindSession(chat.req, id))
	}
}
