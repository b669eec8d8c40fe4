/** Builds and reads OTLP with OpenTelemetry's generated code, so that our codec is never its own judge. */
import { randomBytes } from "node:crypto";
import { createRequire } from "node:module";
import protobuf from "protobufjs/minimal.js";

const { proto } = createRequire(import.meta.url)("otlp-reference/build/src/generated/root.js").opentelemetry;
const { collector } = proto;

export type Signal = "traces" | "logs" | "metrics";
const TYPES = {
  traces: [collector.trace.v1.ExportTraceServiceRequest, collector.trace.v1.ExportTraceServiceResponse],
  logs: [collector.logs.v1.ExportLogsServiceRequest, collector.logs.v1.ExportLogsServiceResponse],
  metrics: [collector.metrics.v1.ExportMetricsServiceRequest, collector.metrics.v1.ExportMetricsServiceResponse],
};
const ID_KEYS = new Set(["traceId", "spanId", "parentSpanId"]);

function recodeIds(json: unknown, from: BufferEncoding, to: BufferEncoding) {
  return JSON.parse(JSON.stringify(json), (key, value) =>
    ID_KEYS.has(key) ? Buffer.from(value, from).toString(to) : value,
  );
}

/** OTLP/JSON to protobuf. */
export function encode(signal: Signal, json: unknown): Buffer {
  const [type] = TYPES[signal];
  return Buffer.from(type.encode(type.fromObject(recodeIds(json, "hex", "base64"))).finish());
}

/** Protobuf to OTLP/JSON. */
export function decode(signal: Signal, bytes: Uint8Array): any {
  const [type] = TYPES[signal];
  return recodeIds(type.toObject(type.decode(bytes), { longs: String, bytes: String, json: true }), "base64", "hex");
}

export function decodeResponse(signal: Signal, bytes: Uint8Array): any {
  const [, type] = TYPES[signal];
  return type.toObject(type.decode(bytes), { longs: Number });
}

export function encodeResponse(signal: Signal, response: object): Buffer {
  const [, type] = TYPES[signal];
  return Buffer.from(type.encode(type.fromObject(response)).finish());
}

export function anyValue(value: any): any {
  if (typeof value === "string") return { stringValue: value };
  if (typeof value === "boolean") return { boolValue: value };
  if (typeof value === "number")
    return Number.isSafeInteger(value) ? { intValue: String(value) } : { doubleValue: value };
  if (value instanceof Uint8Array) return { bytesValue: Buffer.from(value).toString("base64") };
  if (Array.isArray(value)) return { arrayValue: { values: value.map(anyValue) } };
  return value === null || value === undefined ? {} : { kvlistValue: { values: pairs(value) } };
}

/** A list of pairs can repeat a key. */
export function pairs(values: Record<string, unknown> | [string, unknown][] = {}) {
  return (Array.isArray(values) ? values : Object.entries(values)).flatMap(([key, value]) =>
    value === undefined ? [] : { key, value: anyValue(value) },
  );
}

function plain(value: any = {}): any {
  if (value.arrayValue) return (value.arrayValue.values ?? []).map(plain);
  if (value.kvlistValue) return plainPairs(value.kvlistValue.values);
  return value.intValue === undefined ? Object.values(value)[0] : Number(value.intValue);
}

function plainPairs(list: any[] = []) {
  return Object.fromEntries(list.map(({ key, value }) => [key, plain(value)]));
}

export const newId = (bytes: number) => randomBytes(bytes).toString("hex");

export function span(attributes: Record<string, unknown> = {}, fields: object = {}): any {
  const times = { startTimeUnixNano: "1790000000123456789", endTimeUnixNano: "1790000001123456789" };
  return {
    traceId: newId(16),
    spanId: newId(8),
    name: "work",
    kind: 3,
    ...times,
    attributes: pairs(attributes),
    ...fields,
  };
}

export function messages(text: string, role = "assistant") {
  return JSON.stringify([{ role, parts: [{ type: "text", content: text }], finish_reason: "stop" }]);
}

