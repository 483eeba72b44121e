package transcript

import (
	"context"
	"errors"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/store"
)

const channelMapReason = "imported from a channel map"

// importChannels opens each channel of a map and binds its native session.
func (im *importer) importChannels(ctx context.Context, src *source, name string) error {
	mappings, err := src.ChannelMap(name)
	if err == nil && im.Agent == "" {
		err = fault.Invalidf("this looks like a channel map, which does not say whose sessions it holds (give the agent, as in --agent claude)")
	}
	if err != nil {
		im.add(ImportResult{File: src.name(name), Format: FormatChannels}, inputError(err))
		return nil
	}
	im.hasOtherData = im.hasOtherData || len(mappings) == 0
	for _, m := range mappings {
		r := ImportResult{Channel: m.Channel, File: src.name(name), Format: FormatChannels}
		r.SessionID, r.Status, err = im.bind(ctx, m)
		im.add(r, err)
		if fatal(err) != nil {
			return err
		}
	}
	return nil
}

func (im *importer) bind(ctx context.Context, m format.Mapping) (sessionID string, _ ImportStatus, _ error) {
	if m.Channel == "" || m.NativeID == "" {
		return "", ImportFailed, fault.Invalidf("channel %.64q: the channel or its native session id is empty", m.Channel)
	}
	target := store.Target{Scope: im.Scope, Channel: m.Channel}
	bound, err := im.st.Binding(ctx, target, im.Agent)
	switch {
	case err == nil && bound.NativeID == m.NativeID:
		return bound.SessionID, ImportUnchanged, nil
	case err == nil:
		return bound.SessionID, ImportConflict, fault.Conflictf("channel %q is bound to %q, not %.600q (unbind it to take the new one)", m.Channel, bound.NativeID, m.NativeID)
	case !errors.Is(err, store.ErrNotFound):
		return "", ImportFailed, err
	case im.DryRun:
		return "", ImportCreated, nil
	}
	if err := im.pointAtHistory(ctx, m); err != nil {
		return "", ImportFailed, err
	}
	bound, err = im.st.SetBinding(ctx, store.SetBindingParams{
		Target: target, Agent: im.Agent, NativeID: m.NativeID, ExpectNative: new(""), Reason: channelMapReason,
	})
	return bound.SessionID, ImportCreated, err
}

// pointAtHistory opens a channel on the imported transcript of its native
// session, if there is one, so that the conversation can be rebuilt from it.
func (im *importer) pointAtHistory(ctx context.Context, m format.Mapping) error {
	session, err := im.st.Session(ctx, m.NativeID)
	if err == nil {
		_, err = im.st.SetChannel(ctx, store.SetChannelParams{
			Scope: im.Scope, Channel: m.Channel, SessionID: session.ID, ExpectSession: new(""), Reason: channelMapReason,
		})
	}
	switch {
	case errors.Is(err, store.ErrNotFound), errors.Is(err, store.ErrConflict):
		return nil // there is no transcript, or the channel has a session already
	case err == nil && session.Agent != im.Agent:
		_, err = im.st.UpdateSession(ctx, store.UpdateSessionParams{SessionID: session.ID, Agent: &im.Agent})
	}
	return err
}
