import { LeaseLostError, StemmaError } from "../errors.js";
import type { AppendResult, BegunTurn, NewEntry, Turn } from "../generated/schema.js";
import type { Body } from "../operations.js";
import { sleep } from "../retry.js";
import type { CallOptions, Transport } from "../transport.js";
import { withKeys } from "./entries.js";

/** A running turn, whose lease is renewed until its handler returns. */
export interface TurnScope extends Omit<BegunTurn, "token"> {
  /** What other calls need to change the session during the turn. */
  token: string;
  /** Aborts when the turn is cancelled or its lease is lost. Pass it to the agent. */
  signal: AbortSignal;
  append: (entries: readonly NewEntry[]) => Promise<AppendResult>;
}

/** How a turn ended: its reply, its last entries, its usage and so on. */
export type TurnOutcome = Omit<Body<"end-turn">, "token">;

/** Answers a turn. A string is the reply. */
export type TurnHandler = (turn: TurnScope) => Promise<TurnOutcome | string | void> | TurnOutcome | string | void;

interface Lease {
  turn: Omit<BegunTurn, "token">;
  token: string;
  leaseSeconds: number;
}

export const defaultLeaseSeconds = 20;
/** A cancellation is learnt by renewing, and leaves 15 seconds to end the turn. */
const maxRenewalSeconds = 2;
const maxErrorLength = 8192;

export async function holdTurn(api: Transport, lease: Lease, handler: TurnHandler, options: CallOptions = {}): Promise<Turn> {
  const { turn, token } = lease;
  const stop = new AbortController();
  const finished = new AbortController();
  const signal = options.signal ? AbortSignal.any([stop.signal, options.signal]) : stop.signal;
  // The turn's own writes take no signal: what it has said is kept, and its lease is given back, even after an abort.
  const writes = { retrySeconds: options.retrySeconds };
  const end = (outcome: TurnOutcome): Promise<Turn> => api.repeatable("end-turn", { body: { ...outcome, token } }, writes);
  const append = (entries: readonly NewEntry[]): Promise<AppendResult> =>
    api.repeatable("append-entries", { path: { id: turn.session_id }, body: { entries: withKeys(entries), token } }, writes);

  keepLease(api, lease, stop, finished.signal).catch((error: unknown) => {
    if (!finished.signal.aborted) stop.abort(error);
  });
  try {
    const answer = await handler({ ...turn, token, signal, append });
    const ending = typeof answer === "string" ? { reply: answer } : (answer ?? {});
    // A handler may obey the signal by returning. As done, the turn would lose its cancellation, and never be taken again.
    return await end({ ...ending, outcome: ending.outcome ?? (signal.aborted ? "interrupted" : undefined) });
  } catch (error) {
    if (stop.signal.reason instanceof StemmaError) throw stop.signal.reason;
    if (stop.signal.aborted) return await end({ outcome: "interrupted" });
    // If this fails too, the lease runs out and the turn ends as interrupted.
    await end({ outcome: signal.aborted ? "interrupted" : "failed", error: describe(error) }).catch(() => {});
    throw error;
  } finally {
    finished.abort();
  }
}

/** Renews until `signal` aborts, and aborts `stop` if the turn is cancelled. It throws once the lease is, or may be, lost. */
async function keepLease(
  api: Transport,
  { token, leaseSeconds }: Lease,
  stop: AbortController,
  signal: AbortSignal,
): Promise<never> {
  const interval = Math.min(leaseSeconds / 4, maxRenewalSeconds);
  const options = { signal, retrySeconds: leaseSeconds - interval, timeoutSeconds: leaseSeconds - interval };
  for (;;) {
    await sleep(interval * 1000, signal);
    const turn = await api
      .repeatable("renew-turn", { body: { token, lease_seconds: leaseSeconds } }, options)
      .catch((cause: Error) => {
        throw cause instanceof LeaseLostError
          ? cause
          : new LeaseLostError("lease_lost", `renew the turn: ${cause.message}`, { cause });
      });
    if (turn.cancelled_at) stop.abort(new DOMException("the turn was cancelled", "AbortError"));
  }
}

function describe(error: unknown): string {
  const message = (error instanceof Error && error.message) || String(error);
  return Buffer.from(message.slice(0, maxErrorLength)).toString(); // which mends half of a surrogate pair
}
