// A host that takes one turn with the real SDK, and prints its result. Its arguments are the prompt, and more options as JSON.

import { query, type Options } from "@anthropic-ai/claude-agent-sdk";
import { Stemma } from "@stemma/client";
import { StemmaSessionStore } from "@stemma/client/claude";

const [prompt = "", more = "{}"] = process.argv.slice(2);
const sessionStore = new StemmaSessionStore(new Stemma({ retrySeconds: Number(process.env.RETRY_SECONDS ?? 30) }), {
  onWarning() {},
});

let result;
for await (const message of query({ prompt, options: { sessionStore, ...(JSON.parse(more) as Options) } })) {
  if (message.type === "system" && message.subtype === "mirror_error")
    throw new Error(`the SDK dropped a batch: ${message.error}`);
  if (message.type === "result") result = message;
}
console.log(JSON.stringify(result));
