import assert from "node:assert/strict";
import { test } from "node:test";
import { ConflictError, type NewEntry } from "@stemma/client";
import { firstOfEvery, killingRelay } from "./relay.js";
import { all, contents, Server } from "./server.js";

const says = (content: string): NewEntry[] => [{ type: "user_message", content }];

test("a write whose answer is lost to a kill is made once", async (t) => {
  const server = await Server.start(t);
  const direct = server.client();
  const stemma = server.client({ url: await killingRelay(t, server, firstOfEvery(2)) });

  const { id } = await stemma.sessions.create();
  await stemma.sessions.create({ id: "named" });
  await stemma.sessions.append(id, says("one"), { expect_head: "" });
  await stemma.sessions.append(id, says("two"));
  await stemma.sessions.splice(id, { drop: 1, entries: says("three") });
  const fork = await stemma.sessions.fork(id, { channel: "general" });
  await stemma.channels.append("general", says("four"));
  await stemma.cron.add(id, { expr: "@daily", prompt: "Sum up" });
  await stemma.sessions.delete("named");
  const queued = await stemma.turns.detach({ agent: "echo", prompt: "five" });

  assert.equal(server.kills, 11);
  assert.deepEqual((await all(direct.sessions.list())).map(({ id }) => id).sort(), [id, fork.id, queued.session_id].sort());
  assert.deepEqual(await contents(direct.sessions.history(id)), ["one", "three"]);
  assert.deepEqual(await contents(direct.channels.history("general")), ["one", "three", "four"]);
  assert.equal((await all(direct.cron.list({ session_id: id }))).length, 1);
  const turns = await direct.sql`SELECT count(*) AS n FROM v_turns UNION ALL SELECT count(*) FROM v_queued_turns`;
  assert.deepEqual(turns.map(({ n }) => n).sort(), [0, 1]);
});

test("a retry does not take an older session for its own", async (t) => {
  const server = await Server.start(t);
  await server.client().sessions.create({ id: "a" });
  const stemma = server.client({ url: await killingRelay(t, server, firstOfEvery(2)) });
  await assert.rejects(stemma.sessions.create({ id: "a" }), ConflictError);
});

test("a write with no key is not made again, unless it was never sent", async (t) => {
  const server = await Server.start(t, { socket: true });
  const direct = server.client();
  await direct.sessions.append("a", [...says("one"), ...says("two"), ...says("three")], { create: true });

  await server.kill();
  await Promise.all([direct.sessions.rewind("a", { turns: 1 }), server.start()]);
  const stemma = server.client({ url: await killingRelay(t, server, () => true) });
  await assert.rejects(stemma.sessions.rewind("a", { turns: 1 }), { name: "UnreachableError", maybeSent: true });
  assert.deepEqual(await contents(direct.sessions.history("a")), ["one"]);
});

test("a turn, its approval and a cron fire each survive lost answers", async (t) => {
  const server = await Server.start(t);
  const seen = new Set<string | undefined>(["/v1/turns/renew"]);
  const url = await killingRelay(t, server, ({ url }) => !seen.has(url) && Boolean(seen.add(url)));
  const stemma = server.client({ url });

  const turn = await stemma.turns.take({ prompt: "Prune the tree", lease_seconds: 5 }, async ({ token, append }) => {
    const { id } = await stemma.approvals.request({ token, tool: "saw" });
    const [answer] = await Promise.all([stemma.approvals.wait(id), stemma.approvals.allow(id, { by: "ana" })]);
    await assert.rejects(stemma.approvals.deny(id), ConflictError);
    await append([{ type: "agent_message", content: answer.state }]);
  });
  assert.deepEqual([turn.outcome, turn.attempts], ["done", 2]);
  assert.deepEqual(await contents(stemma.sessions.history(turn.session_id)), ["Prune the tree", "allowed"]);
  assert.equal((await all(stemma.approvals.list({ all: true }))).length, 1);

  await server.client().cron.add(turn.session_id, { in_seconds: 0.001, prompt: "Water it" });
  const [fire] = await server.client().cron.claim({ wait_seconds: 60 });
  assert.equal(fire?.prompt, "Water it");
  await stemma.cron.renew(fire);
  assert.equal((await stemma.cron.ack(fire)).state, "done");
});

test("the feed goes on where it broke off, across a kill and a shutdown", async (t) => {
  const server = await Server.start(t);
  const stemma = server.client();
  await stemma.sessions.append("a", says("0"), { create: true });
  const seen: (string | undefined)[] = [];
  for await (const { entry } of stemma.feed({ after: "oldest", kind: ["entries_appended"] })) {
    if (seen.push(entry?.content) === 4) break;
    await server.kill(seen.length === 2 ? "SIGTERM" : "SIGKILL");
    await server.command("append", "a", String(seen.length));
    await server.start();
  }
  assert.deepEqual(seen, ["0", "1", "2", "3"]);
});
