// The OpenAI SDK's items as JSON. They are JSON already, but for an image or a file given as bytes.

import type { AgentInputItem } from "@openai/agents-core";

/** The one field of an object that stands for bytes, in base64. */
const bytesField = "$stemma_bytes";

/** Returns a copy, so that the caller's later changes reach no attempt. */
export function toJson(item: AgentInputItem): unknown {
  return JSON.parse(
    JSON.stringify(item, function (this: Record<string, unknown>, name: string, value: unknown): unknown {
      const original = this[name]; // a Buffer's value has been through its toJSON
      return original instanceof Uint8Array ? { [bytesField]: Buffer.from(original).toString("base64") } : value;
    }),
  );
}

export function fromJson(json: unknown): AgentInputItem {
  return withBytes(json) as AgentInputItem;
}

function withBytes(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withBytes);
  if (typeof value !== "object" || value === null) return value;
  const fields: [string, unknown][] = Object.entries(value);
  const [name, base64] = fields[0] ?? [];
  if (fields.length === 1 && name === bytesField && typeof base64 === "string")
    return new Uint8Array(Buffer.from(base64, "base64"));
  return Object.fromEntries(fields.map(([name, field]) => [name, withBytes(field)]));
}
