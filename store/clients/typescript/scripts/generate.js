// Writes src/generated from the OpenAPI document of this checkout's server.
// With --check it writes nothing, and fails if the files are stale.
// STEMMA_BIN names a binary to use in place of building one.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { get } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import openapiTS, { astToString } from "openapi-typescript";

const root = join(import.meta.dirname, "..");
const banner = "// Generated from the OpenAPI document by `npm run generate`. Do not edit.\n\n";

/** @param {string} scratch */
async function readDocument(scratch) {
  const binary = process.env.STEMMA_BIN || join(scratch, "stemma");
  if (!process.env.STEMMA_BIN) {
    execFileSync("go", ["build", "-o", binary, "./cmd/stemma"], { cwd: join(root, "../../.."), stdio: "inherit" });
  }
  const args = ["serve", "--json", "--listen", "127.0.0.1:0", "--log-level", "warn"];
  const server = spawn(binary, args, { env: { HOME: scratch }, stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(server, "exit");
  try {
    for await (const greeting of createInterface({ input: server.stdout })) {
      const [response] = await once(get(`${JSON.parse(greeting).url}/openapi.json`), "response");
      const document = await json(response);
      if (response.statusCode !== 200) throw new Error(`/openapi.json: ${document.detail}`);
      return document;
    }
    throw new Error("stemma serve did not start");
  } finally {
    server.kill();
    await exited;
  }
}

/** Lists what a call needs to know of each operation at run time. */
function routesOf(document) {
  const lines = Object.entries(document.paths).flatMap(([path, item]) =>
    Object.entries(item).map(([method, { operationId, requestBody, responses }]) => {
      const accepts = Object.keys(requestBody?.content ?? {})[0];
      const download = Object.values(responses[200]?.content ?? {}).some(({ schema }) => schema?.format === "binary");
      const route = { method: method.toUpperCase(), path, accepts, download: download || undefined };
      return `  ${JSON.stringify(operationId)}: ${JSON.stringify(route)},\n`;
    }),
  );
  return `export const routes = {\n${lines.sort().join("")}} as const;\n`;
}

const scratch = await mkdtemp(join(tmpdir(), "stemma-generate-"));
const document = await readDocument(scratch).finally(() => rm(scratch, { recursive: true }));
const files = {
  "routes.ts": banner + routesOf(document),
  "schema.ts": banner + astToString(await openapiTS(document, { rootTypes: true, rootTypesNoSchemaPrefix: true })),
};

await mkdir(join(root, "src/generated"), { recursive: true });
for (const [name, content] of Object.entries(files)) {
  const path = join(root, "src/generated", name);
  if (!process.argv.includes("--check")) {
    await writeFile(path, content);
  } else if ((await readFile(path, "utf8")) !== content) {
    process.stderr.write(`${path} is stale: run \`npm run generate\` in ${root}\n`);
    process.exitCode = 1;
  }
}
