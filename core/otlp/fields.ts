import protobuf from "protobufjs/minimal.js";
import { DELIMITED, LONGEST_VARINT, VARINT } from "./schema.ts";

/** A length-delimited field in a request: `at` is the offset of its tag, and `start` to `end` its payload. */
export interface Range {
  at: number;
  start: number;
  end: number;
}

/** A cursor over the fields of one protobuf message. It copies nothing, and throws where the framing is broken. */
export class Fields extends protobuf.Reader implements Range {
  declare buf: Buffer;
  number = 0;
  wireType = 0;
  at = 0;
  start = 0;
  end: number;

  constructor(bytes: Buffer, start = 0, end = bytes.length) {
    super(bytes);
    this.len = end;
    this.end = start;
  }

  /** Moves to the next field. The reader's own methods then read its value. */
  next(): boolean {
    if (this.end >= this.len) return false;
    this.at = this.pos = this.end;
    const tag = this.tag();
    this.number = tag >>> 3;
    this.wireType = tag & 7;
    if (this.number === 0) throw new RangeError("field number 0");
    if (this.wireType === DELIMITED) {
      const size = this.size();
      this.start = this.pos;
      this.skip(size);
    } else {
      this.start = this.pos;
      this.skipType(this.wireType);
      // The library skips a varint of any length, and then refuses to read one that is too long.
      if (this.wireType === VARINT && this.pos - this.start > LONGEST_VARINT) throw new RangeError("varint too long");
    }
    this.end = this.pos;
    this.pos = this.start;
    return true;
  }

  /** Moves to the next field with this number. */
  seek(number: number): boolean {
    while (this.next()) if (this.number === number) return true;
    return false;
  }

  /** A cursor over the message that this field holds. */
  inner(): Fields {
    return new Fields(this.buf, this.start, this.end);
  }

  range(): Range {
    return { at: this.at, start: this.start, end: this.end };
  }

  text(): string {
    return this.buf.toString("utf8", this.start, this.end);
  }
}

/** A cursor that stands on the field whose tag is at this offset. */
export function fieldAt(bytes: Buffer, at: number): Fields {
  const field = new Fields(bytes, at);
  field.next();
  return field;
}
