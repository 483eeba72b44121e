package format

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/stemma-store/stemma/internal/fault"
)

const (
	zstdExtension = ".zst"
	zstdMagic     = "\x28\xb5\x2f\xfd"
	// maxZstdWindow is the most that the zstd program allows unless it is told otherwise.
	maxZstdWindow = 128 << 20
	// A compressed file may unpack to the larger of these two.
	minUnpackedLimit = 64 << 20
	maxUnpackedRatio = 200
)

// uncompressedName returns the name that a file had before it was compressed.
func uncompressedName(name string) string { return strings.TrimSuffix(name, zstdExtension) }

// scanFile passes over the records of a file of JSON Lines.
func (in *Input) scanFile(name string, p pass) error {
	if p.after.End > 0 {
		return in.scanRest(name, p)
	}
	if err := in.checkUnpackedSize(name); err != nil {
		return err
	}
	f, err := in.openText(name, p.counted)
	if err != nil {
		return err
	}
	defer f.Close()
	if f.unpacker != nil {
		yield := p.yield
		p.yield = func(rec record) bool { return yield(record{line: rec.line, raw: rec.raw}) } // it has no place in the file
	}
	return p.split(f)
}

// scanRest passes over what follows an earlier reading.
func (in *Input) scanRest(name string, p pass) error {
	f, err := in.openRegular(name)
	if err != nil {
		return err
	}
	defer f.Close()
	seeker, ok := f.(io.Seeker)
	if !ok {
		return ErrReadAgain
	}
	if _, err := seeker.Seek(p.after.End, io.SeekStart); err != nil {
		return err
	}
	return p.split(in.metered(f))
}

// textFile reads a file, and unpacks it if it is compressed.
type textFile struct {
	file     fs.File
	text     io.Reader
	unpacker *zstd.Decoder
}

func (in *Input) openText(name string, counted bool) (*textFile, error) {
	file, err := in.openRegular(name)
	if err != nil {
		return nil, err
	}
	var source io.Reader = file
	if counted {
		source = in.metered(file)
	}
	buffered := bufio.NewReader(source)
	f := &textFile{file: file, text: buffered}
	if magic, _ := buffered.Peek(len(zstdMagic)); string(magic) != zstdMagic {
		return f, nil
	}
	f.unpacker, err = zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	f.text = f.unpacker
	return f, nil
}

func (f *textFile) Read(p []byte) (int, error) {
	n, err := f.text.Read(p)
	if f.unpacker != nil && err != nil && !errors.Is(err, io.EOF) {
		err = fault.Invalidf("the compressed file is cut short or damaged: %w (unpack what is left with zstd -dc, and import that)", err)
	}
	return n, err
}

func (f *textFile) Close() error {
	if f.unpacker != nil {
		f.unpacker.Close()
	}
	return f.file.Close()
}

// checkUnpackedSize refuses a compressed file that unpacks to far more than a
// transcript would. It does so before any record is decoded, which is much slower.
func (in *Input) checkUnpackedSize(name string) error {
	f, err := in.openText(name, false)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.file.Stat()
	if err != nil || f.unpacker == nil {
		return err
	}
	limit := max(minUnpackedLimit, maxUnpackedRatio*info.Size())
	n, err := io.Copy(io.Discard, io.LimitReader(f, limit+1))
	if n > limit {
		return fault.TooLargef("the file unpacks to more than %d times its size (if you trust it, unpack it and import that)", maxUnpackedRatio)
	}
	return err
}
