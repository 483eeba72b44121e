package cli

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

func (a *app) sqlCommands() []*cobra.Command {
	var (
		p      store.QueryParams
		format outputFormat
	)
	cmd := &cobra.Command{
		Use:   "sql [QUERY]",
		Short: "Run one read-only SQL statement",
		Long: `Run one read-only SQL statement, from the argument or stdin. The views whose
names start with v_ are stable; the tables may change in any version.`,
		Example: `  stemma sql "SELECT name FROM sqlite_schema WHERE type = 'view'"
  stemma sql --format csv "SELECT seq, type, content FROM v_history WHERE session_id = 'harvest'"`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			asCSV, err := format.choose(a)
			if err != nil {
				return err
			}
			query, err := a.textArgUpTo(store.MaxQueryBytes, args, 0, "QUERY")
			if err != nil {
				return err
			}
			p.SQL = strings.TrimPrefix(query, "\ufeff")
			result, err := s.Query(ctx, p)
			if err != nil {
				return err
			}
			if result.Truncated {
				a.notef("warning: the result is cut short at %d rows (narrow the query, or raise --max-rows)", len(result.Rows))
			}
			if asCSV {
				return a.printCSV(result)
			}
			return a.printRows(result)
		}),
	}
	format.bind(cmd)
	cmd.Flags().IntVar(&p.MaxRows, "max-rows", store.DefaultQueryRows, "stop after this many rows")
	cmd.Flags().DurationVar(&p.Timeout, "timeout", store.DefaultQueryTimeout, "give up after this long")
	return []*cobra.Command{cmd}
}

// outputFormat is the flags of a command that can print CSV too.
type outputFormat struct {
	name string
	csv  bool
}

func (f *outputFormat) bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.name, "format", "table", "table, json or csv")
	cmd.Flags().BoolVar(&f.csv, "csv", false, "the same as --format csv")
}

// choose reports whether to print CSV, and takes --format json for --json.
func (f *outputFormat) choose(a *app) (asCSV bool, _ error) {
	if f.name != "table" && f.name != "json" && f.name != "csv" {
		return false, fault.Invalidf("--format %q is not one of table, json, csv", f.name)
	}
	a.json = a.json || f.name == "json"
	return f.csv || f.name == "csv", nil
}

// sqlRow is a row with its columns' names.
type sqlRow struct {
	columns []string
	values  []any
}

// MarshalJSON keeps the columns in order, which a map would not.
func (r sqlRow) MarshalJSON() ([]byte, error) {
	var b strings.Builder
	for i, column := range r.columns {
		name, err := json.Marshal(column)
		if err != nil {
			return nil, err
		}
		b.WriteString("," + string(name) + ":")
		if err := jsonio.Encode(&b, r.values[i]); err != nil {
			return nil, err
		}
	}
	return []byte("{" + strings.TrimPrefix(b.String(), ",") + "}"), nil
}

// widestCell bounds a table's padding, which every other row would pay for.
const widestCell = 200

func (a *app) printRows(result store.QueryResult) error {
	rows := make([]sqlRow, len(result.Rows))
	for i, values := range result.Rows {
		rows[i] = sqlRow{result.Columns, values}
	}
	return table[sqlRow]{
		empty:  "no rows",
		header: result.Columns,
		row: func(r sqlRow) []string {
			cells := make([]string, len(r.values))
			for i, value := range r.values {
				cells[i] = sqlText(value, "NULL")
				if text, cut := textio.Cut(cells[i], widestCell); cut && i < len(cells)-1 {
					cells[i] = text + "…"
				}
			}
			return cells
		},
	}.print(a, each(rows, nil))
}

func (a *app) printCSV(result store.QueryResult) error {
	w, record := csv.NewWriter(a.stdout), make([]string, len(result.Columns))
	header := make([]any, len(result.Columns))
	for i, column := range result.Columns {
		header[i] = column
	}
	for _, row := range append([][]any{header}, result.Rows...) {
		for i, value := range row {
			record[i] = sqlText(value, "")
			if _, isText := value.(string); isText {
				record[i] = textio.Cell(record[i])
			}
			if a.stdoutTTY {
				record[i] = textio.Escape(record[i])
			}
		}
		if err := w.Write(record); err != nil {
			return err
		}
	}
	w.Flush()
	return w.Error()
}

func sqlText(value any, null string) string {
	switch v := value.(type) {
	case nil:
		return null
	case []byte:
		return fmt.Sprintf("x'%x'", v)
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}
