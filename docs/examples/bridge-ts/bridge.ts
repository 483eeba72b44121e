// The chat bridge of ../bridge, over HTTP and with an agent loop of its own. It
// may be killed at any moment: when it starts again, no message is lost, and
// none that was answered goes to the agent twice.
//
// A line of stdin is a message's number, its channel and its text. The agent
// repeats what it is sent, unless the arguments name a program that reads a
// prompt on stdin.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { ok, stemma, type Schemas } from "./client.js";

/** Keeps this bot's channels and cursor apart from other bots' in the same home. */
const scope = "orchard-bot";
/** How long a turn that died with its bridge keeps the channel waiting. */
const leaseSeconds = Number(process.env.LEASE_SECONDS ?? 20);

type Message = { id: number; channel: string; prompt: string };

async function answer({ id, channel, prompt }: Message): Promise<void> {
  const turn = await ok(
    stemma.POST("/v1/turns", {
      body: {
        scope,
        channel,
        prompt,
        message_id: String(id), // by which a redelivery is known
        lease_seconds: leaseSeconds,
        wait_if_running: true, // after a crash, our own dead attempt holds the lease for a while
      },
    }),
  );
  // Without a token, the message has been answered before.
  const { reply, error } = turn.token ? await take(turn, turn.token, prompt) : turn;
  // A crash can repeat this post, so give a real service the message's id as an idempotency key.
  console.log(`#${channel} re ${id} (${turn.delivery}): ${error ? `Sorry, that failed: ${error}` : (reply ?? "")}`);
}

/** Has the agent answer a turn whose lease is ours, and ends it. */
async function take(turn: Schemas["BegunTurn"], token: string, prompt: string): Promise<Schemas["Turn"]> {
  const lease = new AbortController();
  const renew = () => ok(stemma.POST("/v1/turns/renew", { body: { token } })).catch((lost) => lease.abort(lost));
  const renewing = setInterval(renew, (leaseSeconds * 1000) / 8);
  try {
    // This agent remembers nothing, so each prompt carries the conversation before it.
    const story = await ok(
      stemma.POST("/v1/sessions/{id}/context", { params: { path: { id: turn.session_id } }, body: { prompt, before: turn.prompt_id ?? "" } }),
    );
    const outcome = await agent(story.text, lease.signal).then(
      (reply) => ({ reply }),
      (failure) => ({ error: String(failure) }),
    );
    const resume_mode = story.messages > 0 ? "injected" : "new";
    return await ok(stemma.POST("/v1/turns/end", { body: { token, resume_mode, omitted: story.omitted, ...outcome } }));
  } finally {
    clearInterval(renewing);
  }
}

async function agent(prompt: string, signal: AbortSignal): Promise<string> {
  const [program, ...args] = process.argv.slice(2);
  if (!program) return prompt;
  const child = spawn(program, args, { signal, stdio: ["pipe", "pipe", "inherit"] });
  child.stdin.on("error", () => {}).end(prompt); // it need not read all of it
  const [reply, [status]] = await Promise.all([text(child.stdout), once(child, "close")]);
  if (status !== 0) throw new Error(`${program} exited with ${status}`);
  return reply.trim();
}

// Every message after the cursor is answered: channels side by side, and each in order. An
// error ends the process, which is all the recovery it needs, given a supervisor to start it again.
const cursor = { params: { path: { scope } } };
const after = Number((await ok(stemma.GET("/v1/cursors/{scope}", cursor))).value);
const answered = new Map<string, Promise<void>>();
let passed: Promise<unknown> = Promise.resolve();

for await (const line of createInterface({ input: process.stdin })) {
  const [, number, channel, prompt] = /^(\d+) (\S+) (.+)$/.exec(line) ?? [];
  if (!number || !channel || !prompt) {
    console.error(`skipping ${JSON.stringify(line)}: a message is NUMBER CHANNEL TEXT`);
  } else if (Number(number) > after) {
    const done = Promise.resolve(answered.get(channel)).then(() => answer({ id: Number(number), channel, prompt }));
    answered.set(channel, done);
    // Turns finish out of order, and the cursor must not pass one that has not.
    passed = Promise.all([passed, done]).then(() => ok(stemma.PUT("/v1/cursors/{scope}", { ...cursor, body: { value: number } })));
  }
}
await passed;
