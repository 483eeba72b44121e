import { ConflictError, InvalidError, StemmaError, TooLargeError } from "./errors.js";
import { Serial } from "./serial.js";
import { prefixOf, type Batch, type Spool } from "./spool.js";
import type { Stemma } from "./stemma.js";
import type { CallOptions } from "./transport.js";

/** The SDK waits for an append before it ends a turn, so one gets a single attempt. */
const once: CallOptions = { retrySeconds: 0, timeoutSeconds: 10 };
const redeliveryDelayMs = 1000;

/** Delivers each session's batches in order and once, by way of the spool if the service cannot take them. */
export class Outbox {
  readonly #serial = new Serial();
  /** The sessions that are being tried again in the background. */
  readonly #waiting = new Set<string>();

  constructor(
    private readonly stemma: Stemma,
    private readonly spool: Spool,
    private readonly warn: (message: string) => void,
  ) {}

  /** Returns once the batch is in the store or in the spool. It throws if the service finds it invalid. */
  send(batch: Batch): Promise<void> {
    const session = prefixOf(batch.project, batch.session_id);
    return this.#serial.run(session, async () => {
      try {
        await this.#drain(session, once);
        await this.#deliver(batch, once);
      } catch (error) {
        // Parts of one that is too large are stored, and the SDK's retry, under a new key, would double them.
        if (isFinal(error) && !(error instanceof TooLargeError)) throw error;
        await this.spool.add(batch);
        if (this.#waiting.has(session)) return;
        this.#waiting.add(session);
        this.#redeliverLater(session);
        this.warn(`A session's records wait in ${this.spool.dir}: ${(error as Error).message}`);
      }
    });
  }

  /** Delivers what waits for one session, or throws. */
  flushSession(project: string, sessionId: string): Promise<void> {
    return this.#flush(prefixOf(project, sessionId));
  }

  /** Delivers what waits for a project, or for all of them, or throws. */
  async flush(project?: string): Promise<void> {
    await this.#serial.settled();
    const sessions = await this.spool.sessions(project === undefined ? "" : prefixOf(project));
    for (const session of sessions) await this.#flush(session);
  }

  /** It retries outside the queue, so that an append does not wait behind it. */
  async #flush(session: string): Promise<void> {
    await this.#serial.run(session, () => Promise.resolve());
    await this.#drain(session, {});
  }

  #redeliverLater(session: string): void {
    const redeliver = async (): Promise<void> => {
      try {
        await this.#drain(session, once);
        this.#waiting.delete(session);
      } catch {
        this.#redeliverLater(session);
      }
    };
    setTimeout(() => void this.#serial.run(session, redeliver), redeliveryDelayMs).unref();
  }

  async #drain(session: string, options: CallOptions): Promise<void> {
    for (const name of await this.spool.list(session)) {
      try {
        const batch = await this.spool.read(name);
        if (batch) await this.#deliver(batch, options);
        await this.spool.remove(name);
      } catch (error) {
        if (!isFinal(error)) throw error;
        this.warn(`A batch of records cannot be delivered, and is kept as ${await this.spool.setAside(name)}: ${error.message}`);
      }
    }
  }

  /** A batch that is too large goes in halves, whose keys are the same at every attempt. A record that is too large stops no other. */
  async #deliver(batch: Batch, options: CallOptions): Promise<void> {
    const { key, project, session_id: native_id, subpath, records } = batch;
    try {
      await this.stemma.call(
        "append-records",
        { body: { key, project, native_id, subpath, records } },
        { ...options, repeatable: true },
      );
    } catch (error) {
      if (!(error instanceof TooLargeError) || records.length < 2) throw error;
      const half = Math.floor(records.length / 2);
      let refusal: TooLargeError | undefined;
      for (const [i, part] of [records.slice(0, half), records.slice(half)].entries()) {
        await this.#deliver({ ...batch, key: `${key}.${i}`, records: part }, options).catch((error: unknown) => {
          if (!(error instanceof TooLargeError)) throw error;
          refusal = error;
        });
      }
      if (refusal) throw refusal;
    }
  }
}

/** Tells a fault of the batch from one of the service or the settings, which may pass. */
function isFinal(error: unknown): error is StemmaError {
  return error instanceof InvalidError || error instanceof ConflictError;
}
