// Release builds an archive for each supported platform, and their checksums.
//
//	go run ./internal/proof/release -version v1.0.0
package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// extras go in each archive beside the binary.
var extras = []string{"README.md", "LICENSE", "docs/stemma.service"}

func main() {
	log.SetFlags(0)
	version := flag.String("version", "", "the release's version, such as v1.0.0")
	out := flag.String("out", "dist", "the `directory` to write to")
	platforms := flag.String("platforms", "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64", "what to build for")
	flag.Parse()
	if !regexp.MustCompile(`^v\d[\w.+-]*$`).MatchString(*version) {
		log.Fatal("release: give a -version such as v1.0.0")
	}
	if err := release(*version, *out, strings.Split(*platforms, ",")); err != nil {
		log.Fatal("release: ", err)
	}
}

func release(version, out string, platforms []string) error {
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var sums strings.Builder
	for _, platform := range platforms {
		goos, goarch, _ := strings.Cut(platform, "/")
		binary, err := build(version, goos, goarch)
		if err != nil {
			return fmt.Errorf("build for %s: %w", platform, err)
		}
		name := strings.Join([]string{"stemma", version, goos, goarch}, "_")
		archive, err := pack(name, binary)
		if err != nil {
			return err
		}
		file := filepath.Join(out, name+".tar.gz")
		if err := os.WriteFile(file, archive, 0o644); err != nil {
			return err
		}
		fmt.Println(file)
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(archive), filepath.Base(file))
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), []byte(sums.String()), 0o644)
}

func build(version, goos, goarch string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "stemma-release")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "stemma")
	cmd := exec.Command("go", "build", "-trimpath", "-o", binary,
		"-ldflags", "-s -w -X github.com/stemma-store/stemma/internal/cli.release="+version, "./cmd/stemma")
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch), os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, err
	}
	return os.ReadFile(binary)
}

// pack records no owner or time, so that one source gives one checksum.
func pack(dir string, binary []byte) ([]byte, error) {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	add := func(name string, mode int64, content []byte) error {
		if err := files.WriteHeader(&tar.Header{Name: path.Join(dir, name), Mode: mode, Size: int64(len(content)), ModTime: time.Unix(0, 0)}); err != nil {
			return err
		}
		_, err := files.Write(content)
		return err
	}
	err := add("stemma", 0o755, binary)
	for _, extra := range extras {
		content, readErr := os.ReadFile(extra)
		err = errors.Join(err, readErr, add(path.Base(extra), 0o644, content))
	}
	err = errors.Join(err, files.Close(), zipped.Close())
	return archive.Bytes(), err
}
