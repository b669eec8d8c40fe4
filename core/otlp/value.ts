import { fieldAt, type Fields, type Range } from "./fields.ts";

/** A decoded `AnyValue`. An integer is a bigint only where a number cannot hold it. */
export type Value = string | number | bigint | boolean | null | Uint8Array | Value[] | ValueMap;
export interface ValueMap {
  [key: string]: Value;
}

/**
 * Decides which occurrence counts where a key or a singular field is repeated. Backends disagree on that, so a reader
 * goes over such a record once for each: `do read(record); while (record.reading.next())`.
 */
export class Reading {
  #pass = 0;
  #passes = 1;

  /** Picks one of several occurrences, a different one on each pass. */
  choose<T>(occurrences: readonly T[]): T | undefined {
    if (occurrences.length < 2) return occurrences[0];
    this.#passes = Math.max(this.#passes, occurrences.length);
    return occurrences[Math.min(this.#pass, occurrences.length - 1)];
  }

  /** Starts another pass if an occurrence is still unread. */
  next(): boolean {
    if (++this.#pass < this.#passes) return true;
    this.#pass = 0;
    return false;
  }
}

const PAIR = { key: 1, value: 2 } as const;
const ANY = { string: 1, bool: 2, int: 3, double: 4, array: 5, map: 6, bytes: 7 } as const;
const LIST_ITEMS = 1;

/** Decodes an `AnyValue`, given the offsets of the members of each of its occurrences. */
export function decodeValue(bytes: Buffer, members: readonly number[], reading: Reading): Value {
  const chosen = reading.choose(members);
  return chosen === undefined ? null : decodeMember(fieldAt(bytes, chosen), reading);
}

/** Adds the offsets of the members of the `AnyValue` under the cursor. */
export function membersOf(value: Fields, members: number[] = []): number[] {
  for (const fields = value.inner(); fields.next();) if (fields.number <= ANY.bytes) members.push(fields.at);
  return members;
}

function decodeMember(member: Fields, reading: Reading): Value {
  switch (member.number) {
    case ANY.string:
      return member.text();
    case ANY.bool:
      return member.bool();
    case ANY.int: {
      const { low, high } = member.int64();
      const number = high * 2 ** 32 + (low >>> 0);
      return Number.isSafeInteger(number) ? number : (BigInt(high) << 32n) + BigInt(low >>> 0);
    }
    case ANY.double:
      return member.double();
    case ANY.array: {
      const items: Value[] = [];
      for (const list = member.inner(); list.seek(LIST_ITEMS);)
        items.push(decodeValue(member.buf, membersOf(list), reading));
      return items;
    }
    case ANY.map: {
      const pairs = new Attributes(member.buf, reading);
      for (const list = member.inner(); list.seek(LIST_ITEMS);) pairs.add(list);
      return pairs.toMap();
    }
    default:
      return member.buf.subarray(member.start, member.end);
  }
}

/** The key-value pairs of one message. Keys are read at once, and a value only when it is asked for. */
export class Attributes {
  readonly #bytes: Buffer;
  readonly #reading: Reading;
  /** The offset of each key's `KeyValue` field, or of all of them where the key is repeated. */
  readonly #pairs = new Map<string, number | number[]>();

  constructor(bytes: Buffer, reading: Reading) {
    this.#bytes = bytes;
    this.#reading = reading;
  }

  /** Takes in the `KeyValue` under the cursor. */
  add(field: Fields): void {
    const pair = field.at;
    let hasKey = false;
    for (const inner = field.inner(); inner.seek(PAIR.key); hasKey = true) this.#file(readKey(inner), pair);
    if (!hasKey) this.#file("", pair);
  }

  /** Each key once, in the order of the wire. */
  keys(): IterableIterator<string> {
    return this.#pairs.keys();
  }

  has(key: string): boolean {
    return this.#pairs.has(key);
  }

  /** Every `KeyValue` field with this key, for editing. */
  ranges(key: string): readonly Range[] {
    return [this.#pairs.get(key) ?? []].flat().map((at) => fieldAt(this.#bytes, at).range());
  }

  get(key: string): Value | undefined {
    const pairs = this.#pairs.get(key);
    if (pairs === undefined) return undefined;
    const members: number[] = [];
    for (const at of typeof pairs === "number" ? [pairs] : pairs) {
      for (const pair = fieldAt(this.#bytes, at).inner(); pair.seek(PAIR.value);) membersOf(pair, members);
    }
    return decodeValue(this.#bytes, members, this.#reading);
  }

  /** The value, if it is a string. */
  string(key: string): string | undefined {
    const value = this.get(key);
    return typeof value === "string" ? value : undefined;
  }

  toMap(): ValueMap {
    return Object.fromEntries(Array.from(this.#pairs.keys(), (key) => [key, this.get(key) ?? null]));
  }

  #file(key: string, at: number): void {
    const pairs = this.#pairs.get(key);
    if (pairs === undefined) this.#pairs.set(key, at);
    else if (typeof pairs === "number") this.#pairs.set(key, pairs === at ? at : [pairs, at]);
    else if (pairs.at(-1) !== at) pairs.push(at);
  }
}

// The same few keys come with every record, and making and hashing a string for each costs more than the rest of the walk.
const CACHED_KEY_BYTES = 128;
const KEY_CACHE_MASK = 2047;
const keyCache = Array.from({ length: KEY_CACHE_MASK + 1 }, () => ({ bytes: new Uint8Array(), key: "" }));

function readKey(field: Fields): string {
  const { buf, start, end } = field;
  if (end - start > CACHED_KEY_BYTES) return field.text();
  let hash = 0;
  for (let index = start; index < end; index++) hash = (Math.imul(hash, 31) + buf[index]!) | 0;
  const slot = keyCache[(hash ^ (hash >>> 11)) & KEY_CACHE_MASK]!;
  let isSame = slot.bytes.length === end - start;
  for (let index = start; isSame && index < end; index++) isSame = slot.bytes[index - start] === buf[index];
  if (!isSame) {
    slot.bytes = new Uint8Array(buf.subarray(start, end));
    slot.key = field.text();
  }
  return slot.key;
}
