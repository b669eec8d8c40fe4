import protobuf from "protobufjs/minimal.js";
import { Refusal } from "../../core/base/refusal.ts";
import { readRequest, type Request, type RequestLimits } from "../../core/otlp/request.ts";
import { SIGNALS } from "../../core/otlp/schema.ts";

/** Field 1, length-delimited: a request is a run of these, so each is a request of its own. */
const GROUP_TAG = 0x0a;
const LONGEST_HEADER = 6;
/** The Collector's file exporter, with `format: proto`, puts each request's length in front of it. */
const LENGTH_PREFIX = 4;
const NOT_TELEMETRY = "is neither OTLP protobuf nor JSON";

/** Cuts a stream of protobuf requests into pieces that can be read one at a time. */
export async function* protobufMessages(
  chunks: AsyncIterable<Buffer>,
  maxBytes: number,
): AsyncGenerator<{ offset: number; bytes: Buffer }> {
  let parts: Buffer[] = [];
  let held = 0;
  let needed = LONGEST_HEADER;
  let offset = 0;
  for await (const chunk of withEnd(chunks)) {
    if (chunk) held += parts[parts.push(chunk) - 1]!.length;
    if (chunk && held < needed) continue;
    let buffer: Buffer = Buffer.concat(parts);
    while (buffer.length >= (chunk ? LONGEST_HEADER : 1)) {
      const { start, end } = frameAt(buffer, offset, maxBytes);
      needed = end;
      if (end > buffer.length) break;
      yield { offset, bytes: buffer.subarray(start, end) };
      buffer = buffer.subarray(end);
      offset += end;
      needed = LONGEST_HEADER;
    }
    parts = [buffer];
    held = buffer.length;
  }
  if (held > 0) throw new Refusal("invalid", `the protobuf that starts at byte ${offset} is cut off`);
}

async function* withEnd(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer | undefined> {
  yield* chunks;
  yield undefined;
}

function frameAt(buffer: Buffer, offset: number, maxBytes: number): { start: number; end: number } {
  const frame = readFrame(buffer);
  if (frame === undefined)
    throw new Refusal("invalid", offset === 0 ? NOT_TELEMETRY : `is damaged from byte ${offset} on`);
  if (frame.end - frame.start <= maxBytes) return frame;
  throw new Refusal(
    "too_large",
    `the request at byte ${offset} is larger than ${maxBytes} bytes (service.limits.request_bytes)`,
  );
}

function readFrame(buffer: Buffer): { start: number; end: number } | undefined {
  try {
    if (buffer[0] === GROUP_TAG) {
      const reader = protobuf.Reader.create(buffer).skip(1);
      return { start: 0, end: reader.size() + reader.pos };
    }
    const length = buffer.readUInt32BE();
    const isRequest = length > 0 && buffer[LENGTH_PREFIX] === GROUP_TAG && buffer[0]! < GROUP_TAG;
    return isRequest ? { start: LENGTH_PREFIX, end: LENGTH_PREFIX + length } : undefined;
  } catch {
    return undefined;
  }
}

/** Nothing in the bytes names the signal, but the fields of a span, a log record and a metric differ in type. */
export function requestOfAnySignal(bytes: Buffer, limits: RequestLimits): Request {
  let best: Request | undefined;
  let limitPassed: Refusal | undefined;
  for (const signal of SIGNALS) {
    try {
      const request = readRequest({ signal, bytes }, limits);
      if (!request.rejected) return request;
      if (request.records > (best?.records ?? 0)) best = request;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.message.includes("service.limits")) limitPassed ??= error;
    }
  }
  if (best) return best;
  throw limitPassed ?? new Refusal("invalid", "not an OTLP request of any signal");
}
