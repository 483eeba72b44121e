package console

import (
	"context"
	"encoding/base64"
	"io"
	"net/http"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/filetree"
	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/store"
)

// medium is an image or another file that came with an entry.
type medium struct {
	Name string
	// Page is where to see it, and Image its bytes if it is a picture. With neither, Note says why.
	Page, Image, Note string
}

// mediaOf returns an entry's attachments, or else the images in its provider's record.
func (c *console) mediaOf(ctx context.Context, session store.Session, e store.Entry) (media []medium, _ error) {
	files := e.Attachments
	if len(files) == 0 { // or the record would hold the same images
		for n, image := range format.Images(e) {
			switch {
			case image.File != "":
				files = append(files, store.Attachment{Path: image.File, MediaType: "image"})
			case image.URL != "":
				media = append(media, medium{Name: line(200, image.URL), Note: "a remote image, which is not fetched"})
			default:
				media = append(media, medium{
					Name:  "Image",
					Page:  link("/entry", "session", session.ID, "id", e.ID),
					Image: link("/image", "session", session.ID, "entry", e.ID, "n", strconv.Itoa(n)),
				})
			}
		}
	}
	for _, file := range files {
		holder, err := c.holderOf(ctx, session, file.Path)
		if err != nil {
			return nil, err
		}
		m := medium{Name: line(100, path.Base(file.Path)), Note: "no longer among the session's files"}
		if holder != "" {
			m.Note, m.Page = "", link("/file", "session", holder, "path", file.Path)
		}
		if holder != "" && file.MediaType != "" {
			m.Image = link("/image", "session", holder, "path", file.Path)
		}
		media = append(media, m)
	}
	return media, nil
}

// holderOf returns the session that has a file: this one, or its owner, which keeps its sub-agents' files. It is "" if neither does.
func (c *console) holderOf(ctx context.Context, session store.Session, name string) (string, error) {
	if len(name) > store.MaxFieldBytes {
		return "", nil
	}
	for _, id := range []string{session.ID, session.OwnerID} {
		if id == "" {
			break
		}
		list, err := c.Store.ListFiles(ctx, store.ListFilesParams{SessionID: id, Prefix: name, Limit: 1})
		if err != nil || len(list.Files) > 0 && list.Files[0].Path == name {
			return id, err
		}
	}
	return "", nil
}

// spillPath matches where an agent says that it saved an output that was too long.
var spillPath = regexp.MustCompile(`(?:agents[/\\][\w-]+[/\\])?tool-results[/\\]\w[\w.-]*\w`)

// spilledOutput returns the address of the file that a result names as its whole output, if the session has it.
func (c *console) spilledOutput(ctx context.Context, session store.Session, e store.Entry) (string, error) {
	if e.Type != store.EntryToolResult {
		return "", nil
	}
	name := strings.ReplaceAll(spillPath.FindString(e.Content[:min(len(e.Content), shownBytes)]), `\`, "/")
	if name == "" {
		return "", nil
	}
	holder, err := c.holderOf(ctx, session, name)
	if holder == "" {
		return "", err
	}
	return link("/file", "session", holder, "path", name), err
}

// image sends a file, or a picture in an entry's record, if its bytes are those of an image that runs nothing.
func (c *console) image(w http.ResponseWriter, r *http.Request) (*page, error) {
	content, err := c.openImage(r)
	if err != nil {
		return nil, err
	}
	mediaType, content := filetree.ImageType(content)
	if mediaType == "" {
		return nil, fault.Invalidf("that is not a PNG, JPEG, GIF or WebP image")
	}
	w.Header().Set("Content-Type", mediaType)
	send(w, content)
	return nil, nil
}

func (c *console) openImage(r *http.Request) (io.Reader, error) {
	if !r.Form.Has("entry") {
		return c.Store.OpenFile(r.Context(), r.FormValue("session"), r.FormValue("path"))
	}
	entry, err := c.Store.Entry(r.Context(), r.FormValue("session"), r.FormValue("entry"))
	if err != nil {
		return nil, err
	}
	images, n := format.Images(entry), numberIn(r.Form, "n")
	if n >= int64(len(images)) {
		return nil, fault.NotFoundf("entry %q has no image %d", entry.ID, n)
	}
	return base64.NewDecoder(base64.StdEncoding, strings.NewReader(images[n].Base64)), nil
}

// send breaks the connection if it fails, so that a part is never taken for the whole.
func send(w io.Writer, content io.Reader) {
	if _, err := io.Copy(w, content); err != nil {
		panic(http.ErrAbortHandler)
	}
}
