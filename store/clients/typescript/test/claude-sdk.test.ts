// The real Claude Agent SDK and Claude Code, against the mock model. By default a turn is taken by a new
// process with an empty config folder, so whatever the model is told of earlier turns came from Stemma.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdir, mkdtemp, readdir, realpath } from "node:fs/promises";
import { join } from "node:path";
import { test, type TestContext } from "node:test";
import { promisify } from "node:util";
import { forkSession, listSessions, listSubagents, type Options, type SDKResultMessage } from "@anthropic-ai/claude-agent-sdk";
import type { Stemma } from "@stemma/client";
import { StemmaSessionStore } from "@stemma/client/claude";
import { firstOfEvery, killingRelay, relay } from "./relay.js";
import { all, built, firstLine, Server } from "./server.js";

interface Rig {
  server: Server;
  stemma: Stemma;
  /** What the SDK's functions need to work on the store. */
  inStore: { dir: string; sessionStore: StemmaSessionStore };
  model: { url: string };
  /** Takes a turn, and returns the SDK's session id. */
  turn: (prompt: string, options?: Options, env?: NodeJS.ProcessEnv) => Promise<string>;
  /** Returns the markers that the model got in the user's messages, when it was first asked about this one. */
  seen: (name: string) => Promise<string[] | undefined>;
  /** Has the model answer a marker by calling a tool. */
  callTool: (name: string, tool: string, input: object) => Promise<void>;
}

async function start(t: TestContext): Promise<Rig> {
  const server = await Server.start(t);
  const mock = server.spawn(built("MOCKMODEL_BIN"));
  const model = { url: await firstLine(mock.stdout) };
  const cwd = join(await realpath(server.dir), "work");
  await mkdir(cwd);

  return {
    server,
    model,
    stemma: server.client(),
    inStore: { dir: cwd, sessionStore: new StemmaSessionStore(server.client()) },
    async turn(prompt, options = {}, more = {}) {
      const env = {
        ...server.env,
        TMPDIR: server.dir,
        CLAUDE_CONFIG_DIR: await mkdtemp(join(server.dir, "config-")),
        ANTHROPIC_BASE_URL: model.url,
        ANTHROPIC_API_KEY: "made-up-key",
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
        DISABLE_AUTOUPDATER: "1",
        ...more,
      };
      const args = [join(import.meta.dirname, "claude-host.js"), prompt, JSON.stringify(options)];
      const { stdout } = await promisify(execFile)(process.execPath, args, { cwd, env, signal: t.signal });
      const result = JSON.parse(stdout) as SDKResultMessage;
      assert.equal(result.is_error, false, stdout);
      return result.session_id;
    },
    seen: async (name) => ((await (await fetch(`${model.url}/seen/${name}`)).json()) as string[][])[0],
    async callTool(name, tool, input) {
      const body = JSON.stringify([{ Tool: tool, Arguments: JSON.stringify(input) }]);
      assert.ok((await fetch(`${model.url}/script/${name}`, { method: "POST", body })).ok);
    },
  };
}

/** Returns the session's messages, as Stemma has decoded them. */
async function messages(stemma: Stemma, id: string): Promise<string[]> {
  const entries = await all(stemma.sessions.history(id));
  return entries.filter(({ type }) => type.endsWith("_message")).map(({ content }) => content);
}

test("the model gets every turn, though serve is killed during them", async (t) => {
  const { server, stemma, inStore, model, turn, seen } = await start(t);
  const resume = await turn("MARK_a");
  await turn("MARK_b", { resume }, { STEMMA_URL: await killingRelay(t, server, firstOfEvery(3)) });
  assert.deepEqual(await seen("b"), ["a", "b"]);
  assert.ok(server.kills > 0);

  // It is killed while the model thinks, and stays down until the host has gone.
  await turn("MARK_c", { resume }, { ANTHROPIC_BASE_URL: await relay(t, model, { before: () => server.kill() }) });
  assert.notDeepEqual(await readdir(join(server.home, "spool")), []);
  await assert.rejects(turn("MARK_refused", { resume }, { RETRY_SECONDS: "0" }), /Start it with `stemma serve`/);
  assert.equal(await seen("refused"), undefined);

  await server.start();
  await turn("MARK_d", { resume });
  assert.deepEqual(await seen("d"), ["a", "b", "c", "d"]);
  assert.deepEqual(await readdir(join(server.home, "spool")), []);
  assert.deepEqual(
    await messages(stemma, resume),
    ["a", "b", "c", "d"].flatMap((name) => [`MARK_${name}`, `reply to ${name}`]),
  );
  assert.deepEqual(
    (await listSessions(inStore)).map(({ sessionId, firstPrompt }) => [sessionId, firstPrompt]),
    [[resume, "MARK_a"]],
  );
  assert.equal((await all(stemma.search("MARK_c", { type: "user_message" })))[0]?.session_id, resume);
  await server.command("doctor");
});

