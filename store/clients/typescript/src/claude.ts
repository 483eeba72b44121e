import { randomUUID } from "node:crypto";
import { join, resolve } from "node:path";
import type { SessionKey, SessionStore, SessionStoreEntry, SessionSummaryEntry } from "@anthropic-ai/claude-agent-sdk";
import { ConflictError, ifNotFound, InvalidError } from "./errors.js";
import type { Output, Query } from "./operations.js";
import { Outbox } from "./outbox.js";
import { Spool } from "./spool.js";
import { Stemma } from "./stemma.js";
import { collect } from "./streams.js";
import { paginate } from "./transport.js";

export interface StemmaSessionStoreOptions {
  /** Where batches wait while the service cannot take them. By default, `spool` in the client's home. */
  spoolDir?: string | undefined;
  /** Is told when a session starts to spool, and when a batch is set aside. By default, `process.emitWarning`. */
  onWarning?: ((message: string) => void) | undefined;
}

type Log = Output<"list-record-logs">["logs"][number];

/** The Python SDK's summaries have other fields, so each language keeps its own. */
const summaryName = "typescript";
const pageSize = 1000;

/** The Claude Agent SDK's `SessionStore`, on Stemma. Pass it to `query` as the option `sessionStore`. */
export class StemmaSessionStore implements SessionStore {
  readonly #stemma: Stemma;
  readonly #outbox: Outbox;

  constructor(stemma = new Stemma(), options: StemmaSessionStoreOptions = {}) {
    const spool = new Spool(resolve(options.spoolDir ?? join(stemma.home, "spool")));
    const warn = options.onWarning ?? ((message): void => process.emitWarning(message, "StemmaWarning"));
    this.#stemma = stemma;
    this.#outbox = new Outbox(stemma, spool, warn);
  }

  /** Returns once the entries are on disk: in the store, or else in the spool. */
  async append({ projectKey, sessionId, subpath }: SessionKey, entries: SessionStoreEntry[]): Promise<void> {
    if (entries.length === 0) return;
    const records = JSON.parse(JSON.stringify(entries)) as unknown[]; // a retry must send what the first attempt did
    await this.#outbox.send({ key: randomUUID(), project: projectKey, session_id: sessionId, subpath, records });
  }

  /** Returns null only if the service says that there is no such session: on null, the SDK reads its stale local file. */
  async load({ projectKey, sessionId, subpath }: SessionKey): Promise<SessionStoreEntry[] | null> {
    await this.#outbox.flushSession(projectKey, sessionId);
    const pages = this.#pages({ project: projectKey, native_id: sessionId, subpath });
    return collect(pages).then((all) => all.flatMap((page) => page.records as SessionStoreEntry[]), ifNotFound(null));
  }

  async listSessions(projectKey: string): Promise<{ sessionId: string; mtime: number }[]> {
    await this.#outbox.flush(projectKey);
    const logs = await this.#logs({ project: projectKey });
    return logs.map((log) => ({ sessionId: log.native_id, mtime: log.mtime }));
  }

  /** Reads only the records that have come since a session was last summarised. */
  async listSessionSummaries(projectKey: string): Promise<SessionSummaryEntry[]> {
    await this.#outbox.flush(projectKey);
    const summaries: SessionSummaryEntry[] = [];
    for (const log of await this.#logs({ project: projectKey, summary: summaryName })) {
      const data = await this.#summarise(log).catch(ifNotFound(undefined));
      if (data) summaries.push({ sessionId: log.native_id, mtime: log.mtime, data });
    }
    return summaries;
  }

  async delete({ projectKey, sessionId, subpath }: SessionKey): Promise<void> {
    if (subpath === "") throw new InvalidError("invalid", "subpath is empty (leave it out to delete the whole session)");
    await this.#outbox.flushSession(projectKey, sessionId);
    await this.#stemma.call(
      "delete-records",
      { query: { project: projectKey, native_id: sessionId, subpath } },
      { repeatable: true },
    );
  }

  async listSubkeys({ projectKey, sessionId }: Omit<SessionKey, "subpath">): Promise<string[]> {
    await this.#outbox.flushSession(projectKey, sessionId);
    const logs = await this.#logs({ project: projectKey, native_id: sessionId, subpaths: true });
    return logs.flatMap((log) => log.subpath ?? []);
  }

  /** Delivers all that is in the spool, whichever process put it there, or throws. */
  flush(): Promise<void> {
    return this.#outbox.flush();
  }

  #pages(query: Query<"list-records">): AsyncGenerator<Output<"list-records">> {
    return paginate(
      (page = query.page) => this.#stemma.call("list-records", { query: { ...query, page } }),
      (page) => [page],
    );
  }

  async #logs(query: Query<"list-record-logs">): Promise<Log[]> {
    const logs = await collect(
      paginate(
        (page) => this.#stemma.call("list-record-logs", { query: { ...query, limit: pageSize, page } }),
        (page) => page.logs,
      ),
    );
    // To the service an empty filter is none, so it would list every project.
    return logs.filter((log) => log.project === query.project);
  }

  /** Folds a log's new records into its summary, and leaves that with the service for next time. */
  async #summarise({ project, native_id, cursor: end, summary }: Log): Promise<SessionSummaryEntry["data"]> {
    let data = (summary?.data ?? {}) as SessionSummaryEntry["data"];
    let cursor = summary?.cursor;
    if (cursor === end) return data;

    const { foldSessionSummary } = await import("@anthropic-ai/claude-agent-sdk");
    const key = { projectKey: project, sessionId: native_id };
    try {
      for await (const page of this.#pages({ project, native_id, page: cursor })) {
        data = foldSessionSummary({ sessionId: native_id, mtime: 0, data }, key, page.records as SessionStoreEntry[]).data;
        cursor = page.cursor ?? cursor;
      }
    } catch (error) {
      // The log has been rewound meanwhile, so start again.
      if (error instanceof ConflictError && summary) return this.#summarise({ project, native_id, cursor: end } as Log);
      throw error;
    }
    if (cursor) {
      const body = { project, native_id, name: summaryName, cursor, data };
      await this.#stemma.call("put-record-summary", { body }, { retrySeconds: 0 }).catch(() => {}); // it only saves work
    }
    return data;
  }
}
