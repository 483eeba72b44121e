package format

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/store"
)

// Image is a picture in a provider's record. One field is set.
type Image struct {
	Base64 string // its bytes
	File   string // its path among the session's files
	URL    string // where it was, if the record only refers to it
}

// Images returns the pictures in an entry's payload, each once, for a person to see.
// It goes by their shape, and so also finds those that no writer carries over.
func Images(e store.Entry) []Image {
	var record any
	if !bytes.Contains(e.Payload, []byte("image")) || json.Unmarshal(e.Payload, &record) != nil {
		return nil
	}
	top, _ := record.(map[string]any)
	f := imageFinder{seen: map[Image]bool{}, blobs: "agents/" + cmp.Or(firstText(top, "agentId"), "main") + "/blobs/"}
	f.walk(record, "")
	return f.images
}

type imageFinder struct {
	blobs  string // the folder of kimi's images
	seen   map[Image]bool
	images []Image
}

// walk looks through a value, which is inside a block of the given type.
func (f *imageFinder) walk(value any, blockType string) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			f.walk(item, "")
		}
	case map[string]any:
		own := firstText(v, "type")
		image := f.imageIn(v, strings.Contains(blockType+own, "image"))
		if image != (Image{}) && !f.seen[image] {
			f.seen[image], f.images = true, append(f.images, image)
		}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			f.walk(v[key], own)
		}
	}
}

func (f *imageFinder) imageIn(object map[string]any, inImageBlock bool) Image {
	address := firstText(object, "url", "image_url")
	_, rest, _ := strings.Cut(address, ";")
	switch {
	case strings.HasPrefix(address, "data:image/"):
		return Image{Base64: strings.TrimPrefix(rest, "base64,")}
	case strings.HasPrefix(address, "blobref:image/"):
		return Image{File: f.blobs + rest}
	case address != "" && inImageBlock:
		return Image{URL: address}
	case strings.HasPrefix(firstText(object, "media_type", "mimeType", "mime_type"), "image/"):
		return Image{Base64: firstText(object, "data")}
	}
	return Image{}
}

// firstText returns the first of an object's fields that is a string.
func firstText(object map[string]any, keys ...string) string {
	for _, key := range keys {
		if text, ok := object[key].(string); ok {
			return text
		}
	}
	return ""
}
