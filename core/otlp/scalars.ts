/** How OTLP/JSON spells each protobuf scalar, in both directions. */
import type protobuf from "protobufjs/minimal.js";
import type { Fields } from "./fields.ts";
import type { ScalarType } from "./schema.ts";

export interface ScalarWriter {
  expected: string;
  /** Returns a falsy value, and writes nothing, if the JSON value does not fit. */
  write(writer: protobuf.Writer, value: unknown): unknown;
}

const BASE64 = /^[\w+/-]*={0,2}$/;
const HEX = /^[\da-f]*$/i;
const DECIMAL = /^-?\d{1,20}$/;

const SEVERITIES = ["TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"].flatMap((level) =>
  ["", "2", "3", "4"].map((step) => level + step),
);

/** OTLP/JSON asks for numbers, but Tempo and protobuf's own JSON printers write these names. */
const ENUM_NUMBERS = new Map(
  Object.entries({
    SPAN_KIND: ["UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER"],
    STATUS_CODE: ["UNSET", "OK", "ERROR"],
    AGGREGATION_TEMPORALITY: ["UNSPECIFIED", "DELTA", "CUMULATIVE"],
    SEVERITY_NUMBER: ["UNSPECIFIED", ...SEVERITIES],
  }).flatMap(([prefix, names]) => names.map((name, number): [unknown, number] => [`${prefix}_${name}`, number])),
);

function id(size: number): ScalarWriter {
  return {
    expected: `${size * 2} hex digits`,
    write(writer, value) {
      if (typeof value !== "string") return false;
      if (value.length % 2 === 0 && HEX.test(value)) return writer.bytes(Buffer.from(value, "hex"));
      const bytes = Buffer.from(value, "base64");
      return bytes.length === size && BASE64.test(value) && writer.bytes(bytes);
    },
  };
}

function integer32(method: "int32" | "uint32" | "sint32" | "fixed32", min: number): ScalarWriter {
  return {
    expected: "a 32-bit integer",
    write(writer, value) {
      const number = typeof value === "string" && DECIMAL.test(value) ? Number(value) : value;
      if (typeof number !== "number" || !Number.isInteger(number)) return false;
      return number >= min && number < min + 2 ** 32 && writer[method](number);
    },
  };
}

function integer64(method: "int64" | "uint64" | "fixed64" | "sfixed64", min: bigint): ScalarWriter {
  return {
    expected: "a 64-bit integer",
    write(writer, value) {
      const isInteger = typeof value === "string" ? DECIMAL.test(value) : Number.isInteger(value);
      if (!isInteger) return false;
      const big = BigInt(value as string | number);
      if (big < min || big >= min + 2n ** 64n) return false;
      const bits = {
        low: Number(BigInt.asIntN(32, big)),
        high: Number(BigInt.asIntN(32, big >> 32n)),
        unsigned: false,
      };
      return writer[method](bits);
    },
  };
}

const INT32 = integer32("int32", -(2 ** 31));

export const SCALAR_WRITERS: Record<ScalarType, ScalarWriter> = {
  string: {
    expected: "a string",
    write: (writer, value) => typeof value === "string" && writer.string(value.toWellFormed()),
  },
  bytes: {
    expected: "base64",
    write: (writer, value) => typeof value === "string" && BASE64.test(value) && writer.bytes(value),
  },
  bool: { expected: "true or false", write: (writer, value) => typeof value === "boolean" && writer.bool(value) },
  double: {
    expected: "a number",
    write(writer, value) {
      const isNumeric =
        typeof value === "string" && (value === "NaN" || (value !== "" && !Number.isNaN(Number(value))));
      return (typeof value === "number" || isNumeric) && writer.double(Number(value));
    },
  },
  enum: { expected: "an integer", write: (writer, value) => INT32.write(writer, ENUM_NUMBERS.get(value) ?? value) },
  traceId: id(16),
  spanId: id(8),
  int32: INT32,
  sint32: integer32("sint32", -(2 ** 31)),
  uint32: integer32("uint32", 0),
  fixed32: integer32("fixed32", 0),
  int64: integer64("int64", -(2n ** 63n)),
  sfixed64: integer64("sfixed64", -(2n ** 63n)),
  uint64: integer64("uint64", 0n),
  fixed64: integer64("fixed64", 0n),
};

function decimal({ low, high, unsigned }: protobuf.Long): string {
  return String((BigInt(unsigned ? high >>> 0 : high) << 32n) + BigInt(low >>> 0));
}

/** Each reads the value at the cursor. */
export const SCALAR_READERS: Record<ScalarType, (field: Fields) => string | number | boolean> = {
  string: (field) => field.text(),
  bytes: (field) => field.buf.toString("base64", field.start, field.end),
  traceId: (field) => field.buf.toString("hex", field.start, field.end),
  spanId: (field) => field.buf.toString("hex", field.start, field.end),
  bool: (field) => field.bool(),
  double(field) {
    const value = field.double();
    return Number.isFinite(value) ? value : String(value);
  },
  enum: (field) => field.int32(),
  int32: (field) => field.int32(),
  sint32: (field) => field.sint32(),
  uint32: (field) => field.uint32(),
  fixed32: (field) => field.fixed32(),
  int64: (field) => decimal(field.int64()),
  sfixed64: (field) => decimal(field.sfixed64()),
  uint64: (field) => decimal(field.uint64()),
  fixed64: (field) => decimal(field.fixed64()),
};
