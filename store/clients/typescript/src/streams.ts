import { errorOf } from "./errors.js";
import type { Problem } from "./generated/schema.js";

/** A server-sent event. One with no data only moves the position. */
export interface ServerEvent<T> {
  id?: string;
  data?: T;
}

async function* linesOf(chunks: AsyncIterable<Buffer>): AsyncGenerator<string> {
  let parts: Buffer[] = [];
  for await (let chunk of chunks) {
    for (let end = chunk.indexOf("\n"); end >= 0; end = chunk.indexOf("\n")) {
      yield Buffer.concat([...parts, chunk.subarray(0, end)]).toString();
      parts = [];
      chunk = chunk.subarray(end + 1);
    }
    parts.push(chunk);
  }
}

export async function* jsonLinesOf<T>(chunks: AsyncIterable<Buffer>): AsyncGenerator<T> {
  for await (const line of linesOf(chunks)) yield JSON.parse(line) as T;
}

/** Gives only whole events, so that one which was cut off is read again. A `problem` event is thrown. */
export async function* eventsOf<T>(chunks: AsyncIterable<Buffer>): AsyncGenerator<ServerEvent<T>> {
  let event: ServerEvent<T> = {};
  let name = "";
  for await (const line of linesOf(chunks)) {
    if (line.startsWith("id: ")) event.id = line.slice("id: ".length);
    if (line.startsWith("event: ")) name = line.slice("event: ".length);
    if (line.startsWith("data: ")) event.data = JSON.parse(line.slice("data: ".length)) as T;
    if (line !== "") continue;
    if (name === "problem") throw errorOf(event.data as Problem);
    yield event;
    event = {};
    name = "";
  }
}

export async function* dataOf<T>(events: AsyncIterable<ServerEvent<T>>): AsyncGenerator<T> {
  for await (const { data } of events) {
    if (data !== undefined) yield data;
  }
}

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}
