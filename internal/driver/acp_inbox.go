package driver

import (
	"encoding/json"
	"sync"
)

// inbox is an unbounded queue, so that a turn whose reader is slow does not
// hold up the other sessions of the process.
type inbox struct {
	mu      sync.Mutex
	items   []inboxItem
	waiting chan struct{}
	closed  chan struct{}
}

type inboxItem struct {
	update json.RawMessage
	ask    *permissionRequest
}

func (in *inbox) put(item inboxItem) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.items = append(in.items, item)
	select {
	case in.waiting <- struct{}{}:
	default:
	}
}

func (in *inbox) take() (items []inboxItem) {
	in.mu.Lock()
	defer in.mu.Unlock()
	items, in.items = in.items, nil
	return items
}
