package mcp

import (
	"bytes"
	"context"
	"encoding/base64"
	"io"
	"unicode/utf8"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

const maxPutBytes = 1 << 20

type file struct {
	Path      string `json:"path"`
	Size      int64  `json:"size"`
	UpdatedAt string `json:"updated_at"`
}

func newFile(f store.File) file { return file{f.Path, f.Size, timestamp(f.UpdatedAt)} }

type listFilesInput struct {
	inSession
	Prefix string `json:"prefix,omitempty" jsonschema:"only paths that start with this"`
	paged
}

type fileList struct {
	quotation
	Files    []file `json:"files"`
	NextPage string `json:"next_page,omitempty"`
}

func listFiles(ctx context.Context, s *store.Store, in listFilesInput) (fileList, error) {
	id, err := in.session(ctx)
	if err != nil {
		return fileList{}, err
	}
	return fitPage(in.paged, func(limit int) (fileList, error) {
		page, err := s.ListFiles(ctx, store.ListFilesParams{SessionID: id, Prefix: in.Prefix, Limit: limit, Page: in.Page})
		list := fileList{quotation: quoted, Files: []file{}, NextPage: page.Next}
		for _, f := range page.Files {
			list.Files = append(list.Files, newFile(f))
		}
		return list, err
	})
}

type getFileInput struct {
	inSession
	Path   string `json:"path" jsonschema:"a path from file_list"`
	Offset int64  `json:"offset,omitempty" jsonschema:"next_offset from the last result"`
}

type filePart struct {
	quotation
	file
	// Encoding is "base64" for a part that is not text.
	Encoding   string `json:"encoding,omitempty"`
	Content    string `json:"content"`
	NextOffset int64  `json:"next_offset,omitempty"`
}

func getFile(ctx context.Context, s *store.Store, in getFileInput) (filePart, error) {
	id, err := in.session(ctx)
	if err != nil {
		return filePart{}, err
	}
	r, err := s.OpenFile(ctx, id, in.Path)
	if err != nil {
		return filePart{}, err
	}
	if in.Offset > r.Size {
		return filePart{}, fault.Invalidf("offset %d is past the end of the file's %d bytes", in.Offset, r.Size)
	}
	if _, err := r.Seek(in.Offset, io.SeekStart); err != nil {
		return filePart{}, err
	}
	data, err := io.ReadAll(io.LimitReader(r, maxPartBytes+utf8.UTFMax))
	if err != nil {
		return filePart{}, err
	}
	part := filePart{quotation: quoted, file: newFile(r.File)}
	end := in.Offset + int64(part.fill(data))
	if end < r.Size {
		part.NextOffset = end
	}
	return part, nil
}

// fill takes as much of data as fits, and returns how much that is.
func (p *filePart) fill(data []byte) int {
	text, _ := textio.Cut(string(data), maxPartBytes)
	if utf8.ValidString(text) && (text != "" || len(data) == 0) {
		p.Content = clip(text, maxPartBytes)
		return len(p.Content)
	}
	data = data[:min(len(data), base64.StdEncoding.DecodedLen(maxPartBytes))]
	p.Encoding, p.Content = "base64", base64.StdEncoding.EncodeToString(data)
	return len(data)
}

type putFileInput struct {
	inSession
	Path     string `json:"path" jsonschema:"a relative path, such as notes/plan.md"`
	Content  string `json:"content" jsonschema:"all of the file, up to 1 MiB"`
	Encoding string `json:"encoding,omitempty" jsonschema:"base64, if the content is not plain text"`
}

func (in putFileInput) data() ([]byte, error) {
	switch in.Encoding {
	case "":
		return []byte(in.Content), nil
	case "base64":
		data, err := base64.StdEncoding.DecodeString(in.Content)
		if err != nil {
			return nil, fault.Invalidf("content: %w", err)
		}
		return data, nil
	}
	return nil, fault.Invalidf("encoding %.64q is not base64 (leave it out for text)", in.Encoding)
}

func putFile(ctx context.Context, s *store.Store, in putFileInput) (file, error) {
	id, err := in.session(ctx)
	if err != nil {
		return file{}, err
	}
	data, err := in.data()
	if err != nil {
		return file{}, err
	}
	if len(data) > maxPutBytes {
		return file{}, fault.TooLargef("content is %d bytes; the limit is %d", len(data), maxPutBytes)
	}
	stored, err := s.PutFile(ctx, store.PutFileParams{SessionID: id, Path: in.Path, Content: bytes.NewReader(data), Size: int64(len(data))})
	return newFile(stored), err
}
