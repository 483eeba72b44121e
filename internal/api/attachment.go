package api

import (
	"bytes"

	"github.com/stemma-store/stemma/store"
)

// newAttachment is a file that a request stores with its prompt.
type newAttachment struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
}

func newAttachments(files []newAttachment) (attach []store.NewAttachment) {
	for _, f := range files {
		attach = append(attach, store.NewAttachment{Name: f.Name, Content: bytes.NewReader(f.Data)})
	}
	return attach
}
