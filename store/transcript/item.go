package transcript

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/store"
)

// ItemsParams chooses a page of a session's items.
type ItemsParams struct {
	SessionID string
	// Last, if not 0, keeps only that many items from the end.
	Last int
	// Limit is the most items in the page; [store.MaxPageSize] by default.
	Limit int
	// Page is the Next of the page before. With it, Last has no effect.
	Page string
}

// ItemPage is part of a session's items, oldest first.
type ItemPage struct {
	Items []json.RawMessage `json:"items"`
	Next  string            `json:"next,omitempty"`
}

// Items returns a session's history as items of the OpenAI Agents SDK, each as
// it was sent. Messages that were added in any other way are among them. The cost
// of the last few does not depend on the history's length. A Page that has left
// the history is a [store.ErrConflict].
func Items(ctx context.Context, st *store.Store, p ItemsParams) (ItemPage, error) {
	switch {
	case p.Last < 0:
		return ItemPage{}, fault.Invalidf("last %d is negative", p.Last)
	case p.Limit < 0 || p.Limit > store.MaxPageSize:
		return ItemPage{}, fault.Invalidf("limit %d is not from 1 to %d", p.Limit, store.MaxPageSize)
	}
	p.Limit = cmp.Or(p.Limit, store.MaxPageSize)
	if p.Last > 0 && p.Page == "" {
		return lastItems(ctx, st, p)
	}
	page, size, lastID := ItemPage{Items: []json.RawMessage{}}, 0, ""
	for e, err := range st.History(ctx, store.HistoryParams{SessionID: p.SessionID, After: p.Page}) {
		if errors.Is(err, store.ErrNotFound) && p.Page != "" { // which a client would take for an empty session
			err = fault.Conflictf("%v (read the items from the start)", err)
		}
		if err != nil {
			return ItemPage{}, err
		}
		item := format.ItemOf(e)
		if item == nil {
			continue
		}
		if len(page.Items) == p.Limit || size >= store.MaxPageBytes {
			page.Next = lastID
			break
		}
		page.Items, size, lastID = append(page.Items, item), size+len(item), e.ID
	}
	return page, nil
}

// lastItems reads back from the end, and keeps the oldest pageful of what it has read.
func lastItems(ctx context.Context, st *store.Store, p ItemsParams) (ItemPage, error) {
	page, size, count := ItemPage{Items: []json.RawMessage{}}, 0, 0
	var ids []string
	for e, err := range backward(ctx, st, store.HistoryParams{SessionID: p.SessionID, Last: p.Last}) {
		if err != nil {
			return ItemPage{}, err
		}
		item := format.ItemOf(e)
		if item == nil {
			continue
		}
		page.Items, ids, size, count = append(page.Items, item), append(ids, e.ID), size+len(item), count+1
		for len(ids) > p.Limit || size-len(page.Items[0]) >= store.MaxPageBytes {
			size -= len(page.Items[0])
			page.Items, ids = page.Items[1:], ids[1:]
			page.Next = ids[0]
		}
		if count == p.Last {
			break
		}
	}
	slices.Reverse(page.Items)
	return page, nil
}
