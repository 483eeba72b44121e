import type { Problem } from "./generated/schema.js";

/** What the service refused or failed to do. A code with no subclass of its own is thrown as this class. */
export class StemmaError extends Error {
  /** The problem's code, which is stable, such as `not_found`. */
  readonly code: string;
  /** The HTTP status, if the service answered. */
  readonly status: number | undefined;
  /** An attempt at this call got no answer, and may have been committed. */
  maybeSent = false;

  constructor(code: string, message: string, options: ErrorOptions & { status?: number } = {}) {
    super(message, options);
    this.name = new.target.name;
    this.code = code;
    this.status = options.status;
  }
}

/** The request can never succeed. */
export class InvalidError extends StemmaError {}
/** The request is past a limit. */
export class TooLargeError extends InvalidError {}
/** The service does not know the token. */
export class UnauthorizedError extends StemmaError {}
/** The token does not grant this call. */
export class ForbiddenError extends StemmaError {}
/** Something that the request names does not exist. */
export class NotFoundError extends StemmaError {}
/** An id is taken, or a precondition does not hold. */
export class ConflictError extends StemmaError {}
/** The lease of a turn or a fire has ended. */
export class LeaseLostError extends StemmaError {}
/** The feed no longer holds that position. */
export class FellBehindError extends StemmaError {}
/** A file is not as `If-Match` or `If-None-Match` requires. */
export class PreconditionFailedError extends StemmaError {}
/** Writes work again once there is room. */
export class DiskFullError extends StemmaError {}

/** A turn holds the session, or the service is overloaded. */
export class BusyError extends StemmaError {
  /** How many seconds the service asked the caller to wait. */
  retryAfter = 0;
}

/** The service gave no answer. See `maybeSent` before you repeat a write. */
export class UnreachableError extends StemmaError {
  constructor(url: string, cause: unknown, maybeSent: boolean) {
    const reason = cause instanceof Error ? cause.message || errnoOf(cause) : String(cause);
    const advice = "Start it with `stemma serve`, or set STEMMA_URL.";
    super("unreachable", `Stemma is not reachable at ${url} (${reason}). ${advice}`, { cause });
    this.maybeSent = maybeSent;
  }
}

const classes = new Map<string, typeof StemmaError>([
  ["invalid", InvalidError],
  ["too_large", TooLargeError],
  ["unauthorized", UnauthorizedError],
  ["forbidden", ForbiddenError],
  ["not_found", NotFoundError],
  ["conflict", ConflictError],
  ["lease_lost", LeaseLostError],
  ["fell_behind", FellBehindError],
  ["precondition_failed", PreconditionFailedError],
  ["disk_full", DiskFullError],
  ["busy", BusyError],
]);

export function errorOf({ code, detail, status }: Problem): StemmaError {
  const Class = classes.get(code) ?? StemmaError;
  return new Class(code, detail, { status });
}

/** Returns a system error's code, such as ENOENT. */
export function errnoOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** For a promise's `catch`: it gives `value` in place of a `not_found`, and of no other error. */
export function ifNotFound<T>(value: T): (error: unknown) => T {
  return (error) => {
    if (error instanceof NotFoundError) return value;
    throw error;
  };
}
