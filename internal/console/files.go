package console

import (
	"io"
	"net/http"
	"path"

	"github.com/stemma-store/stemma/internal/filetree"
	"github.com/stemma-store/stemma/store"
)

const shownFiles = 200

type filesView struct {
	sessionTab
	Files        []store.File
	Prefix, Next string
}

func (c *console) fileList(_ http.ResponseWriter, r *http.Request) (_ *page, err error) {
	v := filesView{Prefix: r.FormValue("prefix")}
	v.sessionTab, err = c.sessionTab(r.Context(), r.FormValue("id"), "files")
	if err != nil {
		return nil, err
	}
	list, err := c.Store.ListFiles(r.Context(), store.ListFilesParams{SessionID: v.ID, Prefix: v.Prefix, Limit: shownFiles, Page: r.FormValue("page")})
	v.Files = list.Files
	if list.Next != "" {
		v.Next = changed("/files", r.Form, "page", list.Next)
	}
	return &page{Template: "files", Title: "Files of " + v.Name(), Section: "sessions", View: v}, err
}

// file shows a file as text or as a picture. It is never sent as the type that it claims to be, which could run.
func (c *console) file(w http.ResponseWriter, r *http.Request) (*page, error) {
	h, err := c.heading(r.Context(), r.FormValue("session"))
	if err != nil {
		return nil, err
	}
	file, err := c.Store.OpenFile(r.Context(), h.ID, r.FormValue("path"))
	if err != nil {
		return nil, err
	}
	v := textView{Heading: file.Path, FileName: path.Base(file.Path), Session: h, Links: []namedLink{{"All its files", link("/files", "id", h.ID)}}}
	if mediaType, _ := filetree.ImageType(file); mediaType != "" {
		v.Media = []medium{{Name: v.FileName, Image: link("/image", "session", h.ID, "path", file.Path)}}
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	return showText(w, r, v, file)
}
