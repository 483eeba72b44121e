import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { LeaseLostError, NotFoundError, type TurnEvent, type TurnOutcome, type TurnScope } from "@stemma/client";
import { relay } from "./relay.js";
import { all, contents, Server } from "./server.js";

async function untilAborted({ signal }: TurnScope): Promise<void> {
  if (!signal.aborted) await once(signal, "abort");
  signal.throwIfAborted();
}

test("a turn outlasts its lease, and a redelivery is not answered again", async (t) => {
  const server = await Server.start(t);
  const renewals = new EventTarget();
  const url = await relay(t, server, { before: ({ url }) => Promise.resolve(void renewals.dispatchEvent(new Event(url ?? ""))) });
  const { turns, channels } = server.client({ url });
  const message = { channel: "general", prompt: "When do we pick?", message_id: "m1", lease_seconds: 2 };

  const turn = await turns.take(message, async ({ lease_expires_at }) => {
    while (Date.now() <= Date.parse(lease_expires_at)) await once(renewals, "/v1/turns/renew");
    return "In May.";
  });
  assert.equal(turn.outcome, "done");
  const again = await turns.take(message, () => assert.fail("it was answered before"));
  assert.deepEqual([again.id, again.reply], [turn.id, "In May."]);
  assert.deepEqual(await contents(channels.history("general")), ["When do we pick?", "In May."]);
});

test("a handler that throws fails its turn, and frees the session", async (t) => {
  const { turns, sessions } = (await Server.start(t)).client();
  const { id } = await sessions.create();
  const failure = new Error("no model \0\ud83d");
  await assert.rejects(
    turns.take({ session_id: id, prompt: "one" }, () => Promise.reject(failure)),
    (error) => error === failure,
  );
  await turns.take({ session_id: id, prompt: "two", no_wait: true }, () => ({ reply: "fine", usage: { input_tokens: 7 } }));

  const taken = await all(turns.list(id));
  assert.match(taken.find(({ outcome }) => outcome === "failed")?.error ?? "", /^no model/);
  assert.equal(taken.find(({ outcome }) => outcome === "done")?.usage?.input_tokens, 7);
});

test("a turn's signal tells of a cancellation, and of a lease that could not be renewed", async (t) => {
  const server = await Server.start(t, { socket: true });
  const { turns } = server.client();
  let cancelled: Promise<unknown> | undefined;
  const turn = await turns.take({ prompt: "one", lease_seconds: 4 }, (turn) => {
    cancelled = turns.cancel(turn.id, { by: "ana" });
    return untilAborted(turn);
  });
  await cancelled;
  assert.deepEqual([turn.outcome, turn.cancelled_by], ["interrupted", "ana"]);

  const orphan = turns.take({ prompt: "two", lease_seconds: 1 }, (turn) => server.kill().then(() => untilAborted(turn)));
  await assert.rejects(orphan, LeaseLostError);
});

test("a handler that returns because of its signal has not finished the turn", async (t) => {
  const { turns } = (await Server.start(t)).client();
  let cancelled: Promise<unknown> | undefined;
  const turn = await turns.take({ prompt: "one" }, async (turn) => {
    cancelled = turns.cancel(turn.id, { by: "ana" });
    await once(turn.signal, "abort");
    return "In";
  });
  await cancelled;
  assert.deepEqual([turn.outcome, turn.cancelled_by, turn.reply], ["interrupted", "ana", "In"]);

  const message = { channel: "general", prompt: "two", message_id: "m2" };
  const shutdown = new AbortController();
  assert.equal((await turns.take(message, () => shutdown.abort(), { signal: shutdown.signal })).outcome, "interrupted");

  const late = new AbortController();
  const finish = (): TurnOutcome => {
    late.abort();
    return { outcome: "done", reply: "In May." };
  };
  const again = await turns.take(message, finish, { signal: late.signal });
  assert.deepEqual([again.outcome, again.reply], ["done", "In May."]);
});

test("a run gives its events and its result, and leaves nothing undelivered", async (t) => {
  const stemma = (await Server.start(t)).client();
  const run = stemma.run({ agent: "echo", prompt: "When do we pick?" });
  const events = await all(run);
  assert.deepEqual([events.at(0)?.type, events.at(-1)], ["session", await run.result()]);
  assert.equal((await stemma.run({ agent: "echo", continue: true, prompt: "Why?" }).result()).text, "Why?");
  assert.deepEqual(await all(stemma.turns.watch((await run.queued).turn_id, { after: events.at(-1)?.position })), []);
  await assert.rejects(stemma.run({ agent: "nobody", prompt: "Hello" }).result(), NotFoundError);
  assert.equal((await all(stemma.sessions.list())).length, 1, "a refused run leaves no session");

  const { turn_id } = await stemma.turns.detach({ agent: "echo", channel: "general", prompt: "Later" });
  const results = stemma.turns.undelivered();
  for (const attempt of ["first", "again, as it was not acknowledged"]) {
    const next = await results.next();
    assert.equal(next.done ? undefined : next.value.id, turn_id, attempt);
  }
});

test("a run goes on where it broke off, when serve is killed after each event", async (t) => {
  const server = await Server.start(t);
  const stemma = server.client();
  const events: TurnEvent[] = [];
  // The turn ahead of it keeps the run queued, so that its stream is open at the first kill.
  const ahead = await stemma.call("begin-turn", { body: { channel: "general", prompt: "one", lease_seconds: 600 } });
  const run = stemma.run({ agent: "echo", channel: "general", prompt: "two" });
  const [watched] = await Promise.all([
    all(run),
    (async (): Promise<void> => {
      for await (const event of stemma.turns.watch(ahead.id)) {
        events.push(event);
        await run.queued;
        if (event.type === "result") return;
        await server.restart();
        const token = ahead.token ?? "";
        if (events.length < 4)
          await stemma.sessions.append(ahead.session_id, [{ type: "agent_message", content: "part" }], { token });
        else await stemma.call("end-turn", { body: { token } }, { repeatable: true }).then(() => run.result());
      }
    })(),
  ]);
  assert.ok(server.kills >= 4);
  assert.deepEqual(events, await all(stemma.turns.watch(ahead.id)));
  assert.deepEqual(watched, await all(stemma.turns.watch((await run.queued).turn_id)));
  assert.equal((await run.result()).outcome, "done");
});
