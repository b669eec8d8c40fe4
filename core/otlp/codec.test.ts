import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { requests } from "../../test/support/arbitraries.ts";
import {
  anyValue,
  decode,
  encode,
  field,
  requestOf,
  span,
  spanBytes,
  spansOf,
  traces,
} from "../../test/support/otlp.ts";
import { DEFAULT_LIMITS } from "../base/limits.ts";
import { Fields } from "./fields.ts";
import { readJsonRequest } from "./from-json.ts";
import { countRecords, sliceRecords } from "./records.ts";
import { readRequest } from "./request.ts";
import { SIGNALS } from "./schema.ts";
import { type Edit, splice } from "./splice.ts";
import { toOtlpJson } from "./to-json.ts";
import { recordsOf } from "./view.ts";
import { encodeAttributes } from "./write.ts";

const RUNS = { seed: 7, numRuns: 150 };
const fromJson = (json: unknown, limits = DEFAULT_LIMITS) =>
  readJsonRequest("traces", typeof json === "string" ? json : JSON.stringify(json), limits);
const fromBytes = (bytes: Buffer, limits = DEFAULT_LIMITS) => readRequest({ signal: "traces", bytes }, limits);
const nested = (depth: number): unknown =>
  depth === 0 ? "x" : depth % 2 ? [nested(depth - 1)] : { k: nested(depth - 1) };

describe.each(SIGNALS)("%s", (signal) => {
  test("JSON becomes the protobuf that OpenTelemetry's own decoder reads the same from", () => {
    const property = fc.property(requests[signal], (json) => {
      expect(decode(signal, readJsonRequest(signal, JSON.stringify(json), DEFAULT_LIMITS).bytes)).toEqual(json);
    });
    fc.assert(property, RUNS);
  });

  test("OpenTelemetry's own protobuf is accepted untouched and becomes the same JSON", () => {
    const property = fc.property(requests[signal], (json) => {
      const bytes = encode(signal, json);
      const request = readRequest({ signal, bytes }, DEFAULT_LIMITS);
      expect([request.bytes, request.rejected, request.records]).toEqual([bytes, undefined, countRecords(bytes)]);
      expect(JSON.parse(toOtlpJson(request))).toEqual(json);
    });
    fc.assert(property, RUNS);
  });
});

