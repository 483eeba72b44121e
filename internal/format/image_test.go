package format

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stemma-store/stemma/store"
)

func TestImagesAreFoundByTheirShape(t *testing.T) {
	const block = `{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AAAA"}}`
	for payload, want := range map[string][]Image{
		`{"message":{"content":[` + block + `,` + block + `]}}`:                                      {{Base64: "AAAA"}},
		`[{"type":"input_image","image_url":"data:image/png;base64,BBBB"}]`:                          {{Base64: "BBBB"}},
		`{"content":[{"inlineData":{"mimeType":"image/jpeg","data":"CCCC"}}]}`:                       {{Base64: "CCCC"}},
		`{"agentId":"b","content":[{"type":"image_url","imageUrl":{"url":"blobref:image/png;1f"}}]}`: {{File: "agents/b/blobs/1f"}},
		`[{"type":"image","source":{"type":"url","url":"https://a.test/b.png"}}]`:                    {{URL: "https://a.test/b.png"}},
		`{"type":"tool_use","input":{"url":"https://a.test/image"}}`:                                 nil,
	} {
		assert.Equal(t, want, Images(store.Entry{Payload: []byte(payload)}), payload)
	}
}
