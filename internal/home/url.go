package home

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
)

// WriteURL records where the home's server listens, so that a client needs only the home.
// The file outlasts the server: a client then fails to connect, and does not
// fall back to the default address, where another home's server may be.
func (d Dir) WriteURL(url string) error {
	url, err := localURL(url)
	if err == nil {
		err = replaceFile(d.Path(URLFile), url+"\n")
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

// replaceFile never lets a reader see part of the content.
func replaceFile(path, content string) error {
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.WriteString(content)
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
