package driver

import "strings"

// Codex's newer models call most tools from a script. The rollout then has one call and one
// result for the script, and for each call nested in it only an item that says how it ended.

// scriptFailed begins the result of a script that threw.
const scriptFailed = "Script failed"

// runsScript reports whether a tool starts a script, or waits for the rest of one.
func runsScript(tool string) bool { return tool == "exec" || tool == "wait" }

// isNested reports whether an item is that of a call which a script made.
func isNested(itemID string) bool { return strings.HasPrefix(itemID, "exec-") }
