package sqlite

import (
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/readgate"
)

func TestADroppedErrorFailsItsWrite(t *testing.T) {
	const overflow = `abs(-9223372036854775807 - 1)`
	for name, c := range map[string]struct {
		drop func(*Tx)
		says string
	}{
		"prepare": {func(tx *Tx) { _ = tx.Exec(`INSERT INTO nowhere VALUES (1)`) }, "no such table"},
		"exec":    {func(tx *Tx) { _, _ = tx.Insert(`INSERT INTO notes VALUES ('before')`) }, "UNIQUE"},
		"query":   {func(tx *Tx) { _, _, _ = Get[int64](tx, `SELECT `+overflow) }, "overflow"},
		"scan":    {func(tx *Tx) { _, _ = Value[time.Time](tx, `SELECT 'noon'`) }, "in place of a time"},
		"field":   {func(tx *Tx) { _, _ = Select[struct{ A int }](tx, `SELECT 1 AS b`) }, "no field"},
		"a later row": {func(tx *Tx) {
			for range Rows[int64](tx, `SELECT 1 UNION ALL SELECT `+overflow) { //nolint:errcheck // it drops the error
			}
		}, "overflow"},
		"SQLite has rolled back": {func(tx *Tx) { _ = tx.Exec(`INSERT OR ROLLBACK INTO notes VALUES ('before')`) }, "UNIQUE"},
	} {
		t.Run(name, func(t *testing.T) {
			db := openDB(t, config(tempPath(t), 1))
			careless := func(result error) func(*Tx) error {
				return func(tx *Tx) error {
					_ = inserting("before", nil)(tx)
					c.drop(tx)
					_ = tx.Accept()
					_ = inserting("after", nil)(tx)
					return result
				}
			}
			assert.ErrorContains(t, db.Write(t.Context(), careless(nil)), c.says)
			err := db.Write(t.Context(), careless(fault.ErrNotFound))
			assert.ErrorContains(t, err, c.says)
			assert.NotErrorIs(t, err, fault.ErrNotFound, "a refusal that rests on a failed statement is false")
			require.Empty(t, notes(t, db))

			errs := inOneGroup(t, db, inserting("a", nil), careless(nil), inserting("b", nil))
			assert.ErrorContains(t, errs[1], c.says)
			want := []string{"a", "b"}
			if name == "SQLite has rolled back" {
				want = want[1:]
				assert.Error(t, errs[0])
			}
			assert.Equal(t, want, notes(t, db))
		})
	}
}

func TestRowsAreScannedAsStored(t *testing.T) {
	type kind string
	type key struct{ SessionID string }
	type row struct {
		key
		Kind    kind
		Count   int
		Done    bool
		At      time.Time
		Payload json.RawMessage
		Usage   struct{ CostUSD float64 }
		Label   *string
	}
	full := row{key: key{"s"}, Kind: "k", Count: 2, Done: true, At: time.Unix(0, 5).UTC(), Payload: json.RawMessage(`{}`), Label: new("l")}
	full.Usage.CostUSD = 0.5
	check := func() {
		require.NoError(t, openDB(t, config(tempPath(t), 1)).Read(t.Context(), func(tx *Tx) error {
			rows, err := Select[row](tx, `
				SELECT 's' AS session_id, 'k' AS kind, 2 AS count, 1 AS done, ? AS at, ? AS payload, 0.5 AS "usage.cost_usd", 'l' AS label
				UNION ALL SELECT NULL, NULL, NULL, NULL, ?, ?, NULL, NULL`, full.At, full.Payload, time.Time{}, json.RawMessage(nil))
			assert.Equal(t, []row{full, {}}, rows)
			return err
		}))
	}
	check()

	// A host that uses sqlx may have its own way to name fields.
	defer func(mapper func(string) string) { sqlx.NameMapper = mapper }(sqlx.NameMapper)
	sqlx.NameMapper = func(field string) string { return "host_" + strings.ToUpper(field) }
	check()
}

func TestOnlyALargeReadWaitsForTheGate(t *testing.T) {
	db, gate := openDB(t, config(tempPath(t), 1)), readgate.New(t.TempDir())
	for _, text := range []string{"small", strings.Repeat("a", readgate.FreeBytes/2), strings.Repeat("b", readgate.FreeBytes/2), strings.Repeat("c", readgate.FreeBytes+1)} {
		require.NoError(t, insert(t.Context(), db, text))
	}
	// A read that is not patient gives up after its first try, so it fails only if it has to wait.
	read := func(where string, patient bool) (rows []string, err error) {
		ctx, giveUp := context.WithCancel(t.Context())
		defer giveUp()
		ctx, request := gate.Begin(ctx, io.Discard)
		defer request.Close()
		err = db.Read(ctx, func(tx *Tx) error {
			rows, _ = Select[string](tx, `SELECT text FROM notes WHERE `+where) // even a caller that drops the error gets it all
			if !patient {
				giveUp()
			}
			return nil
		})
		return rows, err
	}
	_, holder := gate.Begin(t.Context(), io.Discard)
	require.NoError(t, holder.Enter(t.Context()))
	rows, err := read(`rowid <= 2`, false)
	require.NoError(t, err)
	assert.Len(t, rows, 2)
	large := map[string]int{`rowid <= 3`: 3, `rowid = 4`: 1}
	for where := range large {
		_, err := read(where, false)
		assert.ErrorIs(t, err, context.Canceled, where)
	}
	assert.Len(t, notes(t, db), 4, "a read outside a request has no limit")

	holder.Close()
	for where, want := range large {
		rows, err := read(where, true)
		require.NoError(t, err)
		assert.Len(t, rows, want, where)
	}
}