/** A model call. Without an answer, content capture was off. */
export function chatSpan(answer: string | undefined, attributes: Record<string, unknown> = {}, fields: object = {}) {
  const content = {
    "gen_ai.operation.name": "chat",
    "gen_ai.output.messages": answer === undefined ? undefined : messages(answer),
  };
  return span({ ...content, ...attributes }, { name: "chat", ...fields });
}

/** A model's answer as a log record. */
export function choiceLog(
  answer: string,
  { traceId, spanId }: { traceId?: string; spanId?: string } = {},
  attributes = {},
): any {
  const body = anyValue({ index: 0, finish_reason: "stop", message: { role: "assistant", content: answer } });
  return {
    timeUnixNano: "1790000001000000000",
    eventName: "gen_ai.choice",
    traceId,
    spanId,
    body,
    attributes: pairs(attributes),
  };
}

export function traces(spans: unknown[], service = "app", scope = "test") {
  const resource = { attributes: pairs({ "service.name": service }) };
  return { resourceSpans: [{ resource, scopeSpans: [{ scope: { name: scope }, spans }] }] };
}

export function logs(logRecords: unknown[], service = "app") {
  const resource = { attributes: pairs({ "service.name": service }) };
  return { resourceLogs: [{ resource, scopeLogs: [{ scope: { name: "test" }, logRecords }] }] };
}

function flatten(groups: any[] = [], scopes: string, records: string): any[] {
  return groups.flatMap((group) =>
    (group[scopes] ?? [])
      .flatMap((scope: any) => scope[records] ?? [])
      .map((record: any) => ({
        ...record,
        attributes: plainPairs(record.attributes),
        body: record.body && plain(record.body),
        resource: plainPairs(group.resource?.attributes),
      })),
  );
}

/** The records of a request, each with its attributes, body and resource as plain values. */
export const spansOf = (json: any) => flatten(json.resourceSpans, "scopeSpans", "spans");
export const logsOf = (json: any) => flatten(json.resourceLogs, "scopeLogs", "logRecords");

/** Posts protobuf: bytes as they are, or OTLP/JSON that is encoded first. */
export function post(base: string, signal: Signal, request: unknown, headers: Record<string, string> = {}) {
  const body = request instanceof Uint8Array ? request : encode(signal, request);
  return fetch(`${base}/v1/${signal}`, {
    method: "POST",
    body,
    headers: { "content-type": "application/x-protobuf", ...headers },
  });
}

export function postJson(base: string, signal: Signal, request: unknown) {
  const body = Buffer.from(typeof request === "string" ? request : JSON.stringify(request));
  return post(base, signal, body, { "content-type": "application/json" });
}

/** A length-delimited protobuf field, for messages that no encoder would write. */
export function field(number: number, ...parts: (string | Uint8Array)[]): Buffer {
  const payload = Buffer.concat(parts.map((part) => Buffer.from(part)));
  return Buffer.from(
    protobuf.Writer.create()
      .uint32(number * 8 + 2)
      .bytes(payload)
      .finish(),
  );
}

/** A request of any signal around records that are already encoded. */
export const requestOf = (...records: Uint8Array[]) => field(1, field(2, ...records.map((record) => field(2, record))));

/** The bytes of one span, without the request around it. */
export function spanBytes(json: unknown): Buffer {
  const { Span } = proto.trace.v1;
  return Buffer.from(Span.encode(Span.fromObject(recodeIds(json, "hex", "base64"))).finish());
}

/** Without our attributes and result spans, and without the empty lists that this leaves. */
export function withoutOurs(json: any) {
  const isOurs = (item: any) =>
    item?.key?.startsWith?.("spanwatch.") || (item?.scopeSpans ?? [])[0]?.scope?.name === "spanwatch";
  return JSON.parse(JSON.stringify(json), (_, value) => {
    const kept = Array.isArray(value) ? value.filter((item) => !isOurs(item)) : value;
    return Array.isArray(kept) && kept.length === 0 ? undefined : kept;
  });
}
