import assert from "node:assert/strict";
import { test } from "node:test";
import {
  Agent,
  MemorySession,
  Runner,
  tool,
  Usage,
  type AgentInputItem,
  type AgentOutputItem,
  type FunctionCallItem,
  type Model,
  type Session,
  type SessionHistoryTransactionArgs,
} from "@openai/agents-core";
import { StemmaSession } from "@stemma/client/openai";
import { firstOfEvery, killingRelay } from "./relay.js";
import { all, Server } from "./server.js";

type Operation = (session: StemmaSession | MemorySession) => Promise<unknown>;

/** Makes random items and operations, the same ones for the same seed. */
class Generator {
  readonly #transactions: SessionHistoryTransactionArgs[] = [];

  constructor(private state: number) {}

  below(n: number): number {
    this.state = (Math.imul(this.state, 1664525) + 1013904223) >>> 0;
    return Math.floor((this.state / 2 ** 32) * n);
  }

  pick<T>(...choices: T[]): T {
    return choices[this.below(choices.length)] as T;
  }

  text(): string {
    return this.pick("", "same", "é😀\n\u2028", "\0", "half \ud83d", "<&>", `text ${this.below(1000)}`);
  }

  call(): FunctionCallItem {
    return { type: "function_call", callId: `call${this.below(4)}`, name: "weather", arguments: this.pick("{}", this.text()) };
  }

  item(): AgentInputItem {
    const text = this.text();
    return this.pick<AgentInputItem>(
      { role: "user", content: text },
      { role: "system", content: text },
      { type: "message", role: "user", content: [{ type: "input_text", text }], providerData: { n: 1e21, x: 0.1, none: null } },
      { type: "message", role: "assistant", id: "same", status: "completed", content: [{ type: "output_text", text }] },
      { type: "reasoning", content: [{ type: "input_text", text }] },
      { type: "unknown", providerData: { text } },
      this.call(),
      { type: "function_call_result", callId: `call${this.below(4)}`, name: "weather", status: "completed", output: text },
      {
        type: "function_call_result",
        callId: "photo",
        name: "camera",
        status: "completed",
        output: { type: "image", image: { data: Uint8Array.of(0, 255) } },
      },
    );
  }

  items(): AgentInputItem[] {
    return Array.from({ length: this.below(5) }, () => this.item());
  }

