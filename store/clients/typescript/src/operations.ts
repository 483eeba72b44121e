// What each operation takes and gives, worked out from the generated types.

import type { operations } from "./generated/schema.js";
import type { Bytes } from "./http.js";

/** The id of an operation in the OpenAPI document, such as `fork-session`. */
export type Operation = keyof operations;

/** Lets an optional field be `undefined`, which is not sent. */
export type Loose<T> = { [K in keyof T]: undefined extends T[K] ? T[K] | undefined : T[K] };

type ParametersOf<Op extends Operation> = operations[Op]["parameters"];
type RequestContent<Op extends Operation> = NonNullable<operations[Op]["requestBody"]>["content"];

/** An operation's query parameters. */
export type Query<Op extends Operation> = Loose<NonNullable<ParametersOf<Op>["query"]>>;

/** An operation's JSON body, or its bytes. */
export type Body<Op extends Operation> = [RequestContent<Op>] extends [never]
  ? never
  : RequestContent<Op> extends { "application/json": infer Json }
    ? Loose<Json>
    : Bytes;

/** A field that is required only if something in it is. */
type Field<Name extends string, T> = [T] extends [never]
  ? { [K in Name]?: never }
  : Record<never, never> extends T
    ? { [K in Name]?: T | undefined }
    : { [K in Name]: T };

/** All that a request can have. */
export type Input<Op extends Operation> = Field<"path", NonNullable<ParametersOf<Op>["path"]>> &
  Field<"query", Query<Op>> &
  Field<"headers", Loose<NonNullable<ParametersOf<Op>["header"]>>> &
  Field<"body", Body<Op>>;

type Decoded<Response> = Response extends { content: infer Content }
  ? Content extends { "application/json": infer Json }
    ? Json
    : Content extends { "text/event-stream": infer Each } | { "application/x-ndjson": infer Each }
      ? AsyncIterable<Each>
      : AsyncIterable<Uint8Array>
  : undefined;

type Responses<Op extends Operation> = operations[Op]["responses"];

/** An operation's answer: its JSON, an iterator over a stream's items or a download's bytes, or nothing. */
export type Output<Op extends Operation> = Decoded<Responses<Op>[keyof Responses<Op> & (200 | 201 | 202 | 204)]>;
