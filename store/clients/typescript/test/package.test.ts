import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdir, readdir, readFile, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { built, Server } from "./server.js";

const checkout = join(import.meta.dirname, "..");

const host = `
  import { Stemma, type Session } from "@stemma/client";
  import { StemmaSessionStore } from "@stemma/client/claude";
  import { StemmaSession } from "@stemma/client/openai";

  const stemma = new Stemma();
  const session: Session = await stemma.sessions.create();
  const { text } = await stemma.run({ session_id: session.id, agent: "echo", prompt: "pears" }).result();
  const store = new StemmaSessionStore(stemma);
  await store.append({ projectKey: "p", sessionId: "s" }, [{ type: "x" }]);
  const items = new StemmaSession(stemma, "o");
  await items.addItems([{ role: "user", content: "plums" }]);
  console.log(JSON.stringify([text, await store.load({ projectKey: "p", sessionId: "s" }), await items.popItem()]));
`;

test("the package installs alone outside the checkout, and a host compiles and runs against it", async (t) => {
  const server = await Server.start(t);
  const cwd = join(server.dir, "host");
  const run = (program: string, ...args: string[]): Promise<{ stdout: string }> =>
    promisify(execFile)(program, args, { cwd, env: server.env });
  await mkdir(cwd);
  await writeFile(join(cwd, "package.json"), '{"type": "module"}');
  await run("npm", "install", "--offline", "--no-audit", built("STEMMA_PACKAGE"));
  assert.deepEqual(await readdir(join(cwd, "node_modules")), [".package-lock.json", "@stemma"]);

  await writeFile(join(cwd, "host.ts"), host);
  await symlink(join(checkout, "node_modules/@types"), join(cwd, "node_modules/@types"));
  const tsc = join(checkout, "node_modules/.bin/tsc");
  await run(tsc, "--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2022", "--types", "node", "host.ts");
  const { stdout } = await run(process.execPath, "host.js");
  assert.deepEqual(JSON.parse(stdout), ["pears", [{ type: "x" }], { role: "user", content: "plums" }]);

  const [, firstLines = ""] =
    /```ts\n(.*?)```/s.exec(await readFile(join(cwd, "node_modules/@stemma/client/README.md"), "utf8")) ?? [];
  assert.match((await run(process.execPath, "--input-type=module", "--eval", firstLines)).stdout, /^When do we pick\?\n$/);
});

test("the TypeScript in the docs compiles", async () => {
  const dir = join(checkout, "build/docs");
  await mkdir(dir, { recursive: true });
  const files: string[] = [];
  for (const page of ["README.md", "../../../README.md", "../../../docs/clients.md"]) {
    for (const [, code = ""] of (await readFile(join(checkout, page), "utf8")).matchAll(/```ts\n(.*?)```/gs)) {
      // A block with no import goes on from the first one.
      const prelude = code.includes("import ") ? "" : 'import { Stemma } from "@stemma/client";\nconst stemma = new Stemma();\n';
      const file = join(dir, `${files.length}.ts`);
      await writeFile(file, prelude + code.replace('"@openai/agents"', '"@openai/agents-core"'));
      files.push(file);
    }
  }
  assert.ok(files.length > 3);
  const args = ["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2022", ...files];
  await promisify(execFile)(join(checkout, "node_modules/.bin/tsc"), args).catch((error: { stdout: string }) =>
    assert.fail(error.stdout),
  );
});
