package server

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
)

const minTokenBytes = 16

// loadToken returns the token of a home, which it makes if there is none.
func loadToken(home string) (string, error) {
	path := filepath.Join(home, "token")
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = createToken(path)
		if err == nil {
			content, err = os.ReadFile(path)
		}
	}
	if err != nil {
		return "", fmt.Errorf("load the token: %w", err)
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff"))
	if len(token) < minTokenBytes {
		return "", fault.Invalidf("%s holds fewer than %d characters (delete it to have a new token made)", path, minTokenBytes)
	}
	return token, nil
}

// createToken links a finished file into place, so that servers that start
// together agree on one token and none reads half of it.
func createToken(path string) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".token-*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.WriteString(rand.Text() + rand.Text())
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Link(f.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