describe("splice", () => {
  type Tree = {
    number: number;
    action: "keep" | "remove" | "replace" | "append";
    extra: Uint8Array;
    content: Uint8Array | Tree[];
  };
  // Sizes on both sides of 128 and 16,384, where a length gains a byte.
  const payload = fc.constantFrom(0, 1, 5, 120, 127, 130, 16_380).map((size) => new Uint8Array(size).fill(size % 251));
  const { tree } = fc.letrec<{ tree: Tree }>((tie) => ({
    tree: fc.record({
      number: fc.constantFrom(1, 9, 15, 16, 2047, 2 ** 29 - 1),
      action: fc.constantFrom("keep", "keep", "keep", "remove", "replace", "append"),
      extra: payload,
      content: fc.oneof({ maxDepth: 4 }, payload, fc.array(tie("tree"), { maxLength: 4 })),
    }),
  }));
  // A varint, a fixed64, a group and a fixed32 that no schema knows.
  const UNKNOWN = Buffer.from("a806ff01" + "b1060102030405060708" + "bb060801bc06" + "c50601020304", "hex");

  const write = (trees: Tree[], isEdited: boolean): Buffer =>
    Buffer.concat(
      trees.flatMap(({ number, action, extra, content }) => {
        const inner = Array.isArray(content) ? write(content, isEdited) : content;
        if (!isEdited || action === "keep") return [UNKNOWN, field(number, inner)];
        return action === "remove"
          ? [UNKNOWN]
          : [UNKNOWN, action === "replace" ? field(number, extra) : field(number, inner, extra)];
      }),
    );

  const editsFor = (trees: Tree[], fields: Fields): Edit[] =>
    trees.flatMap(({ number, action, extra, content }) => {
      fields.seek(number);
      const own = action === "keep" ? [] : [{ at: fields.at, kind: action, payload: extra }];
      return [...(Array.isArray(content) ? editsFor(content, fields.inner()) : []), ...own];
    });

  test("gives the very bytes of the edited message written afresh, unknown fields included", () => {
    const property = fc.property(fc.array(tree, { maxLength: 4 }), (trees) => {
      const bytes = write(trees, false);
      expect(splice(bytes, editsFor(trees, new Fields(bytes))).equals(write(trees, true))).toBe(true);
    });
    fc.assert(property, { ...RUNS, numRuns: 500 });
  });

  test("appending attributes to spans changes nothing else", () => {
    const property = fc.property(requests.traces, (json) => {
      const request = fromBytes(encode("traces", json));
      const payload = encodeAttributes(9, { added: "yes" });
      const edits = Array.from(recordsOf(request), ({ at }): Edit => ({ at, kind: "append", payload }));
      const expected = structuredClone(json);
      for (const { spans } of expected.resourceSpans.flatMap((group: any) => group.scopeSpans)) {
        for (const one of spans) one.attributes = [...(one.attributes ?? []), { key: "added", value: anyValue("yes") }];
      }
      expect(decode("traces", splice(request.bytes, edits))).toEqual(expected);
    });
    fc.assert(property, RUNS);
  });

  test("the two parts of a split hold each span once, under its own resource, and no empty group", () => {
    const property = fc.property(requests.traces, fc.nat(), (json, random) => {
      const bytes = encode("traces", json);
      const count = countRecords(bytes);
      const parts = [sliceRecords(bytes, 0, random % count), sliceRecords(bytes, random % count, count)].map((part) =>
        decode("traces", part),
      );
      expect(parts.flatMap(spansOf)).toEqual(spansOf(json));
      const scopes = parts.flatMap((part) => part.resourceSpans ?? []).flatMap((group) => group.scopeSpans);
      expect(scopes.every((scope) => scope.spans.length > 0)).toBe(true);
    });
    fc.assert(property, RUNS);
  });
});

