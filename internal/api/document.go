package api

import (
	"cmp"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
)

const (
	documentRoute = "GET /openapi.json"
	schemaPrefix  = "#/components/schemas/"
)

func newDocument() *huma.OpenAPI {
	return &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info: &huma.Info{
			Title: "Stemma", Version: "1",
			Description: "A session store for programs that host AI agents. Later versions add routes and fields, and remove none.",
		},
		Components: &huma.Components{
			Schemas:         huma.NewMapRegistry(schemaPrefix, huma.DefaultSchemaNamer),
			SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}},
		},
		Security: []map[string][]string{{"token": {}}},
	}
}

// describe adds what huma cannot tell from a handler's types.
func (s *server) describe(o op, method, path string) {
	item := s.api.OpenAPI().Paths[path]
	operation := map[string]*huma.Operation{
		http.MethodGet: item.Get, http.MethodPost: item.Post, http.MethodPut: item.Put,
		http.MethodPatch: item.Patch, http.MethodDelete: item.Delete, http.MethodHead: item.Head,
	}[method]
	bytes := &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}
	switch body := operation.RequestBody; {
	case o.Accepts != "":
		operation.RequestBody = &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{o.Accepts: bytes}}
	case body != nil && body.Content["application/json"] != nil:
		if schema := s.api.OpenAPI().Components.Schemas.SchemaFromRef(body.Content["application/json"].Schema.Ref); schema != nil {
			body.Required = len(schema.Required) > 0
		}
	}
	if o.Returns != "" {
		status := cmp.Or(o.Status, http.StatusOK)
		operation.Responses[strconv.Itoa(status)] = &huma.Response{Description: http.StatusText(status), Content: map[string]*huma.MediaType{o.Returns: bytes}}
	}
}

func (s *server) serveDocument() {
	encoded := sync.OnceValues(func() ([]byte, error) {
		describeNewEntries(s.api.OpenAPI().Components.Schemas.Map())
		return s.api.OpenAPI().MarshalJSON()
	})
	s.mux.HandleFunc(documentRoute, func(w http.ResponseWriter, r *http.Request) {
		document, err := encoded()
		if err != nil {
			s.problemOf(r.Context(), err).write(w)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(document)
	})
}

// describeNewEntries gives the entries in requests their own schema. In Go one
// type goes both ways, but a request needs only the type.
func describeNewEntries(schemas map[string]*huma.Schema) {
	entry := *schemas["Entry"]
	entry.Required, entry.Properties = []string{"type"}, maps.Clone(entry.Properties)
	for _, name := range []string{"seq", "parent_id", "turn", "inherited"} {
		delete(entry.Properties, name)
	}
	schemas["NewEntry"] = &entry
	for name, schema := range schemas {
		if entries := schema.Properties["entries"]; entries != nil && strings.HasSuffix(name, "Params") {
			entries.Items = &huma.Schema{Ref: schemaPrefix + "NewEntry"}
		}
	}
}
