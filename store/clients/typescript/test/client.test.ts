import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { test } from "node:test";
import { inspect, promisify } from "node:util";
import {
  BusyError,
  ConflictError,
  FellBehindError,
  ForbiddenError,
  InvalidError,
  NotFoundError,
  PreconditionFailedError,
  TooLargeError,
  UnauthorizedError,
  UnreachableError,
  type Entry,
  type NewEntry,
  type Stemma,
} from "@stemma/client";
import { all, contents, Server } from "./server.js";

const says = (...texts: string[]): NewEntry[] => texts.map((content) => ({ type: "user_message", content }));

test("with no arguments, a client finds the home's server and token", async (t) => {
  const [server, other] = await Promise.all([Server.start(t), Server.start(t, { socket: true })]);
  const token = await readFile(join(other.home, "token"), "utf8");
  const create = async (id: string, env: NodeJS.ProcessEnv): Promise<unknown> => {
    const script = `import { Stemma } from "@stemma/client"; await new Stemma().sessions.create({ id: "${id}" })`;
    return promisify(execFile)(process.execPath, ["--input-type=module", "--eval", script], { env: { ...server.env, ...env } });
  };
  await create("by-user-home", {});
  await create("by-stemma-home", { STEMMA_HOME: other.home });
  await create("by-url", { STEMMA_URL: other.url, STEMMA_TOKEN: token });

  const ids = async (stemma: Stemma): Promise<string[]> => (await all(stemma.sessions.list())).map(({ id }) => id).sort();
  assert.deepEqual(await ids(server.client()), ["by-user-home"]);
  assert.deepEqual(await ids(server.client({ url: other.url, token })), ["by-stemma-home", "by-url"]);
});

test("a service that is not running says how to start it, and no error holds the token", async (t) => {
  const server = await Server.start(t, { socket: true });
  const token = await readFile(join(server.home, "token"), "utf8");
  const stemma = server.client({ token, retrySeconds: 0 });
  await assert.rejects(server.client({ token: "made-up" }).sessions.get("a"), UnauthorizedError);
  await assert.rejects(server.client({ url: "localhost:1" }).sessions.get("a"), /the URL is not http/);
  await assert.rejects(server.client({ token: "two\nlines" }).sessions.get("a"), /not printable ASCII/);

  await server.kill();
  const error: unknown = await stemma.sessions.create().catch((error: unknown) => error);
  assert.ok(error instanceof UnreachableError);
  assert.match(error.message, /not reachable at unix:.*`stemma serve`/);
  assert.equal(error.maybeSent, false);
  assert.ok(!inspect([error, stemma], { depth: null, showHidden: true }).includes(token));

  await rm(join(server.home, "token"));
  await assert.rejects(server.client({ retrySeconds: 0 }).sessions.get("a"), /no token in .*`stemma serve`/);
});

test("errors are typed by the problem's code", async (t) => {
  const stemma = (await Server.start(t)).client();
  await stemma.sessions.create({ id: "a" });
  await assert.rejects(stemma.sessions.get("b"), {
    name: "NotFoundError",
    code: "not_found",
    status: 404,
    message: /"b" does not exist/,
  });
  await assert.rejects(stemma.sessions.create({ id: "a" }), ConflictError);
  await assert.rejects(stemma.sessions.rewind("a", {}), InvalidError);
  await assert.rejects(stemma.sessions.get(""), /id is empty/);
  await assert.rejects(stemma.sessions.get("\ud83d"), /half of a surrogate pair/);
  await assert.rejects(stemma.sessions.delete("b"), NotFoundError);
  await assert.rejects(stemma.feed({ after: "999999" }).next(), FellBehindError);
  await stemma.turns.take({ session_id: "a", prompt: "first" }, async () => {
    await assert.rejects(
      stemma.turns.take({ session_id: "a", prompt: "second", no_wait: true }, () => "never"),
      BusyError,
    );
    await assert.rejects(stemma.sessions.append("a", says("x"), {}, { retrySeconds: 0 }), { code: "busy", retryAfter: 1 });
  });
});

test("a scoped token reaches its own session, and no route that it was not granted", async (t) => {
  const server = await Server.start(t);
  await server.client().sessions.create({ id: "a" });
  const { token } = JSON.parse(await server.command("token", "create", "--session", "a", "--json")) as { token: string };
  const guest = server.client({ token });
  assert.equal((await guest.sessions.append("a", says("one"))).added, 1);
  await assert.rejects(guest.sql("SELECT 1"), ForbiddenError);
});

test("a body that is refused unread is too large, not an outage", async (t) => {
  const stemma = (await Server.start(t)).client();
  await assert.rejects(stemma.sessions.append("a", says("x".repeat(129 << 20)), { create: true }), TooLargeError);
});

