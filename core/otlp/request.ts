import type { Limits } from "../base/limits.ts";
import { Refusal } from "../base/refusal.ts";
import { Fields, type Range } from "./fields.ts";
import {
  DELIMITED,
  type FieldType,
  FIXED64,
  isNestingType,
  isRecordType,
  MESSAGES,
  type MessageType,
  REQUEST_TYPES,
  type Signal,
} from "./schema.ts";
import { splice } from "./splice.ts";

export type RequestLimits = Pick<Limits, "nesting" | "request_values">;

/** The bytes of an export request. */
export interface Batch {
  signal: Signal;
  bytes: Buffer;
}

/** Records that were left out of a request because they are broken, and what is wrong with the first. */
export interface Rejected {
  count: number;
  reason: string;
}

/** A key-value pair, at any depth, whose key starts with `spanwatch.`. */
export interface ReservedPair extends Range {
  key: string;
  /** False inside a map value or a log body. */
  isAttribute: boolean;
}

/** A batch whose every known message is well formed, so that later passes need no checks. */
export interface Request extends Batch {
  /** Spans, log records or metrics. */
  records: number;
  reserved: ReservedPair[];
  rejected: Rejected | undefined;
}

/**
 * Checks a request without decoding it. A broken record is cut out and counted.
 * @throws Refusal when the envelope is broken, a limit is passed, or no record is left.
 */
export function readRequest({ signal, bytes }: Batch, limits: RequestLimits, rejected?: Rejected): Request {
  const checker = new Checker(limits);
  try {
    checker.message(new Fields(bytes), REQUEST_TYPES[signal], 0);
  } catch (error) {
    throw error instanceof Refusal ? error : new Refusal("invalid", `the body is not an OTLP ${signal} request`);
  }
  const { records, reserved, broken, reason } = checker;
  if (broken.length > 0) {
    const rest = splice(
      bytes,
      broken.map((at) => ({ at, kind: "remove" })),
    );
    const count = broken.length + (rejected?.count ?? 0);
    return readRequest({ signal, bytes: rest }, limits, { count, reason: rejected?.reason ?? reason });
  }
  if (rejected && records === 0) throw new Refusal("invalid", rejected.reason);
  return { signal, bytes, records, reserved, rejected };
}

export function nestingRefusal(limit: number): Refusal {
  return new Refusal("invalid", `a value is nested more than ${limit} deep (service.limits.nesting)`);
}

export function valuesRefusal(limit: number): Refusal {
  return new Refusal("too_large", `the request holds more than ${limit} values (service.limits.request_values)`);
}

function pairsRefusal(limit: number): Refusal {
  return new Refusal("too_large", `a record has more than ${limit} attributes (service.limits.request_values / 16)`);
}

/** Past this the body is taken for noise. Each broken record costs an exception, so this also bounds the time. */
export const MOST_BROKEN_RECORDS = 10_000;

const RESERVED_PREFIX = Buffer.from("spanwatch.");
const KEY_FIELD = 1;
/** No encoder writes a pair's key twice. The pair is read under each of its keys, which must not multiply the work. */
const MOST_KEYS_IN_A_PAIR = 4;

class Checker {
  records = 0;
  readonly reserved: ReservedPair[] = [];
  readonly broken: number[] = [];
  reason = "";
  readonly #limits: RequestLimits;
  /** A key costs far more memory to read than other values do. */
  readonly #mostPairs: number;
  #values = 0;

  constructor(limits: RequestLimits) {
    this.#limits = limits;
    this.#mostPairs = Math.ceil(limits.request_values / 16);
  }

  message(fields: Fields, type: MessageType, depth: number, at = 0): void {
    const start = fields.end;
    let keys = 0;
    let pairs = 0;
    while (fields.next()) {
      if (++this.#values > this.#limits.request_values) throw valuesRefusal(this.#limits.request_values);
      const field = type.byNumber[fields.number];
      if (field === undefined) continue;
      if (field.message === MESSAGES.KeyValue && ++pairs > this.#mostPairs) throw pairsRefusal(this.#mostPairs);
      if (field.wireType !== fields.wireType) checkPacked(fields, field);
      else if (field.message) this.#nested(fields, field.message, depth);
      else if (type === MESSAGES.KeyValue && field.number === KEY_FIELD) {
        if (++keys > MOST_KEYS_IN_A_PAIR) throw new RangeError("too many keys in one pair");
        if (!isReserved(fields)) continue;
        this.reserved.push({ at, start, end: fields.len, key: fields.text(), isAttribute: depth === 0 });
      }
    }
  }

  #nested(field: Fields, type: MessageType, depth: number): void {
    if (isRecordType(type)) return this.#record(field, type);
    if (isNestingType(type) && ++depth > this.#limits.nesting) throw nestingRefusal(this.#limits.nesting);
    this.message(field.inner(), type, depth, field.at);
  }

  #record(field: Fields, type: MessageType): void {
    try {
      this.message(field.inner(), type, 0);
      this.records++;
    } catch (error) {
      const isRefusal = error instanceof Refusal;
      if ((isRefusal && error.kind !== "invalid") || this.broken.push(field.at) > MOST_BROKEN_RECORDS) throw error;
      this.reason ||= isRefusal ? error.message : `the record at byte ${field.at} is not valid protobuf`;
    }
  }
}

function isReserved({ buf, start, end }: Fields): boolean {
  if (end - start < RESERVED_PREFIX.length) return false;
  for (let index = 0; index < RESERVED_PREFIX.length; index++) {
    if (buf[start + index] !== RESERVED_PREFIX[index]) return false;
  }
  return true;
}

/** The one case where a field may come in another wire type than its own. */
function checkPacked(fields: Fields, field: FieldType): void {
  if (!field.repeated || fields.wireType !== DELIMITED) throw new RangeError("wrong wire type");
  const packed = fields.inner();
  packed.pos = fields.start;
  if (field.wireType === FIXED64) while (packed.pos < packed.len) packed.skip(8);
  else while (packed.pos < packed.len) packed.uint32();
}
