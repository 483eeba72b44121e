import { buffer } from "node:stream/consumers";
import type { File } from "../generated/schema.js";
import type { Bytes } from "../http.js";
import type { Query } from "../operations.js";
import { paginate, type CallOptions, type Transport } from "../transport.js";
import { deleted } from "./sessions.js";

export interface FileConditions {
  /** Go on only if the file has this SHA-256. */
  if_match?: string | undefined;
  /** With `*`, go on only if there is no such file. */
  if_none_match?: string | undefined;
}

/** A session's files. */
export class Files {
  constructor(private readonly api: Transport) {}

  list(id: string, params: Query<"list-files"> = {}, options?: CallOptions): AsyncGenerator<File> {
    return paginate(
      (page = params.page) => this.api.call("list-files", { path: { id }, query: { ...params, page } }, options),
      (page) => page.files,
    );
  }

  /** Returns the whole content. To stream it, use `call("get-file", …)`. */
  async get(id: string, path: string, options?: CallOptions): Promise<Buffer> {
    return buffer(await this.api.call("get-file", { path: { id, path } }, options));
  }

  /** Stores a file in one commit. A stream is read once, so it is not sent again after a broken attempt. */
  put(
    id: string,
    path: string,
    content: Bytes,
    params: Query<"put-file"> & FileConditions = {},
    options?: CallOptions,
  ): Promise<File> {
    const { if_match, if_none_match, ...query } = params;
    const headers = headersOf({ if_match, if_none_match });
    return this.api.repeatable("put-file", { path: { id, path }, query, headers, body: content }, options);
  }

  async delete(
    id: string,
    path: string,
    params: Query<"delete-file"> & FileConditions = {},
    options?: CallOptions,
  ): Promise<void> {
    const { if_match, if_none_match, ...query } = params;
    const headers = headersOf({ if_match, if_none_match });
    await deleted(this.api.repeatable("delete-file", { path: { id, path }, query, headers }, options));
  }
}

function headersOf({ if_match, if_none_match }: FileConditions): Record<"If-Match" | "If-None-Match", string | undefined> {
  const tag = (sha256: string | undefined): string | undefined =>
    sha256 === undefined || sha256 === "*" ? sha256 : `"${sha256}"`;
  return { "If-Match": tag(if_match), "If-None-Match": tag(if_none_match) };
}
