/** Finds the objects in a stream of JSON: lines, pretty-printed objects one after another, or an array of them. */

export type JsonDocument = { line: number } & ({ bytes: Buffer } | { problem: string });

const NEWLINE = 0x0a;
const SPACE = 0x20;
const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const OPEN = 0x7b;
const CLOSE = 0x7d;
/** What may stand between two documents, with the bytes of a byte order mark. */
const BETWEEN = new Set(Buffer.from(" \t\r\n[],\ufeff"));
/** What an object may follow inside a document. */
const BEFORE_A_VALUE = new Set(Buffer.from("[,:"));

/** A broken document is reported, and the next line that starts a document is read as usual. */
export async function* jsonDocuments(
  chunks: AsyncIterable<Buffer> | Iterable<Buffer>,
  maxBytes: number,
): AsyncGenerator<JsonDocument> {
  const splitter = new Splitter(maxBytes);
  for await (const chunk of chunks) yield* splitter.push(chunk);
  yield* splitter.end();
}

class Splitter {
  readonly #maxBytes: number;
  #state: "between" | "document" | "string" | "escape" | "skipping" = "between";
  #line = 1;
  #firstLine = 1;
  #depth = 0;
  #isLineStart = true;
  #lastToken = 0;
  #parts: Buffer[] = [];
  #size = 0;
  #chunk: Buffer = Buffer.alloc(0);
  /** In the chunk: where the part of the document starts that is not yet kept, and the byte being read. */
  #start = 0;
  #index = 0;
  #found: JsonDocument[] = [];

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  push(chunk: Buffer): JsonDocument[] {
    this.#chunk = chunk;
    this.#start = 0;
    for (let index = 0; index < chunk.length; index++) {
      if (this.#state === "string") {
        index = plainTextEnd(chunk, index);
        if (index === chunk.length) break;
      }
      const byte = chunk[index]!;
      this.#index = index;
      const event = this.#step(byte);
      if (event === "starts") this.#start = index;
      else if (event === "ends") this.#finish(chunk.subarray(this.#start, index + 1));
      this.#isLineStart = byte === NEWLINE;
      if (this.#isLineStart) this.#line++;
    }
    if (this.#isInDocument) this.#keep(chunk.subarray(this.#start));
    this.#start = this.#index = chunk.length;
    return this.#found.splice(0);
  }

  end(): JsonDocument[] {
    if (this.#isInDocument) this.#fail("the JSON is cut off");
    return this.#found.splice(0);
  }

  get #isInDocument(): boolean {
    return this.#state !== "between" && this.#state !== "skipping";
  }

  #step(byte: number): "starts" | "ends" | undefined {
    if (this.#state === "string" || this.#state === "escape") {
      if (byte === NEWLINE) this.#fail("the JSON is cut off, or a string in it has a bare line break");
      else this.#state = this.#state === "escape" ? "string" : byte === QUOTE ? "document" : "escape";
      return undefined;
    }
    if (this.#state === "document") {
      const isNextDocument = byte === OPEN && this.#isLineStart && !BEFORE_A_VALUE.has(this.#lastToken);
      if (!isNextDocument) return this.#stepInside(byte);
      this.#fail("the JSON is cut off");
    }
    if (byte === OPEN && (this.#state === "between" || this.#isLineStart)) {
      this.#state = "document";
      this.#depth = 1;
      this.#lastToken = byte;
      this.#firstLine = this.#line;
      return "starts";
    }
    if (this.#state === "between" && !BETWEEN.has(byte)) {
      this.#firstLine = this.#line;
      this.#fail("expected a JSON object");
    }
    return undefined;
  }

  #stepInside(byte: number): "ends" | undefined {
    if (byte > SPACE) this.#lastToken = byte;
    if (byte === QUOTE) this.#state = "string";
    else if (byte === OPEN) this.#depth++;
    else if (byte === CLOSE && --this.#depth === 0) return "ends";
    return undefined;
  }

  #keep(part: Buffer): void {
    this.#size += part.length;
    if (this.#size > this.#maxBytes) this.#parts = [];
    else this.#parts.push(part);
  }

  #finish(last: Buffer): void {
    this.#keep(last);
    const line = this.#firstLine;
    if (this.#size > this.#maxBytes)
      this.#found.push({
        line,
        problem: `one JSON object is larger than ${this.#maxBytes} bytes (service.limits.request_bytes)`,
      });
    else this.#found.push({ line, bytes: this.#parts.length === 1 ? last : Buffer.concat(this.#parts) });
    this.#reset("between");
  }

  #fail(problem: string): void {
    this.#found.push({ line: this.#firstLine, problem });
    if (this.#isInDocument)
      this.#giveBackLines(Buffer.concat([...this.#parts, this.#chunk.subarray(this.#start, this.#index)]));
    this.#reset("skipping");
  }

  /** A line that was cut where a value may follow takes the next line for that value. */
  #giveBackLines(held: Buffer): void {
    let line = this.#firstLine;
    for (let start = held.indexOf(NEWLINE) + 1; start > 0;) {
      const next = held.indexOf(NEWLINE, start) + 1;
      line++;
      if (held[start] === OPEN) this.#found.push({ line, bytes: held.subarray(start, next || undefined) });
      start = next;
    }
  }

  #reset(state: "between" | "skipping"): void {
    this.#state = state;
    this.#parts = [];
    this.#size = 0;
  }
}

function plainTextEnd(chunk: Buffer, from: number): number {
  let index = from;
  for (; index < chunk.length; index++) {
    const byte = chunk[index];
    if (byte === QUOTE || byte === BACKSLASH || byte === NEWLINE) break;
  }
  return index;
}