test("any text is an id, and stays text", async (t) => {
  const stemma = (await Server.start(t)).client();
  for (const id of ["team/a", "..", ".", "a?b=c#d", "100%25 + é😀", "x' OR '1'='1"]) {
    const content = `${id}\n\r\u2028data: {}`;
    const channel = await stemma.channels.open({ channel: id, scope: id }, { session: { id } });
    await stemma.channels.append(channel, says(content));
    assert.deepEqual(await contents(stemma.sessions.history(id)), [content]);
    assert.deepEqual(await stemma.sql`SELECT content FROM v_history WHERE session_id = ${id}`, [{ content }]);
    for await (const { entry } of stemma.feed({ after: "oldest", session_id: id, kind: ["entries_appended", "turn_ended"] })) {
      assert.equal(entry?.content, content);
      break;
    }
  }
});

test("lists follow their pages", async (t) => {
  const stemma = (await Server.start(t)).client();
  const texts = ["pear 1", "pear 2", "pear 3", "pear 4", "pear 5"];
  const channel = await stemma.channels.open("orchard");
  await stemma.sessions.append(channel.session_id, says(...texts));
  const fork = await stemma.sessions.fork(channel.session_id, { turn: 2 });

  assert.deepEqual(await contents(stemma.channels.history("orchard", { limit: 2 })), texts);
  assert.deepEqual(await contents(stemma.sessions.history(channel.session_id, { last: 3, limit: 2 })), texts.slice(2));
  assert.deepEqual(await contents(await stemma.call("stream-history", { path: { id: fork.id } })), texts.slice(0, 2));
  assert.equal((await all(stemma.sessions.list({ limit: 1 }))).length, 2);
  assert.equal((await all(stemma.search("pear", { limit: 2 }))).length, 5);
  assert.deepEqual(
    (await stemma.sessions.lineage(fork.id)).map(({ id }) => id),
    [channel.session_id, fork.id],
  );
});

test("SQL takes values, and never gives part of a result", async (t) => {
  const stemma = (await Server.start(t)).client();
  const rows =
    await stemma.sql`SELECT 1 -${-2} AS n, hex(${"a\0'"}) AS text, hex(${Uint8Array.of(255)}) AS bytes, ${null} AS none, ${true} AS yes`;
  assert.deepEqual(rows, [{ n: 3, text: "610027", bytes: "FF", none: null, yes: 1 }]);
  await assert.rejects(stemma.sql`SELECT ${NaN}`, InvalidError);
  await assert.rejects(stemma.sql("VALUES (1), (2)", { max_rows: 1 }), TooLargeError);
});

test("files go both ways, as bytes or as a stream", async (t) => {
  const { sessions, files } = (await Server.start(t)).client();
  const { id } = await sessions.create();
  const first = await files.put(id, "notes/a.json", '{"a": 1}', { if_none_match: "*" });
  assert.equal(String(await files.get(id, "notes/a.json")), '{"a": 1}');
  await files.put(id, "notes/a.json", Readable.from([Buffer.of(0), Buffer.of(255)]), { if_match: first.sha256 });
  await assert.rejects(files.delete(id, "notes/a.json", { if_match: first.sha256 }), PreconditionFailedError);

  const unreadable = new Readable({ read: (): unknown => unreadable.destroy(new Error("the source broke")) });
  await assert.rejects(files.put(id, "notes/a.json", unreadable), { message: "the source broke" });
  assert.deepEqual(await files.get(id, "notes/a.json"), Buffer.of(0, 255));
  await files.delete(id, "notes/a.json");
  assert.deepEqual(await all(files.list(id)), []);
});

test("a signal ends a wait with its own reason", async (t) => {
  const server = await Server.start(t, { socket: true });
  const stemma = server.client({ retrySeconds: Infinity });
  const signal = (): AbortSignal => AbortSignal.timeout(50);
  await assert.rejects(stemma.feed({}, { signal: signal() }).next(), { name: "TimeoutError" });
  await assert.rejects(stemma.cron.claim({ wait_seconds: 60 }, { signal: signal() }), { name: "TimeoutError" });
  await assert.rejects(
    stemma.cron.claim({ wait_seconds: 60 }, { timeoutSeconds: 0.05, retrySeconds: 0 }),
    /silent for 0.05 seconds/,
  );
  await server.kill();
  await assert.rejects(stemma.sessions.get("a", { signal: signal() }), { name: "TimeoutError" });
});

/** The compiler checks this, and nothing calls it. */
export async function types(stemma: Stemma): Promise<void> {
  (await stemma.call("get-entry", { path: { id: "a", entry: "b" } })) satisfies Entry;
  (await stemma.call("export-session", { path: { id: "a" } })) satisfies AsyncIterable<Uint8Array>;
  (await stemma.call("doctor", {})).damaged satisfies boolean;
  // @ts-expect-error: there is no such operation
  await stemma.call("get-weather", {});
  // @ts-expect-error: the path is required
  await stemma.call("get-session", {});
  // @ts-expect-error: the body is required
  await stemma.call("redact", {});
  // @ts-expect-error: there is no such type of entry
  await stemma.sessions.append("a", [{ type: "letter" }]);
  // @ts-expect-error: metadata is an object
  await stemma.sessions.create({ metadata: "text" });
}
