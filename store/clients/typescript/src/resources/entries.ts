import { randomUUID } from "node:crypto";
import type { NewEntry } from "../generated/schema.js";
import type { Body } from "../operations.js";

export type AppendOptions = Omit<Body<"append-entries">, "entries">;

/** Gives each entry a key, by which the service knows a retry. */
export function withKeys(entries: readonly NewEntry[]): NewEntry[] {
  return entries.map((entry) => ({ ...entry, key: entry.key || randomUUID() }));
}
