package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
)

// listen opens HOST:PORT, or a Unix socket, and returns the address to give to clients.
func listen(ctx context.Context, address string, log *slog.Logger) (_ net.Listener, url string, _ error) {
	if path, ok := strings.CutPrefix(address, "unix:"); ok || strings.HasPrefix(address, "/") {
		path = strings.TrimPrefix(path, "//")
		listener, err := listenUnix(ctx, path)
		return listener, "unix:" + path, err
	}
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, "", fault.Invalidf("--listen %q is not HOST:PORT or unix:PATH", address)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, "", fmt.Errorf("%w (choose another address with --listen)", err)
	}
	if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		log.WarnContext(ctx, "listening beyond loopback without TLS: the token and all content cross the network in the clear")
	}
	return listener, "http://" + listener.Addr().String(), nil
}

// listenUnix replaces a socket that a killed server left, and nothing else.
func listenUnix(ctx context.Context, path string) (net.Listener, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if conn, err := new(net.Dialer).DialContext(ctx, "unix", path); err == nil {
			return nil, errors.Join(fmt.Errorf("a server is already listening on %s", path), conn.Close())
		}
		if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}
