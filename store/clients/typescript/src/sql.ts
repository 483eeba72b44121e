import { InvalidError } from "./errors.js";

/** What a statement's template can hold. A date is written as the views write their times. */
export type SqlValue = string | number | bigint | boolean | Date | Uint8Array | null;

/** A row, by its columns' names. A blob is in base64. */
export type SqlRow = Record<string, string | number | null>;

/** Joins a template into a statement in which each value is one literal. */
export function statementOf(parts: readonly string[], values: readonly SqlValue[]): string {
  return parts.map((part, i) => (i === 0 ? part : `(${literal(values[i - 1])})${part}`)).join("");
}

function literal(value: SqlValue | undefined): string {
  if (typeof value === "string") return `'${value.replaceAll("'", "''").replaceAll("\0", "'||char(0)||'")}'`;
  if (value instanceof Date) return literal(value.toISOString());
  if (value instanceof Uint8Array) return `x'${Buffer.from(value).toString("hex")}'`;
  if (value === null || typeof value === "boolean" || typeof value === "bigint" || Number.isFinite(value)) return String(value);
  throw new InvalidError("invalid", "a value in SQL must be a string, a finite number, a boolean, a date, bytes or null");
}
