import type { IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { BusyError, errorOf, InvalidError, StemmaError, UnreachableError } from "./errors.js";
import { routes } from "./generated/routes.js";
import type { Problem } from "./generated/schema.js";
import { chunksOf, isStream, send, type Bytes } from "./http.js";
import type { Input, Operation, Output } from "./operations.js";
import { sleep, withRetries } from "./retry.js";
import type { Service } from "./service.js";
import { dataOf, eventsOf, jsonLinesOf } from "./streams.js";

export interface CallOptions {
  /** Abandons the call, which then throws the signal's reason. */
  signal?: AbortSignal | undefined;
  /** How long to go on trying while the service is down or busy. By default, the client's. */
  retrySeconds?: number | undefined;
  /** The longest silence before an attempt counts as broken; 0 is no limit. By default, 120 if the call is repeatable. */
  timeoutSeconds?: number | undefined;
  /** Says that making the call twice is harmless, so that it is tried again after a broken attempt. By default, only a GET is. */
  repeatable?: boolean | undefined;
}

interface Route {
  method: string;
  path: string;
  accepts?: string;
  download?: boolean;
}

type Scalar = string | number | boolean;

/** Any operation's input. */
interface Request {
  path?: Record<string, string>;
  query?: Record<string, Scalar | Scalar[] | undefined>;
  headers?: Record<string, string | undefined>;
  body?: Bytes | { no_wait?: boolean };
}

interface Reply {
  response: IncomingMessage;
  chunks: AsyncIterable<Buffer>;
}

/** Longer than the service's longest poll, and than the gap between a stream's heartbeats. */
const defaultTimeoutSeconds = 120;
const reconnectDelayMs = 50;

/** Turns an operation into requests: it encodes, retries, decodes, and follows pages and streams. */
export class Transport {
  constructor(
    private readonly service: Service,
    private readonly retrySeconds: number,
  ) {}

  call<Op extends Operation>(operation: Op, input: Input<Op>, options: CallOptions = {}): Promise<Output<Op>> {
    const route: Route = routes[operation];
    return this.#request(operation, input as Request, options, (reply) => decode(route, reply)) as Promise<Output<Op>>;
  }

  /** Makes a call that has a key, or that is harmless to make twice. */
  repeatable<Op extends Operation>(operation: Op, input: Input<Op>, options?: CallOptions): Promise<Output<Op>> {
    return this.call(operation, input, { repeatable: true, ...options });
  }

  /** Gives a stream's events, and connects again after the last one whenever it ends. Only a 204 ends it for good. */
  async *follow<T>(
    operation: "follow-feed" | "watch-turn",
    input: Input<"follow-feed"> | Input<"watch-turn">,
    options: CallOptions = {},
  ): AsyncGenerator<T> {
    let position: string | undefined;
    for (;;) {
      const request = { ...input, headers: { "Last-Event-ID": position } } as Request;
      const { response, chunks } = await this.#request(operation, request, options, (reply) => Promise.resolve(reply));
      try {
        for await (const { id, data } of eventsOf<T>(chunks)) {
          position = id ?? position;
          if (data !== undefined) yield data;
        }
      } catch (error) {
        if (!(error instanceof UnreachableError)) throw error;
      }
      if (response.statusCode === 204) return;
      await sleep(reconnectDelayMs, options.signal);
    }
  }

  async #request<T>(operation: Operation, input: Request, options: CallOptions, read: (reply: Reply) => Promise<T>): Promise<T> {
    const route = routes[operation] as Route | undefined;
    if (!route) throw new InvalidError("invalid", `there is no operation ${JSON.stringify(operation)}`);
    const { signal, retrySeconds = this.retrySeconds } = options;
    const target = targetOf(route, input);
    const body = route.accepts === "application/json" ? JSON.stringify(input.body ?? {}) : (input.body as Bytes | undefined);
    const headers = Object.fromEntries(defined({ "Content-Type": route.accepts, ...input.headers }));
    const repeatable = !isStream(body) && (options.repeatable ?? route.method === "GET");
    const noWait = (input.body as { no_wait?: boolean } | undefined)?.no_wait;
    const silence = options.timeoutSeconds ?? (repeatable ? defaultTimeoutSeconds : 0);
    const timeoutSeconds = silence > 0 && silence < Infinity ? silence : 0;

    return withRetries({ retrySeconds, repeatable, waitIfBusy: !noWait && !isStream(body), signal }, async () => {
      const { url, token } = this.service.find();
      headers.Authorization = `Bearer ${token}`;
      const response = await send(url, { method: route.method, target, headers, body, signal, timeoutSeconds });
      const reply = { response, chunks: chunksOf(url, response, signal) };
      if ((response.statusCode ?? 0) >= 300) throw await refusalOf(url, reply);
      return read(reply);
    });
  }
}

