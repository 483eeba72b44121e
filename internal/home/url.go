package home

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/stemma-store/stemma/internal/safefs"
)

// WriteURL records where the home's server listens, so that a client needs only the home.
// The file outlasts the server: a client then fails to connect, and does not
// fall back to the default address, where another home's server may be.
func (d Dir) WriteURL(url string) error {
	url, err := localURL(url)
	if err == nil {
		err = d.writeURL(url)
	}
	if err != nil {
		return fmt.Errorf("record the server's address: %w", err)
	}
	return d.KeepOwner()
}

// localURL turns a listener's address into one that any process on this machine can connect to.
func localURL(url string) (string, error) {
	if path, ok := strings.CutPrefix(url, "unix:"); ok {
		path, err := filepath.Abs(path)
		return "unix:" + path, err
	}
	address, err := netip.ParseAddrPort(strings.TrimPrefix(url, "http://"))
	if err == nil && address.Addr().IsUnspecified() {
		url = fmt.Sprintf("http://127.0.0.1:%d", address.Port())
	}
	return url, nil
}

func (d Dir) writeURL(url string) error {
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return err
	}
	defer root.Close()
	return safefs.Replace(root, URLFile, strings.NewReader(url+"\n"), 0o600)
}
