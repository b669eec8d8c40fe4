import protobuf from "protobufjs/minimal.js";
import { Refusal } from "../base/refusal.ts";
import { isObject, parseJson } from "../text/json.ts";
import { bareKey, withDistinctKeys } from "../text/repeated-keys.ts";
import {
  MOST_BROKEN_RECORDS,
  nestingRefusal,
  readRequest,
  type Rejected,
  type Request,
  type RequestLimits,
  valuesRefusal,
} from "./request.ts";
import { SCALAR_WRITERS } from "./scalars.ts";
import {
  DELIMITED,
  type FieldType,
  isNestingType,
  isRecordType,
  type MessageType,
  REQUEST_TYPES,
  type Signal,
  SIGNALS,
} from "./schema.ts";
import { writerOfSize } from "./write.ts";

/** Converts an OTLP/JSON body to the protobuf form that everything else reads. */
export function readJsonRequest(signal: Signal, text: string, limits: RequestLimits): Request {
  const object = parseOtlpJson(text, limits);
  // Unknown keys are ignored, but to ignore this one would acknowledge telemetry and drop it.
  const other = isObject(object) && signalsIn(object).find((held) => held !== signal);
  if (other) throw new Refusal("invalid", `the body holds ${other}, and this path takes ${signal}`);
  return requestFromObject(signal, object, limits, text.length);
}

export function signalsIn(object: Record<string, unknown>): Signal[] {
  return SIGNALS.filter((signal) => Object.keys(object).some((key) => REQUEST_TYPES[signal].byName.has(key)));
}

/** Deep enough that the nesting limit is met first, where it refuses one record and not the request. */
const MOST_JSON_DEPTH = 1200;

/**
 * @param explain may throw a better error for broken JSON, where there is time to look for it.
 * @throws Refusal for anything but one well-formed JSON value within the limits.
 */
export function parseOtlpJson(text: string, limits: RequestLimits, explain?: () => void): unknown {
  // A bare number above 2^53, such as a time in nanoseconds, would be rounded. Every numeric field may be a string.
  const options = { depth: MOST_JSON_DEPTH, values: limits.request_values, quoteLongIntegers: true };
  let parsed = parseJson(text, options);
  // A repeated key becomes a repeated field, of which every occurrence is scanned.
  if (parsed.fault === "duplicate_key") parsed = parseJson(withDistinctKeys(text), options);
  switch (parsed.fault) {
    case "duplicate_key":
    case "syntax":
      explain?.();
      throw new Refusal("invalid", "the body is not valid JSON");
    case "too_deep":
      throw nestingRefusal(limits.nesting);
    case "too_many_values":
      throw valuesRefusal(limits.request_values);
    case undefined:
      return parsed.value;
  }
}

/**
 * Converts parsed OTLP/JSON. A record with a wrong value is left out and counted.
 * @param likelySize saves the copies of a growing buffer.
 */
export function requestFromObject(signal: Signal, object: unknown, limits: RequestLimits, likelySize = 0): Request {
  const converter = new Converter(limits.nesting);
  const writer = writerOfSize(likelySize);
  converter.message(writer, REQUEST_TYPES[signal], object, 0, "the body");
  return readRequest({ signal, bytes: writer.finish(true) as Buffer }, limits, converter.rejected);
}

class Converter {
  rejected: Rejected | undefined;
  readonly #nesting: number;
  #scratch = protobuf.Writer.create();

  constructor(nesting: number) {
    this.#nesting = nesting;
  }

  message(writer: protobuf.Writer, type: MessageType, object: unknown, depth: number, name: string): void {
    if (!isObject(object)) throw wrongValue(name, "a well-formed object");
    if (isNestingType(type) && ++depth > this.#nesting) throw nestingRefusal(this.#nesting);
    for (const key in object) {
      const field = type.byName.get(key) ?? type.byName.get(bareKey(key));
      const value = object[key];
      if (field === undefined || value === null || value === undefined) continue;
      if (!field.repeated) this.#field(writer, field, value, depth);
      else if (!Array.isArray(value)) throw wrongValue(field.name, "an array");
      else if (field.wireType !== DELIMITED) writePacked(writer, field, value);
      else for (const item of value) this.#field(writer, field, item, depth);
    }
  }

  #field(writer: protobuf.Writer, field: FieldType, value: unknown, depth: number): void {
    if (field.message && isRecordType(field.message)) return this.#record(writer, field, field.message, value);
    writer.uint32(field.number * 8 + field.wireType);
    if (!field.message) return writeScalar(writer, field, value);
    this.message(writer.fork(), field.message, value ?? {}, depth, field.name);
    writer.ldelim();
  }

  #record(writer: protobuf.Writer, field: FieldType, type: MessageType, value: unknown): void {
    try {
      this.message(this.#scratch.reset(), type, value, 0, `each of the ${field.name}`);
      writer.uint32(field.number * 8 + DELIMITED).bytes(this.#scratch.finish(true));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.rejected ??= { count: 0, reason: error.message };
      if (++this.rejected.count > MOST_BROKEN_RECORDS) throw error;
      this.#scratch = protobuf.Writer.create();
    }
  }
}

function writePacked(writer: protobuf.Writer, field: FieldType, values: unknown[]): void {
  if (values.length === 0) return;
  writer.uint32(field.number * 8 + DELIMITED).fork();
  for (const value of values) writeScalar(writer, field, value);
  writer.ldelim();
}

function writeScalar(writer: protobuf.Writer, field: FieldType, value: unknown): void {
  const scalar = SCALAR_WRITERS[field.scalar!];
  if (!scalar.write(writer, value)) throw wrongValue(field.name, scalar.expected);
}

function wrongValue(name: string, expected: string): Refusal {
  return new Refusal("invalid", `${name} must be ${expected}`);
}
