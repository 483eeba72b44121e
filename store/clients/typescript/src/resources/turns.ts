import { randomUUID } from "node:crypto";
import { StemmaError } from "../errors.js";
import type { BegunTurn, QueuedTurn, RunResult, RunStep, Turn } from "../generated/schema.js";
import type { Body, Query } from "../operations.js";
import { sleep } from "../retry.js";
import { paginate, type CallOptions, type Transport } from "../transport.js";
import type { Sessions } from "./sessions.js";
import { defaultLeaseSeconds, holdTurn, type TurnHandler } from "./turn-scope.js";

/** What a turn's watcher is sent. The last is the result. */
export type TurnEvent = RunStep | RunResult;

export type RunOptions = Omit<Body<"run">, "detach">;

type Filter = Pick<Query<"list-waiting-turns">, "session_id" | "scope" | "channel">;

/** What beginning a turn and queueing one have in common. */
interface Message {
  session_id?: string | undefined;
  channel?: string | undefined;
  session?: { id?: string } | undefined;
  message_id?: string | undefined;
  fire_key?: string | undefined;
}

const pollSeconds = 60;
const redeliveryDelayMs = 1000;

/** Turns that the host takes itself, and those that it hands to the service. */
export class Turns {
  constructor(
    private readonly api: Transport,
    private readonly sessions: Sessions,
  ) {}

  /**
   * Records the prompt, holds the session while `handler` answers it, and returns the turn as it ended.
   * If the handler throws, the turn ends as failed and the error is thrown on.
   * If it returns once its signal has aborted, the turn ends as interrupted, unless it gives an `outcome`.
   * A message that has been answered before gets its stored turn, and the handler is not called.
   */
  async take(params: Body<"begin-turn">, handler: TurnHandler, options?: CallOptions): Promise<Turn> {
    const leaseSeconds = params.lease_seconds || defaultLeaseSeconds;
    // After a broken attempt the lease may be this call's own, and must run out.
    const message = { wait_if_running: !params.no_wait, ...params, lease_seconds: leaseSeconds };
    const begin = (body: typeof message): Promise<BegunTurn> =>
      this.api.repeatable("begin-turn", { body }, { timeoutSeconds: 0, ...options });
    const { token, ...turn } = await this.#deliver(message, begin, options);
    return token ? holdTurn(this.api, { turn, token, leaseSeconds }, handler, options) : turn;
  }

  /** Queues a turn for an agent on the server. Its result waits in `undelivered` until it is acknowledged. */
  async detach(params: RunOptions, options?: CallOptions): Promise<QueuedTurn> {
    const message = { ...params, detach: true };
    // The newest session may be another by the time of a retry.
    if (params.continue || params.continue_in) return (await this.api.call("run", { body: message }, options)) as QueuedTurn;
    return (await this.#deliver(message, (body) => this.api.repeatable("run", { body }, options), options)) as QueuedTurn;
  }

  get(id: string, options?: CallOptions): Promise<Turn> {
    return this.api.call("get-turn", { path: { id } }, options);
  }

  /** Gives the turns that a session took itself. */
  list(sessionId: string, params: Query<"list-turns"> = {}, options?: CallOptions): AsyncGenerator<Turn> {
    return paginate(
      (page = params.page) => this.api.call("list-turns", { path: { id: sessionId }, query: { ...params, page } }, options),
      (page) => page.turns,
    );
  }

  /** Gives any turn's events up to its result, with no gap and nothing twice. Leaving does nothing to the turn. */
  async *watch(id: string, params: Query<"watch-turn"> = {}, options?: CallOptions): AsyncGenerator<TurnEvent> {
    for await (const event of this.api.follow<TurnEvent>("watch-turn", { path: { id }, query: params }, options)) {
      yield event;
      if (event.type === "result") return;
    }
  }

  /** Stops a queued or running turn. */
  cancel(id: string, params: Body<"cancel-turn"> = {}, options?: CallOptions): Promise<Turn> {
    return this.api.repeatable("cancel-turn", { path: { id }, body: params }, options);
  }

  /** Stops all that a session or a channel has queued or running. It is not sent again after a broken attempt. */
  async cancelAll(params: Body<"cancel-turns">, options?: CallOptions): Promise<Turn[]> {
    return (await this.api.call("cancel-turns", { body: params }, options)).turns;
  }

  /** Gives the results of detached turns as they end, for ever. Each comes again until you `ack` it. */
  async *undelivered(params: Filter = {}, options?: CallOptions): AsyncGenerator<Turn> {
    const query = { ...params, undelivered: true, wait_seconds: pollSeconds };
    let given = new Set<string>();
    for (;;) {
      const before = given;
      given = new Set();
      const turns = paginate(
        // Only the first page waits.
        (page) => this.api.call("list-waiting-turns", { query: page ? { ...query, page, wait_seconds: 0 } : query }, options),
        (page) => page.turns,
      );
      for await (const turn of turns) {
        given.add(turn.id);
        yield turn;
      }
      if ([...given].some((id) => before.has(id))) await sleep(redeliveryDelayMs, options?.signal);
    }
  }

  /** Says that a turn's result has been delivered. */
  ack(id: string, options?: CallOptions): Promise<Turn> {
    return this.api.repeatable("ack-turn", { path: { id } }, options);
  }

  /** Sends a message so that a retry is known by its id. An id needs a conversation, so a new session is made first. */
  async #deliver<M extends Message, T>(message: M, send: (message: M) => Promise<T>, options?: CallOptions): Promise<T> {
    const keyed = message.message_id || message.fire_key ? message : { ...message, message_id: randomUUID() };
    if (message.session_id || message.channel) return send(keyed);
    // A fire's key is known in any session, and the service refuses a caller's own message_id with no conversation.
    if (keyed === message) return send(message);

    const { id } = await this.sessions.create(message.session, options);
    try {
      return await send({ ...keyed, session: undefined, session_id: id });
    } catch (error) {
      const refused = error instanceof StemmaError && !error.maybeSent;
      if (refused) await this.sessions.delete(id, {}, { retrySeconds: 0 }).catch(() => {});
      throw error;
    }
  }
}
