import { randomUUID } from "node:crypto";
import { ConflictError, NotFoundError } from "../errors.js";
import type { AppendResult, Entry, NewEntry, Prompt, Relative, Session } from "../generated/schema.js";
import type { Body, Output, Query } from "../operations.js";
import { paginate, type CallOptions, type Transport } from "../transport.js";
import { withKeys, type AppendOptions } from "./entries.js";

/** Sessions and their histories. */
export class Sessions {
  constructor(private readonly api: Transport) {}

  /** Creates a session with no history. Its id is a new UUID, unless you give one. */
  async create(params: Body<"create-session"> = {}, options?: CallOptions): Promise<Session> {
    const id = params.id || randomUUID();
    const began = Date.now();
    try {
      return await this.api.repeatable("create-session", { body: { ...params, id } }, options);
    } catch (error) {
      if (!(error instanceof ConflictError && error.maybeSent)) throw error;
      // The id may be taken by this call's own earlier attempt.
      const session = await this.get(id, options);
      if (params.id && Date.parse(session.created_at) < began) throw error;
      return session;
    }
  }

  get(id: string, options?: CallOptions): Promise<Session> {
    return this.api.call("get-session", { path: { id } }, options);
  }

  /** Changes the fields that are given, and leaves the rest. */
  update(id: string, params: Body<"update-session">, options?: CallOptions): Promise<Session> {
    return this.api.repeatable("update-session", { path: { id }, body: params }, options);
  }

  /** Gives every session that passes the filters. `limit` is the size of a page. */
  list(params: Query<"list-sessions"> = {}, options?: CallOptions): AsyncGenerator<Session> {
    return paginate(
      (page = params.page) => this.api.call("list-sessions", { query: { ...params, page } }, options),
      (page) => page.sessions,
    );
  }

  /** Deletes a session with all that is its own. Its forks keep their history. */
  async delete(id: string, params: Query<"delete-session"> = {}, options?: CallOptions): Promise<void> {
    await deleted(this.api.repeatable("delete-session", { path: { id }, query: params }, options));
  }

  archive(id: string, options?: CallOptions): Promise<Session> {
    return this.api.repeatable("archive-session", { path: { id } }, options);
  }

  unarchive(id: string, options?: CallOptions): Promise<Session> {
    return this.api.repeatable("unarchive-session", { path: { id } }, options);
  }

  /** Erases the history. It has no key, so it is not sent again after a broken attempt. */
  clear(id: string, params: Body<"clear-session"> = {}, options?: CallOptions): Promise<Session> {
    return this.api.call("clear-session", { path: { id }, body: params }, options);
  }

  /** Makes a session that shares this one's history up to a cut. */
  fork(id: string, params: Body<"fork-session"> = {}, options?: CallOptions): Promise<Session> {
    return this.api.repeatable("fork-session", { path: { id }, body: { ...params, key: params.key || randomUUID() } }, options);
  }

  /** Returns the session's ancestors, then itself, then its descendants. */
  async lineage(id: string, params: Query<"get-lineage"> = {}, options?: CallOptions): Promise<Relative[]> {
    return (await this.api.call("get-lineage", { path: { id }, query: params }, options)).sessions;
  }

  /** Adds entries to the end of the history, in one commit. */
  append(id: string, entries: readonly NewEntry[], params: AppendOptions = {}, options?: CallOptions): Promise<AppendResult> {
    return this.api.repeatable("append-entries", { path: { id }, body: { ...params, entries: withKeys(entries) } }, options);
  }

  /** Gives the history, oldest first. `last` keeps only the newest entries. */
  history(id: string, params: Query<"list-entries"> = {}, options?: CallOptions): AsyncGenerator<Entry> {
    return paginate(
      (page = params.page) => this.api.call("list-entries", { path: { id }, query: { ...params, page } }, options),
      (page) => page.entries,
    );
  }

  /** Moves the head, and erases nothing. It is sent again after a broken attempt only with `expect_head`. */
  rewind(id: string, params: Body<"rewind-session">, options?: CallOptions): Promise<Session> {
    const repeatable = params.expect_head !== undefined;
    return this.api.call("rewind-session", { path: { id }, body: params }, { repeatable, ...options });
  }

  /** Drops the last entries and adds others, in one commit. Like a rewind, it erases nothing. */
  splice(id: string, params: Body<"splice-session">, options?: CallOptions): Promise<Output<"splice-session">> {
    return this.api.repeatable("splice-session", { path: { id }, body: { ...params, key: params.key || randomUUID() } }, options);
  }

  /** Builds a prompt that carries the conversation, for an agent that does not have it. */
  context(id: string, params: Body<"get-context">, options?: CallOptions): Promise<Prompt> {
    return this.api.repeatable("get-context", { path: { id }, body: params }, options);
  }
}

/** Waits for a deletion. If its own earlier attempt may have done the work, finding nothing is no error. */
export async function deleted(call: Promise<unknown>): Promise<void> {
  try {
    await call;
  } catch (error) {
    if (!(error instanceof NotFoundError && error.maybeSent)) throw error;
  }
}
