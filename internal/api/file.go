package api

import (
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
)

const (
	fileRoute = "/v1/sessions/{id}/files/{path...}"
	fileBytes = "application/octet-stream"
	fileTar   = "application/x-tar"
)

// FilePath names a file in a route.
type FilePath struct {
	SessionPath
	Path string `path:"path" doc:"The file's path, percent-encoded; its slashes need not be."`
}

// FileConditions are the headers that make a change depend on the file as it is.
type FileConditions struct {
	IfMatch     string `header:"If-Match" doc:"Go on only if the file has one of these ETags, or with * if it exists; otherwise 412. A file's ETag is its SHA-256 in quotes."`
	IfNoneMatch string `header:"If-None-Match" doc:"Go on only if the file has none of these ETags, or with * if it does not exist; otherwise 412."`
}

// Resolve implements huma.Resolver. It turns the headers, which may be repeated, into the store's lists of hashes.
func (c *FileConditions) Resolve(ctx huma.Context) []error {
	r, _ := humago.Unwrap(ctx)
	// A weak tag keeps its W/ in If-Match, where RFC 9110 lets it match nothing.
	c.IfMatch = strings.ReplaceAll(strings.Join(r.Header.Values("If-Match"), ","), `"`, "")
	c.IfNoneMatch = strings.NewReplacer(`W/`, "", `"`, "").Replace(strings.Join(r.Header.Values("If-None-Match"), ","))
	if c.IfMatch == "" && r.Header.Values("If-Match") != nil {
		c.IfMatch = "none" // an empty list matches nothing
	}
	return nil
}

func etag(file store.File) string { return `"` + file.SHA256 + `"` }

// FileUpload is a request's body as a stream.
type FileUpload struct {
	request *http.Request
	control *http.ResponseController
}

// Resolve implements huma.Resolver.
func (u *FileUpload) Resolve(ctx huma.Context) []error {
	r, w := humago.Unwrap(ctx)
	u.request, u.control = r, http.NewResponseController(w)
	return nil
}

// Read gives up on a client that stops sending, however long the whole may take.
func (u *FileUpload) Read(p []byte) (int, error) {
	_ = u.control.SetReadDeadline(time.Now().Add(stallTimeout)) // not every connection has one
	n, err := u.request.Body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		return n, fault.Invalidf("the body was cut short: %w", err)
	}
	_ = u.control.SetReadDeadline(time.Time{})
	return n, err
}

func (s *server) fileRoutes() {
	type filter struct {
		SessionPath
		Prefix string `query:"prefix" doc:"Only paths that start with this."`
		Paging
	}
	route(s, op{ID: "list-files", Route: "GET /v1/sessions/{id}/files", Summary: "List a session's files"},
		func(ctx context.Context, in *filter) (store.FilePage, error) {
			return s.Store.ListFiles(ctx, store.ListFilesParams{SessionID: in.ID, Prefix: in.Prefix, Limit: in.Limit, Page: in.Page})
		})
	type put struct {
		FilePath
		FileUpload
		FileConditions
		Executable bool `query:"executable"`
	}
	type stored struct {
		ETag string `header:"ETag" doc:"The file's SHA-256 in quotes, for a later If-Match."`
		Body store.File
	}
	register(s, op{ID: "put-file", Route: "PUT " + fileRoute, Summary: "Store the body as a file", Accepts: fileBytes},
		func(ctx context.Context, in *put) (*stored, error) {
			file, err := s.Store.PutFile(ctx, store.PutFileParams{
				SessionID: in.ID, Path: in.Path, Content: &in.FileUpload, Size: in.request.ContentLength, Executable: in.Executable,
				IfMatch: in.IfMatch, IfNoneMatch: in.IfNoneMatch,
			})
			return &stored{etag(file), file}, err
		})
	type get struct {
		FilePath
		Range string `header:"Range" doc:"One range, such as bytes=0-1023, which is answered with 206."`
	}
	register(s, op{ID: "get-file", Route: "GET " + fileRoute, Summary: "Get a file's content, or a range of it", Returns: fileBytes},
		func(ctx context.Context, in *get) (*huma.StreamResponse, error) {
			file, err := s.Store.OpenFile(ctx, in.ID, in.Path)
			return &huma.StreamResponse{Body: func(ctx huma.Context) { s.serveFile(ctx, file) }}, err
		})
	type remove struct {
		FilePath
		FileConditions
		MissingOK bool `query:"missing_ok"`
	}
	action(s, op{ID: "delete-file", Route: "DELETE " + fileRoute, Summary: "Delete a file"},
		func(ctx context.Context, in *remove) error {
			_, err := s.Store.DeleteFiles(ctx, store.DeleteFilesParams{
				SessionID: in.ID, Paths: []string{in.Path}, MissingOK: in.MissingOK, IfMatch: in.IfMatch, IfNoneMatch: in.IfNoneMatch,
			})
			return err
		})
	// OpenAPI has no way to write a wildcard.
	paths := s.api.OpenAPI().Paths
	item := paths[fileRoute]
	delete(paths, fileRoute)
	paths[strings.Replace(fileRoute, "...", "", 1)] = item

	s.snapshotRoutes()
}

