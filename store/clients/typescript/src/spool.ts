// Batches that wait on disk for the service. Each is a file of its own, so processes share a spool without a lock:
// a batch is removed only once it has been delivered, and its key makes a second delivery harmless.
// The Python client reads and writes the same files.

import { createHash, randomUUID } from "node:crypto";
import { mkdir, open, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { errnoOf, InvalidError } from "./errors.js";

/** The body of one `append-records`. */
export interface Batch {
  key: string;
  project: string;
  session_id: string;
  subpath?: string | undefined;
  records: unknown[];
}

/** PROJECT-SESSION-SEQUENCE-KEY.json */
const batchName = /^([0-9a-f]{16}-[0-9a-f]{16}-)(\d{10})-.+\.json$/;

/** Returns how the names of a project's batches begin, or of one session's. */
export function prefixOf(...ids: [project: string, sessionId?: string]): string {
  return ids.map((id = "") => `${createHash("sha256").update(id).digest("hex").slice(0, 16)}-`).join("");
}

export class Spool {
  constructor(readonly dir: string) {}

  /** Returns the batches' names, each session's in order. */
  async list(prefix: string): Promise<string[]> {
    const names = await readdir(this.dir).catch(ifMissing([]));
    return names.filter((name) => name.startsWith(prefix) && batchName.test(name)).sort();
  }

  /** Returns the prefix of each session that has batches. */
  async sessions(prefix: string): Promise<Set<string>> {
    return new Set((await this.list(prefix)).map((name) => name.replace(batchName, "$1")));
  }

  /** Puts a batch after the session's others, and returns once it is on disk. */
  async add(batch: Batch): Promise<void> {
    const created = await mkdir(this.dir, { recursive: true, mode: 0o700 });
    if (created) await syncDirectory(dirname(this.dir));
    const session = prefixOf(batch.project, batch.session_id);
    const last = (await this.list(session)).at(-1)?.replace(batchName, "$2") ?? "0";
    const sequence = String(Number(last) + 1).padStart(10, "0");
    const temporary = join(this.dir, `.tmp-${randomUUID()}`);
    try {
      await writeFile(temporary, JSON.stringify(batch), { flag: "wx", mode: 0o600, flush: true });
      await rename(temporary, join(this.dir, `${session}${sequence}-${batch.key}.json`));
    } finally {
      await rm(temporary, { force: true });
    }
    await syncDirectory(this.dir);
  }

  /** Returns nothing if another process has delivered the batch meanwhile. */
  async read(name: string): Promise<Batch | undefined> {
    const content = await readFile(join(this.dir, name), "utf8").catch(ifMissing(undefined));
    if (content === undefined) return undefined;
    try {
      const batch = JSON.parse(content) as Batch;
      if (batch.key && Array.isArray(batch.records)) return batch;
    } catch {
      // The parser's message would quote the conversation.
    }
    throw new InvalidError("invalid", "the file is not a batch of records");
  }

  async remove(name: string): Promise<void> {
    await rm(join(this.dir, name), { force: true });
  }

  /** Keeps a batch that can never be delivered out of the way of those after it, and returns its new path. */
  async setAside(name: string): Promise<string> {
    const path = join(this.dir, name);
    await rename(path, `${path}.refused`).catch(ifMissing(undefined));
    return `${path}.refused`;
  }
}

function ifMissing<T>(value: T): (error: unknown) => T {
  return (error) => {
    if (errnoOf(error) === "ENOENT" || errnoOf(error) === "ENOTDIR") return value;
    throw error;
  };
}

async function syncDirectory(path: string): Promise<void> {
  if (process.platform === "win32") return; // which cannot open one
  const directory = await open(path);
  await directory.sync().finally(() => directory.close());
}
