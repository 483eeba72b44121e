package store

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	slashpath "path"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
)

func (t *fileTree) addTar(ctx context.Context, up *upload, r io.Reader) error {
	buffered := bufio.NewReader(r)
	_, err := buffered.Peek(1) // the tar reader would take no input for an empty archive
	for archive := tar.NewReader(buffered); err == nil; {
		var header *tar.Header
		if header, err = archive.Next(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = t.addTarEntry(ctx, up, header, archive)
		}
	}
	if errors.Is(err, tar.ErrHeader) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fault.Invalidf("the input is not a whole, uncompressed tar archive (make one with tar -cf - -C DIR .)")
	}
	return err
}

func (t *fileTree) addTarEntry(ctx context.Context, up *upload, header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeDir || header.Typeflag == tar.TypeXGlobalHeader {
		return ctx.Err()
	}
	name, err := cleanFilePath(header.Name)
	switch {
	case err != nil:
		return err
	case len(t.skipped) > MaxSnapshotFiles:
		return errTooManyFiles
	case t.excluded(name):
		t.skip(name, skipExcluded)
	case header.Typeflag == tar.TypeLink && t.has(slashpath.Clean(header.Linkname)):
		return t.put(name, t.files[slashpath.Clean(header.Linkname)])
	case header.Typeflag != tar.TypeReg && header.Typeflag != tar.TypeGNUSparse:
		t.skip(name, skipIrregular)
	case header.Size > MaxFileBytes:
		return fmt.Errorf("%q: %w", name, errFileTooLarge)
	default:
		return t.add(ctx, up, name, header.FileInfo().Mode(), content)
	}
	return nil
}

func (s *Store) writeTar(ctx context.Context, w io.Writer, files []File) error {
	archive := tar.NewWriter(w)
	for _, file := range files {
		header := tar.Header{Typeflag: tar.TypeReg, Name: file.Path, Size: file.Size, Mode: int64(file.mode()), ModTime: file.UpdatedAt.Truncate(time.Second)}
		if err := archive.WriteHeader(&header); err != nil {
			return err
		}
		if _, err := io.Copy(archive, s.newFileReader(ctx, file)); err != nil {
			return err
		}
	}
	return archive.Close()
}