describe("OTLP/JSON as emitters write it", () => {
  const read = (spanJson: string) =>
    decode("traces", fromJson(`{"resourceSpans":[{"scopeSpans":[{"spans":[${spanJson}]}]}]}`).bytes).resourceSpans[0]
      .scopeSpans[0].spans[0];

  test.each([
    ["a bare 64-bit time", '{"endTimeUnixNano":1790000000123456789}', { endTimeUnixNano: "1790000000123456789" }],
    [
      "a bare 64-bit integer",
      '{"attributes":[{"key":"n","value":{"intValue":-9007199254740993}}]}',
      { attributes: [{ key: "n", value: { intValue: "-9007199254740993" } }] },
    ],
    [
      "a long double",
      '{"attributes":[{"key":"n","value":{"doubleValue":12345678901234567890}}]}',
      { attributes: [{ key: "n", value: { doubleValue: 1.2345678901234567e19 } }] },
    ],
    ["long digits inside a string", '{"name":"a\\":12345678901234567890"}', { name: 'a":12345678901234567890' }],
    [
      "base64 ids",
      '{"traceId":"AAECAwQFBgcICQoLDA0ODw==","spanId":"AAECAwQFBgc="}',
      { traceId: "000102030405060708090a0b0c0d0e0f", spanId: "0001020304050607" },
    ],
    ["upper-case hex", '{"spanId":"00AABBCCDDEEFF11"}', { spanId: "00aabbccddeeff11" }],
    [
      "enum names",
      '{"kind":"SPAN_KIND_CLIENT","status":{"code":"STATUS_CODE_ERROR"}}',
      { kind: 3, status: { code: 2 } },
    ],
    ["protobuf's own key names", '{"end_time_unix_nano":"5"}', { endTimeUnixNano: "5" }],
    [
      "repeated keys",
      '{"name":"a","links":[{"flags":1}],"name":"b","links":[{"flags":2}]}',
      { name: "b", links: [{ flags: 1 }, { flags: 2 }] },
    ],
    ["null and unknown keys", '{"name":null,"future":{"a":[1]},"kind":1}', { kind: 1 }],
    ["a lone surrogate", '{"name":"a\\ud83db"}', { name: "a\uFFFDb" }],
  ])("%s", (_, written, expected) => {
    expect(read(written)).toEqual(expected);
  });

  test.each([
    ["an id that is neither hex nor base64", { spanId: "not an id" }, "spanId must be 16 hex digits"],
    ["text for a time", { endTimeUnixNano: "yesterday" }, "endTimeUnixNano must be a 64-bit integer"],
    ["a negative time", { endTimeUnixNano: -1 }, "endTimeUnixNano must be a 64-bit integer"],
    ["a map for a list", { attributes: { a: 1 } }, "attributes must be an array"],
    ["too deep a value", span({ deep: nested(65) }), "service.limits.nesting"],
  ])("%s costs only its own record", (_, broken, reason) => {
    const good = [span(), span()];
    const { bytes, rejected } = fromJson(traces([good[0], broken, good[1]]));
    expect(spansOf(decode("traces", bytes)).map(({ spanId }) => spanId)).toEqual(good.map(({ spanId }) => spanId));
    expect(rejected).toEqual({ count: 1, reason: expect.stringContaining(reason) });
    expect(() => fromJson(traces([broken]))).toThrow(reason);
  });

  test.each([
    ['{"resourceSpans":[{"scopeSpans":[{"spans":[{"name":"SECRET', "the body is not valid JSON"],
    ["[]", "the body must be a well-formed object"],
    ["{12345678901234567 :1}", "the body is not valid JSON"],
    ['{"resourceLogs":[{}]}', "holds logs"],
    ["[".repeat(100_000), "service.limits.nesting"],
  ])("a broken body is refused without quoting it: %#", (body, reason) => {
    expect(() => fromJson(body)).toThrow(reason);
    expect(() => fromJson(body)).not.toThrow("SECRET");
  });
});

describe("checking protobuf", () => {
  const good = span();

  test.each([
    ["a length past its end", Buffer.from("2a7f41", "hex")],
    ["a wrong wire type", Buffer.from("4801", "hex")],
    ["a varint of eleven bytes", Buffer.from("30ffffffffffffffffffff01", "hex")],
    ["field number 0", Buffer.from("0000", "hex")],
    ["a broken attribute", field(9, Buffer.from("12ff", "hex"))],
    ["too deep a value", spanBytes(span({ deep: nested(65) }))],
  ])("%s costs only its own record", (_, broken) => {
    const request = fromBytes(requestOf(broken, spanBytes(good)));
    expect([request.rejected?.count, request.bytes]).toEqual([1, requestOf(spanBytes(good))]);
    expect(() => fromBytes(requestOf(broken))).toThrow(expect.objectContaining({ kind: "invalid" }));
  });

  test("a value at the nesting limit passes, in both encodings", () => {
    const json = traces([span({ deep: nested(64) })]);
    expect([fromJson(json).records, fromBytes(fromJson(json).bytes).records]).toEqual([1, 1]);
  });

  test("a request that is cut anywhere is refused", () => {
    const bytes = encode("traces", traces([good]));
    for (let size = 1; size < bytes.length; size++)
      expect(() => fromBytes(bytes.subarray(0, size))).toThrow("not an OTLP");
  });

  test("too many values are refused by name, in both encodings", () => {
    const limits = { ...DEFAULT_LIMITS, request_values: 100 };
    const json = traces(Array.from({ length: 50 }, () => span()));
    const refusal = expect.objectContaining({ kind: "too_large", message: expect.stringContaining("request_values") });
    expect(() => fromJson(json, limits)).toThrow(refusal);
    expect(() => fromBytes(encode("traces", json), limits)).toThrow(refusal);
  });
});
