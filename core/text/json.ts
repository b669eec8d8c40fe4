export type JsonFault = "syntax" | "duplicate_key" | "too_deep" | "too_many_values";
export type ParsedJson = { value: unknown; fault?: undefined } | { fault: JsonFault };

export interface JsonOptions {
  depth: number;
  values: number;
  /** Gives an integer of 16 digits or more as a string, which keeps it exact. */
  quoteLongIntegers?: boolean;
}

const QUOTE = 0x22;
const COMMA = 0x2c;
const MINUS = 0x2d;
const ZERO = 0x30;
const NINE = 0x39;
const COLON = 0x3a;
const BACKSLASH = 0x5c;
const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;

/**
 * `JSON.parse` for text that we do not trust. It builds nothing for text past the bounds, and it notices a repeated key,
 * which would otherwise hide every value but the last.
 */
export function parseJson(text: string, options: JsonOptions): ParsedJson {
  const outline = outlineOf(text, options);
  if (typeof outline === "string") return { fault: outline };
  const { keys, quotesAt } = outline;
  let value: unknown;
  try {
    value = JSON.parse(quotesAt.length === 0 ? text : insertQuotes(text, quotesAt));
  } catch {
    // The engine's message quotes the text.
    return { fault: "syntax" };
  }
  return countKeys(value) === keys ? { value } : { fault: "duplicate_key" };
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Uint8Array);
}

/** The index of the quote that closes the string opened at `start`, or -1. */
function closingQuote(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end !== -1; end = text.indexOf('"', end + 1)) {
    let before = end - 1;
    while (text.charCodeAt(before) === BACKSLASH) before--;
    if ((end - before) % 2 === 1) return end;
  }
  return -1;
}

const NUMBER = /[\d.eE+-]+/y;
const COLON_NEXT = /\s*:/y;
const LONG_INTEGER = /^-?[1-9]\d{15,}$/;

/** Walks what stands outside strings. */
function outlineOf(text: string, options: JsonOptions): { keys: number; quotesAt: number[] } | JsonFault {
  const quotesAt: number[] = [];
  let keys = 0;
  let values = 0;
  let depth = 0;
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code === QUOTE) {
      index = closingQuote(text, index);
      if (index === -1) return "syntax";
    } else if (code === COLON) {
      keys++;
    } else if (code === CLOSE_ARRAY || code === CLOSE_OBJECT) {
      depth--;
    } else if (code === COMMA || code === OPEN_ARRAY || code === OPEN_OBJECT) {
      if (code !== COMMA && ++depth > options.depth) return "too_deep";
      if (++values > options.values) return "too_many_values";
    } else if (options.quoteLongIntegers && (code === MINUS || (code >= ZERO && code <= NINE))) {
      NUMBER.lastIndex = index;
      const number = NUMBER.exec(text)?.[0] ?? "";
      if (++values > options.values) return "too_many_values";
      COLON_NEXT.lastIndex = index + number.length;
      // In quotes it would pass for a key.
      if (LONG_INTEGER.test(number) && !COLON_NEXT.test(text)) quotesAt.push(index, index + number.length);
      index += number.length - 1;
    }
  }
  return { keys, quotesAt };
}

function insertQuotes(text: string, offsets: number[]): string {
  return [0, ...offsets].map((start, index) => text.slice(start, offsets[index])).join('"');
}

function countKeys(value: unknown): number {
  if (typeof value !== "object" || value === null) return 0;
  let keys = 0;
  if (Array.isArray(value)) {
    for (const item of value) keys += countKeys(item);
  } else {
    for (const key in value) keys += 1 + countKeys((value as Record<string, unknown>)[key]);
  }
  return keys;
}
