import assert from "node:assert/strict";
import { type ChildProcess, spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { Readable, Writable } from "node:stream";
import { type TestContext, test } from "node:test";
import * as acp from "@agentclientprotocol/sdk/unstable"; // which has session/fork
import { binary, Host } from "./host.ts";

/** One process of stemma acp, and a client of it that allows every call. */
class Editor extends EventEmitter<{ update: [] }> {
  readonly process: ChildProcess;
  readonly agent: acp.ClientContext;
  private readonly exited: Promise<unknown[]>;
  private lines: string[] = [];

  constructor(t: TestContext, host: Host) {
    super();
    const child = spawn(binary, ["acp", "--agent", "forgetful", "--ask"], { env: host.env, cwd: host.user, stdio: ["pipe", "pipe", "inherit"] });
    this.process = child;
    this.exited = once(child, "exit");
    t.after(() => this.stop("SIGTERM"));
    this.agent = acp
      .client({ name: "editor" })
      .onNotification("session/update", ({ params }) => this.show(params.update))
      .onRequest("session/request_permission", ({ params }) => {
        this.lines.push(`asks ${params.toolCall.title}`);
        const optionId = params.options.find((option) => option.kind === "allow_once")?.optionId ?? "";
        return { outcome: { outcome: "selected", optionId } };
      })
      .connect(acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout) as ReadableStream<Uint8Array>)).agent;
  }

  static async start(t: TestContext, host: Host): Promise<Editor> {
    const editor = new Editor(t, host);
    const { agentCapabilities } = await editor.agent.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION });
    assert.ok(agentCapabilities?.loadSession && agentCapabilities.sessionCapabilities?.fork);
    return editor;
  }

  private show(update: acp.SessionUpdate): void {
    switch (update.sessionUpdate) {
      case "user_message_chunk":
      case "agent_message_chunk":
      case "agent_thought_chunk":
        this.lines.push(`${update.sessionUpdate.replace(/_message|_chunk/g, "")} ${update.content.type === "text" ? update.content.text : update.content.type}`);
        break;
      case "tool_call":
        this.lines.push(`call ${update.title}`);
        break;
      case "tool_call_update":
        this.lines.push(`call ${update.status}`);
    }
    this.emit("update");
  }

  /** Takes what has been shown since the last call. */
  shown(): string[] {
    return this.lines.splice(0);
  }

  async say(sessionId: string, text: string, ...more: acp.ContentBlock[]): Promise<acp.StopReason> {
    const { stopReason } = await this.agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text }, ...more] });
    return stopReason;
  }

  /** Returns the exit code. */
  async stop(signal: NodeJS.Signals): Promise<unknown> {
    this.process.kill(signal);
    const [code] = await this.exited;
    return code;
  }
}

test("a conversation outlives a kill in the middle of a turn", async (t) => {
  const host = new Host();
  const where: acp.NewSessionRequest = { cwd: host.cwd, mcpServers: [] };
  const first = await Editor.start(t, host);
  const { sessionId } = await first.agent.request("session/new", where);
  assert.equal(await first.say(sessionId, "#a TOOL"), "end_turn");
  assert.deepEqual(first.shown(), ["agent_thought Hm.", "call shell: make", "asks shell: make", "call in_progress", "call completed", "agent saw a"]);
  const lost = assert.rejects(first.say(sessionId, "#b WAIT"));
  await once(first, "update");
  await first.stop("SIGKILL");
  await lost;

  const second = await Editor.start(t, host);
  const { sessions } = await second.agent.request("session/list", { cwd: host.cwd });
  assert.deepEqual(sessions.map((s) => [s.sessionId, s.title]), [[sessionId, "#a TOOL"]]);
  await second.agent.request("session/load", { sessionId, ...where });
  assert.deepEqual(second.shown(), ["user #a TOOL", "agent_thought Hm.", "call shell: make", "call completed", "agent saw a", "user #b WAIT"]);

  await second.say(sessionId, "#c"); // it waits for the killed turn's lease to end
  assert.deepEqual(second.shown(), ["agent saw a b c"]);
  assert.deepEqual(host.column("SELECT outcome FROM v_turns ORDER BY started_at"), ["done", "interrupted", "done"]);
});

