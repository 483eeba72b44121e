package mockmodel

import (
	"cmp"
	"fmt"
	"strings"
)

// check returns the error that a real provider would give for a request, if there is one.
func (s *Server) check(api api, req Request) (refusal Reply, invalid bool) {
	if limit := cmp.Or(s.context, DefaultContext); req.Tokens() > limit {
		return api.tooLong(req.Tokens(), limit), true
	}
	for _, item := range req.Items {
		text, issued := s.issued[item.Signature]
		switch {
		case item.Kind == Thinking && (!issued || item.Text != "" && item.Text != text):
			return api.foreignReasoning, true
		case (item.Kind == User || item.Kind == Assistant) && strings.TrimSpace(item.Text) == "":
			return Refusal("messages: text content blocks must contain non-whitespace text"), true
		}
	}
	if err := checkCalls(req.Items); err != nil {
		return Refusal(err.Error()), true
	}
	return Reply{}, false
}

// checkCalls wants each call to have an id of its own, and one result before the user speaks again.
func checkCalls(items []Item) error {
	used, open := map[string]bool{}, map[string]bool{}
	unanswered := func() error {
		for id := range open {
			return fmt.Errorf("`tool_use` ids were found without `tool_result` blocks immediately after: %s", id)
		}
		return nil
	}
	for _, item := range items {
		switch {
		case item.Kind == Call && used[item.CallID]:
			return fmt.Errorf("`tool_use` ids must be unique: %s", item.CallID)
		case item.Kind == Call:
			used[item.CallID], open[item.CallID] = true, true
		case item.Kind == Result && !open[item.CallID]:
			return fmt.Errorf("unexpected `tool_use_id` found in `tool_result` blocks: %s", item.CallID)
		case item.Kind == Result:
			delete(open, item.CallID)
		case item.Kind == User && len(open) > 0:
			return unanswered()
		}
	}
	return unanswered()
}