/** Gives the items of every page. A page is fetched only once the one before it has been used. */
export async function* paginate<Page extends { next?: string }, Item>(
  fetchPage: (page: string | undefined) => Promise<Page>,
  itemsOf: (page: Page) => Item[],
): AsyncGenerator<Item> {
  let next: string | undefined;
  do {
    const page = await fetchPage(next);
    yield* itemsOf(page);
    next = page.next;
  } while (next);
}

function targetOf(route: Route, { path = {}, query = {} }: Request): string {
  const pathname = route.path.replace(/\{(\w+)\}/g, (_, name: string) => {
    if (!path[name]) throw new InvalidError("invalid", `${route.method} ${route.path}: ${name} is empty`);
    return encode(name, path[name]).replaceAll(".", "%2E");
  });
  const pairs = defined(query).flatMap(([name, values]) => [values].flat().map((value) => `${name}=${encode(name, value)}`));
  return pairs.length > 0 ? `${pathname}?${pairs.join("&")}` : pathname;
}

function encode(name: string, value: Scalar): string {
  try {
    return encodeURIComponent(value);
  } catch (cause) {
    throw new InvalidError("invalid", `${name} has half of a surrogate pair`, { cause });
  }
}

function defined<T>(fields: Record<string, T | undefined>): [string, T][] {
  return Object.entries(fields).filter((field): field is [string, T] => field[1] !== undefined);
}

async function decode(route: Route, { response, chunks }: Reply): Promise<unknown> {
  const type = response.headers["content-type"] ?? "";
  const stream = streamOf(route, type, chunks);
  if (stream) {
    response.socket?.setTimeout(0); // from here on, a silence may be the reader's
    return stream;
  }
  const body = await text(chunks);
  if (response.statusCode === 204) return undefined;
  if (!type.startsWith("application/json")) throw unexpected(response);
  return JSON.parse(body);
}

function streamOf(route: Route, type: string, chunks: AsyncIterable<Buffer>): AsyncIterable<unknown> | undefined {
  if (route.download) return chunks;
  if (type.startsWith("text/event-stream")) return dataOf(eventsOf(chunks));
  if (type.startsWith("application/x-ndjson")) return jsonLinesOf(chunks);
  return undefined;
}

async function refusalOf(url: string, { response, chunks }: Reply): Promise<StemmaError> {
  const body = await text(chunks);
  if (!response.headers["content-type"]?.startsWith("application/problem+json")) {
    const fromProxy = [502, 503, 504].includes(response.statusCode ?? 0);
    return fromProxy ? new UnreachableError(url, `HTTP ${response.statusCode}`, true) : unexpected(response);
  }
  const error = errorOf(JSON.parse(body) as Problem);
  if (error instanceof BusyError) error.retryAfter = Number(response.headers["retry-after"]) || 0;
  return error;
}

function unexpected({ statusCode: status = 0 }: IncomingMessage): StemmaError {
  return new StemmaError("unexpected_response", `HTTP ${status} is not an answer from Stemma (check the URL)`, { status });
}
