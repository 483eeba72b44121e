package store

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/home"
)

// spool writes a file as a client would, and returns its path.
func spool(t *testing.T, s *Store, name, text string) string {
	path := s.home.Path(home.SpoolDir, name)
	require.NoError(t, os.MkdirAll(s.home.Path(home.SpoolDir), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(`{"records":[`+quoted(text)+`]}`), 0o600))
	return path
}

func TestRedactNamesSpooledBatchesAndLeavesThemAlone(t *testing.T) {
	s := newStore(t)
	waiting, refused := spool(t, s, "1.json", leakedTail), spool(t, s, "2.json.refused", leakedTail)
	spool(t, s, "3.json", "no secret")

	r := must(s.Redact(t.Context(), RedactParams{Secret: leakedTail}))(t)
	require.Len(t, r.Remaining, 2)
	assert.Contains(t, r.Remaining[0], waiting)
	assert.Contains(t, r.Remaining[0], "flush()")
	assert.Equal(t, refused+": edit or remove it", r.Remaining[1])
	assert.FileExists(t, waiting)
}

func TestDoctorWarnsOfSpooledBatches(t *testing.T) {
	s := newStore(t)
	waiting, refused := spool(t, s, "1.json", "pears"), spool(t, s, "2.json.refused", "plums")
	spool(t, s, ".tmp-3", "being written")

	assert.Equal(t, "warning spool: records that a client has yet to deliver, and that no backup has: "+waiting+
		"\nwarning spool: batches of records that could not be delivered whole: "+refused+"\n",
		problems(must(s.Doctor(t.Context(), DoctorParams{Fix: true}))(t).Findings))
}
