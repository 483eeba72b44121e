package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"strings"
	"unicode/utf8"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/textio"
)

func (in *Input) exists(name string) bool {
	_, err := fs.Stat(in.FS, name)
	return err == nil
}

// stampOf returns a file's stamp, which is "-" if the file is missing.
func (in *Input) stampOf(name string) string {
	info, err := fs.Stat(in.FS, name)
	if err != nil {
		return "-"
	}
	return FileStamp(info)
}

func (in *Input) isFolder(name string) bool {
	info, err := fs.Stat(in.FS, name)
	return err == nil && info.IsDir()
}

func (in *Input) openRegular(name string) (fs.File, error) {
	if info, err := fs.Stat(in.FS, name); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file") // opening a pipe would wait for ever
	}
	return in.FS.Open(name)
}

// Opener returns a function that opens a file of the input. Any failure to read
// the file is an ErrInvalid, which tells it from a failure of the store.
func (in *Input) Opener(name string) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) {
		f, err := in.openRegular(name)
		if err != nil {
			return nil, fault.Invalidf("%w", err)
		}
		return inputFile{f}, nil
	}
}

type inputFile struct{ fs.File }

func (f inputFile) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fault.Invalidf("%w", err)
	}
	return n, err
}

// magic returns a file's first four bytes, or fewer if it cannot.
func (in *Input) magic(name string) string {
	f, err := in.openRegular(name)
	if err != nil {
		return ""
	}
	defer f.Close()
	head, _ := io.ReadAll(io.LimitReader(f, 4))
	return string(head)
}

// firstText returns the start of a file's text, or nothing if it cannot be read.
func (in *Input) firstText(name string, n int64) []byte {
	f, err := in.openRegular(name)
	if err != nil {
		return nil
	}
	defer f.Close()
	head, _ := io.ReadAll(io.LimitReader(textio.NewReader(f), n))
	return head
}

func (in *Input) isArchive(name string) bool { return in.magic(name) == "PK\x03\x04" }

// notATranscript names the cause, where the way that a file starts shows it.
func (in *Input) notATranscript(name string) error {
	switch magic := in.magic(name); {
	case strings.HasPrefix(magic, "\x1f\x8b"):
		return fault.Invalidf("the file is compressed with gzip (unpack it first)")
	case magic == "\xff\xfe\x00\x00", magic == "\x00\x00\xfe\xff":
		return fault.Invalidf("the file is in UTF-32 (convert it to UTF-8)")
	case strings.Contains(magic, "{\x00"), strings.Contains(magic, "\x00{"):
		return fault.Invalidf("not UTF-8 JSON (convert the file to UTF-8)")
	}
	if err := in.syntaxError(name); err != nil {
		return fault.Invalidf("not a transcript, a channel map or a bundle: %w", err)
	}
	return fault.Invalidf("not a transcript (of %s), a channel map or a bundle", Programs())
}

// syntaxError says where the JSON object with which a file starts goes wrong, if it does.
func (in *Input) syntaxError(name string) error {
	data, _ := in.readSmall(name) // one that cannot be read has no place to name
	if !bytes.Contains(data, []byte("{")) {
		return nil
	}
	return jsonError(data, json.NewDecoder(bytes.NewReader(data)).Decode(new(json.RawMessage)))
}

// jsonError adds the line and column to an error from decoding data.
func jsonError(data []byte, err error) error {
	if err == nil {
		return nil
	}
	before := bytes.TrimRight(data, " \t\r\n")
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		before = data[:min(len(data), max(0, int(e.Offset)-1))]
	}
	line, column := bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])+1
	return fault.Invalidf("line %d, column %d: not valid JSON: %w", line, column, err)
}

// readSmall returns the text of a file that is read whole.
func (in *Input) readSmall(name string) ([]byte, error) { return in.readWhole(name, 16<<20) }

// readBeside returns the text of a file that describes a session, or nothing if
// there is none. A link is not followed: it could lead to a credential.
func (in *Input) readBeside(name string) ([]byte, error) {
	if info, err := fs.Lstat(in.FS, name); err != nil || !info.Mode().IsRegular() {
		return nil, nil //nolint:nilerr // the file is optional
	}
	return in.readWhole(name, 1<<20)
}

func (in *Input) readWhole(name string, limit int) ([]byte, error) {
	f, err := in.openRegular(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(textio.NewReader(f), int64(limit)+1))
	if len(data) > limit {
		return nil, fault.TooLargef("the file is larger than %d bytes", limit)
	}
	return data, err
}

type meter struct {
	io.Reader
	report func(int)
}

func (m meter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	m.report(n)
	return n, err
}

func (in *Input) metered(r io.Reader) io.Reader {
	if in.Progress == nil {
		return r
	}
	return meter{r, in.Progress}
}
