/**
 * What both ends of OTLP/gRPC share. It is one unary call, made directly on `node:http2`: grpc-js can neither count a
 * message's bytes as they arrive nor read the zstd and snappy that Collectors send.
 */
import protobuf from "protobufjs/minimal.js";
import { Fields } from "../otlp/fields.ts";
import { DELIMITED, type Signal, VARINT } from "../otlp/schema.ts";
import { open, tag } from "../otlp/write.ts";
import type { Compression } from "./compression.ts";

export const GRPC_PATHS: Record<Signal, string> = {
  traces: "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
  logs: "/opentelemetry.proto.collector.logs.v1.LogsService/Export",
  metrics: "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
};

export const GRPC_STATUS = {
  OK: 0,
  CANCELLED: 1,
  UNKNOWN: 2,
  INVALID_ARGUMENT: 3,
  DEADLINE_EXCEEDED: 4,
  NOT_FOUND: 5,
  ALREADY_EXISTS: 6,
  PERMISSION_DENIED: 7,
  RESOURCE_EXHAUSTED: 8,
  FAILED_PRECONDITION: 9,
  ABORTED: 10,
  OUT_OF_RANGE: 11,
  UNIMPLEMENTED: 12,
  INTERNAL: 13,
  UNAVAILABLE: 14,
  DATA_LOSS: 15,
  UNAUTHENTICATED: 16,
} as const;

export const GRPC_COMPRESSIONS = ["gzip", "deflate", "zstd", "snappy"] as const satisfies Compression[];

/** A flag for compression, then the message's length. */
export const PREFIX_BYTES = 5;

export function messagePrefix(length: number, isCompressed: boolean): Buffer {
  const prefix = Buffer.allocUnsafe(PREFIX_BYTES);
  prefix.writeUInt8(Number(isCompressed));
  prefix.writeUInt32BE(length, 1);
  return prefix;
}

/** `undefined` unless the body is exactly one message. */
export function unframe(body: Buffer): { message: Buffer; isCompressed: boolean } | undefined {
  if (body.length < PREFIX_BYTES || body.readUInt8() > 1) return undefined;
  if (body.readUInt32BE(1) !== body.length - PREFIX_BYTES) return undefined;
  return { message: body.subarray(PREFIX_BYTES), isCompressed: body.readUInt8() === 1 };
}

const RETRY_INFO = "type.googleapis.com/google.rpc.RetryInfo";

/** A `google.rpc.Status`, with a `RetryInfo` if a delay is given. */
export function encodeStatus(code: number, message: string, retrySeconds?: number): Buffer {
  const writer = protobuf.Writer.create();
  tag(writer, 1, VARINT).int32(code);
  tag(writer, 2, DELIMITED).string(message);
  if (retrySeconds !== undefined) {
    tag(open(writer, 3), 1, DELIMITED).string(RETRY_INFO);
    tag(open(open(writer, 2), 1), 1, VARINT).uint32(retrySeconds);
    writer.ldelim().ldelim().ldelim();
  }
  return writer.finish() as Buffer;
}

/** The delay in a status's `RetryInfo`, in milliseconds. `undefined` if it has none or cannot be read. */
export function retryDelayOf(status: Buffer): number | undefined {
  try {
    for (const details = new Fields(status); details.seek(3);) {
      const type = details.inner();
      if (!type.seek(1) || type.text() !== RETRY_INFO) continue;
      const info = details.inner();
      const delay = info.seek(2) ? info.inner() : undefined;
      let milliseconds = 0;
      for (const part = delay?.seek(1) ? delay.inner() : undefined; part?.next();) {
        milliseconds += part.uint32() * (part.number === 1 ? 1000 : 1e-6);
      }
      return milliseconds;
    }
  } catch {
    // Details are optional, so broken ones count as absent.
  }
  return undefined;
}
