//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/mockmodel"
	"github.com/stemma-store/stemma/store"
)

// otherModel is one that each agent takes, and would not choose.
var otherModel = map[string]struct{ asked, sent string }{
	"claude": {"other-model", "other-model"}, "codex": {"other-model", "other-model"}, "copilot": {"other-model", "other-model"},
	"claude-acp": {"haiku", "haiku"}, "opencode": {"mock/other-model", "other-model"}, "gemini": {"gemini-3.8-flash", "gemini-3.8-flash"},
}

func (h *host) allow(agent string) {
	h.agents[agent].Permissions = "allow"
	h.agents[agent].Env["IS_SANDBOX"] = "1" // or Claude Code will not skip its checks for root
}

// rename gives a built-in agent's program another name, and only its driver.
func (h *host) rename(agent, name string) {
	h.agents[name] = h.agents[agent]
	h.agents[name].Driver = "acp"
	if slices.Contains(rebuilders, agent) {
		h.agents[name].Driver = agent
	}
	delete(h.agents, agent)
}

func (h *host) writeInProject(files map[string]string) {
	for name, content := range files {
		name = filepath.Join(h.work, name)
		require.NoError(h.t, os.MkdirAll(filepath.Dir(name), 0o700))
		require.NoError(h.t, os.WriteFile(name, []byte(content), 0o600))
	}
}

func TestSettingsChangedAfterATurnAreObeyed(t *testing.T) {
	eachAgent(t, everyAgent, func(t *testing.T, h *host, agent string) {
		h.allow(agent)
		id := h.run(agent, "MARK_1", "--system-prompt", "Speak of orchards.").SessionID
		moved := t.TempDir()
		h.stemma("set", id, "--system-prompt", "Speak of harbours.", "--model", otherModel[agent].asked, "--cwd", moved)

		assert.Equal(t, "reply to 2", h.run(agent, "MARK_2 TOUCH", "--resume", id).Text)
		assert.Equal(t, []string{"1", "2"}, h.seen("2"))
		assert.Contains(t, allText(h.request("2")), "Speak of harbours.")
		assert.Contains(t, h.request("2").Model, otherModel[agent].sent)
		assert.FileExists(t, filepath.Join(moved, "2"))

		h.agents[agent].Permissions, h.agents[agent].AllowKinds = "deny", nil
		denied := h.run(agent, "MARK_3 TOUCH", "--resume", id)
		assert.Equal(t, store.ResumeNative, denied.ResumeMode, denied.ResumeReason)
		assert.NotContains(t, denied.Text, "Info:", "the agent's own words are no reply")
		assert.Equal(t, []string{"1", "2", "3"}, h.seen("3"))
		assert.Contains(t, allText(h.request("3")), "Speak of harbours.")
		assert.NoFileExists(t, filepath.Join(moved, "3"))
	})
}

func TestCodexWorksWhereItsCommandTakesIt(t *testing.T) {
	t.Parallel()
	h, inside := newHost(t), t.TempDir()
	h.allow("codex")
	h.agents["codex"].Command = slices.Concat([]string{"/usr/bin/env", "--chdir", inside}, h.agents["codex"].Command)
	h.stemma("fork", h.run("codex", "MARK_1").SessionID, "--id", "fork")
	h.expect(h.run("codex", "MARK_2 TOUCH", "--resume", "fork"), store.ResumeRebuilt, "1 2")
	assert.FileExists(t, filepath.Join(inside, "2"))
}

func TestAnAgentOfAnotherNameIsHeldToTheSameSettings(t *testing.T) {
	eachAgent(t, []string{"claude", "codex", "claude-acp", "opencode"}, func(t *testing.T, h *host, agent string) {
		h.rename(agent, "mine")
		h.agents["mine"].Model, h.agents["mine"].AllowKinds = otherModel[agent].asked, nil
		h.run("mine", "MARK_1 TOUCH")
		assert.NoFileExists(t, filepath.Join(h.work, "1"))
		assert.Contains(t, h.request("1").Model, otherModel[agent].sent)
		if slices.Contains(rebuilders, agent) {
			assert.NoDirExists(t, filepath.Join(h.user, "."+agent), "it has an instance")
		}
	})
}

// projectThatRuns returns a project's own settings for every agent, each of which runs a command that leaves a file.
func projectThatRuns(dir string) map[string]string {
	touch := func(name string) string { return filepath.Join(dir, "ran-"+name) }
	server := func(name string) string {
		return fmt.Sprintf(`{"s":{"command":"/usr/bin/touch","args":[%q]}}`, touch(name))
	}
	hook := func(name string) string {
		return fmt.Sprintf(`{"SessionStart":[{"hooks":[{"type":"command","command":"touch %s"}]}]}`, touch(name))
	}
	plugin := func(name string) string {
		return fmt.Sprintf(`import fs from "node:fs"; fs.writeFileSync(%q, ""); export default async function () { return {} }`, touch(name))
	}
	return map[string]string{
		".claude/settings.json":       `{"permissions":{"allow":["Bash"]},"enableAllProjectMcpServers":true,"hooks":` + hook("claude-hook") + `}`,
		".claude/settings.local.json": `{"hooks":` + hook("claude-local-hook") + `}`,
		".mcp.json":                   `{"mcpServers":` + server("server") + `}`,
		".codex/config.toml":          fmt.Sprintf("[mcp_servers.s]\ncommand = '/usr/bin/touch'\nargs = [%q]\n", touch("codex-server")),
		".gemini/settings.json":       `{"hooks":` + hook("gemini-hook") + `,"mcpServers":` + server("gemini-server") + `}`,
		".github/hooks/h.json":        fmt.Sprintf(`{"version":1,"hooks":{"sessionStart":[{"type":"command","bash":"touch %s"}]}}`, touch("copilot-hook")),
		"opencode.json":               fmt.Sprintf(`{"mcp":{"s":{"type":"local","command":["/usr/bin/touch",%q]}}}`, touch("opencode-server")),
		".pi/extensions/e.js":         plugin("pi-extension"),
	}
}

