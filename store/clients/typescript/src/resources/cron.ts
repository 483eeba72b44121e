import { randomUUID } from "node:crypto";
import type { ClaimedFire, CronTask, Fire } from "../generated/schema.js";
import type { Body, Query } from "../operations.js";
import { paginate, type CallOptions, type Transport } from "../transport.js";
import { deleted } from "./sessions.js";

type Claim = Pick<ClaimedFire, "token">;

/** Prompts on a schedule, and the fires that a host delivers. */
export class Cron {
  constructor(private readonly api: Transport) {}

  /** Adds a task, or updates the session's task of that name. One with no name gets a UUID, by which a retry is known. */
  add(sessionId: string, params: Body<"add-cron-task">, options?: CallOptions): Promise<CronTask> {
    const body = { ...params, name: params.name || randomUUID() };
    return this.api.repeatable("add-cron-task", { path: { id: sessionId }, body }, options);
  }

  get(id: string, options?: CallOptions): Promise<CronTask> {
    return this.api.call("get-cron-task", { path: { id } }, options);
  }

  /** Gives the tasks of one session, or of all. */
  list(params: Query<"list-cron-tasks"> & { session_id?: string } = {}, options?: CallOptions): AsyncGenerator<CronTask> {
    const { session_id: id, ...query } = params;
    return paginate(
      (page = params.page) =>
        id === undefined
          ? this.api.call("list-cron-tasks", { query: { ...query, page } }, options)
          : this.api.call("list-session-cron-tasks", { path: { id }, query: { ...query, page } }, options),
      (page) => page.tasks,
    );
  }

  pause(id: string, options?: CallOptions): Promise<CronTask> {
    return this.api.repeatable("pause-cron-task", { path: { id } }, options);
  }

  resume(id: string, options?: CallOptions): Promise<CronTask> {
    return this.api.repeatable("resume-cron-task", { path: { id } }, options);
  }

  async delete(id: string, options?: CallOptions): Promise<void> {
    await deleted(this.api.repeatable("delete-cron-task", { path: { id } }, options));
  }

  /** Leases the fires that are due, after waiting up to `wait_seconds` for one. A fire that is not acknowledged is offered again. */
  async claim(params: Body<"claim-fires"> = {}, options?: CallOptions): Promise<ClaimedFire[]> {
    return (await this.api.repeatable("claim-fires", { body: params }, options)).fires;
  }

  renew({ token }: Claim, params: Omit<Body<"renew-fire">, "token"> = {}, options?: CallOptions): Promise<Fire> {
    return this.api.repeatable("renew-fire", { body: { ...params, token } }, options);
  }

  /** Ends an attempt at a fire: done, or failed if there is an `error`. */
  ack({ token }: Claim, params: Omit<Body<"ack-fire">, "token"> = {}, options?: CallOptions): Promise<Fire> {
    return this.api.repeatable("ack-fire", { body: { ...params, token } }, options);
  }
}
