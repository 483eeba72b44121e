import assert from "node:assert/strict";
import { createHash, randomUUID } from "node:crypto";
import { on } from "node:events";
import { watch } from "node:fs";
import { copyFile, mkdir, readdir, readFile, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, test, type TestContext } from "node:test";
import { foldSessionSummary, type SessionStoreEntry } from "@anthropic-ai/claude-agent-sdk";
import { runSessionStoreConformance } from "@anthropic-ai/claude-agent-sdk/testing";
import { InvalidError, TooLargeError, UnauthorizedError, UnreachableError, type StemmaOptions } from "@stemma/client";
import { StemmaSessionStore } from "@stemma/client/claude";
import { firstOfEvery, killingRelay, relay } from "./relay.js";
import { Server } from "./server.js";

const key = { projectKey: "orchard", sessionId: randomUUID() };
/** Like two in five of the SDK's own, these have no uuid, so only a batch's key keeps them from being doubled. */
const records = (...names: string[]): SessionStoreEntry[] => names.map((name) => ({ type: "x", name }));
const spooled = (server: Server): Promise<string[]> => readdir(join(server.home, "spool"));

function storeOf(server: Server, options?: StemmaOptions, warnings: string[] = []): StemmaSessionStore {
  return new StemmaSessionStore(server.client(options), { onWarning: (message) => warnings.push(message) });
}

function conformance(title: string, makeStore: (t: TestContext) => Promise<StemmaSessionStore>): void {
  describe(title, () => {
    let current: TestContext;
    let passed = 0;
    runSessionStoreConformance(() => makeStore(current), {
      test: (name, run) =>
        test(name, async (t) => {
          current = t;
          await run();
          passed++;
        }),
    });
    test("14 of 14, with no method left out", () => {
      assert.equal(passed, 14);
      // The suite passes the case of a method that is missing.
      for (const name of ["listSessions", "listSessionSummaries", "delete", "listSubkeys"])
        assert.ok(name in StemmaSessionStore.prototype);
    });
  });
}

conformance("the SDK's conformance suite", async (t) => storeOf(await Server.start(t)));

conformance("the SDK's conformance suite, with serve killed before it answers every third write", async (t) => {
  const server = await Server.start(t);
  return storeOf(server, { url: await killingRelay(t, server, firstOfEvery(3)) });
});

test("batches wait in private files while serve is down, and another store's load delivers them in order", async (t) => {
  const server = await Server.start(t, { socket: true });
  const warnings: string[] = [];
  // This one never learns of the next start, like a process that has ended.
  const first = storeOf(server, { url: await relay(t, { url: `unix:${server.dir}/gone` }, {}), retrySeconds: 0 }, warnings);
  await storeOf(server).append(key, records("0"));
  await server.kill();

  const names = Array.from({ length: 12 }, (_, i) => String(i + 1));
  await Promise.all(names.map((name) => first.append(key, records(name))));
  await first.append({ ...key, subpath: "subagents/agent-a" }, records("\ud83d"));
  await assert.rejects(first.load(key), UnreachableError);
  await assert.rejects(first.load({ ...key, sessionId: "never written" }), UnreachableError);
  assert.equal(warnings.length, 1);
  assert.equal((await stat(join(server.home, "spool"))).mode & 0o777, 0o700);
  for (const name of await spooled(server)) assert.equal((await stat(join(server.home, "spool", name))).mode & 0o777, 0o600);

  await server.start();
  const loads = await Promise.all([storeOf(server).load(key), storeOf(server).load(key)]);
  assert.deepEqual(loads, [records("0", ...names), records("0", ...names)]);
  assert.deepEqual(await storeOf(server).load({ ...key, subpath: "subagents/agent-a" }), records("\ud83d"));
  assert.deepEqual(await spooled(server), []);
});

test("a store delivers its spool by itself once serve is back", async (t) => {
  const server = await Server.start(t, { socket: true });
  await server.kill();
  await storeOf(server).append(key, records("a"));
  const watcher = watch(join(server.home, "spool"));
  t.after(() => watcher.close());
  const changes = on(watcher, "change");
  await server.start();
  while ((await spooled(server)).length > 0) await changes.next();
  assert.deepEqual(await storeOf(server).load(key), records("a"));
});

test("wrong settings lose nothing, and never read as an empty session", async (t) => {
  const server = await Server.start(t);
  const wrongToken = storeOf(server, { token: "made-up" });
  await wrongToken.append(key, records("a"));
  await assert.rejects(wrongToken.load(key), UnauthorizedError);
  await assert.rejects(storeOf(server, { url: "no URL" }).load(key), /the URL is not/);
  await assert.rejects(storeOf(server, { url: `${server.url}/elsewhere` }).load({ ...key, sessionId: "b" }), { status: 404 });
  await assert.rejects(storeOf(server).append({ ...key, sessionId: "" }, records("b")), InvalidError);

  const noSpool = new StemmaSessionStore(server.client({ token: "made-up" }), { spoolDir: join(server.home, "token", "spool") });
  await assert.rejects(noSpool.append(key, records("c")), { code: "ENOTDIR" });
  await storeOf(server).flush();
  assert.deepEqual(await spooled(server), []);
  assert.deepEqual(await storeOf(server).load(key), records("a"));
});

