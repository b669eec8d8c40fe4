/** Tells the kinds of telemetry file apart, and streams requests out of each. */
import { createReadStream } from "node:fs";
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { codeOf, messageOf, UserError } from "../../core/base/errors.ts";
import { systemReason } from "../../core/base/files.ts";
import { type Limits, MIB } from "../../core/base/limits.ts";
import { Refusal } from "../../core/base/refusal.ts";
import type { Request } from "../../core/otlp/request.ts";
import { jsonDocuments } from "../../core/text/json-documents.ts";
import { failAtFault } from "../../core/text/strict-json.ts";
import { requestsInJson } from "./json-forms.ts";
import { protobufMessages, requestOfAnySignal } from "./protobuf.ts";

const HEAD_BYTES = 256;
const GZIP = "\x1f\x8b";
const OTHER_FORMS: [start: RegExp, problem: string][] = [
  [/^(\xff\xfe|\xfe\xff|[{[]\0)/, "is UTF-16 text; save it as UTF-8"],
  [/^.{0,4}\x28\xb5\x2f\xfd/s, 'is compressed with zstd; unpack it first, with "zstd -d"'],
  [/^PK\x03\x04/, "is a zip archive; unpack it first"],
];
/** Protobuf starts with the byte of a line break, so it is told from text by its other control bytes. */
const TEXT = /^[\t\r\n\x20-\xff]*$/;

/** The requests in a file, or in standard input for "-". A string says what could not be read, and where. */
export async function* telemetryIn(
  path: string,
  limits: Limits,
  onRead: (bytes: number) => void,
): AsyncGenerator<Request | string> {
  let isEmpty = true;
  try {
    for await (const item of itemsIn(path, limits, onRead)) {
      isEmpty = false;
      yield item;
    }
  } catch (error) {
    if (!(error instanceof Refusal) && codeOf(error) === undefined) throw error;
    const isGzipFault = String(codeOf(error)).startsWith("Z_");
    yield `${path}: ${isGzipFault ? `the gzip data is damaged: ${messageOf(error)}` : systemReason(error)}`;
    return;
  }
  if (isEmpty) yield `${path}: is empty`;
}

async function* itemsIn(
  path: string,
  limits: Limits,
  onRead: (bytes: number) => void,
): AsyncGenerator<Request | string> {
  const stream = path === "-" ? process.stdin : createReadStream(path, { highWaterMark: MIB });
  let { head, chunks } = await peek(counted(stream, onRead));
  if (head.startsWith(GZIP))
    ({ head, chunks } = await peek(pipeline(chunks, createGunzip({ chunkSize: MIB }), () => {})));
  const problem = OTHER_FORMS.find(([start]) => start.test(head))?.[1];
  if (problem) throw new Refusal("unsupported", problem);

  if (TEXT.test(head)) {
    for await (const document of jsonDocuments(chunks, limits.request_bytes)) {
      const place = `${path}:${document.line}`;
      if ("problem" in document) {
        yield `${place}: ${document.problem}`;
        continue;
      }
      const text = document.bytes.toString();
      yield* withProblems(place, () => requestsInJson(text, limits, () => failAtFault(text, path, document.line)));
    }
  } else {
    for await (const { offset, bytes } of protobufMessages(chunks, limits.request_bytes)) {
      yield* withProblems(`${path}: at byte ${offset}`, () => [requestOfAnySignal(bytes, limits)]);
    }
  }
}

function withProblems(place: string, read: () => Request[]): (Request | string)[] {
  try {
    return read().flatMap((request) => {
      const { rejected } = request;
      return rejected
        ? [request, `${place}: ${rejected.count} broken record(s) left out: ${rejected.reason}`]
        : [request];
    });
  } catch (error) {
    if (error instanceof UserError) return [error.message];
    if (!(error instanceof Refusal)) throw error;
    return [`${place}: ${error.message}`];
  }
}

async function* counted(chunks: AsyncIterable<Buffer>, onRead: (bytes: number) => void): AsyncGenerator<Buffer> {
  for await (const chunk of chunks) {
    onRead(chunk.length);
    yield chunk;
  }
}

/** The first bytes, one character each, and all the chunks from the start. */
async function peek(source: AsyncIterable<Buffer>): Promise<{ head: string; chunks: AsyncIterable<Buffer> }> {
  const iterator = source[Symbol.asyncIterator]();
  let first = Buffer.alloc(0);
  while (first.length < HEAD_BYTES) {
    const next = await iterator.next();
    if (next.done) break;
    first = Buffer.concat([first, next.value]);
  }
  async function* chunks(): AsyncGenerator<Buffer> {
    yield first;
    yield* { [Symbol.asyncIterator]: () => iterator };
  }
  return { head: first.toString("latin1", 0, HEAD_BYTES), chunks: chunks() };
}
