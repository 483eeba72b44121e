package api

import (
	"cmp"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/store/transcript"
)

func (s *server) transcriptRoutes() {
	route(s, op{ID: "import", Route: "POST /v1/import", Accepts: "application/octet-stream",
		Summary: "Import the body: a transcript, a bundle, a channel map, or a zip archive of an agent's home"}, s.importBody)
	register(s, op{ID: "export-session", Route: "GET /v1/sessions/{id}/export", Returns: "application/octet-stream",
		Summary: "Download a session as a bundle, an agent's transcript, Markdown or HTML"}, s.exportSession)
}

type importInput struct {
	Name           string `query:"name" doc:"The file's name, from which some agents take the session's id. Nothing on the server is read."`
	Format         string `query:"format" doc:"A format of docs/migrating.md, such as claude; detected by default."`
	DryRun         bool   `query:"dry_run" doc:"Report what would happen, and write nothing."`
	Strict         bool   `query:"strict" doc:"Refuse a session whose source is damaged."`
	KeepCronActive bool   `query:"keep_cron_active" doc:"Let imported cron tasks fire; they arrive paused by default."`
	Zone           string `query:"zone" doc:"The IANA zone of kimi-code's cron tasks; UTC by default."`
	Agent          string `query:"agent" doc:"The agent whose sessions a channel map names."`
	Scope          string `query:"scope" doc:"The scope of a channel map's channels."`

	w http.ResponseWriter
	r *http.Request
}

// Resolve keeps the request, so that its body is streamed and not held.
func (in *importInput) Resolve(ctx huma.Context) []error {
	in.r, in.w = humago.Unwrap(ctx)
	return nil
}

var errImportTooLarge = fault.TooLargef("the body is over the limit of %d bytes (zip it, or use stemma import)", MaxRequestBytes)

func (in *importInput) Read(p []byte) (int, error) {
	deadline := http.NewResponseController(in.w).SetReadDeadline
	_ = deadline(time.Now().Add(stallTimeout)) // not every writer has one
	n, err := in.r.Body.Read(p)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		err = errImportTooLarge
	case errors.Is(err, io.EOF):
		_ = deadline(time.Time{}) // or it would cancel the import
	case err != nil:
		err = fault.Invalidf("the body was cut short: %w", err)
	}
	return n, err
}

// importBody answers with an error only if nothing went in; otherwise the report names what did not.
func (s *server) importBody(ctx context.Context, in *importInput) (transcript.ImportReport, error) {
	if in.r.ContentLength > MaxRequestBytes {
		return transcript.ImportReport{}, errImportTooLarge
	}
	in.r.Body = http.MaxBytesReader(in.w, in.r.Body, MaxRequestBytes)
	report, err := transcript.ImportReader(ctx, s.Store, in.Name, in, transcript.ImportOptions{
		Format: transcript.Format(in.Format), DryRun: in.DryRun, Strict: in.Strict,
		KeepCronActive: in.KeepCronActive, Zone: in.Zone, Agent: in.Agent, Scope: in.Scope,
	})
	if len(report.Results) > report.Refused() && ctx.Err() == nil && fault.Of(err).Status < http.StatusInternalServerError {
		err = nil
	}
	return report, err
}

type exportInput struct {
	SessionPath
	Format    string `query:"format" doc:"A format of docs/migrating.md, such as claude, markdown or html; bundle by default."`
	Effective bool   `query:"effective" doc:"Only what a model would be sent: the latest summary and what follows it."`
	NativeID  string `query:"native_id" doc:"The session's id in an agent's transcript."`
	CWD       string `query:"cwd" doc:"The session's directory in an agent's transcript. Nothing there is read."`
}

func (s *server) exportSession(ctx context.Context, in *exportInput) (*huma.StreamResponse, error) {
	opts := transcript.ExportOptions{Format: cmp.Or(transcript.Format(in.Format), transcript.FormatBundle), Effective: in.Effective, ID: in.NativeID, CWD: in.CWD}
	mediaType, extension := format.Lookup(format.Name(opts.Format)).FileType()
	return &huma.StreamResponse{Body: func(hc huma.Context) {
		w := &watchedWriter{ResponseWriter: hc.BodyWriter().(http.ResponseWriter)}
		w.Header().Set("Content-Type", mediaType)
		w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": in.ID + extension}))
		err := transcript.Export(ctx, s.Store, w, in.ID, opts)
		switch {
		case err != nil && w.written:
			s.abort(ctx, err)
		case err != nil:
			w.Header().Del("Content-Disposition")
			s.problemOf(ctx, err).write(w)
		}
	}}, nil
}

// watchedWriter knows whether it is too late to answer with a problem.
type watchedWriter struct {
	http.ResponseWriter
	written bool
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	w.written = true
	return w.ResponseWriter.Write(p)
}
