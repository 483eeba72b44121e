// A typed client. `npm run build` generates stemma.d.ts from the server's /openapi.json.

import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import createClient from "openapi-fetch";
import type { components, paths } from "./stemma.js";

export type Schemas = components["schemas"];

const home = process.env.STEMMA_HOME || join(homedir(), ".stemma");

export const stemma = createClient<paths>({
  baseUrl: process.env.STEMMA_URL || "http://127.0.0.1:7433",
  headers: { Authorization: `Bearer ${readFileSync(join(home, "token"), "utf8").trim()}` },
});

/** Returns a call's result, or throws its problem. */
export async function ok<T>(call: Promise<{ data?: T; error?: Schemas["Problem"]; response: Response }>): Promise<T> {
  const { data, error, response } = await call;
  if (!response.ok) throw new Error(error?.detail ?? `HTTP ${response.status}`, { cause: error });
  return data as T;
}
