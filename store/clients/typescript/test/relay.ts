// Stands between a client and a server, so that a test can act at an exact point of a request.

import { once } from "node:events";
import { createServer, request, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { TestContext } from "node:test";
import type { Server } from "./server.js";

export interface RelayHooks {
  /** Runs before a request is passed on. */
  before?(request: IncomingMessage): Promise<void>;
  /** Runs once the server has answered. If it gives true, the client's connection is cut in place of the answer. */
  lose?(request: IncomingMessage): Promise<boolean>;
}

/** Returns the relay's URL. */
export async function relay(t: TestContext, target: { url: string }, hooks: RelayHooks): Promise<string> {
  async function pass(from: IncomingMessage, to: ServerResponse): Promise<void> {
    const body = await buffer(from);
    await hooks.before?.(from);
    const options = { path: from.url, method: from.method, headers: from.headers, agent: false };
    const onward = target.url.startsWith("unix:")
      ? request({ ...options, socketPath: target.url.slice("unix:".length) })
      : request(target.url, options);
    onward.end(body);
    const [answer] = (await once(onward, "response")) as [IncomingMessage];
    answer.on("error", () => to.destroy());
    if (await hooks.lose?.(from)) throw new Error("lost");
    await pipeline(answer, to.writeHead(answer.statusCode ?? 500, answer.headers));
  }
  const server = createServer((from, to) => void pass(from, to).catch(() => to.destroy()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Returns a URL at which `serve` is killed, and started again, between committing a chosen write and answering it. */
export function killingRelay(t: TestContext, server: Server, choose: (request: IncomingMessage) => boolean): Promise<string> {
  return relay(t, server, {
    async lose(request) {
      if (request.method === "GET" || !choose(request)) return false;
      await server.restart();
      return true;
    },
  });
}

/** Chooses the first of every `n`. With 2, that is each call's first attempt. */
export function firstOfEvery(n: number): () => boolean {
  let count = 0;
  return () => count++ % n === 0;
}
