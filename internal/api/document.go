package api

import (
	"cmp"
	"maps"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stemma-store/stemma/store/runner"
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

// operationsOf returns a path's operations by their methods.
func operationsOf(item *huma.PathItem) map[string]*huma.Operation {
	operations := map[string]*huma.Operation{
		http.MethodGet: item.Get, http.MethodPost: item.Post, http.MethodPut: item.Put,
		http.MethodPatch: item.Patch, http.MethodDelete: item.Delete, http.MethodHead: item.Head,
	}
	maps.DeleteFunc(operations, func(_ string, operation *huma.Operation) bool { return operation == nil })
	return operations
}

// describe adds what huma cannot tell from a handler's types.
func (s *server) describe(o op, method, path string) {
	operation := operationsOf(s.api.OpenAPI().Paths[path])[method]
	schemas := s.api.OpenAPI().Components.Schemas
	bytes := &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}
	switch body := operation.RequestBody; {
	case o.Accepts != "":
		operation.RequestBody = &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{o.Accepts: bytes}}
	case body != nil && body.Content["application/json"] != nil:
		if schema := schemas.SchemaFromRef(body.Content["application/json"].Schema.Ref); schema != nil {
			body.Required = len(schema.Required) > 0
		}
	}
	if o.Returns != "" {
		status := cmp.Or(o.Status, http.StatusOK)
		response := &huma.Response{Description: http.StatusText(status), Content: map[string]*huma.MediaType{o.Returns: bytes}}
		if o.Each != nil {
			response.Description = "A stream. The schema is that of each line, or of each event's data."
			response.Content[o.Returns] = &huma.MediaType{Schema: schemas.Schema(o.Each, true, "")}
		}
		operation.Responses[strconv.Itoa(status)] = response
	}
}

func (s *server) serveDocument() {
	encoded := sync.OnceValues(func() ([]byte, error) {
		schemas := s.api.OpenAPI().Components.Schemas.Map()
		describeNewEntries(schemas)
		describeMetadata(schemas)
		allowNewFields(schemas)
		if err := addDescriptions(s.api.OpenAPI()); err != nil {
			return nil, err
		}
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

// describeMetadata says that metadata, which is raw JSON in Go, is an object.
func describeMetadata(schemas map[string]*huma.Schema) {
	for _, schema := range schemas {
		for name, field := range schema.Properties {
			if name == "metadata" || name == "merge_metadata" {
				field.Type, field.AdditionalProperties = huma.TypeObject, true
			}
		}
	}
}

// allowNewFields opens the schemas of responses, which huma closes like those
// of requests. A client that validates would otherwise refuse a later version.
func allowNewFields(schemas map[string]*huma.Schema) {
	for name, schema := range schemas {
		request := strings.HasSuffix(name, "Params") || name == "NewEntry" || name == "RunSession"
		if !request {
			schema.AdditionalProperties = nil
		}
	}
}

// runEvent stands for a [runner.Event], whose JSON has one of two shapes.
type runEvent struct{}

// Schema implements [huma.SchemaProvider].
func (runEvent) Schema(schemas huma.Registry) *huma.Schema {
	type runStep runner.Event
	type runResult struct {
		Type     runner.EventType `json:"type" enum:"result"`
		Position string           `json:"position,omitempty" doc:"For a watcher, the event's id."`
		runner.Result
	}
	step := schemas.Schema(reflect.TypeFor[runStep](), true, "")
	schemas.SchemaFromRef(step.Ref).Properties["type"].Enum = []any{runner.EventSession, runner.EventText, runner.EventEntry, runner.EventNotice, runner.EventApproval}
	return &huma.Schema{OneOf: []*huma.Schema{step, schemas.Schema(reflect.TypeFor[runResult](), true, "")}}
}
