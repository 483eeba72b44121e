package filetree

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"path"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
)

// ReadTar adds the files of an uncompressed archive.
func (t *Tree) ReadTar(ctx context.Context, r io.Reader) error {
	buffered := bufio.NewReader(r)
	_, err := buffered.Peek(1) // the tar reader would take no input for an empty archive
	for archive := tar.NewReader(buffered); err == nil; {
		var header *tar.Header
		header, err = archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = t.addTarEntry(ctx, header, archive)
		}
	}
	if errors.Is(err, tar.ErrHeader) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fault.Invalidf("the input is not a whole, uncompressed tar archive (make one with tar -cf - -C DIR .)")
	}
	return err
}

func (t *Tree) addTarEntry(ctx context.Context, header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeDir || header.Typeflag == tar.TypeXGlobalHeader {
		return ctx.Err()
	}
	name, err := CleanPath(header.Name)
	switch {
	case err != nil:
		return err
	case len(t.Skipped) > MaxFiles:
		return errTooManyFiles
	case t.excluded(name):
		t.skip(name, skipExcluded)
	case header.Typeflag == tar.TypeLink && t.has(path.Clean(header.Linkname)):
		return t.put(name, t.Files[path.Clean(header.Linkname)])
	case header.Typeflag != tar.TypeReg && header.Typeflag != tar.TypeGNUSparse:
		t.skip(name, skipIrregular)
	case header.Size > MaxFileBytes:
		return fmt.Errorf("%q: %w", name, ErrFileTooLarge)
	default:
		return t.add(name, header.FileInfo().Mode(), content)
	}
	return nil
}

// WriteTar writes files as an archive.
func WriteTar(w io.Writer, files iter.Seq[Output]) error {
	archive := tar.NewWriter(w)
	for file := range files {
		header := tar.Header{Typeflag: tar.TypeReg, Name: file.Path, Size: file.Size, Mode: int64(file.mode()), ModTime: file.ModTime.Truncate(time.Second)}
		if err := archive.WriteHeader(&header); err != nil {
			return err
		}
		if _, err := io.Copy(archive, file.Content); err != nil {
			return err
		}
	}
	return archive.Close()
}
