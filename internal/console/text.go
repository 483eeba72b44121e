package console

import (
	"bytes"
	"cmp"
	"errors"
	"html/template"
	"io"
	"mime"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/store"
)

// partBytes is how much of a long text is on one page.
const partBytes = 256 << 10

// textView shows the whole of something that other pages cut: an entry, its record, a file.
type textView struct {
	Heading  string
	Session  heading
	Links    []namedLink
	Media    []medium
	FileName string // for a download

	Text           template.HTML
	Binary         bool
	From, To, Size int64 // in bytes
	// These are addresses.
	Earlier, Later, Download string
}

type namedLink struct{ Name, Address string }

// showText answers with the part of a text that starts at from, or has the byte at, or with all of it as a download.
func showText(w http.ResponseWriter, r *http.Request, v textView, content io.ReadSeeker) (_ *page, err error) {
	if r.Form.Has("download") {
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": cmp.Or(v.FileName, "text.txt")}))
		send(w, content)
		return nil, nil
	}
	v.Size, err = content.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	v.From = numberIn(r.Form, "from")
	if at := numberIn(r.Form, "at"); at > partBytes-leadBytes {
		v.From = at - leadBytes
	}
	v.From = min(v.From, v.Size)
	v.To = min(v.From+partBytes, v.Size)
	part, err := readPart(content, v.From)
	if err != nil {
		return nil, err
	}
	v.Binary = v.FileName != "" && bytes.IndexByte(part, 0) >= 0
	if !v.Binary {
		v.Text = template.HTML(marked(string(part), r.FormValue("q")))
	}
	if v.From > 0 {
		v.Earlier = changed(r.URL.Path, r.Form, "at", "", "from", cmp.Or(orNone(max(0, v.From-partBytes)), "0"))
	}
	if v.To < v.Size {
		v.Later = changed(r.URL.Path, r.Form, "at", "", "from", orNone(v.To))
	}
	v.Download = changed(r.URL.Path, r.Form, "at", "", "from", "", "q", "", "download", "1")
	return &page{Template: "text", Title: line(200, v.Heading), Section: "sessions", View: v}, nil
}

// readPart returns the characters that begin within partBytes of an offset.
func readPart(content io.ReadSeeker, from int64) ([]byte, error) {
	if _, err := content.Seek(from, io.SeekStart); err != nil {
		return nil, err
	}
	part := make([]byte, partBytes+utf8.UTFMax-1)
	n, err := io.ReadFull(content, part)
	if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, io.EOF) {
		return nil, err
	}
	start, end := 0, min(n, partBytes)
	for from > 0 && start < min(end, utf8.UTFMax-1) && !utf8.RuneStart(part[start]) {
		start++
	}
	for end < n && !utf8.RuneStart(part[end]) {
		end++
	}
	return part[start:end], nil
}

// entry shows all of an entry's content as it is stored, or its provider's record.
func (c *console) entry(w http.ResponseWriter, r *http.Request) (*page, error) {
	h, err := c.heading(r.Context(), r.FormValue("session"))
	if err != nil {
		return nil, err
	}
	e, err := c.Store.Entry(r.Context(), h.ID, r.FormValue("id"))
	if err != nil {
		return nil, err
	}
	v := textView{Heading: "Entry " + orNone(e.Seq) + ": " + cmp.Or(e.ToolName, e.Author, format.Label(e.Type)), Session: h}
	v.Links = []namedLink{{"See it in the transcript", link("/session", "id", h.ID, "at", e.ID) + "#found"}}
	text, here := e.Content, link("/entry", "session", h.ID, "id", e.ID)
	switch {
	case r.Form.Has("record") || text == "":
		text = indented(e.Payload)
		if e.Content != "" {
			v.Links = append(v.Links, namedLink{"Its text", here})
		}
	case len(e.Payload) > 0:
		v.Links = append(v.Links, namedLink{"The provider's record", here + "&record=1"})
	}
	if found := store.Highlights(r.FormValue("q"), text); len(found) > 0 && !r.Form.Has("from") {
		r.Form.Set("at", orNone(int64(found[0].Start)))
	}
	v.Media, err = c.mediaOf(r.Context(), h.Session, e)
	if err != nil {
		return nil, err
	}
	return showText(w, r, v, strings.NewReader(text))
}
