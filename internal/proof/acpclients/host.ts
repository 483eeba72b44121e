import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

export const binary: string = process.env.STEMMA_BINARY ?? "";
if (!binary) throw new Error("STEMMA_BINARY is not set (run .ci/suites/acp)");

/** A machine with nothing on it but Stemma and the agent in agent.ts. The suite removes it. */
export class Host {
  readonly user: string = realpathSync(mkdtempSync(join(dirname(binary), "user-")));
  readonly cwd: string = join(this.user, "project");
  readonly env: NodeJS.ProcessEnv = { HOME: this.user, PATH: `${dirname(process.execPath)}:/usr/bin:/bin` };

  constructor() {
    const command = [process.execPath, "--experimental-strip-types", join(import.meta.dirname, "agent.ts")];
    mkdirSync(this.cwd);
    this.write(".stemma/config.toml", `[agents.forgetful]\ndriver = "acp"\ncommand = ${JSON.stringify(command)}\n`);
  }

  write(name: string, content: string): string {
    const path = join(this.user, name);
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(path, content, { mode: 0o700 });
    return path;
  }

  stemma(...args: string[]): string {
    return execFileSync(binary, args, { env: this.env, cwd: this.user, encoding: "utf8" });
  }

  /** Returns the first column of a query's rows. */
  column(query: string): unknown[] {
    const rows = this.stemma("sql", "--json", query).split("\n").filter(Boolean);
    return rows.map((row) => Object.values(JSON.parse(row) as object)[0]);
  }
}
