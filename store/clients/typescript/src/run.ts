import type { QueuedTurn, RunResult, Turn } from "./generated/schema.js";
import type { Body } from "./operations.js";
import type { RunOptions, TurnEvent, Turns } from "./resources/turns.js";
import type { CallOptions } from "./transport.js";

/**
 * A turn that an agent on the server is taking. It is detached, so it goes on if the connection or this
 * process does not. Once its result has been read here, it is off the list of undelivered turns.
 */
export class Run implements AsyncIterable<TurnEvent> {
  /** Resolves once the turn is committed to the queue. */
  readonly queued: Promise<QueuedTurn>;
  #result: RunResult | undefined;

  constructor(
    private readonly turns: Turns,
    params: RunOptions,
    private readonly options?: CallOptions,
  ) {
    this.queued = turns.detach(params, options);
    this.queued.catch(() => {}); // whoever reads the run gets the error
  }

  /** Gives the turn's events from its start. */
  async *[Symbol.asyncIterator](): AsyncGenerator<TurnEvent> {
    const { turn_id } = await this.queued;
    for await (const event of this.turns.watch(turn_id, {}, this.options)) {
      if (event.type === "result") {
        await this.turns.ack(turn_id, this.options);
        this.#result = event;
      }
      yield event;
    }
  }

  /** Waits for the turn to end. One that failed is a result too: see its `outcome`. */
  async result(): Promise<RunResult> {
    if (this.#result) return this.#result;
    for await (const event of this) {
      if (event.type === "result") return event;
    }
    throw new Error("the turn's events ended without a result");
  }

  async cancel(params: Body<"cancel-turn"> = {}): Promise<Turn> {
    return this.turns.cancel((await this.queued).turn_id, params);
  }
}
