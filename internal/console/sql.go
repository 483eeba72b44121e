package console

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

const (
	shownRows = 500
	cellBytes = 200
	// unwrappedBytes is the most that stays on one line, which is enough for a time.
	unwrappedBytes = 26
	// A longer value is folded, with up to wholeCellBytes of it, until the page holds foldedBytes in all.
	wholeCellBytes = 64 << 10
	foldedBytes    = 4 << 20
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

	Columns []string
	Rows    [][]cell
	// From is how many rows come before these. Earlier and Later lead to the others.
	From, To       int64
	Earlier, Later string
	Truncated      bool
	Took           time.Duration
	Problem        string
}

// relation is a view or a table.
type relation struct {
	Name, Columns string
	Stable        bool
}

type cell struct {
	Text, Kind string
	// Whole is a text that is too long for Text. Missing counts the bytes that even that lacks.
	Whole   string
	Missing int64
	Session heading
}

// submitSQL sends the browser to an address that runs the query, so that Back and a reload show it again.
func (c *console) submitSQL(w http.ResponseWriter, r *http.Request) (*page, error) {
	query := r.PostFormValue("q")
	if address := link("/sql", "q", query, "run", permit(r, query)); len(address) <= maxAddressBytes {
		return redirect(w, r, address)
	}
	return c.sql(w, r)
}

// permit shows that this sign-in posted a query. Without it a link only fills in
// the box, so no other site can run a query of its own.
func permit(r *http.Request, query string) string {
	mac := hmac.New(sha256.New, []byte(cookieOf(r)))
	mac.Write([]byte(query))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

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
	permitted := hmac.Equal([]byte(r.FormValue("run")), []byte(permit(r, v.SQL)))
	if err == nil && (permitted || r.Method == http.MethodPost || v.Name != "") {
		err = c.runQuery(r, v)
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

func (c *console) runQuery(r *http.Request, v *sqlView) error {
	v.From = min(numberIn(r.Form, "from"), store.MaxQueryRows-shownRows)
	start := time.Now()
	result, err := c.Store.Query(r.Context(), store.QueryParams{SQL: v.SQL, MaxRows: int(v.From) + shownRows})
	v.Columns, v.Truncated, v.Took = result.Columns, result.Truncated, cmp.Or(time.Since(start).Round(time.Millisecond), time.Millisecond)
	v.To = int64(len(result.Rows))
	v.From = min(v.From, v.To)
	cells := cellMaker{columns: result.Columns, names: c.namer(r.Context()), left: foldedBytes}
	for _, values := range result.Rows[v.From:] {
		v.Rows = append(v.Rows, cells.row(values))
	}
	if r.Method == http.MethodGet && v.From > 0 {
		v.Earlier = changed("/sql", r.Form, "from", orNone(max(0, v.From-shownRows)))
	}
	if r.Method == http.MethodGet && v.Truncated && len(v.Rows) == shownRows {
		v.Later = changed("/sql", r.Form, "from", orNone(v.To))
	}
	return cmp.Or(err, cells.names.err)
}

type cellMaker struct {
	columns []string
	names   *namer
	left    int // of foldedBytes
}

func (m *cellMaker) row(values []any) []cell {
	row := make([]cell, len(values))
	for i, value := range values {
		switch v := value.(type) {
		case nil:
			row[i] = cell{Text: "NULL", Kind: "null"}
		case []byte:
			row[i] = cell{Text: count(int64(len(v)), "byte", "bytes"), Kind: "null"}
		case float64:
			row[i] = cell{Text: strconv.FormatFloat(v, 'f', -1, 64), Kind: "number"}
		case string:
			row[i] = m.text(v)
			row[i].Session = m.session(m.columns[i], v, values)
			if len(row[i].Session.Name()) > unwrappedBytes {
				row[i].Kind = "wrapped"
			}
		default:
			row[i] = cell{Text: fmt.Sprint(value), Kind: "number"}
		}
	}
	return row
}

func (m *cellMaker) text(value string) cell {
	text := cell{Text: line(cellBytes, value), Kind: "text"}
	if len(value) > unwrappedBytes {
		text.Kind = "wrapped"
	}
	if len(value) > cellBytes || strings.Contains(value, "\n") {
		text.Whole, _ = textio.Cut(value, min(wholeCellBytes, max(m.left, cellBytes)))
		text.Missing = int64(len(value) - len(text.Whole))
		m.left -= len(text.Whole)
	}
	return text
}

// session returns the session that a value names, if its column is one that does.
// The rest of the row may show that it is deleted, though another has taken its id.
func (m *cellMaker) session(column, id string, row []any) heading {
	beside := func(name string) any {
		if i := slices.Index(m.columns, name); i >= 0 {
			return row[i]
		}
		return nil
	}
	switch {
	case id == "" || len(id) > store.MaxIDBytes:
		return heading{}
	case column == "source_id" && beside("source_exists") == int64(0), column == "session_id" && beside("session_exists") == int64(0):
		return deleted(id)
	case column == "source_id":
		forkID, _ := beside("session_id").(string)
		ownID, _ := beside("id").(string)
		fork := m.names.of(cmp.Or(forkID, ownID))
		if fork.SourceID == id {
			return m.names.sourceOf(fork)
		}
	case !strings.HasSuffix(column, "session_id") && column != "owner_id":
		return heading{}
	}
	return m.names.of(id)
}
