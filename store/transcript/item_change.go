package transcript

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/store"
)

// ItemAction is a way to change a session's items.
type ItemAction string

// The actions.
const (
	ItemsAdd           ItemAction = "add"            // add Items
	ItemsPop           ItemAction = "pop"            // drop the last item
	ItemsClear         ItemAction = "clear"          // drop every item, and forget the operation ids
	ItemsReplaceAll    ItemAction = "replace_all"    // drop every item, and add Items
	ItemsReplaceSuffix ItemAction = "replace_suffix" // drop the Expected items, and add Items
	ItemsReplaceCalls  ItemAction = "replace_calls"  // replace Calls
)

// ChangeItemsParams is a change to a session of the OpenAI Agents SDK.
type ChangeItemsParams struct {
	SessionID string     `json:"-"`
	Action    ItemAction `json:"action" enum:"add,pop,clear,replace_all,replace_suffix,replace_calls"`
	// Key makes the change safe to retry. OperationID, in its place, does so until the items are cleared.
	Key         string `json:"key,omitempty"`
	OperationID string `json:"operation_id,omitempty"`
	// Items may be spelt as in TypeScript or as in Python.
	Items []json.RawMessage `json:"items,omitempty"`
	// Expected makes it a [store.ErrConflict] if the last items have any other values.
	Expected []json.RawMessage `json:"expected,omitempty"`
	Calls    []CallReplacement `json:"calls,omitempty"`
	// Token is as in [store.AppendParams].
	Token string `json:"token,omitempty"`
}

// CallReplacement puts an item in place of the first function call with an id, and drops any others that have it.
type CallReplacement struct {
	CallID string          `json:"call_id"`
	Item   json.RawMessage `json:"item"`
}

// ItemChange is the outcome of a change.
type ItemChange struct {
	// Added and Dropped count entries, as in a splice.
	Added   int `json:"added"`
	Dropped int `json:"dropped"`
	// Popped is the item that a pop took, if there was one.
	Popped json.RawMessage `json:"popped,omitempty"`
	HeadID string          `json:"head_id,omitempty"`
	// Repeated says that the change had been made before, and that the rest is its outcome then.
	Repeated bool `json:"repeated,omitempty"`
}

// ChangeItems changes a session's items by one [store.Store.Splice], so it is
// atomic and erases nothing. Each item becomes one entry: a message, a tool call
// or result, reasoning, a compaction, or else one of type other. Adding items
// makes the session if it does not exist.
func ChangeItems(ctx context.Context, st *store.Store, p ChangeItemsParams) (ItemChange, error) {
	if err := p.check(); err != nil {
		return ItemChange{}, err
	}
	splice := store.SpliceParams{
		SessionID: p.SessionID, Entries: format.DecodeItems(p.Items), Create: len(p.Items) > 0 || p.OperationID != "",
		DropAll: p.Action == ItemsClear || p.Action == ItemsReplaceAll, ForgetOperations: p.Action == ItemsClear,
		Key: p.Key, OperationID: p.OperationID, Request: p.request(), Token: p.Token, Reason: "items: " + string(p.Action),
	}
	done, err := p.apply(ctx, st, splice)
	if errors.Is(err, store.ErrNotFound) && !splice.Create {
		return ItemChange{}, nil // a session that does not exist has no items to drop
	}
	if err != nil {
		return ItemChange{}, err
	}
	change := ItemChange{Added: len(done.Entries), Dropped: done.Dropped, HeadID: done.HeadID, Repeated: done.Repeated}
	if p.Action == ItemsPop && done.FirstDroppedID != "" {
		popped, err := st.Entry(ctx, p.SessionID, done.FirstDroppedID)
		change.Popped = format.ItemOf(popped)
		return change, err
	}
	return change, nil
}

