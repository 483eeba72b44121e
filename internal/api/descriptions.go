package api

import (
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"maps"

	"github.com/danielgtaylor/huma/v2"
	"github.com/pelletier/go-toml/v2"
)

//go:embed descriptions
var descriptionFiles embed.FS

// descriptions has a table for each operation or schema, with a key for each of
// its parameters or fields. The store's types are described here, and not by
// tags, so that package store knows nothing of OpenAPI.
type descriptions map[string]map[string]string

// The keys of a table that name no parameter or field.
const (
	aboutKey = "_about" // describes the operation or schema itself
	likeKey  = "_like"  // names the table to look in for any key that this one lacks
)

func (d descriptions) of(table, key string) string {
	if text := d[table][key]; text != "" || d[table][likeKey] == "" {
		return text
	}
	return d.of(d[table][likeKey], key)
}

// readDescriptions gathers the tables of KIND.toml and of each NOUN.KIND.toml.
func readDescriptions(kind string) (descriptions, error) {
	names, err := fs.Glob(descriptionFiles, "descriptions/*"+kind+".toml")
	if err != nil {
		return nil, err
	}
	all := descriptions{}
	for _, name := range names {
		data, err := descriptionFiles.ReadFile(name)
		if err != nil {
			return nil, err
		}
		var tables descriptions
		if err := toml.Unmarshal(data, &tables); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		for table, keys := range tables {
			maps.Copy(keys, all[table])
			all[table] = keys
		}
	}
	return all, nil
}

// addDescriptions describes all that has no doc tag.
func addDescriptions(document *huma.OpenAPI) error {
	operations, err := readDescriptions("operations")
	if err != nil {
		return err
	}
	schemas, err := readDescriptions("schemas")
	if err != nil {
		return err
	}
	for _, item := range document.Paths {
		for _, operation := range operationsOf(item) {
			operation.Description = operations[operation.OperationID][aboutKey]
			for _, p := range operation.Parameters {
				p.Description = cmp.Or(p.Description, operations.of(operation.OperationID, p.Name))
			}
		}
	}
	for name, schema := range document.Components.Schemas.Map() {
		schema.Description = schemas[name][aboutKey]
		for field, property := range schema.Properties {
			described := *property // two schemas may share it
			described.Description = cmp.Or(property.Description, schemas.of(name, field))
			schema.Properties[field] = &described
		}
	}
	return nil
}