  /** Gives a new transaction or an earlier one. Its id may be blank or taken, and its suffix may be wrong. */
  transaction(history: AgentInputItem[]): SessionHistoryTransactionArgs {
    const operationId = this.pick(
      " ",
      "long\n".repeat(200),
      `op${this.below(6)}`,
      `op${this.below(1e6)}`,
      `op${this.below(1e6)}`,
    );
    const suffix = history
      .slice(history.length - this.below(4))
      .map((item) => Object.fromEntries(Object.entries(item).reverse()));
    const expectedSuffix = this.pick(suffix as AgentInputItem[], suffix as AgentInputItem[], this.items());
    const fresh = this.pick<SessionHistoryTransactionArgs>(
      { operationId, transaction: { type: "append_items", items: this.items() } },
      { operationId, transaction: { type: "replace_suffix", expectedSuffix, replacement: this.items() } },
    );
    this.#transactions.push(fresh);
    return this.pick(fresh, this.pick(...this.#transactions.slice(-5)));
  }

  operation(history: AgentInputItem[]): Operation {
    const items = this.items();
    const limit = this.below(10) - 2;
    const transaction = this.transaction(history);
    const mutations = [this.call(), this.call()].map((replacement) => ({
      type: "replace_function_call" as const,
      callId: `call${this.below(5)}`,
      replacement,
    }));
    const compacted: AgentInputItem[] = [{ type: "compaction", encrypted_content: "opaque" }, ...items];
    const rare = this.pick<Operation>(
      (session) => session.clearSession(),
      (session) =>
        session instanceof StemmaSession ? session.replaceHistoryWithCompaction(compacted) : compact(session, compacted),
      (session) => session.getItems(),
    );
    return this.pick<Operation>(
      (session) => session.addItems(items),
      (session) => Promise.all([session.addItems(items), session.popItem(), session.getItems(2)]),
      (session) => session.getItems(limit),
      (session) => session.popItem(),
      (session) => session.applyHistoryTransaction(transaction),
      (session) => session.applyHistoryTransaction(transaction),
      (session) => session.applyHistoryMutations({ mutations }),
      rare,
    );
  }
}

/** MemorySession has no compaction. This replaces its items and keeps its operation ids, which a clear would forget. */
async function compact(session: MemorySession, items: AgentInputItem[]): Promise<void> {
  while (await session.popItem());
  await session.addItems(items);
}

async function compare(session: StemmaSession, seed: number, steps: number, onStep?: (step: number) => void): Promise<void> {
  const memory = new MemorySession();
  const generator = new Generator(seed);
  for (let step = 0; step < steps; step++) {
    onStep?.(step);
    const operation = generator.operation(await memory.getItems());
    const [got, want] = await Promise.allSettled([operation(session), operation(memory)]);
    const where = `seed ${seed}, step ${step}: ${String(operation)}`;
    if (want.status === "fulfilled") assert.deepEqual({ where, ...got }, { where, ...want });
    else assert.match(got.status === "rejected" ? String(got.reason) : "no error", /^(Conflict|Invalid)Error/, where);
    assert.deepEqual({ where, items: await session.getItems() }, { where, items: await memory.getItems() });
  }
}

test("random operations give what MemorySession gives", async (t) => {
  const server = await Server.start(t);
  await Promise.all([1, 2, 3, 4, 5].map((seed) => compare(new StemmaSession(server.client(), `seed/${seed}`), seed, 200)));
  await server.command("doctor");
});

test("they do so when serve is killed between a commit and its answer, and at any other moment", async (t) => {
  const server = await Server.start(t);
  const stemma = server.client({ url: await killingRelay(t, server, firstOfEvery(6)) });
  await compare(new StemmaSession(stemma, "a"), 6, 100, (step) => {
    if (step % 20 === 10) setTimeout(() => void server.restart(), step / 10);
  });
  assert.ok(server.kills >= 20, `only ${server.kills} kills`);
  await server.command("doctor");
});

test("pop, clear and compaction erase nothing, and a long history comes back whole", async (t) => {
  const stemma = (await Server.start(t)).client();
  const session = new StemmaSession(stemma, "a");
  const items = Array.from({ length: 1200 }, (_, i): AgentInputItem => ({ role: "user", content: `item ${i}` }));
  await session.addItems(items);
  assert.deepEqual(await session.getItems(), items);
  assert.deepEqual(await session.getItems(1100), items.slice(100));

  const { head_id } = await stemma.sessions.get("a");
  await session.popItem();
  await session.replaceHistoryWithCompaction([{ type: "compaction", encrypted_content: "opaque" }]);
  await session.clearSession();
  assert.deepEqual(await session.getItems(), []);
  await stemma.sessions.rewind("a", { entry_id: head_id });
  assert.deepEqual(await session.getItems(), items);
});

test("the SDK's runner remembers through it, its items are real entries, and a fork goes on from them", async (t) => {
  const stemma = (await Server.start(t)).client();
  const say = (text: string): AgentOutputItem => ({
    type: "message",
    role: "assistant",
    status: "completed",
    content: [{ type: "output_text", text }],
  });
  const script: AgentOutputItem[][] = [
    [
      { type: "reasoning", content: [{ type: "input_text", text: "Look it up." }] },
      { type: "function_call", callId: "c1", name: "weather", arguments: "{}" },
    ],
    [say("On Monday.")],
    [say("It is dry.")],
  ];
  /** Takes two turns, and returns what the model was sent. */
  async function converse(first: Session, second: () => Promise<Session>): Promise<unknown[]> {
    const inputs: unknown[] = [];
    const model: Model = {
      getResponse: ({ input }) => Promise.resolve({ usage: new Usage(), output: script[inputs.push(input) - 1] ?? [] }),
      getStreamedResponse: () => assert.fail("nothing streams"),
    };
    const parameters = { type: "object" as const, properties: {}, required: [], additionalProperties: false as const };
    const agent = new Agent({
      name: "Grower",
      model,
      tools: [tool({ name: "weather", description: "", parameters, execute: () => "dry" })],
    });
    const runner = new Runner({ tracingDisabled: true });
    await runner.run(agent, "When do we pick?", { session: first });
    await runner.run(agent, "Why?", { session: await second() });
    return JSON.parse(JSON.stringify(inputs)) as unknown[];
  }

  const memory = new MemorySession();
  const fork = async (): Promise<Session> => new StemmaSession(stemma, (await stemma.sessions.fork("a", { id: "b" })).id);
  assert.deepEqual(await converse(new StemmaSession(stemma, "a"), fork), await converse(memory, () => Promise.resolve(memory)));
  assert.deepEqual(
    (await all(stemma.sessions.history("a"))).map(({ type, content }) => [type, content]),
    [
      ["user_message", "When do we pick?"],
      ["thinking", "Look it up."],
      ["tool_call", "{}"],
      ["tool_result", "dry"],
      ["agent_message", "On Monday."],
    ],
  );
});
