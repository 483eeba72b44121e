//go:build unix

package upgrade

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

// testdata/upgrade/README.md says how the released binary wrote these.
const (
	housekeepingDatabase = fixtureDir + "/housekeeping-8.db.gz"
	bundleWithSecret     = fixtureDir + "/housekeeping-8.stemma"
	redactedSecret       = "sk-made-up-12345"
)

func TestAReleasedWriteCountsAsUse(t *testing.T) {
	t.Parallel()
	s := homeFrom(t, housekeepingDatabase).Open()
	pruned, err := s.Prune(t.Context(), store.PruneParams{Keep: 1, DryRun: true})
	require.NoError(t, err)
	var oldestFirst []string
	for _, session := range pruned.Sessions {
		oldestFirst = append(oldestFirst, session.ID)
	}
	// By their entries alone, idle would be the one to stay, and not unarchived.
	assert.Equal(t, []string{"idle", "put", "bound"}, oldestFirst)
}

func TestWhatAReleaseRedactedStaysOut(t *testing.T) {
	t.Parallel()
	importBundle := func(t *testing.T, s *store.Store) error {
		_, err := transcript.Import(t.Context(), s, []string{bundleWithSecret}, transcript.ImportOptions{})
		return err
	}
	for name, comeAgain := range map[string]func(*testing.T, *store.Store) error{
		"import": importBundle,
		"import after rm": func(t *testing.T, s *store.Store) error {
			require.NoError(t, s.DeleteSession(t.Context(), store.DeleteSessionParams{SessionID: "leak"}))
			return importBundle(t, s)
		},
		"keyed append": func(t *testing.T, s *store.Store) error {
			_, err := s.Append(t.Context(), store.AppendParams{SessionID: "leak", Entries: []store.Entry{
				{Type: store.EntryUserMessage, Content: "Try the key " + redactedSecret, Key: "k1"},
			}})
			return err
		},
		"declared task": func(t *testing.T, s *store.Store) error {
			_, err := s.AddCronTask(t.Context(), store.AddCronTaskParams{SessionID: "leak", Name: "poll", Expr: "@daily", Prompt: "Poll with " + redactedSecret})
			return err
		},
		"snapshot": func(t *testing.T, s *store.Store) error {
			dir := t.TempDir()
			require.NoError(t, os.Mkdir(filepath.Join(dir, "notes"), 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(dir, "notes", "env.txt"), []byte("KEY="+redactedSecret+"\n"), 0o600))
			_, err := s.SnapshotFiles(t.Context(), store.SnapshotFilesParams{SessionID: "leak", Dir: dir})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := homeFrom(t, housekeepingDatabase).Open()
			require.NoError(t, comeAgain(t, s))
			found, err := s.Redact(t.Context(), store.RedactParams{Secret: redactedSecret, DryRun: true})
			require.NoError(t, err)
			assert.Empty(t, found.Replaced)
			assert.Zero(t, found.Files)
		})
	}
}