test("a session that was emptied resumes as empty, and not from the SDK's own file", async (t) => {
  const { server, stemma, turn, seen } = await start(t);
  const sameFolder = { CLAUDE_CONFIG_DIR: await mkdtemp(join(server.dir, "config-")) };
  const resume = await turn("MARK_a", {}, sameFolder);
  await stemma.sessions.rewind(resume, { turns: 1 });
  await turn("MARK_b", { resume }, sameFolder);
  await stemma.sessions.clear(resume);
  await turn("MARK_c", { resume }, sameFolder);
  await turn("MARK_d", { resume }, sameFolder);

  assert.deepEqual([await seen("b"), await seen("c"), await seen("d")], [["b"], ["c"], ["c", "d"]]);
  assert.deepEqual(await messages(stemma, resume), ["MARK_c", "reply to c", "MARK_d", "reply to d"]);
  await server.command("doctor");
});

test("the SDK resumes a fork made in Stemma, with its sub-agents", async (t) => {
  const { server, stemma, inStore, turn, seen, callTool } = await start(t);
  await callTool("a", "Agent", { description: "Count", prompt: "MARK_sub1", subagent_type: "general-purpose" });
  const source = await turn("MARK_a");
  await turn("MARK_b", { resume: source });
  const [agent] = await listSubagents(source, inStore);

  const killing = server.client({ url: await killingRelay(t, server, firstOfEvery(2)) });
  const fork = await killing.sessions.fork(source, { turn: 1 });
  assert.deepEqual(await listSubagents(fork.id, inStore), [agent]);
  await callTool("c", "SendMessage", { to: agent, summary: "Go on", message: "MARK_sub2" });
  await turn("MARK_c", { resume: fork.id });

  assert.deepEqual(await seen("c"), ["a", "c"]);
  assert.deepEqual(await seen("sub2"), ["sub1", "sub2"]);
  const [child] = await all(stemma.sessions.list({ owner_id: source }));
  assert.deepEqual(await messages(stemma, child?.id ?? ""), ["MARK_sub1", "reply to sub1"]);
  assert.ok(!(await messages(stemma, source)).includes("MARK_c"));
  await server.command("doctor");
});

test("a fork that the SDK makes gets its provenance, and its usage is not counted again", async (t) => {
  const { server, stemma, inStore, turn, seen } = await start(t);
  const spent = (): Promise<unknown> => stemma.sql`SELECT sum(output_tokens) AS tokens FROM v_usage`;
  const source = await turn("MARK_a");
  assert.deepEqual(await spent(), [{ tokens: 20 }]);

  const byOption = await turn(
    "MARK_b",
    { resume: source, forkSession: true },
    { STEMMA_URL: await killingRelay(t, server, firstOfEvery(3)) },
  );
  const { sessionId: byFunction } = await forkSession(source, inStore);
  await inStore.sessionStore.flush();
  await turn("MARK_c", { resume: byFunction });

  assert.deepEqual(
    [await seen("b"), await seen("c")],
    [
      ["a", "b"],
      ["a", "c"],
    ],
  );
  for (const id of [byOption, byFunction]) assert.equal((await stemma.sessions.get(id)).source_id, source);
  assert.deepEqual(await messages(stemma, byOption), ["MARK_a", "reply to a", "MARK_b", "reply to b"]);
  assert.deepEqual(await spent(), [{ tokens: 60 }]);
  await server.command("doctor");
});
