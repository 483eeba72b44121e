import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { errnoOf, StemmaError, UnreachableError } from "./errors.js";

const defaultUrl = "http://127.0.0.1:7433";

export interface ServiceOptions {
  /** `http://HOST:PORT` or `unix:PATH`. By default `$STEMMA_URL`, or else where the home's server last listened. */
  url?: string | undefined;
  /** By default `$STEMMA_TOKEN`, or else the home's token. */
  token?: string | undefined;
  /** By default `$STEMMA_HOME`, or else `~/.stemma`. */
  home?: string | undefined;
}

/** Where the service is. The home is read at each attempt, since `serve` may start later, or again on another port. */
export class Service {
  readonly home: string;
  readonly #url: string | undefined;
  readonly #token: string | undefined;

  constructor(options: ServiceOptions) {
    this.home = resolve(options.home || process.env.STEMMA_HOME || join(homedir(), ".stemma"));
    this.#url = options.url || process.env.STEMMA_URL;
    this.#token = (options.token ?? process.env.STEMMA_TOKEN)?.trim();
  }

  find(): { url: string; token: string } {
    const url = this.#url || this.#read("url") || defaultUrl;
    const token = this.#token || this.#read("token");
    if (!token) throw new UnreachableError(url, `there is no token in ${this.home} or STEMMA_TOKEN`, false);
    if (!/^[ -~]+$/.test(token)) throw new StemmaError("bad_settings", "the token has a character that is not printable ASCII");
    return { url, token };
  }

  #read(name: string): string {
    try {
      return readFileSync(join(this.home, name), "utf8").trim(); // which drops a byte order mark too
    } catch (error) {
      if (errnoOf(error) === "ENOENT") return "";
      throw error;
    }
  }
}
