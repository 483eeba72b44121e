package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
)

const (
	shownRows = 500
	cellBytes = 400
)

// recipe is a ready-made query.
type recipe struct{ Name, Question, SQL string }

// cookbook reads cookbook.sql, in which each query follows a line of "-- name: question".
var cookbook = sync.OnceValue(func() (recipes []recipe) {
	text, _ := files.ReadFile("cookbook.sql") // it is embedded
	for _, part := range strings.Split(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n\n-- ")[1:] {
		title, query, _ := strings.Cut(part, "\n")
		name, question, _ := strings.Cut(title, ": ")
		recipes = append(recipes, recipe{name, question, strings.TrimSpace(query)})
	}
	return recipes
})

type sqlView struct {
	Recipes []recipe
	Schema  []relation
	recipe  // that was chosen, or else just the SQL that was typed

	Columns   []string
	Rows      [][]cell
	Truncated bool
	Took      time.Duration
	Problem   string
}

// relation is a view or a table.
type relation struct {
	Name, Columns string
	Stable        bool
}

type cell struct{ Text, Kind, Link string }

// sql runs a recipe or what was posted. A link can only fill in the box, so no other site can run a query of its own.
func (c *console) sql(_ http.ResponseWriter, r *http.Request) (_ *page, err error) {
	v := &sqlView{Recipes: cookbook(), recipe: recipe{SQL: r.FormValue("q")}}
	if name := r.FormValue("recipe"); name != "" {
		i := slices.IndexFunc(v.Recipes, func(r recipe) bool { return r.Name == name })
		if i < 0 {
			return nil, fault.NotFoundf("there is no ready-made query named %.64q", name)
		}
		v.recipe = v.Recipes[i]
	}
	p := &page{Template: "sql", Title: "SQL", Section: "sql", View: v}
	v.Schema, err = c.schema(r.Context())
	if err == nil && (r.Method == http.MethodPost || v.Name != "") {
		err = c.runQuery(r.Context(), v)
	}
	if err != nil { // shown beside the query, which is not lost
		v.Problem, p.Status = err.Error(), c.statusOf(r, err)
	}
	return p, nil
}

func (c *console) schema(ctx context.Context) (relations []relation, _ error) {
	result, err := c.Store.Query(ctx, store.QueryParams{SQL: `
		SELECT name, type, (SELECT group_concat(name, ', ') FROM pragma_table_info(t.name))
		FROM pragma_table_list t
		WHERE type IN ('view', 'table') AND name NOT LIKE 'sqlite%' AND name NOT LIKE 'goose%'
		ORDER BY name`})
	for _, row := range result.Rows {
		relations = append(relations, relation{fmt.Sprint(row[0]), fmt.Sprint(row[2]), row[1] == "view"})
	}
	return relations, err
}

func (c *console) runQuery(ctx context.Context, v *sqlView) error {
	start := time.Now()
	result, err := c.Store.Query(ctx, store.QueryParams{SQL: v.SQL, MaxRows: shownRows})
	v.Columns, v.Truncated, v.Took = result.Columns, result.Truncated, cmp.Or(time.Since(start).Round(time.Millisecond), time.Millisecond)
	for _, values := range result.Rows {
		row := make([]cell, len(values))
		for i, value := range values {
			row[i] = cellOf(result.Columns[i], value)
		}
		v.Rows = append(v.Rows, row)
	}
	return err
}

func cellOf(column string, value any) cell {
	switch v := value.(type) {
	case nil:
		return cell{Text: "NULL", Kind: "null"}
	case []byte:
		return cell{Text: count(int64(len(v)), "byte", "bytes"), Kind: "null"}
	case float64:
		return cell{Text: strconv.FormatFloat(v, 'f', -1, 64), Kind: "number"}
	case string:
		text := cell{Text: line(cellBytes, v), Kind: "text"}
		if (strings.HasSuffix(column, "session_id") || column == "source_id" || column == "owner_id") && len(v) <= store.MaxIDBytes {
			text.Link = link("/session", "id", v)
		}
		return text
	}
	return cell{Text: fmt.Sprint(value), Kind: "number"}
}