func (p *ChangeItemsParams) check() error {
	takesItems := p.Action == ItemsAdd || p.Action == ItemsReplaceAll || p.Action == ItemsReplaceSuffix
	switch {
	case !takesItems && p.Action != ItemsPop && p.Action != ItemsClear && p.Action != ItemsReplaceCalls:
		return fault.Invalidf("action %.64q is not one of add, pop, clear, replace_all, replace_suffix, replace_calls", p.Action)
	case len(p.Items) > 0 && !takesItems:
		return fault.Invalidf("%s takes no items", p.Action)
	case len(p.Expected) > 0 && p.Action != ItemsReplaceSuffix:
		return fault.Invalidf("expected is only for replace_suffix")
	case len(p.Calls) > 0 && p.Action != ItemsReplaceCalls:
		return fault.Invalidf("calls is only for replace_calls")
	case p.OperationID != "" && strings.TrimSpace(p.OperationID) == "":
		return fault.Invalidf("operation_id is blank")
	}
	for i, item := range p.allItems() {
		if err := jsonio.Check(item); err != nil {
			return fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return nil
}

func (p *ChangeItemsParams) allItems() []json.RawMessage {
	items := slices.Concat(p.Items, p.Expected)
	for _, call := range p.Calls {
		items = append(items, call.Item)
	}
	return items
}

// request is what the change's key stands for. A key's retry is the same text; an
// operation is sent again by a host, which may spell its items another way.
func (p *ChangeItemsParams) request() string {
	var text strings.Builder
	fmt.Fprintln(&text, p.Action, len(p.Expected))
	for _, call := range p.Calls {
		fmt.Fprintf(&text, "%q\n", call.CallID)
	}
	for _, item := range p.allItems() {
		if p.OperationID != "" {
			text.WriteString(format.CanonicalItem(item))
		} else {
			text.Write(item)
		}
		text.WriteByte(0)
	}
	return text.String()
}

// apply works out what to drop from the history, and starts over if that changes meanwhile.
func (p *ChangeItemsParams) apply(ctx context.Context, st *store.Store, splice store.SpliceParams) (store.SpliceResult, error) {
	if p.Action == ItemsAdd || splice.DropAll {
		return st.Splice(ctx, splice)
	}
	for {
		planned, err := p.plan(ctx, st, splice)
		if errors.Is(err, errOtherSuffix) {
			earlier, failed := st.FindSplice(ctx, splice)
			if failed != nil || earlier.Repeated {
				return earlier, failed
			}
		}
		if err != nil {
			return store.SpliceResult{}, err
		}
		done, err := st.Splice(ctx, planned)
		if !errors.Is(err, store.ErrHeadMoved) {
			return done, err
		}
	}
}

var errOtherSuffix = fault.Conflictf("the session's last items are not the expected ones (read them again)")

func (p *ChangeItemsParams) plan(ctx context.Context, st *store.Store, splice store.SpliceParams) (store.SpliceParams, error) {
	count := len(p.Expected)
	switch p.Action {
	case ItemsPop:
		count = 1
	case ItemsReplaceCalls:
		return p.planCalls(ctx, st, splice)
	case ItemsReplaceSuffix:
		if count == 0 {
			return splice, nil
		}
	}
	var head store.Entry
	for e, err := range backward(ctx, st, store.HistoryParams{SessionID: p.SessionID, Last: count}) {
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return splice, err
		}
		if head.ID == "" {
			head = e
		}
		item := format.ItemOf(e)
		if item == nil {
			continue
		}
		if p.Action == ItemsReplaceSuffix && format.CanonicalItem(item) != format.CanonicalItem(p.Expected[count-1]) {
			break
		}
		splice.Drop, count = int(head.Seq-e.Seq+1), count-1
		if count == 0 {
			break
		}
	}
	if p.Action == ItemsReplaceSuffix && count > 0 {
		return splice, errOtherSuffix
	}
	splice.ExpectHead = &head.ID
	return splice, nil
}

// planCalls drops the history from the first call that is replaced, and adds the rest of it again.
func (p *ChangeItemsParams) planCalls(ctx context.Context, st *store.Store, splice store.SpliceParams) (store.SpliceParams, error) {
	var headID string
	var tail []store.Entry
	for e, err := range st.History(ctx, store.HistoryParams{SessionID: p.SessionID}) {
		if err != nil {
			return splice, err
		}
		headID = e.ID
		if tail != nil || slices.ContainsFunc(p.Calls, func(c CallReplacement) bool { return format.IsFunctionCall(e, c.CallID) }) {
			// A copy has its own id, and used no model.
			e.ID, e.Key, e.FirstKept, e.Usage = "", "", "", store.Usage{}
			tail = append(tail, e)
		}
	}
	splice.Drop, splice.ExpectHead = len(tail), &headID
	for _, call := range p.Calls {
		isCall := func(e store.Entry) bool { return format.IsFunctionCall(e, call.CallID) }
		first := slices.IndexFunc(tail, isCall)
		if first < 0 {
			continue
		}
		replacement := format.DecodeItems([]json.RawMessage{call.Item})[0]
		replacement.Time = tail[first].Time
		tail = slices.Insert(slices.DeleteFunc(tail, isCall), first, replacement)
	}
	splice.Entries = tail
	return splice, nil
}
