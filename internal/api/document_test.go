package api

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// document is the served OpenAPI document, as a client would read it.
type document struct {
	Paths map[string]map[string]struct {
		Responses map[string]struct {
			Content map[string]struct{ Schema json.RawMessage }
		}
	}
	Components struct{ Schemas map[string]json.RawMessage }
}

// mismatches returns what is wrong with a body as the 200 response of a route.
func (d *document) mismatches(t *testing.T, route, mediaType, body string) []error {
	t.Helper()
	parse := func(raw json.RawMessage) (schema *huma.Schema) {
		require.NoError(t, json.Unmarshal(raw, &schema))
		schema.PrecomputeMessages()
		return schema
	}
	registry := huma.NewMapRegistry(schemaPrefix, huma.DefaultSchemaNamer)
	for name, raw := range d.Components.Schemas {
		registry.Map()[name] = parse(raw)
	}
	method, path, _ := strings.Cut(route, " ")
	schema := parse(d.Paths[path][strings.ToLower(method)].Responses["200"].Content[mediaType].Schema)

	var value any
	require.NoError(t, json.Unmarshal([]byte(body), &value))
	var result huma.ValidateResult
	huma.Validate(registry, schema, huma.NewPathBuffer(nil, 0), huma.ModeReadFromServer, value, &result)
	return result.Errors
}

func TestResponsesFitTheDocument(t *testing.T) {
	ts := newRunServer(t)
	d := call[document](ts, 200, "GET /openapi.json", "")

	events := 0
	for line := range strings.Lines(ts.do("POST /v1/run", `{"session":{"id":"a","metadata":{"team":"pears"}},"prompt":"hello"}`).body) {
		if data, ok := strings.CutPrefix(line, "data: "); ok {
			events++
			assert.Empty(t, d.mismatches(t, "POST /v1/run", "text/event-stream", data), data)
		}
	}
	assert.Equal(t, 4, events)
	for _, route := range []string{"GET /v1/sessions/{id}", "GET /v1/sessions/{id}/turns", "GET /v1/sessions/{id}/tree", "GET /v1/sessions/{id}/bindings"} {
		assert.Empty(t, d.mismatches(t, route, "application/json", ts.do(strings.Replace(route, "{id}", "a", 1), "").body), route)
	}

	begun := ts.do("POST /v1/turns", `{"prompt":"hello"}`).body
	edited := func(from, to string) []error {
		return d.mismatches(t, "POST /v1/turns", "application/json", strings.Replace(begun, from, to, 1))
	}
	assert.Empty(t, edited(`{`, `{"from_a_later_version":1,`))
	assert.NotEmpty(t, edited(`"delivery":"new"`, `"delivery":"lost"`))
}
