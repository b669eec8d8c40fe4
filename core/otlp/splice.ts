import { Fields } from "./fields.ts";
import { DELIMITED } from "./schema.ts";
import { writerOfSize } from "./write.ts";

/** A change to the field whose tag is at offset `at`. Only length-delimited fields take a payload. */
export type Edit =
  | { at: number; kind: "remove" }
  | { at: number; kind: "replace"; payload: Uint8Array }
  | { at: number; kind: "append"; payload: Uint8Array };

/**
 * Writes a message again with the edits applied and the lengths around them mended. Every other byte is copied as it is.
 * A removal wins over other edits of the same field, and a removal or a replacement over edits inside it.
 */
export function splice(bytes: Buffer, edits: readonly Edit[]): Buffer {
  return edits.length === 0 ? bytes : new Splicer(bytes, edits).run();
}

/** A range of the source, or new bytes, or a field's tag and mended length. */
type Piece = { from: number; to: number } | Uint8Array | Header;
type Header = { tag: number; length: number };

class Splicer {
  readonly #source: Buffer;
  readonly #edits: Edit[];
  readonly #pieces: Piece[] = [];
  #next = 0;

  constructor(source: Buffer, edits: readonly Edit[]) {
    this.#source = source;
    this.#edits = edits.toSorted((a, b) => a.at - b.at);
  }

  run(): Buffer {
    const { buffer, byteOffset, length } = this.#source;
    const size = this.#message(0, length);
    const writer = writerOfSize(size);
    for (const piece of this.#pieces) {
      if (piece instanceof Uint8Array) writer.raw(piece);
      else if ("tag" in piece) writer.uint32(piece.tag).uint32(piece.length);
      else writer.raw(new Uint8Array(buffer, byteOffset + piece.from, piece.to - piece.from));
    }
    return writer.finish(true) as Buffer;
  }

  /** Plans one message and returns its new length. */
  #message(start: number, end: number): number {
    const fields = new Fields(this.#source, start, end);
    let copiedTo = start;
    let length = 0;
    while (this.#hasEditBefore(end) && fields.next()) {
      if (!this.#hasEditBefore(fields.end)) continue;
      length += this.#copy(copiedTo, fields.at);
      length += this.#field(fields);
      copiedTo = fields.end;
    }
    return length + this.#copy(copiedTo, end);
  }

  #field(field: Fields): number {
    let removed = false;
    let replacement: Uint8Array | undefined;
    const appended: Uint8Array[] = [];
    for (let edit = this.#edits[this.#next]; edit?.at === field.at; edit = this.#edits[++this.#next]) {
      if (edit.kind === "remove") removed = true;
      else if (edit.kind === "replace") replacement = edit.payload;
      else appended.push(edit.payload);
    }
    if (removed || replacement) while (this.#hasEditBefore(field.end)) this.#next++;
    if (removed) return 0;

    const header: Header = { tag: field.number * 8 + DELIMITED, length: 0 };
    this.#pieces.push(header);
    header.length = replacement ? this.#add(replacement) : this.#message(field.start, field.end);
    for (const payload of appended) header.length += this.#add(payload);
    return varintSize(header.tag) + varintSize(header.length) + header.length;
  }

  #hasEditBefore(offset: number): boolean {
    return (this.#edits[this.#next]?.at ?? Infinity) < offset;
  }

  #copy(from: number, to: number): number {
    if (to > from) this.#pieces.push({ from, to });
    return to - from;
  }

  #add(payload: Uint8Array): number {
    this.#pieces.push(payload);
    return payload.length;
  }
}

function varintSize(value: number): number {
  return Math.ceil((32 - Math.clz32(value | 1)) / 7);
}
