package store

import (
	"bytes"
	"encoding/json"

	"github.com/stemma-store/stemma/internal/jsonpack"
)

// wholePayload is the payload of a row of entries, as it was given. The view v_history does the same.
const wholePayload = jsonpack.UnpackSQL

// packedPayload is the result of jsonpack.Pack, with what it was given.
type packedPayload struct {
	content         string
	payload, packed json.RawMessage
}

// pack is jsonpack.Pack. It does the work again only if the entry has changed since, as one that was redacted here does.
func (p packedPayload) pack(payload json.RawMessage, content string) json.RawMessage {
	if content == p.content && bytes.Equal(payload, p.payload) {
		return p.packed
	}
	return jsonpack.Pack(payload, content)
}
