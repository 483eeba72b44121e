import { createHash, randomUUID } from "node:crypto";
import type {
  AgentInputItem,
  SessionHistoryRewriteArgs,
  SessionHistoryRewriteAwareSession,
  SessionHistoryTransactionArgs,
  SessionHistoryTransactionAwareSession,
} from "@openai/agents-core";
import { ifNotFound, InvalidError } from "./errors.js";
import { fromJson, toJson } from "./items.js";
import type { Body, Output } from "./operations.js";
import { Serial } from "./serial.js";
import type { Stemma } from "./stemma.js";
import { collect } from "./streams.js";
import { paginate } from "./transport.js";

/**
 * The OpenAI Agents SDK's `Session`, on Stemma. Pass it to `run` as the option `session`.
 * Each change is one commit, and erases nothing: what it takes out of the history stays in the session's tree.
 */
export class StemmaSession implements SessionHistoryRewriteAwareSession, SessionHistoryTransactionAwareSession {
  readonly #stemma: Stemma;
  readonly #id: string;
  readonly #serial = new Serial();

  /** `sessionId` is also the id of Stemma's session, which the first items create. */
  constructor(stemma: Stemma, sessionId: string = randomUUID()) {
    this.#stemma = stemma;
    this.#id = sessionId;
  }

  getSessionId(): Promise<string> {
    return Promise.resolve(this.#id);
  }

  /** Returns the newest `limit` items, or all of them, oldest first. */
  async getItems(limit = Infinity): Promise<AgentInputItem[]> {
    if (limit <= 0) return [];
    const last = limit < Number.MAX_SAFE_INTEGER ? Math.ceil(limit) : undefined;
    const items = paginate(
      (page) => this.#stemma.call("list-items", { path: { id: this.#id }, query: { last, page } }),
      (page) => page.items.map(fromJson),
    );
    return this.#serial.run(this.#id, () => collect(items).catch(ifNotFound([])));
  }

  async addItems(items: AgentInputItem[]): Promise<void> {
    if (items.length > 0) await this.#change({ action: "add", key: randomUUID(), items: items.map(toJson) });
  }

  async popItem(): Promise<AgentInputItem | undefined> {
    const { popped } = await this.#change({ action: "pop", key: randomUUID() });
    return popped === undefined ? undefined : fromJson(popped);
  }

  async clearSession(): Promise<void> {
    await this.#change({ action: "clear", key: randomUUID() });
  }

  async replaceHistoryWithCompaction(items: AgentInputItem[]): Promise<void> {
    await this.#change({ action: "replace_all", key: randomUUID(), items: items.map(toJson) });
  }

  async applyHistoryMutations({ mutations }: SessionHistoryRewriteArgs): Promise<void> {
    const calls = mutations.map(({ callId, replacement }) => ({ call_id: callId, item: toJson(replacement) }));
    if (calls.length > 0) await this.#change({ action: "replace_calls", key: randomUUID(), calls });
  }

  /** A repeat does nothing. A suffix that differs, or an id that was used for another transaction, is a `ConflictError`. */
  async applyHistoryTransaction({ operationId, transaction }: SessionHistoryTransactionArgs): Promise<void> {
    if (typeof operationId !== "string" || !operationId.trim()) throw new InvalidError("invalid", "operationId is blank");
    // The SDK allows any text of any length, and the service does not.
    const operation_id = createHash("sha256").update(operationId, "utf16le").digest("hex");
    switch (transaction.type) {
      case "append_items":
        await this.#change({ action: "add", operation_id, items: transaction.items.map(toJson) });
        return;
      case "replace_suffix": {
        const expected = transaction.expectedSuffix.map(toJson);
        await this.#change({ action: "replace_suffix", operation_id, expected, items: transaction.replacement.map(toJson) });
        return;
      }
      default:
        throw new InvalidError("invalid", "the transaction's type is not append_items or replace_suffix");
    }
  }

  /** Calls take effect in the order that they were made, as they do in memory, even if none is awaited. */
  #change(body: Body<"change-items">): Promise<Output<"change-items">> {
    return this.#serial.run(this.#id, () =>
      this.#stemma.call("change-items", { path: { id: this.#id }, body }, { repeatable: true }),
    );
  }
}
