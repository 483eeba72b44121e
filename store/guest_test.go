package store

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestImportingChangesNothingInTheHost looks at every package that a host links by importing this one.
func TestImportingChangesNothingInTheHost(t *testing.T) {
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{.ImportPath}}\t{{.Dir}}{{range .GoFiles}}\t{{.}}{{end}}", ".")
	parsed := 0
	for line := range strings.Lines(string(must(list.Output())(t))) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		name, dir, files := fields[0], fields[1], fields[2:]
		assert.NotEqual(t, "net/http", name)
		if !strings.HasPrefix(name, "github.com/stemma-store/stemma/") {
			continue
		}
		for _, file := range files {
			parsed++
			for _, decl := range must(parser.ParseFile(token.NewFileSet(), filepath.Join(dir, file), nil, 0))(t).Decls {
				fn, ok := decl.(*ast.FuncDecl)
				assert.False(t, ok && fn.Recv == nil && fn.Name.Name == "init", "%s/%s has an init", name, file)
			}
		}
	}
	require.NotZero(t, parsed)
}

func TestTheAllocatorIsChangedOnlyBeforeSQLiteIsInUse(t *testing.T) {
	newStore(t)
	assert.ErrorIs(t, LimitQueryMemory(), ErrConflict)
}
