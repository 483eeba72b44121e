package contract

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const publicPackages = "github.com/stemma-store/stemma/store"

func TestGoAPI(t *testing.T) {
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-export", "-f", "{{.ImportPath}} {{.Export}}", publicPackages+"/...").Output()
	require.NoError(t, err)
	var facts []string
	for line := range strings.Lines(string(listed)) {
		path, compiled, _ := strings.Cut(strings.TrimSpace(line), " ")
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", func(string) (io.ReadCloser, error) { return os.Open(compiled) }).Import(path)
		require.NoError(t, err)
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				facts = append(facts, describe(object)...)
			}
		}
	}
	Check(t, "go", facts)
}

func describe(object types.Object) []string {
	name := object.Pkg().Name() + "." + object.Name()
	switch object := object.(type) {
	case *types.Const:
		// A long text is wording, and a limit may be raised.
		if value := object.Val().ExactString(); len(value) < 64 && !strings.HasPrefix(object.Name(), "Max") {
			return []string{fmt.Sprintf("%s const %s = %s", name, spell(object.Type()), value)}
		}
		return []string{name + " const " + spell(object.Type())}
	case *types.TypeName:
		return describeType(name, object.Type())
	}
	return []string{name + " " + spell(object.Type())}
}

func describeType(name string, t types.Type) []string {
	facts := []string{name + " type " + spell(t.Underlying())}
	if fields, ok := t.Underlying().(*types.Struct); ok {
		facts[0] = name + " type struct"
		if types.Comparable(t) { // so a program may use == on it, or have it as a map's key
			facts = append(facts, name+" comparable")
		}
		for field := range fields.Fields() {
			if field.Exported() {
				facts = append(facts, name+"."+field.Name()+" "+spell(field.Type()))
			}
		}
	}
	for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if method.Obj().Exported() {
			facts = append(facts, name+"."+method.Obj().Name()+" "+spell(method.Type()))
		}
	}
	return facts
}

// spell writes a type without its parameters' names, on which no caller depends.
func spell(t types.Type) string {
	if signature, ok := t.(*types.Signature); ok {
		t = types.NewSignatureType(nil, nil, nil, unnamed(signature.Params()), unnamed(signature.Results()), signature.Variadic())
	}
	return types.TypeString(t, (*types.Package).Name)
}

func unnamed(tuple *types.Tuple) *types.Tuple {
	var vars []*types.Var
	for v := range tuple.Variables() {
		vars = append(vars, types.NewParam(token.NoPos, nil, "", v.Type()))
	}
	return types.NewTuple(vars...)
}
