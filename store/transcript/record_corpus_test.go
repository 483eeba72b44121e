package transcript_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

// TestCorpusAsRecords sends Claude Code's own files, from the folder named by STEMMA_SAMPLES, as its SDK would.
func TestCorpusAsRecords(t *testing.T) {
	root := os.Getenv("STEMMA_SAMPLES")
	if root == "" {
		t.Skip("STEMMA_SAMPLES is not set")
	}
	files, err := filepath.Glob(filepath.Join(root, "claude", "projects", "*", "*.jsonl"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		id, imported := strings.TrimSuffix(filepath.Base(file), ".jsonl"), newHost(t)
		imported.take(file)
		records := strings.Split(strings.TrimSpace(readText(t, file)), "\n")
		for _, size := range []int{7, len(records)} {
			h, log := newHost(t), store.RecordKey{Project: "p", NativeID: id}
			for batch := range slices.Chunk(records, size) {
				h.send(log, batch...)
			}
			h.take(file)
			require.Equal(t, records, h.load(log), file)
			require.Equal(t, imported.historyTexts(id), h.historyTexts(id), file)
			require.Equal(t, imported.session(id).Usage, h.session(id).Usage, file)
		}
	}
}
