// Package blank gives tests an empty store that is already migrated, as running the
// migrations takes longer than most tests do.
package blank

import (
	"context"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/internal/sqlite"
	"github.com/stemma-store/stemma/migrations"
)

// Home returns a new directory that holds such a store.
func Home(t testing.TB) string {
	t.Helper()
	image, err := database()
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(home.Dir(dir).Database(), image, 0o600))
	return dir
}

var database = sync.OnceValues(func() ([]byte, error) {
	dir, err := os.MkdirTemp("", "stemma-blank-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := home.Dir(dir).Database()
	db, err := sqlite.Open(context.Background(), sqlite.Config{Path: path, Migrations: migrations.FS, SyncNormal: true, Now: time.Now})
	if err != nil {
		return nil, err
	}
	if err := db.Close(); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
})
