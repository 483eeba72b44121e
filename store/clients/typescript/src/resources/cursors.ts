import type { Body } from "../operations.js";
import type { CallOptions, Transport } from "../transport.js";

/** A host's place in a chat service's feed, one for each scope. */
export class Cursors {
  constructor(private readonly api: Transport) {}

  /** Returns an empty string until the cursor is first set. */
  async get(scope: string, options?: CallOptions): Promise<string> {
    return (await this.api.call("get-cursor", { path: { scope } }, options)).value;
  }

  async set(scope: string, value: string, params: Omit<Body<"set-cursor">, "value"> = {}, options?: CallOptions): Promise<void> {
    await this.api.repeatable("set-cursor", { path: { scope }, body: { ...params, value } }, options);
  }
}
