import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { binary, Host } from "./host.ts";

test("acpx keeps one session across a kill", async (t) => {
  const host = new Host();
  const pidFile = join(host.user, "pid");
  const command = host.write("agent", `#!/bin/sh\necho $$ >"${pidFile}"\nexec "${binary}" acp --agent forgetful --ask\n`);
  const acpx = async (...args: string[]): Promise<string> => {
    const program = join(import.meta.dirname, "node_modules", ".bin", "acpx");
    const { stdout } = await promisify(execFile)(program, ["--agent", command, "--format", "quiet", ...args], { env: host.env, cwd: host.cwd });
    return stdout.trim();
  };

  await acpx("sessions", "new"); // in a process that then ends
  t.after(() => acpx("sessions", "close")); // which ends the one that acpx keeps between prompts
  assert.equal(await acpx("--approve-all", "#a TOOL"), "saw a");
  process.kill(Number(readFileSync(pidFile, "utf8")), "SIGKILL");
  assert.equal(await acpx("#b"), "saw a b");
  assert.equal(await acpx("--deny-all", "#c TOOL"), "saw a b c");

  const sessions = host.column("SELECT id FROM v_sessions");
  assert.equal(sessions.length, 1);
  assert.match(await acpx("sessions", "list"), new RegExp(String(sessions[0])));
  assert.deepEqual(host.column("SELECT resume_mode FROM v_turns ORDER BY started_at"), ["new", "injected", "native"]);
  assert.deepEqual(host.column("SELECT state || ' by ' || decided_by FROM v_approvals ORDER BY asked_at"), ["allowed by acpx", "denied by acpx"]);
});