// snapshotRoutes carry a directory as a tar archive, since no route reads or writes a host path.
func (s *server) snapshotRoutes() {
	type snapshot struct {
		SessionPath
		FileUpload
		Exclude []string `query:"exclude,explode" doc:"A pattern to leave out, such as *.log or /cache."`
		All     bool     `query:"all" doc:"Keep state.json, logs and wire.jsonl."`
		Prune   bool     `query:"prune" doc:"Remove the session's files that the archive lacks."`
	}
	route(s, op{ID: "snapshot-files", Route: "POST /v1/sessions/{id}/snapshot", Summary: "Record the files of a tar archive, in one commit", Accepts: fileTar},
		func(ctx context.Context, in *snapshot) (store.Snapshot, error) {
			return s.Store.SnapshotFiles(ctx, store.SnapshotFilesParams{SessionID: in.ID, Tar: &in.FileUpload, Exclude: in.Exclude, All: in.All, Prune: in.Prune})
		})
	register(s, op{ID: "checkout-files", Route: "GET /v1/sessions/{id}/checkout", Summary: "Get all a session's files as a tar archive", Returns: fileTar},
		func(ctx context.Context, in *SessionPath) (*huma.StreamResponse, error) {
			_, err := s.Store.Session(ctx, in.ID)
			return &huma.StreamResponse{Body: func(out huma.Context) {
				out.SetHeader("Content-Type", fileTar)
				if _, err := s.Store.CheckoutFiles(ctx, store.CheckoutFilesParams{SessionID: in.ID, Tar: out.BodyWriter()}); err != nil {
					s.abort(ctx, err)
				}
			}}, err
		})
}

// serveFile sends a file as a download whatever it holds, so that no browser runs it.
func (s *server) serveFile(ctx huma.Context, file *store.FileReader) {
	r, w := humago.Unwrap(ctx)
	w.Header().Set("Content-Type", fileBytes)
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(file.Path)}))
	w.Header().Set("ETag", etag(file.File))
	if strings.Contains(r.Header.Get("Range"), ",") {
		r.Header.Del("Range") // each of many tiny ranges would cost a whole chunk
	}
	content := &watchedFile{FileReader: file}
	http.ServeContent(&rangeResponse{ResponseWriter: w}, r, "", time.Time{}, content)
	if content.err != nil {
		s.abort(ctx.Context(), content.err)
	}
}

// watchedFile keeps the error that http.ServeContent would drop.
type watchedFile struct {
	*store.FileReader
	err error
}

func (f *watchedFile) Read(p []byte) (int, error) {
	n, err := f.FileReader.Read(p)
	if !errors.Is(err, io.EOF) {
		f.err = err
	}
	return n, err
}

// rangeResponse restates http.ServeContent's refusal of a range as a problem.
type rangeResponse struct {
	http.ResponseWriter
	refused bool
}

func (w *rangeResponse) WriteHeader(status int) {
	w.refused = status == http.StatusRequestedRangeNotSatisfiable
	if !w.refused {
		w.ResponseWriter.WriteHeader(status)
		return
	}
	w.Header().Del("Content-Disposition")
	newProblem(status, fault.Of(fault.ErrInvalid).Code, "the range is malformed, or starts past the end of the file").write(w.ResponseWriter)
}

func (w *rangeResponse) Write(p []byte) (int, error) {
	if w.refused {
		return len(p), nil
	}
	return w.ResponseWriter.Write(p)
}
