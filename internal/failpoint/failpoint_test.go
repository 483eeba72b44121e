package failpoint

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheProductCannotSetAFailpoint(t *testing.T) {
	module, files := os.DirFS("../.."), 0
	for _, dir := range []string{"cmd", "store", "internal"} {
		require.NoError(t, fs.WalkDir(module, dir, func(path string, _ fs.DirEntry, err error) error {
			if path == "internal/proof" {
				return fs.SkipDir
			}
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			files++
			source, err := fs.ReadFile(module, path)
			for _, way := range []string{"failpoint.Set", `"github.com/stemma-store/stemma/internal/proof/`} {
				require.Zero(t, strings.Count(string(source), way), "%s has %s", path, way)
			}
			return err
		}))
	}
	require.Positive(t, files)
}
