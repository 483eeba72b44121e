import { randomUUID } from "node:crypto";
import { ConflictError } from "../errors.js";
import type { Approval } from "../generated/schema.js";
import type { Body, Query } from "../operations.js";
import { paginate, type CallOptions, type Transport } from "../transport.js";

type Decision = Body<"decide-approval">;

const pollSeconds = 60;

/** Tool calls that wait for a person. */
export class Approvals {
  constructor(private readonly api: Transport) {}

  /** Gives those that are pending, unless `all` is set. */
  list(params: Query<"list-approvals"> = {}, options?: CallOptions): AsyncGenerator<Approval> {
    return paginate(
      (page = params.page) => this.api.call("list-approvals", { query: { ...params, page } }, options),
      (page) => page.approvals,
    );
  }

  get(id: string, options?: CallOptions): Promise<Approval> {
    return this.api.call("get-approval", { path: { id } }, options);
  }

  /** Asks on behalf of a turn that the host runs itself, and returns at once. */
  request(params: Body<"request-approval">, options?: CallOptions): Promise<Approval> {
    return this.api.repeatable("request-approval", { body: { ...params, key: params.key || randomUUID() } }, options);
  }

  /** Returns the approval once it is no longer pending. Only the state `allowed` lets the call run. */
  async wait(id: string, options?: CallOptions): Promise<Approval> {
    for (;;) {
      const approval = await this.api.call("get-approval", { path: { id }, query: { wait_seconds: pollSeconds } }, options);
      if (approval.state !== "pending") return approval;
    }
  }

  /** The first answer wins: a later one is a `ConflictError`. */
  allow(id: string, params: Omit<Decision, "decision"> = {}, options?: CallOptions): Promise<Approval> {
    return this.#decide(id, { ...params, decision: "allow" }, options);
  }

  deny(id: string, params: Omit<Decision, "decision"> = {}, options?: CallOptions): Promise<Approval> {
    return this.#decide(id, { ...params, decision: "deny" }, options);
  }

  async #decide(id: string, body: Decision, options?: CallOptions): Promise<Approval> {
    try {
      return await this.api.repeatable("decide-approval", { path: { id }, body }, options);
    } catch (error) {
      if (!(error instanceof ConflictError && error.maybeSent)) throw error;
      // The first answer may be this call's own earlier attempt.
      const approval = await this.get(id, options);
      const state = body.decision === "allow" ? "allowed" : "denied";
      if (approval.state !== state || (approval.decided_by ?? "") !== (body.by ?? "")) throw error;
      return approval;
    }
  }
}
