package contract

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/migrations"
)

// A released migration has already run on users' databases, so an edit would never reach them.
func TestMigrations(t *testing.T) {
	names, err := fs.Glob(migrations.FS, "*.sql")
	require.NoError(t, err)
	var facts []string
	for _, name := range names {
		content, err := fs.ReadFile(migrations.FS, name)
		require.NoError(t, err)
		facts = append(facts, fmt.Sprintf("%s %x", name, sha256.Sum256(content)))
	}
	Check(t, "migrations", facts)
}
