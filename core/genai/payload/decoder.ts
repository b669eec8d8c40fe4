import type { Reading } from "../../otlp/value.ts";
import { parseJson } from "../../text/json.ts";
import type { Gap } from "../observation.ts";
import { type Bounds, parseLoose } from "./loose-json.ts";
import { cutMarkerLength, gapIn } from "./signs.ts";

/** A content value with its layers of encoding taken off. */
export interface Payload {
  value: unknown;
  /** The innermost text that was parsed to give a list or a map. */
  text?: string;
  gap?: Gap;
  /** What stands after the place where parsing failed. */
  rest?: string;
  /** Parsing stopped at the bound on depth or on values. */
  isPastBounds?: boolean;
  /** `value` is a list of values that stood one after the other. */
  isGlued?: boolean;
  /** Some layer was parsed, so a cut would have shown. */
  isParsed: boolean;
}

export interface DecoderOptions extends Bounds {
  lengthLimits: ReadonlySet<number>;
}

const MOST_LAYERS = 4;
const STRUCTURE = /^\s*(?:[[{]|\(?[A-Z]\w{0,64}\(|\(\{)/;
const ENCODED_ITEM = /^\s*(?:[[{]|[A-Z]\w{0,64}\(\w+=)/;
const QUOTED = /^\s*"/;
const ENCODED_STRUCTURE = /^\s*"[\\"]{0,16}(?:[[{]|$)/;

export class Decoder {
  readonly #options: DecoderOptions;
  readonly #reading: Reading;

  constructor(options: DecoderOptions, reading: Reading) {
    this.#options = options;
    this.#reading = reading;
  }

  /** @param isJson whether quotes around the whole text are an encoding, and not a part of the text */
  decode(raw: unknown, isJson = true): Payload {
    let payload: Payload = { value: bytesAsText(raw), isParsed: false };
    for (let layer = 0; layer < MOST_LAYERS && typeof payload.value === "string"; layer++) {
      const text = payload.value;
      const isStructure = STRUCTURE.test(text);
      const isEncoded = isStructure || ENCODED_STRUCTURE.test(text);
      if (!isEncoded && !(layer === 0 && QUOTED.test(text) && (isJson || text.includes("\\")))) break;
      const inner = this.#parse(text);
      if (!isStructure && inner.rest) break;
      inner.gap = payload.gap ?? inner.gap;
      payload = inner;
    }
    return payload;
  }

  /** Also reads a list of which each item is encoded on its own. */
  decodeMessages(raw: unknown, isJson = true): Payload {
    const payload = this.decode(raw, isJson);
    const { value } = payload;
    if (!Array.isArray(value) || typeof value[0] !== "string" || !ENCODED_ITEM.test(value[0])) return payload;
    const items = value.map((item) => this.decode(item));
    const gap = payload.gap ?? items.find((item) => item.gap)?.gap;
    return { value: items.map((item) => item.value), text: payload.text, gap, isParsed: true };
  }

  /** The gap that a string from a payload shows. */
  gapIn(text: string, isParsed: boolean): Gap | undefined {
    return gapIn(text, isParsed ? undefined : this.#options.lengthLimits);
  }

  #parse(text: string): Payload {
    const parsed = parseJson(text, this.#options);
    if (!parsed.fault) return { value: parsed.value, text, isParsed: true };
    const marker = cutMarkerLength(text);
    const loose = parseLoose(text.slice(0, text.length - marker), this.#options, this.#reading);
    const isGlued = loose.values.length > 1;
    const payload: Payload = { value: isGlued ? loose.values : loose.values[0], text, isGlued, isParsed: true };
    if (marker > 0 || loose.damage === "cut") return { ...payload, gap: "truncated" };
    if (loose.damage)
      return { ...payload, gap: "unreadable", rest: loose.rest, isPastBounds: parsed.fault !== "syntax" };
    return loose.hasConflict ? { ...payload, gap: "conflicting_values" } : payload;
  }
}

export function bytesAsText(value: unknown): unknown {
  return value instanceof Uint8Array ? Buffer.from(value.buffer, value.byteOffset, value.length).toString() : value;
}