test("a spooled batch is delivered once, and a damaged one is set aside", async (t) => {
  const server = await Server.start(t);
  const locked = storeOf(server, { token: "made-up" });
  for (const name of ["a", "b", "c"]) await locked.append(key, records(name));
  const [a = "", b = ""] = (await spooled(server)).sort().map((name) => join(server.home, "spool", name));
  await copyFile(a, a.replace(/\.json$/, "-copy.json"));
  await writeFile(b, '{"key": "cut sho');

  const warnings: string[] = [];
  assert.deepEqual(await storeOf(server, {}, warnings).load(key), records("a", "c"));
  assert.deepEqual(warnings, [
    `A batch of records cannot be delivered, and is kept as ${b}.refused: the file is not a batch of records`,
  ]);
  assert.equal((await spooled(server)).length, 1);
});

test("the spool's files are those of the Python client", async (t) => {
  const server = await Server.start(t);
  const pear = { projectKey: "梨", sessionId: "s", subpath: "sub" };
  const prefix = ["梨", "s"].map((id) => createHash("sha256").update(id).digest("hex").slice(0, 16)).join("-");
  const fromPython = String.raw`{"key":"k","project":"\u68a8","session_id":"s","records":[{"type":"x","name":"\ud83d"}],"subpath":"sub"}`;
  await mkdir(join(server.home, "spool"));
  await writeFile(join(server.home, "spool", `${prefix}-0000000001-k.json`), fromPython);

  await storeOf(server, { token: "made-up" }).append(pear, records("b"));
  const [, name = ""] = (await spooled(server)).sort();
  const { key, ...batch } = JSON.parse(await readFile(join(server.home, "spool", name), "utf8")) as { key: string };
  assert.equal(name, `${prefix}-0000000002-${key}.json`);
  assert.deepEqual(batch, { project: "梨", session_id: "s", subpath: "sub", records: records("b") });
  assert.deepEqual(await storeOf(server).load(pear), records("\ud83d", "b"));
});

test("a deleted session does not come back from the spool", async (t) => {
  const server = await Server.start(t);
  await storeOf(server, { token: "made-up" }).append(key, records("a"));
  await storeOf(server).delete(key);
  assert.equal(await storeOf(server).load(key), null);
});

test("a batch past the limit of a request goes in parts", async (t) => {
  const server = await Server.start(t);
  const store = storeOf(server);
  const repeated = { type: "x", uuid: "stored once" };
  const many = [...records("first"), ...Array<SessionStoreEntry>(100_000).fill(repeated), ...records("last")];
  const whole = { project: key.projectKey, native_id: key.sessionId, records: many };
  await assert.rejects(server.client().call("append-records", { body: whole }), TooLargeError);
  await store.append(key, many);
  assert.deepEqual(await store.load(key), [many[0], repeated, many.at(-1)]);
});

test("a record past the limit of an entry is kept aside, and those around it are delivered once", async (t) => {
  const server = await Server.start(t);
  const store = storeOf(server);
  await store.append(key, records("x".repeat(65 << 20), "after"));
  assert.deepEqual(await store.load(key), records("after"));
  assert.match((await spooled(server)).join(), /^[^,]+\.refused$/);
});

test("a summary is folded from new records only, and again after a rewind", async (t) => {
  const server = await Server.start(t);
  const reads: string[] = [];
  const url = await relay(t, server, {
    before: ({ url = "" }) => Promise.resolve(void (url.startsWith("/v1/records?") && reads.push(url))),
  });
  const store = storeOf(server, { url });
  const expect = async (): Promise<void> => {
    const whole = foldSessionSummary(undefined, key, (await storeOf(server).load(key)) ?? []);
    const [summary] = await store.listSessionSummaries(key.projectKey);
    assert.deepEqual(summary?.data, whole.data);
  };
  const turn = (content: string): SessionStoreEntry[] => [
    { type: "user", uuid: randomUUID(), message: { role: "user", content } },
    { type: "custom-title", customTitle: content },
  ];

  await store.append(key, turn("Pears"));
  await expect();
  await expect();
  await store.append(key, turn("Plums"));
  await expect();
  assert.deepEqual(
    reads.map((url) => url.includes("page=")),
    [false, true],
  );
  await server.client().sessions.rewind(key.sessionId, { turns: 1 });
  await expect();
});