test("a fork has the conversation so far, and the client's cwd and servers", async (t) => {
  const host = new Host();
  const editor = await Editor.start(t, host);
  const source = await editor.agent.request("session/new", { cwd: host.user, mcpServers: [] });
  await editor.say(source.sessionId, "#a");
  const mcpServers: acp.McpServer[] = [
    { name: "local", command: "/bin/cat", args: ["-u"], env: [{ name: "KEY", value: "made-up" }] },
    { type: "http", name: "remote", url: "http://example.invalid/mcp", headers: [{ name: "X-Key", value: "made-up" }] },
  ];
  const fork = await editor.agent.request("session/fork", { sessionId: source.sessionId, cwd: host.cwd, mcpServers });
  await editor.say(source.sessionId, "#b");
  await editor.say(fork.sessionId, "#c", { type: "image", mimeType: "image/gif", data: btoa("GIF89a, more or less") });
  assert.deepEqual(editor.shown(), ["agent saw a", "agent saw a b", "agent saw a c image"]);

  await editor.say(fork.sessionId, "WHERE");
  assert.deepEqual(JSON.parse(editor.shown()[0].replace("agent ", "")), { cwd: host.cwd, mcpServers });
});

test("an imported session is listed, loaded and continued", async (t) => {
  const host = new Host();
  const id = "0198c0de-0000-7000-8000-000000000001";
  const common = { sessionId: id, cwd: host.cwd, timestamp: "2026-01-05T10:00:00Z" };
  const records = [
    { ...common, type: "user", uuid: "u1", parentUuid: null, message: { role: "user", content: "#a" } },
    { ...common, type: "assistant", uuid: "u2", parentUuid: "u1", message: { role: "assistant", content: [{ type: "text", text: "Noted." }] } },
  ];
  host.stemma("import", host.write(`.claude/projects/project/${id}.jsonl`, records.map((r) => JSON.stringify(r) + "\n").join("")));

  const editor = await Editor.start(t, host);
  const { sessions } = await editor.agent.request("session/list", { cwd: host.cwd });
  const { sessionId, cwd } = sessions[0];
  await editor.agent.request("session/load", { sessionId, cwd, mcpServers: [] });
  await editor.say(sessionId, "#b");
  assert.deepEqual(editor.shown(), ["user #a", "agent Noted.", "agent saw a b"]);
});

test("the connection outlives a cancel and bad input", async (t) => {
  const host = new Host();
  const editor = await Editor.start(t, host);
  const { sessionId } = await editor.agent.request("session/new", { cwd: host.cwd, mcpServers: [] });
  const waiting = editor.say(sessionId, "WAIT");
  await once(editor, "update");
  await editor.agent.notify("session/cancel", { sessionId });
  assert.equal(await waiting, "cancelled");

  await assert.rejects(editor.agent.request("session/resume", { sessionId: "nope", cwd: host.cwd }), { code: -32002 });
  await assert.rejects(editor.say(sessionId, "x".repeat(11 << 20)), { code: -32600, message: /limit/ });
  assert.equal(await editor.say(sessionId, "LONG"), "max_tokens");
  await editor.agent.request("session/close", { sessionId });
});

for (const signal of ["SIGTERM", "SIGHUP"] as const) {
  test(`${signal} records the running turn before the process ends`, async (t) => {
    const host = new Host();
    const editor = await Editor.start(t, host);
    const { sessionId } = await editor.agent.request("session/new", { cwd: host.cwd, mcpServers: [] });
    const interrupted = assert.rejects(editor.say(sessionId, "WAIT"), { code: -32800 });
    await once(editor, "update");
    assert.equal(await editor.stop(signal), 0);
    await interrupted;
    assert.deepEqual(host.column("SELECT outcome FROM v_turns"), ["interrupted"]);
  });
}
