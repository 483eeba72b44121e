// A chat bridge that hands its turns to `stemma serve`. It keeps no state, so it may be killed
// at any moment: when it starts again, no message is lost, and none goes to the agent twice.
//
// A line of stdin is a message's number, its channel and its text. The argument names the agent.

import { createInterface } from "node:readline";
import { Stemma } from "@stemma/client";

const stemma = new Stemma();
const agent = process.argv[2] ?? "echo";
/** Keeps this bot's channels and cursor apart from other bots' in the same home. */
const scope = "orchard-bot";

/** Queues each message that is past the cursor. One that a crash repeats is known by its id. */
async function receive(): Promise<void> {
  const after = Number(await stemma.cursors.get(scope));
  for await (const line of createInterface({ input: process.stdin })) {
    const [, message_id, channel, prompt] = /^(\d+) (\S+) (.+)$/.exec(line) ?? [];
    if (!message_id || !channel || !prompt) {
      console.error(`skipping ${JSON.stringify(line)}: a message is NUMBER CHANNEL TEXT`);
    } else if (Number(message_id) > after) {
      await stemma.turns.detach({ scope, channel, prompt, message_id, agent });
      await stemma.cursors.set(scope, message_id);
    }
  }
}

/** Posts each result, including those that came while the bridge was down. */
async function post(): Promise<void> {
  for await (const turn of stemma.turns.undelivered({ scope })) {
    const text = turn.outcome === "done" ? turn.reply : `Sorry, that failed: ${turn.error ?? turn.outcome}`;
    // A crash can repeat this post, so give a real service the turn's id as an idempotency key.
    console.log(`#${turn.channel} re ${turn.message_id}: ${text ?? ""}`);
    await stemma.turns.ack(turn.id);
  }
}

await Promise.all([receive(), post()]);
