// A real `stemma serve` on a scratch home, which a test can kill.

import assert from "node:assert/strict";
import { execFile, spawn, type ChildProcess, type ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import { mkdir, mkdtemp, rename, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import type { TestContext } from "node:test";
import { promisify } from "node:util";
import { Stemma, type StemmaOptions } from "@stemma/client";

// A client in a test finds nothing but what the test gives it.
delete process.env.STEMMA_URL;
delete process.env.STEMMA_TOKEN;

// The runner ends a file that has timed out with SIGTERM, and no test's clean-up runs.
const running = new Set<ChildProcess>();
process.once("SIGTERM", () => {
  for (const child of running) child.kill("SIGKILL");
  process.exit(1);
});

/** Returns the path of something that .ci/suites/typescript builds. */
export function built(variable: "STEMMA_BIN" | "MOCKMODEL_BIN" | "STEMMA_PACKAGE"): string {
  return process.env[variable] ?? assert.fail(`${variable} is not set: run .ci/suites/typescript`);
}

export async function firstLine(output: Readable): Promise<string> {
  for await (const line of createInterface({ input: output })) return line;
  assert.fail("the program ended before it said anything");
}

export class Server {
  /** Where it listens, or last listened. Each start takes another port. */
  url = "";
  kills = 0;
  readonly home: string;
  #child: ChildProcess | undefined;
  readonly #children: ChildProcess[] = [];
  #restarted: Promise<void> = Promise.resolve();

  private constructor(
    /** A scratch directory, which stands for the user's home. */
    readonly dir: string,
    private readonly listen: string,
  ) {
    this.home = join(dir, ".stemma");
  }

  /** Starts a server that stops with the test. */
  static async start(t: TestContext, { config = "", socket = false } = {}): Promise<Server> {
    const dir = await mkdtemp(join(tmpdir(), "stemma-"));
    const server = new Server(dir, socket ? `unix:${join(dir, "socket")}` : "127.0.0.1:0");
    t.after(async () => {
      await server.#restarted;
      await server.kill();
      for (const child of server.#children) child.kill("SIGKILL");
      // The address and the token go together, so that a client which is still retrying sends nothing.
      await rename(dir, `${dir}-done`);
      await rm(`${dir}-done`, { recursive: true, maxRetries: 3 });
    });
    await mkdir(server.home);
    await writeFile(join(server.home, "config.toml"), config);
    await server.start();
    return server;
  }

  /** All the environment of a process that is to use this server. */
  get env(): NodeJS.ProcessEnv {
    return { HOME: this.dir, PATH: process.env.PATH };
  }

  /** A client with its own token also gets the address, so that it never falls back to the default one. */
  client(options?: StemmaOptions): Stemma {
    return new Stemma({ home: this.home, url: options?.token && this.url, ...options });
  }

  /** Starts a program that ends with the test, at the latest. */
  spawn(program: string, args: string[] = []): ChildProcessWithoutNullStreams {
    const child = spawn(program, args, { env: this.env });
    child.stderr.on("data", (text: Buffer) => process.stderr.write(text));
    this.#children.push(child);
    running.add(child);
    return child.once("exit", () => running.delete(child));
  }

  async start(): Promise<void> {
    const args = ["serve", "--json", "--listen", this.listen, "--log-level", "error"];
    const child = this.spawn(built("STEMMA_BIN"), args);
    this.#child = child;
    this.url = (JSON.parse(await firstLine(child.stdout)) as { url: string }).url;
  }

  async kill(signal: NodeJS.Signals = "SIGKILL"): Promise<void> {
    const child = this.#child;
    this.#child = undefined;
    if (!child?.kill(signal)) return;
    this.kills++;
    await once(child, "exit");
  }

  restart(signal?: NodeJS.Signals): Promise<void> {
    this.#restarted = this.#restarted.then(() => this.kill(signal)).then(() => this.start());
    return this.#restarted;
  }

  /** Runs a command on the same home. */
  async command(...args: string[]): Promise<string> {
    return (await promisify(execFile)(built("STEMMA_BIN"), args, { env: this.env })).stdout;
  }
}

export async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const found: T[] = [];
  for await (const item of items) found.push(item);
  return found;
}

/** Returns each entry's text. */
export async function contents(entries: AsyncIterable<{ content: string }>): Promise<string[]> {
  return (await all(entries)).map((entry) => entry.content);
}
