// Runs docs/examples/bridge-ts, as .ci/suites/typescript has built it.

import assert from "node:assert/strict";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { all, Server } from "./server.js";

const bridge = join(import.meta.dirname, "../../../../docs/examples/bridge-ts/dist/bridge.js");
const scope = "orchard-bot";

/** Feeds a new bridge, and kills it once it has acknowledged this many posts. */
async function run(server: Server, feed: string, count: number): Promise<string[]> {
  const child = server.spawn(process.execPath, [bridge]);
  const exited = once(child, "exit");
  child.stdin.end(feed);
  const posts: string[] = [];
  for await (const line of createInterface({ input: child.stdout })) {
    if (line.startsWith("#")) posts.push(line);
    if (posts.length === count) break;
  }
  assert.equal(posts.length, count);
  const last = /re (\d+)/.exec(posts.at(-1) ?? "")?.[1];
  const stemma = server.client();
  for await (const { event } of stemma.feed({ after: "oldest", kind: ["turn_acked"] })) {
    if ((await stemma.turns.get(event.subject_id ?? "")).message_id === last) break;
  }
  child.kill("SIGKILL");
  await exited;
  return posts;
}

test("a killed bridge loses no message, and repeats none", async (t) => {
  const server = await Server.start(t);
  const { turns, channels, cursors } = server.client();
  const feed = "1 general hello\n2 general well?\n3 ops up?\n";
  const prompts = async (channel: string): Promise<string[]> =>
    (await all(channels.history({ scope, channel }))).filter(({ type }) => type === "user_message").map(({ content }) => content);

  // While this turn holds #general, 1 and 2 wait in the queue, and the bridge and serve are killed.
  await turns.take({ scope, channel: "general", prompt: "busy" }, async () => {
    assert.deepEqual(await run(server, feed, 1), ["#ops re 3: up?"]);
    await server.restart();
  });
  await cursors.set(scope, "1"); // as if the kill had come just after 2 was queued

  const posts = await run(server, `${feed}4 general more\n`, 3);
  assert.deepEqual(
    posts.map((post) => post.split(":")[0]),
    ["#general re 1", "#general re 2", "#general re 4"],
  );
  assert.deepEqual([await prompts("general"), await prompts("ops")], [["busy", "hello", "well?", "more"], ["up?"]]);
});
