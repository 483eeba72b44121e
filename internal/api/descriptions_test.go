package api

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEverythingIsDescribed(t *testing.T) {
	type described struct{ Name, Description string }
	document := call[struct {
		Paths map[string]map[string]struct {
			OperationID, Description string
			Parameters               []described
		}
		Components struct {
			Schemas map[string]struct {
				Description string
				Properties  map[string]described
			}
		}
	}](newTestServer(t), 200, "GET /openapi.json", "")

	operations, schemas := descriptions{}, descriptions{}
	for _, methods := range document.Paths {
		for _, operation := range methods {
			operations[operation.OperationID] = map[string]string{aboutKey: operation.Description}
			for _, p := range operation.Parameters {
				operations[operation.OperationID][p.Name] = p.Description
			}
		}
	}
	for name, schema := range document.Components.Schemas {
		schemas[name] = map[string]string{aboutKey: schema.Description}
		for field, property := range schema.Properties {
			schemas[name][field] = property.Description
		}
	}
	checkDescriptions(t, "operations", operations)
	checkDescriptions(t, "schemas", schemas)
}

// checkDescriptions compares a file with what the document has, both ways.
func checkDescriptions(t *testing.T, kind string, served descriptions) {
	t.Helper()
	file := "internal/api/descriptions/*" + kind + ".toml"
	for table, texts := range served {
		for key, text := range texts {
			if !strings.HasSuffix(text, ".") {
				t.Errorf(`%s: under [%s], add %s = "A sentence."`, file, table, key)
			}
		}
	}
	written, err := readDescriptions(kind)
	require.NoError(t, err)
	for table, texts := range written {
		for key, text := range texts {
			if key != likeKey && served[table][key] != text {
				t.Errorf("%s: under [%s], remove %s: the document has no such thing, or a doc tag describes it", file, table, key)
			}
		}
	}
}