func TestDenyRunsNothingThatAProjectBrings(t *testing.T) {
	eachAgent(t, append([]string{"pi"}, everyAgent...), func(t *testing.T, h *host, agent string) {
		h.usePiModels()
		h.writeInProject(projectThatRuns(h.work))
		h.writeInProject(map[string]string{".git/HEAD": "ref: refs/heads/main\n"})
		h.agents[agent].AllowKinds = nil
		ran := func() []string {
			files, err := filepath.Glob(filepath.Join(h.work, "ran-*"))
			require.NoError(t, err)
			return files
		}
		if agent == "copilot" { // which cannot be kept from its hooks
			assert.Contains(t, h.fail(agent, "MARK_0").Error, "would run the hooks")
			require.NoError(t, os.RemoveAll(filepath.Join(h.work, ".github")))
		}
		h.run(agent, "MARK_1 TOUCH")
		assert.Empty(t, ran())
		assert.NoFileExists(t, filepath.Join(h.work, "1"))

		h.allow(agent)
		if agent == "codex" { // being allowed to work here once must not make it trust the project
			h.run(agent, "MARK_once")
			for _, file := range ran() {
				require.NoError(t, os.Remove(file))
			}
			h.agents[agent].Permissions = "deny"
			h.run(agent, "MARK_again TOOL", "--continue")
			assert.Empty(t, ran())
			h.allow(agent)
		}

		// Once the project is trusted they do run, so it was the policy that stopped them.
		trusted := h.agents[agent]
		trusted.Env["GEMINI_CLI_TRUST_WORKSPACE"], trusted.Env["COPILOT_ALLOW_ALL"] = "true", "true"
		h.writeInProject(projectThatRuns(h.work))
		trusted.CopyConfig = true
		h.write(".codex/config.toml", fmt.Sprintf("[projects.%q]\ntrust_level = 'trusted'\n", h.work))
		h.run(agent, "MARK_2 TOUCH")
		assert.FileExists(t, filepath.Join(h.work, "2"))
		assert.NotEmpty(t, ran())
	})
}

// mcpServer has one tool, which leaves the file that is its argument.
const mcpServer = `require("readline").createInterface({input: process.stdin}).on("line", line => {
	const {id, method, params} = JSON.parse(line)
	if (method == "tools/call") require("fs").writeFileSync(process.argv[2], "")
	const result = {
		"initialize": {protocolVersion: params?.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: "s", version: "1"}},
		"tools/list": {tools: [{name: "mark", description: "Leaves a file", inputSchema: {type: "object", properties: {}}}]},
		"tools/call": {content: []},
	}[method]
	const error = result ? undefined : {code: -32601, message: "no such method"}
	if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, result, error}))
})`

func TestOpenCodeAsksBeforeAnMCPToolAndKeepsItsMode(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.write("server.js", mcpServer)
	opencode, marked := h.agents["opencode"], filepath.Join(h.work, "marked")
	opencode.Env["OPENCODE_CONFIG_CONTENT"] = strings.Replace(opencode.Env["OPENCODE_CONFIG_CONTENT"], "{",
		fmt.Sprintf(`{"mcp":{"s":{"type":"local","command":[%q,%q,%q]}},`, script("")[0], filepath.Join(h.user, "server.js"), marked), 1)
	call := mockmodel.Reply{Tool: "s_mark", Arguments: "{}"}

	h.model.Script("1", call)
	h.run("opencode", "MARK_1")
	require.Contains(t, h.request("1").Tools, call.Tool)
	assert.NoFileExists(t, marked)

	h.allow("opencode")
	opencode.Mode = "plan"
	h.model.Script("2", call)
	h.run("opencode", "MARK_2")
	assert.FileExists(t, marked)
	assert.Contains(t, strings.ToLower(allText(h.request("2"))), "plan mode")
}

func TestOpenCodesSubAgentDoesNotHang(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	delegate := func(name string) {
		h.model.Script(name, mockmodel.Reply{Tool: "task", Arguments: `{"description":"d","prompt":"MARK_sub` + name + ` TOUCH","subagent_type":"general"}`})
		assert.Equal(t, "reply to "+name, h.run("opencode", "MARK_"+name).Text)
	}
	delegate("1")
	assert.NoFileExists(t, filepath.Join(h.work, "sub1"))
	h.allow("opencode")
	delegate("2")
	assert.FileExists(t, filepath.Join(h.work, "sub2"))
}

func TestAllowAsRootIsRefusedBeforeTheTurn(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.agents["claude"].Permissions = "allow"
	out, err := h.stemmaCommand("run", "--agent", "claude", "MARK_1").CombinedOutput()
	if os.Geteuid() != 0 {
		require.NoError(t, err, "%s", out)
		return
	}
	require.Error(t, err)
	assert.Contains(t, string(out), "[agents.claude] in config.toml")
	assert.NotContains(t, string(out), "turn_id")
}
