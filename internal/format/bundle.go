package format

import (
	"archive/zip"
	"bufio"
	"cmp"
	"compress/flate"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

// Bundle is Stemma's own archive, which loses nothing.
const Bundle Name = "bundle"

func bundleFormat() Format {
	return Format{
		Name: Bundle, Extensions: []string{BundleExtension}, MediaType: "application/zip", Binary: true,
		claim: claimArchive, archive: WriteBundle,
	}
}

// claimArchive takes a zip file, which is a bundle or a folder packed.
func claimArchive(in *Input, at location) bool {
	considered := at.named || hasRecordsExtension(at.path) || strings.EqualFold(path.Ext(at.path), BundleExtension)
	if at.isDir || !considered || !in.isArchive(at.path) {
		return false
	}
	in.Archives = append(in.Archives, at.path)
	return true
}

// BundleExtension ends the name of a bundle. docs/bundle.md describes what is in one.
const BundleExtension = ".stemma"

const (
	bundleManifest   = "stemma-bundle.json"
	bundleFiles      = "files/" // and then the hash of the content
	bundleVersion    = 1
	maxManifestBytes = 128 << 20
	// Escaping can make six bytes of one.
	maxBundleLine = 6 * (store.MaxEntryBytes + 2*store.MaxFieldBytes)
)

type manifest struct {
	Version  int              `json:"version"`
	Sessions []bundledSession `json:"sessions"` // each after its owner
}

type bundledSession struct {
	store.Bundle
	Member     string `json:"entries"`
	EntryCount int    `json:"entry_count"`
}

// bundledEntry holds its payload as a string, which keeps it byte for byte.
type bundledEntry struct {
	store.Entry
	Payload string `json:"payload,omitempty"`
}

// WriteBundle writes a session, with everything below it, as a zip archive.
func WriteBundle(w io.Writer, bundle *store.Bundle) error {
	b := bundleWriter{Writer: zip.NewWriter(w), manifest: manifest{Version: bundleVersion}, blobs: map[string]bool{}}
	b.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, flate.BestSpeed) })
	if err := b.add(bundle); err != nil {
		return err
	}
	member, err := b.create(bundleManifest, bundle)
	if err != nil {
		return err
	}
	if err := jsonio.Encode(member, b.manifest); err != nil {
		return err
	}
	return b.Close()
}

type bundleWriter struct {
	*zip.Writer
	manifest manifest
	blobs    map[string]bool // hashes written so far
}

func (b *bundleWriter) create(name string, bundle *store.Bundle) (io.Writer, error) {
	header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: bundle.Session.UpdatedAt}
	header.SetMode(0o600)
	return b.CreateHeader(header)
}

// add numbers its members, since an id may hold anything.
func (b *bundleWriter) add(bundle *store.Bundle) error {
	s := bundledSession{Bundle: *bundle, Member: fmt.Sprintf("entries/%d.jsonl", len(b.manifest.Sessions))}
	member, err := b.create(s.Member, bundle)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(member, 64<<10)
	for e, err := range bundle.Entries {
		if err != nil {
			return err
		}
		if err := jsonio.Encode(out, bundledEntry{e, string(e.Payload)}); err != nil {
			return err
		}
		s.EntryCount++
	}
	if err := out.Flush(); err != nil {
		return err
	}
	for _, f := range bundle.Files {
		if err := b.addFile(f, bundle); err != nil {
			return err
		}
	}
	b.manifest.Sessions = append(b.manifest.Sessions, s)
	for _, child := range bundle.Children {
		if err := b.add(child); err != nil {
			return err
		}
	}
	return nil
}

func (b *bundleWriter) addFile(f store.BundleFile, of *store.Bundle) error {
	if b.blobs[f.SHA256] {
		return nil
	}
	b.blobs[f.SHA256] = true
	member, err := b.create(bundleFiles+f.SHA256, of)
	if err != nil {
		return err
	}
	content, err := f.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(member, content)
	return err
}

// IsBundle reports whether the input is the inside of a bundle.
func (in *Input) IsBundle() bool { return in.exists(bundleManifest) }

