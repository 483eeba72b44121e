package api

import (
	"slices"

	"github.com/stemma-store/stemma/store"
)

// needs declares what each operation needs of a scoped token. One that is not
// here is closed to them. The store then keeps the call inside the token's grant.
var needs = map[store.Access][]string{
	store.AccessRead: {
		"list-sessions", "get-session", "get-lineage", "export-session", "search", "follow-feed", "read-feed",
		"list-entries", "list-channel-entries", "stream-history", "get-entry", "get-tree", "get-context",
		"list-records", "list-record-logs", "list-items",
		"list-files", "get-file", "checkout-files",
		"list-channels", "get-channel", "get-cursor",
		"list-session-bindings", "list-channel-bindings", "get-session-binding", "get-channel-binding",
		"list-turns", "list-waiting-turns", "get-turn", "watch-turn", "list-approvals", "get-approval",
		"list-cron-tasks", "list-session-cron-tasks", "get-cron-task", "get-cron-outlook", "list-fires", "next-cron-times",
	},
	store.AccessWrite: {
		"create-session", "update-session", "archive-session", "unarchive-session", "clear-session", "delete-session", "fork-session",
		"append-entries", "append-channel-entries", "rewind-session", "rewind-channel",
		"append-records", "delete-records", "put-record-summary", "change-items", "splice-session",
		"put-file", "delete-file", "snapshot-files",
		"open-channel", "set-channel", "reset-channel", "close-channel", "set-cursor",
		"begin-turn", "renew-turn", "end-turn", "check-tool", "set-tool-result", "request-approval", "cancel-turn", "cancel-turns", "ack-turn",
		"add-cron-task", "pause-cron-task", "resume-cron-task", "delete-cron-task", "claim-fires", "renew-fire", "ack-fire",
	},
	store.AccessRun: {"run", "compact"},
}

func needOf(operation string) store.Access {
	for need, operations := range needs {
		if slices.Contains(operations, operation) {
			return need
		}
	}
	return store.AccessHome
}
