// Needs `stemma serve` on an empty home, named by STEMMA_URL and STEMMA_HOME.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { ok, stemma, type Schemas } from "./client.js";
import type { operations } from "./stemma.js";

/** Runs the bridge in a process group of its own, with a shell script for its agent. */
function start(feed: string, agent: string) {
  const bridge = spawn(process.execPath, [fileURLToPath(new URL("bridge.js", import.meta.url)), "sh", "-c", agent], {
    env: { ...process.env, LEASE_SECONDS: "5" },
    detached: true,
  });
  bridge.stdin.end(feed);
  bridge.stderr.pipe(process.stderr);
  const lines = createInterface({ input: bridge.stdout })[Symbol.asyncIterator]();
  return {
    spoke: once(bridge.stderr, "data"),
    exited: once(bridge, "exit"),
    kill: () => process.kill(-bridge.pid!, "SIGKILL"),
    async read(count: number) {
      const posts: string[] = [];
      while (posts.length < count) posts.push((await lines.next()).value);
      return posts;
    },
  };
}

const cursor = async () => (await ok(stemma.GET("/v1/cursors/{scope}", { params: { path: { scope: "orchard-bot" } } }))).value;

test("a kill loses no message, and repeats no answered one", { timeout: 120_000 }, async () => {
  let feed = "1 general hello\n";
  const first = start(feed, "echo first");
  assert.deepEqual(await first.read(1), ["#general re 1 (new): first"]);
  assert.deepEqual(await first.exited, [0, null]);

  // It is killed while the agent is at work on 2, with 3 and 4 answered, and 5 waiting behind 2.
  feed += "2 general SLOW\n3 ops up?\n4 ops sure?\n5 general well?\n";
  const second = start(feed, "if grep -q SLOW; then echo thinking >&2; sleep 100; fi; echo second");
  assert.deepEqual(await second.read(2), ["#ops re 3 (new): second", "#ops re 4 (new): second"]);
  await second.spoke;
  second.kill();
  assert.deepEqual(await second.exited, [null, "SIGKILL"]);
  assert.equal(await cursor(), "1");

  // This agent says how many earlier messages of the user's it was shown.
  const third = start(feed, "echo saw $(grep -c '^.USER')");
  assert.deepEqual((await third.read(4)).sort(), [
    "#general re 2 (interrupted): saw 1",
    "#general re 5 (new): saw 2",
    "#ops re 3 (done): second",
    "#ops re 4 (done): second",
  ]);
  assert.deepEqual(await third.exited, [0, null]);
  assert.equal(await cursor(), "5");

  const channel = await ok(stemma.GET("/v1/channels/{channel}", { params: { path: { channel: "general" }, query: { scope: "orchard-bot" } } }));
  const { entries } = await ok(stemma.GET("/v1/sessions/{id}/entries", { params: { path: { id: channel.session_id } } }));
  assert.deepEqual(
    entries.map((entry) => entry.content),
    ["hello", "first", "SLOW", "saw 1", "well?", "saw 2"],
  );
});

test("a turn outlasts its lease, and a failure is told", { timeout: 120_000 }, async () => {
  const bridge = start("6 general take your time\n", "sleep 6; exit 3");
  assert.deepEqual(await bridge.read(1), ["#general re 6 (new): Sorry, that failed: Error: sh exited with 3"]);
  assert.deepEqual(await bridge.exited, [0, null]);
});

// The compiler checks the rest: the generated types ask for no more than the server does, and say as much.
({ entries: [{ type: "user_message" }] }) satisfies Schemas["AppendParams"];
// @ts-expect-error: there is no such delivery
"lost" satisfies Schemas["BegunTurn"]["delivery"];
// @ts-expect-error: metadata is an object
({ metadata: "text" }) satisfies Schemas["CreateSessionParams"];

type RunEvent = operations["run"]["responses"][200]["content"]["text/event-stream"];
export const saved = (event: RunEvent): boolean => event.type === "result" && event.saved;
