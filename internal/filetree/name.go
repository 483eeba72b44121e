package filetree

import (
	"bufio"
	"bytes"
	"io"
	"strings"
	"unicode"
)

// SafeName makes one part of a path from a name that a person gave a file, on any system.
func SafeName(name string) string {
	name = name[strings.LastIndexAny(name, `/\`)+1:]
	name = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r == '\u2028' || r == '\u2029' {
			return '_'
		}
		return r
	}, name)
	if over := len(name) - maxPathPartBytes; over > 0 {
		name = strings.ToValidUTF8(name[over:], "") // the end says what kind of file it is
	}
	if strings.Trim(name, ". ") == "" {
		return "file"
	}
	return name
}

// imageStarts are the first bytes of the images that models take. net/http could tell them too, but store must not link it.
var imageStarts = map[string]string{"\x89PNG\r\n\x1a\n": "image/png", "\xff\xd8\xff": "image/jpeg", "GIF87a": "image/gif", "GIF89a": "image/gif"}

// ImageType returns the media type of a PNG, JPEG, GIF or WebP image, or else "", and a reader of all that r holds.
func ImageType(r io.Reader) (string, io.Reader) {
	buffered := bufio.NewReader(r)
	start, err := buffered.Peek(12)
	if err != nil { // Peek has used up the error, and no image is so short
		return "", io.MultiReader(bytes.NewReader(start), errorReader{err})
	}
	for magic, mediaType := range imageStarts {
		if bytes.HasPrefix(start, []byte(magic)) {
			return mediaType, buffered
		}
	}
	if string(start[:4]) == "RIFF" && string(start[8:]) == "WEBP" {
		return "image/webp", buffered
	}
	return "", buffered
}

type errorReader struct{ err error }

func (r errorReader) Read([]byte) (int, error) { return 0, r.err }