// Bundle returns the session in a bundle, and the bytes that reading its
// entries will take. Nothing in a bundle is repaired: it can be made again.
func (in *Input) Bundle() (root *store.Bundle, size int64, _ error) {
	if !in.wants(Bundle) {
		return nil, 0, fault.Invalidf("this is a bundle, not %s", in.Format)
	}
	var m manifest
	data, err := in.readWhole(bundleManifest, maxManifestBytes)
	if err == nil {
		err = json.Unmarshal(data, &m)
	}
	switch {
	case m.Version > bundleVersion:
		return nil, 0, fault.Invalidf("the bundle is of version %d; this Stemma reads up to version %d (upgrade it)", m.Version, bundleVersion)
	case err != nil:
		return nil, 0, damagedBundle("%s: %v", bundleManifest, err)
	case m.Version < 1 || len(m.Sessions) == 0:
		return nil, 0, damagedBundle("%s has no version or no session", bundleManifest)
	}
	byID := map[string]*store.Bundle{}
	for i, s := range m.Sessions {
		info, err := fs.Stat(in.FS, s.Member)
		if err != nil {
			return nil, 0, damagedBundle("%v", err)
		}
		bundle := &s.Bundle
		bundle.Entries, size = in.bundledEntries(s.Member, s.EntryCount), size+info.Size()
		for j, f := range bundle.Files {
			bundle.Files[j].Open = in.Opener(bundleFiles + f.SHA256)
		}
		switch owner := byID[bundle.Session.OwnerID]; {
		case i == 0:
			root = bundle
		case owner == nil:
			return nil, 0, damagedBundle("session %.600q does not follow its owner", bundle.Session.ID)
		default:
			owner.Children = append(owner.Children, bundle)
		}
		byID[bundle.Session.ID] = bundle
	}
	return root, size, nil
}

func damagedBundle(format string, args ...any) error {
	return fault.Invalidf("the bundle is damaged: "+format+" (export or copy it again)", args...)
}

func (in *Input) bundledEntries(member string, want int) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		f, err := in.FS.Open(member)
		if err != nil {
			yield(store.Entry{}, damagedBundle("%v", err))
			return
		}
		defer f.Close()
		count := 0
		for line, err := range textio.Lines(in.metered(f), maxBundleLine) {
			var e bundledEntry
			if err := cmp.Or(err, json.Unmarshal(line.Text, &e)); err != nil {
				yield(store.Entry{}, damagedBundle("%s:%d: %v", member, line.Number, err))
				return
			}
			count++
			if e.Payload != "" {
				e.Entry.Payload = json.RawMessage(e.Payload)
			}
			if !yield(e.Entry, nil) {
				return
			}
		}
		if count != want {
			yield(store.Entry{}, damagedBundle("%s has %d entries, not %d", member, count, want))
		}
	}
}

// OpenArchive returns the inside of a zip file of the input. The caller closes the file.
func (in *Input) OpenArchive(name string, maxUnpacked int64) (_ fs.FS, _ io.Closer, err error) {
	f, err := in.FS.Open(name)
	if err != nil {
		return nil, nil, err
	}
	defer func() {
		if err != nil {
			f.Close()
		}
	}()
	info, err := f.Stat()
	if err != nil {
		return nil, nil, err
	}
	at, ok := f.(io.ReaderAt)
	if !ok {
		return nil, nil, fault.Invalidf("an archive inside an archive is not read (unpack the outer one)")
	}
	archive, err := zip.NewReader(at, info.Size())
	if err != nil {
		return nil, nil, fault.Invalidf("the archive is cut short or damaged: %w (export or copy it again)", err)
	}
	// The zip reader holds each member to the size that it declares.
	for _, member := range archive.File {
		if member.UncompressedSize64 > uint64(maxUnpacked) {
			return nil, nil, fault.TooLargef("the archive unpacks to more than the limit (unpack it, and import the folder)")
		}
		maxUnpacked -= int64(member.UncompressedSize64)
	}
	return archive, f, nil
}
