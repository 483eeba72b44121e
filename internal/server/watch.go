package server

import (
	"context"

	"github.com/stemma-store/stemma/store/transcript"
)

// watch keeps importing the paths that config.toml lists, if it lists any.
func (s *server) watch(ctx context.Context) {
	if len(s.Config.Watch) == 0 {
		return
	}
	err := transcript.Watch(ctx, s.Store, s.Config.Watch, transcript.WatchOptions{
		OnImport: func(r transcript.ImportReport) { s.logImport(ctx, r) },
		OnError:  func(err error) { s.Log.WarnContext(ctx, "watching", "error", err) },
	})
	if err != nil {
		s.Log.ErrorContext(ctx, "watching has stopped", "error", err)
	}
}

// logImport leaves out what is wrong with a record, since that may quote the conversation.
func (s *server) logImport(ctx context.Context, r transcript.ImportReport) {
	for _, result := range r.Results {
		switch {
		case result.Error != "":
			s.Log.WarnContext(ctx, "not imported", "file", result.File, "error", result.Error)
		case result.Lost > 0:
			s.Log.WarnContext(ctx, "imported in part (stemma import --strict --dry-run FILE says why)", "file", result.File, "lost", result.Lost)
		default:
			s.Log.DebugContext(ctx, "imported", "session", result.SessionID, "entries", result.EntriesAdded)
		}
	}
}
