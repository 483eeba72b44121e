// Package authfiles copies an agent's login into a directory that stands in
// for its home.
//
// No error from this package quotes a file's content.
package authfiles

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"syscall"
	"time"

	"github.com/stemma-store/stemma/internal/safefs"
)

var byteOrderMark = []byte("\ufeff")

// File is one file to copy.
type File struct {
	Name   string // slash-separated, under the directory
	Source string // the user's own, which is only ever read

	// Load sets the rest.
	Missing   bool      // there is no source
	Blanked   bool      // the copy lacks a refresh token that the source has
	ExpiresAt time.Time // when the access token expires, if that is known
	content   []byte
}

// Load reads the source, which may be a symlink. A source that does not exist
// is no error. Refresh tokens are blanked unless plain is set.
func (f *File) Load(plain bool) error {
	content, err := safefs.ReadTrusted(f.Source)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		f.Missing = true
		return nil
	}
	if err != nil {
		return err
	}
	login := scanLogin(content)
	f.content, f.ExpiresAt = content, login.expiresAt
	if !plain && len(login.refreshTokens) > 0 {
		f.content, f.Blanked = login.blank(content), true
	}
	return nil
}

// Seed writes the loaded files under root, and sets the keys of each JSON
// object in settings in the file that it is named for. All else stays.
func Seed(root *os.Root, files []File, settings map[string]string) error {
	contents := map[string][]byte{}
	for _, f := range files {
		if !f.Missing {
			contents[f.Name] = f.content
		}
	}
	for name, object := range settings {
		base, copied := contents[name]
		if !copied {
			base, _ = safefs.Read(root, name) // what cannot be read safely is replaced
		}
		merged, err := setKeys(base, object)
		if err != nil {
			return fmt.Errorf("settings for %s: %w", name, err)
		}
		contents[name] = merged
	}
	for name, content := range contents {
		if err := safefs.Write(root, name, content); err != nil {
			return err
		}
	}
	return nil
}

// setKeys returns base with the keys of object set. A base that is no JSON
// object is of no use to the agent either, and counts as empty.
func setKeys(base []byte, object string) ([]byte, error) {
	var have, want map[string]json.RawMessage
	if err := json.Unmarshal([]byte(object), &want); err != nil {
		return nil, err
	}
	if json.Unmarshal(bytes.TrimPrefix(base, byteOrderMark), &have) != nil || have == nil {
		have = map[string]json.RawMessage{}
	}
	maps.Copy(have, want)
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	err := enc.Encode(have)
	return out.Bytes(), err
}
