package jsonpack

import (
	"database/sql"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"
)

func TestSQLiteUnpacksWhatWasPacked(t *testing.T) {
	db, err := sql.Open("sqlite", ":memory:")
	require.NoError(t, err)
	defer db.Close()
	random, pieces := rand.New(rand.NewPCG(1, 2)), []string{"a", "aa", `"`, `\`, "/", "\n", "\x01", "\x02", "\x1f", "\x7f", "梨", "\u2028"}
	for range 200 {
		var text strings.Builder
		for text.Len() < minBytes {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		content := text.String()
		payload := `{"a":` + string(quoteAsSQLite(content)) + `,"b":` + string(quoteAsSQLite(content+"!")) + `}`
		packed := Pack([]byte(payload), content)
		require.Less(t, len(packed), len(payload))

		var unpacked string
		require.NoError(t, db.QueryRowContext(t.Context(), `SELECT `+UnpackSQL+` FROM (SELECT ? AS payload, ? AS content)`, string(packed), content).Scan(&unpacked))
		require.Equal(t, payload, unpacked)
	}
}

func TestPackGivesUpOnTextThatKeepsAlmostMatching(t *testing.T) {
	content := strings.Repeat("a", minBytes) + "b"
	payload := `"` + strings.Repeat("a", 1000) + `b"`
	assert.Equal(t, payload, string(Pack([]byte(payload), content)))
}
