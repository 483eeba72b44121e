package api

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stemma-store/stemma/internal/proof/contract"
)

// The parts of an OpenAPI document that a client can depend on.
type (
	schemaDoc struct {
		Ref        string `json:"$ref"`
		Type       any    // a name, or a list of them
		Enum       []string
		Items      *schemaDoc
		Required   []string
		Properties map[string]schemaDoc
	}
	contentDoc struct {
		Content map[string]struct{ Schema schemaDoc }
	}
	operationDoc struct {
		OperationID string
		Parameters  []struct {
			Name, In string
			Required bool
			Schema   schemaDoc
		}
		RequestBody contentDoc
		Responses   map[string]contentDoc
	}
)

func (s schemaDoc) String() string {
	switch {
	case s.Ref != "":
		return strings.TrimPrefix(s.Ref, schemaPrefix)
	case s.Items != nil:
		return "[]" + s.Items.String()
	case s.Type == nil:
		return "any"
	}
	return fmt.Sprint(s.Type)
}

// facts describes a field or parameter, with a line for each value that it is known to take.
func (s schemaDoc) facts(name string, required bool) []string {
	facts := []string{name + " " + s.String()}
	if required {
		facts[0] += " (required)"
	}
	for _, value := range s.Enum {
		facts = append(facts, name+" = "+value)
	}
	return facts
}

func (c contentDoc) facts(name string) (facts []string) {
	for media, content := range c.Content {
		facts = append(facts, fmt.Sprint(name, " ", media, " ", content.Schema))
	}
	return facts
}

// requiredAtRelease are the fields of requests that have since become optional.
var requiredAtRelease = []string{"AddCronTaskParams.expr"}

func TestRouteContract(t *testing.T) {
	document := call[struct {
		Paths      map[string]map[string]operationDoc
		Components struct{ Schemas map[string]schemaDoc }
	}](newTestServer(t), 200, "GET /openapi.json", "")

	var facts []string
	for path, methods := range document.Paths {
		for method, operation := range methods {
			route := path + " " + strings.ToUpper(method)
			facts = append(facts, route+" is "+operation.OperationID)
			facts = append(facts, operation.RequestBody.facts(route+" takes")...)
			for _, p := range operation.Parameters {
				if p.In != "path" {
					facts = append(facts, p.Schema.facts(route+" "+p.In+" "+p.Name, p.Required)...)
				}
			}
			for status, response := range operation.Responses {
				if name := route + " returns " + status; len(response.Content) == 0 {
					facts = append(facts, name)
				} else if status != "default" {
					facts = append(facts, response.facts(name)...)
				}
			}
		}
	}
	for name, schema := range document.Components.Schemas {
		for field, property := range schema.Properties {
			facts = append(facts, property.facts(name+"."+field, slices.Contains(schema.Required, field))...)
			if slices.Contains(requiredAtRelease, name+"."+field) {
				facts = append(facts, property.facts(name+"."+field, true)...)
			}
		}
	}
	contract.Check(t, "http", facts)
}
