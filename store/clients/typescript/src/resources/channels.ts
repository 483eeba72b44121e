import type { AppendResult, Channel, Entry, NewEntry, Session } from "../generated/schema.js";
import type { Body, Query } from "../operations.js";
import { paginate, type CallOptions, type Transport } from "../transport.js";
import { withKeys, type AppendOptions } from "./entries.js";
import { deleted } from "./sessions.js";

/** A channel's id, or that and the bot or account that owns it. A `Channel` will do. */
export type ChannelRef = string | { channel: string; scope?: string | undefined };

function locate(ref: ChannelRef): { path: { channel: string }; query: { scope: string | undefined } } {
  const { channel, scope } = typeof ref === "string" ? { channel: ref, scope: undefined } : ref;
  return { path: { channel }, query: { scope } };
}

/** Chats, each of which points at a session. */
export class Channels {
  constructor(private readonly api: Transport) {}

  /** Returns a channel, first making it and a session for it if it does not exist. */
  open(channel: ChannelRef, params: Body<"open-channel"> = {}, options?: CallOptions): Promise<Channel> {
    return this.api.repeatable("open-channel", { ...locate(channel), body: params }, options);
  }

  get(channel: ChannelRef, options?: CallOptions): Promise<Channel> {
    return this.api.call("get-channel", locate(channel), options);
  }

  /** Points a channel at a session, or renames it. */
  set(channel: ChannelRef, params: Body<"set-channel">, options?: CallOptions): Promise<Channel> {
    return this.api.repeatable("set-channel", { ...locate(channel), body: params }, options);
  }

  /** Starts the conversation again in a new session. It is sent again after a broken attempt only with `expect_session`. */
  reset(channel: ChannelRef, params: Body<"reset-channel"> = {}, options?: CallOptions): Promise<Channel> {
    const repeatable = params.expect_session !== undefined;
    return this.api.call("reset-channel", { ...locate(channel), body: params }, { repeatable, ...options });
  }

  /** Removes a channel. Its session stays. */
  async close(channel: ChannelRef, params: Omit<Query<"close-channel">, "scope"> = {}, options?: CallOptions): Promise<void> {
    const { path, query } = locate(channel);
    await deleted(this.api.repeatable("close-channel", { path, query: { ...params, ...query } }, options));
  }

  list(params: Query<"list-channels"> = {}, options?: CallOptions): AsyncGenerator<Channel> {
    return paginate(
      (page = params.page) => this.api.call("list-channels", { query: { ...params, page } }, options),
      (page) => page.channels,
    );
  }

  /** Adds entries to the channel's session, opening the channel if need be. */
  append(
    channel: ChannelRef,
    entries: readonly NewEntry[],
    params: AppendOptions = {},
    options?: CallOptions,
  ): Promise<AppendResult> {
    return this.api.repeatable(
      "append-channel-entries",
      { ...locate(channel), body: { ...params, entries: withKeys(entries) } },
      options,
    );
  }

  /** Gives the history of the channel's session, oldest first. */
  history(
    channel: ChannelRef,
    params: Omit<Query<"list-channel-entries">, "scope"> = {},
    options?: CallOptions,
  ): AsyncGenerator<Entry> {
    const { path, query } = locate(channel);
    return paginate(
      (page = params.page) => this.api.call("list-channel-entries", { path, query: { ...params, ...query, page } }, options),
      (page) => page.entries,
    );
  }

  /** As `sessions.rewind`, for the channel's session. */
  rewind(channel: ChannelRef, params: Body<"rewind-channel">, options?: CallOptions): Promise<Session> {
    const repeatable = params.expect_head !== undefined;
    return this.api.call("rewind-channel", { ...locate(channel), body: params }, { repeatable, ...options });
  }
}
