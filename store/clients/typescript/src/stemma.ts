import { InvalidError, TooLargeError } from "./errors.js";
import type { FeedItem, SearchHit } from "./generated/schema.js";
import type { Body, Input, Operation, Output, Query } from "./operations.js";
import { Approvals } from "./resources/approvals.js";
import { Channels } from "./resources/channels.js";
import { Cron } from "./resources/cron.js";
import { Cursors } from "./resources/cursors.js";
import { Files } from "./resources/files.js";
import { Sessions } from "./resources/sessions.js";
import { Turns, type RunOptions } from "./resources/turns.js";
import { Run } from "./run.js";
import { Service, type ServiceOptions } from "./service.js";
import { statementOf, type SqlRow, type SqlValue } from "./sql.js";
import { paginate, Transport, type CallOptions } from "./transport.js";

export interface StemmaOptions extends ServiceOptions {
  /** How long a call goes on trying while the service is down or busy; 30 by default. It may be 0 or `Infinity`. */
  retrySeconds?: number | undefined;
}

type SqlOptions = Omit<Body<"query">, "sql">;

/** A client of `stemma serve`. Making one does no I/O, and it needs no closing. */
export class Stemma {
  /** The directory in which the client looks for the service's address and token. */
  readonly home: string;
  readonly sessions: Sessions;
  readonly channels: Channels;
  readonly cursors: Cursors;
  readonly turns: Turns;
  readonly approvals: Approvals;
  readonly cron: Cron;
  readonly files: Files;
  readonly #api: Transport;

  constructor({ retrySeconds = 30, ...where }: StemmaOptions = {}) {
    if (!(retrySeconds >= 0)) throw new InvalidError("invalid", `retrySeconds is ${retrySeconds}, and must be 0 or more`);
    const service = new Service(where);
    this.home = service.home;
    this.#api = new Transport(service, retrySeconds);
    this.sessions = new Sessions(this.#api);
    this.channels = new Channels(this.#api);
    this.cursors = new Cursors(this.#api);
    this.turns = new Turns(this.#api, this.sessions);
    this.approvals = new Approvals(this.#api);
    this.cron = new Cron(this.#api);
    this.files = new Files(this.#api);
  }

  /** Has an agent on the server take a turn. Iterate for its events, or wait for `result()`. */
  run(params: RunOptions, options?: CallOptions): Run {
    return new Run(this.turns, params, options);
  }

  /** Gives what any process commits, for ever, with no gap and nothing twice. Without `after`, it starts when it is first read. */
  feed(params: Query<"follow-feed"> = {}, options?: CallOptions): AsyncGenerator<FeedItem> {
    return this.#api.follow("follow-feed", { query: params }, options);
  }

  /** Gives the entries that have all of the words, the best first. */
  search(words: string, params: Omit<Query<"search">, "q"> = {}, options?: CallOptions): AsyncGenerator<SearchHit> {
    return paginate(
      (page = params.page) => this.#api.call("search", { query: { ...params, q: words, page } }, options),
      (page) => page.hits,
    );
  }

  /** Runs a statement that only reads. As a template's tag, it keeps each value from being read as SQL. */
  sql<Row = SqlRow>(template: TemplateStringsArray, ...values: SqlValue[]): Promise<Row[]>;
  /** Runs a statement that only reads. A result that was cut short is a `TooLargeError`. */
  sql<Row = SqlRow>(statement: string, params?: SqlOptions, options?: CallOptions): Promise<Row[]>;
  async sql(source: string | TemplateStringsArray, ...rest: unknown[]): Promise<unknown[]> {
    if (typeof source !== "string") return this.sql(statementOf(source, rest as SqlValue[]));
    const [params, options] = rest as [SqlOptions?, CallOptions?];
    // A query that may run for long has its own limit, which the service keeps.
    const patient = { timeoutSeconds: params?.timeout_seconds ? 0 : undefined, ...options };
    const { columns, rows, truncated } = await this.#api.repeatable("query", { body: { ...params, sql: source } }, patient);
    if (truncated) {
      throw new TooLargeError("too_large", `the result was cut short at ${rows.length} rows (add a LIMIT, or raise max_rows)`);
    }
    return rows.map((row) => Object.fromEntries(columns.map((name, i) => [name, row[i]])));
  }

  /** Calls any route, by its operation's id in `/openapi.json`. It adds no key, and follows no page. */
  call<Op extends Operation>(operation: Op, input: Input<Op>, options?: CallOptions): Promise<Output<Op>> {
    return this.#api.call(operation, input, options);
  }
}
