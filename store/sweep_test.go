package store

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/internal/sqlite"
)

func TestTemporaryFilesGoOnlyOnceAbandoned(t *testing.T) {
	clock := &clock{now: time.Now()}
	s := openAt(t, t.TempDir(), Options{SyncNormal: true, Now: clock.Now})
	const partial = sqlite.PartialPrefix + "1"
	elsewhere := writeTree(t, t.TempDir(), map[string]string{partial: "", ".notes": ""})
	writeTree(t, s.Home(), map[string]string{"backups/" + partial: "", "backups/kept.db": "", ".import-1/input": ""})
	leftovers := []string{filepath.Join(elsewhere, partial), filepath.Join(s.Home(), "backups", partial), filepath.Join(s.Home(), ".import-1", "input")}
	tidy := func() {
		require.NoError(t, s.Sweep(t.Context()))
		must(s.Backup(t.Context(), BackupParams{Path: elsewhere}))(t)
	}

	tidy()
	for _, path := range leftovers {
		require.FileExists(t, path)
	}

	clock.advance(home.AbandonedAfter + time.Minute)
	checkup := must(s.Doctor(t.Context(), DoctorParams{}))(t)
	require.True(t, checkup.has(checkLeftovers))
	tidy()
	for _, path := range leftovers {
		require.NoFileExists(t, path)
	}
	require.FileExists(t, filepath.Join(elsewhere, ".notes"))
	require.FileExists(t, filepath.Join(s.Home(), "backups", "kept.db"))
}
