// Package contract holds Stemma's interfaces to what has been released. Each is
// listed, a fact a line, in testdata/contract, and a line may never go.
package contract

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// updateEnv, if set, adds new lines to the listings. It removes none.
const updateEnv = "STEMMA_EXTEND_CONTRACT"

// Check fails unless facts are exactly the lines of the named listing.
func Check(t *testing.T, name string, facts []string) {
	t.Helper()
	_, here, _, _ := runtime.Caller(0)
	path := filepath.Join(filepath.Dir(here), "..", "..", "..", "testdata", "contract", name+".txt")
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	released := strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' || r == '\r' })

	assert.Empty(t, without(released, facts), "these are released, so programs may depend on them")
	added := without(facts, released)
	if os.Getenv(updateEnv) == "" {
		assert.Empty(t, added, "these are new, and will be permanent once released; if they are right, run the tests with %s=1", updateEnv)
		return
	}
	all := slices.Compact(slices.Sorted(slices.Values(append(released, added...))))
	require.NoError(t, os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644))
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}
