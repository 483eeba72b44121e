package runner

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestASecretThatArrivesInPiecesIsNotRelayed(t *testing.T) {
	const text = "it made made-up-key, é made-up-key."
	for size := 1; size <= len(text); size++ {
		r := new(relay)
		r.hide(secrets{"made-up-key", "other-key"})
		for piece := range slices.Chunk([]rune(text), size) {
			r.add(Event{Type: EventText, Text: string(piece)})
		}
		assert.Equal(t, "it made [redacted], é [redacted].", r.draft.String())
	}
}
