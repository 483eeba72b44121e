// One attempt at a request. It is on node:http because fetch cannot reach a Unix socket,
// gives up on a wait after five minutes, and reads an id of ".." as part of the route.

import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { pipeline, Readable } from "node:stream";
import { urlToHttpOptions } from "node:url";
import { StemmaError, UnreachableError } from "./errors.js";

export type Bytes = string | Uint8Array | AsyncIterable<Uint8Array>;

export interface Attempt {
  method: string;
  /** The path and query, already encoded. */
  target: string;
  headers: Record<string, string>;
  body: Bytes | undefined;
  signal: AbortSignal | undefined;
  /** The longest silence to put up with; 0 is no limit. */
  timeoutSeconds: number;
}

// An idle connection is dropped well before the server would drop it.
const pool = { keepAlive: true, timeout: 30_000 };
const agents = { http: new http.Agent(pool), https: new https.Agent(pool) };

export function isStream(body: Bytes | undefined): body is AsyncIterable<Uint8Array> {
  return typeof body === "object" && Symbol.asyncIterator in body;
}

/** Resolves once the response's headers have come. It follows no redirect. */
export function send(url: string, { method, target, headers, body, signal, timeoutSeconds }: Attempt): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const address = addressOf(url, target);
    const request = (address.protocol === "https:" ? https : http).request({ ...address, method, headers, signal });
    let sent = false;
    let response: IncomingMessage | undefined;

    // Nothing of a stream is read before there is a connection, so that it can still be tried again.
    const write = (): void => {
      sent = true;
      if (!isStream(body)) {
        request.end(body);
        return;
      }
      const source = Readable.from(body).once("error", reject);
      pipeline(source, request, () => {}); // each side has its own listener for errors
    };
    request.once("socket", (socket) => (socket.connecting ? socket.once("connect", write) : write()));
    request.setTimeout(timeoutSeconds * 1000, () => {
      if (timeoutSeconds > 0) (response ?? request).destroy(new Error(`it was silent for ${timeoutSeconds} seconds`));
    });
    request.on("error", (cause) => reject(new UnreachableError(url, cause, sent)));
    request.once("response", (message) => {
      response = message;
      resolve(message);
    });
  });
}

/** Reads a response's body, which the service may break off. */
export async function* chunksOf(url: string, response: IncomingMessage, signal?: AbortSignal): AsyncGenerator<Buffer> {
  try {
    yield* response as AsyncIterable<Buffer>;
  } catch (cause) {
    signal?.throwIfAborted();
    throw new UnreachableError(url, cause, true);
  }
}

function addressOf(url: string, target: string): http.RequestOptions {
  if (url.startsWith("unix:")) return { socketPath: url.slice("unix:".length), path: target, agent: agents.http };
  const base = URL.canParse(url) ? new URL(url) : undefined;
  if (!base || !["http:", "https:"].includes(base.protocol) || base.username || base.password) {
    throw new StemmaError("bad_settings", "the URL is not http://HOST:PORT, https://HOST:PORT or unix:PATH");
  }
  const agent = base.protocol === "https:" ? agents.https : agents.http;
  return { ...urlToHttpOptions(base), path: base.pathname.replace(/\/$/, "") + target, agent };
}
