import { setTimeout } from "node:timers/promises";
import { BusyError, StemmaError, UnreachableError } from "./errors.js";

export interface RetryPolicy {
  /** How long to go on trying, from the first failure. */
  retrySeconds: number;
  /** Making the call twice does no more than making it once. */
  repeatable: boolean;
  waitIfBusy: boolean;
  signal: AbortSignal | undefined;
}

const firstDelayMs = 50;
const maxDelayMs = 1000;

/** Makes attempts until one succeeds, the time is up, or another would be unsafe or of no use. */
export async function withRetries<T>(policy: RetryPolicy, attempt: () => Promise<T>): Promise<T> {
  let deadline: number | undefined;
  let maybeSent = false;
  for (let delay = firstDelayMs; ; delay = Math.min(2 * delay, maxDelayMs)) {
    policy.signal?.throwIfAborted();
    try {
      return await attempt();
    } catch (error) {
      policy.signal?.throwIfAborted();
      if (!(error instanceof StemmaError)) throw error;
      maybeSent ||= error.maybeSent || error.code === "closed";
      error.maybeSent = maybeSent;

      deadline ??= performance.now() + policy.retrySeconds * 1000;
      const asked = error instanceof BusyError ? error.retryAfter * 1000 : 0;
      const wait = Math.max(asked, delay * (0.5 + Math.random() / 2));
      if (!mayRetry(error, policy) || performance.now() + wait > deadline) throw error;
      await sleep(wait, policy.signal);
    }
  }
}

function mayRetry(error: StemmaError, { repeatable, waitIfBusy }: RetryPolicy): boolean {
  if (error instanceof BusyError) return waitIfBusy;
  const outage = error instanceof UnreachableError || error.code === "closed";
  return outage && (repeatable || !error.maybeSent);
}

/** Rejects with the signal's own reason, as every call does. */
export async function sleep(ms: number, signal: AbortSignal | undefined): Promise<void> {
  await setTimeout(ms, undefined, { signal }).catch(() => signal?.throwIfAborted());
}
