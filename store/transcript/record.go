package transcript

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"slices"

	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/store"
)

// AppendRecordsParams is a batch of records from the Claude Agent SDK.
type AppendRecordsParams struct {
	store.RecordKey
	// Key makes the batch safe to retry. Uuids alone cannot, as many records have none.
	Key     string            `json:"key,omitempty"`
	Records []json.RawMessage `json:"records"`
	// Token is as in [store.AppendParams].
	Token string `json:"token,omitempty"`
}

// AppendRecords adds records to their log, as [store.Store.AppendLog] describes.
// They become entries as in an import, and one that cannot be decoded is kept as
// an entry of type other. A record whose uuid the log has already is left out.
func AppendRecords(ctx context.Context, st *store.Store, p AppendRecordsParams) (store.AppendedRecords, error) {
	return st.AppendLog(ctx, store.AppendLogParams{
		RecordKey: p.RecordKey, Key: p.Key, Records: p.Records, Token: p.Token,
		Decode: func(end store.LogEnd) store.DecodedRecords { return format.DecodeBatch(p.RecordKey, end, p.Records) },
	})
}

// RecordPage is part of a log's records.
type RecordPage struct {
	SessionID string            `json:"session_id"`
	Records   []json.RawMessage `json:"records"`
	// Cursor marks where the page ends. Next is the same, if more follows.
	Cursor string `json:"cursor,omitempty"`
	Next   string `json:"next,omitempty"`
}

// Records returns a page of a log's records as they were sent, in the order that
// [store.Store.ReadLog] describes. Messages that were added to the session in any
// other way are among them, so that the SDK resumes the whole conversation.
// A main log that has been emptied ends in a stand-in, so that it resumes an empty one.
func Records(ctx context.Context, st *store.Store, p store.ReadLogParams) (RecordPage, error) {
	log, err := st.ReadLog(ctx, p)
	if err != nil {
		return RecordPage{}, err
	}
	page := RecordPage{SessionID: log.SessionID, Records: []json.RawMessage{}, Cursor: log.Cursor, Next: log.Next}
	var last string // the uuid of the latest record that has one
	for _, e := range log.Entries {
		record := format.RecordOf(e, p.NativeID, func() string {
			if last == "" {
				last, err = uuidBefore(ctx, st, log.SessionID, e.ID)
			}
			return last
		})
		if err != nil {
			return RecordPage{}, err
		}
		if record != nil {
			page.Records = append(page.Records, record)
		}
		last = cmp.Or(format.UUIDOf(e), last)
	}
	readBefore := p.Page != "" && len(log.Entries) == 0
	if log.Emptied && p.Subpath == "" && !readBefore {
		page.Records = append(page.Records, format.BlankRecord(p.NativeID))
	}
	return page, nil
}

func uuidBefore(ctx context.Context, st *store.Store, sessionID, entryID string) (string, error) {
	for e, err := range backward(ctx, st, store.HistoryParams{SessionID: sessionID, Before: entryID, Last: 8}) {
		if uuid := format.UUIDOf(e); err != nil || uuid != "" {
			return uuid, err
		}
	}
	return "", nil
}

// backward yields a history from its end, as it was when the loop began. It reads p.Last entries first.
func backward(ctx context.Context, st *store.Store, p store.HistoryParams) iter.Seq2[store.Entry, error] {
	const chunkSize = 256
	p.Last = min(p.Last, chunkSize)
	return func(yield func(store.Entry, error) bool) {
		for {
			var chunk []store.Entry
			for e, err := range st.History(ctx, p) {
				if err != nil {
					yield(store.Entry{}, err)
					return
				}
				chunk = append(chunk, e)
			}
			for _, e := range slices.Backward(chunk) {
				if !yield(e, nil) {
					return
				}
			}
			if len(chunk) == 0 || chunk[0].Seq == 1 {
				return
			}
			p.Before, p.Last = chunk[0].ID, min(2*p.Last, chunkSize)
		}
	}
}
