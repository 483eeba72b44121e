// Package e2e tests the stemma binary with the real Claude Code, Codex, Copilot,
// claude-agent-acp, OpenCode and pi, against a mock model. The tests have the
// build tag e2e; .ci/suites/agents installs the agents and runs them.
package e2e
